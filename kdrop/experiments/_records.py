"""What a comparison's JSON files hold."""

from pydantic import Field

from kdrop.runs._records import Record


class Plan(Record):
    """`variants.json`, which claims the folder before anything is trained."""

    variants: list[str]


class Trial(Record):
    """One variant with one seed, and perhaps one fold.

    Attributes:
        folder: Its run, from the comparison's folder.
        score: The name of the score to compare; `None` if it diverged.
        scores: As in its `result.json`, and with `train_…` for some of the training examples.
        paper: The paper's figure, if this is the paper's recipe on the paper's data.
    """

    seed: int
    fold: int | None = None
    folder: str
    learned: bool
    score: str | None = None
    scores: dict[str, int | float]
    paper: float | None = None


class VariantResult(Record):
    """A variant's runs.

    Attributes:
        name, settings: Its recipe's name, and its values of the keys that are varied.
        reference: The label of the variant that it is set against; by default the first.
        other_data: Whether that one may have been scored on other examples.
    """

    label: str
    name: str = ""
    settings: dict[str, str] = Field(default_factory=dict)
    reference: str | None = None
    other_data: bool = False
    runs: list[Trial]


class Results(Record):
    """`comparison.json`."""

    variants: list[VariantResult]
