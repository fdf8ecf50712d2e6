"""What a comparison's JSON files hold."""

from kdrop.runs._records import Record


class Plan(Record):
    """`variants.json`, which claims the folder before anything is trained."""

    variants: list[str]


class Trial(Record):
    """One variant with one seed.

    Attributes:
        folder: Its run, from the comparison's folder.
        score: The name of the score to compare; `None` if it diverged.
        scores: As in its `result.json`.
        paper: The paper's figure, if this is the paper's recipe on the paper's data.
    """

    seed: int
    folder: str
    learned: bool
    score: str | None = None
    scores: dict[str, int | float]
    paper: float | None = None


class VariantResult(Record):
    label: str
    other_data: bool = False
    runs: list[Trial]


class Results(Record):
    """`comparison.json`."""

    variants: list[VariantResult]
