"""What a run folder's JSON files hold."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field

from kdrop.recipe._schema import PaperFigure
from kdrop.tasks import Scores

HELD_OUT = ("validation", "test")


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    def to_plain(self) -> dict[str, Any]:
        return self.model_dump()

    @classmethod
    def from_plain(cls, saved: dict[str, Any]) -> Self:
        return cls.model_validate(saved)


class Manifest(Record):
    """`run.json`. Its recipe is the one that counts; `recipe.yaml` is a copy for people to edit.

    It has no strategy, whose plugin need not be installed where a run is only used.
    """

    data_fingerprint: str
    xla: bool
    recipe: dict[str, Any]


class Result(Record):
    """`result.json`, where the scores stand flat: `test_errors`, and so on.

    Attributes:
        member_epochs: The epoch that each member of an ensemble kept; `best_epoch` is the last.
        sha256: Of the files that this run wrote for predicting. Format 1 has none.
    """

    scores: dict[str, dict[str, int | float]]
    learned: bool
    paper: PaperFigure | None
    epochs: int
    best_epoch: int | None
    member_epochs: list[int] | None = None
    stopped_early: bool
    train_examples: int
    trainable_parameters: int
    data: dict[str, Any]
    training_seconds: float
    devices: str
    xla: bool
    versions: dict[str, str]
    last_command_seconds: float
    sha256: dict[str, str] = Field(default_factory=dict)

    @property
    def main_split(self) -> str:
        """The one to quote. An estimator's run has no test split."""
        return "test" if "test" in self.scores else "validation"

    def describe_kept(self) -> str:
        if self.member_epochs:
            return f"the members kept epochs {', '.join(map(str, self.member_epochs))}"
        return f"kept epoch {self.best_epoch}"

    def to_plain(self) -> dict[str, Any]:
        return flat_scores(self.scores) | self.model_dump(exclude={"scores"})

    @classmethod
    def from_plain(cls, saved: dict[str, Any]) -> Self:
        return cls.model_validate(saved | {"scores": nested_scores(saved)})


def flat_scores(scores: dict[str, Any]) -> Scores:
    return {f"{split}_{name}": value for split in scores for name, value in scores[split].items()}


def nested_scores(flat: dict[str, Any]) -> dict[str, Scores]:
    scores: dict[str, Scores] = {}
    for key, value in flat.items():
        split, _, name = key.partition("_")
        if split in HELD_OUT:
            scores.setdefault(split, {})[name] = value
    return scores
