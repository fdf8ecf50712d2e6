"""Every key that a recipe can have."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    PrivateAttr,
    field_validator,
    model_validator,
)

from kdrop.data import DataSource, Splitting
from kdrop.options import Options
from kdrop.recipe import tree
from kdrop.recipe.values import Component, Named, Scheduled, plugin_reader, write_plugin
from kdrop.schedules import Schedule
from kdrop.training.strategy import Strategy


class Bound(Options):
    length: PositiveFloat | None = None
    squared_length: PositiveFloat | None = None

    @model_validator(mode="after")
    def _exactly_one(self) -> Self:
        if (self.length is None) == (self.squared_length is None):
            raise ValueError("give exactly one of `length` and `squared_length`")
        return self


class MaxNorm(Bound):
    output_layer: bool = False
    biases: bool = False


class WeightSettings(Options):
    rate_scale: NonNegativeFloat | None = None
    weight_decay: NonNegativeFloat | None = None
    max_norm: Bound | None = None


class EarlyStopping(Options):
    patience: PositiveInt
    monitor: Literal["error", "loss"] = "error"


class Model(Options):
    layers: tuple[Named, ...]
    kernel_initializer: Named | None = None
    bias_initializer: Named | None = None

    @field_validator("layers")
    @classmethod
    def _not_empty(cls, layers: tuple[Component, ...]) -> tuple[Component, ...]:
        if not layers:
            raise ValueError("a model needs at least one layer")
        return layers


class Training(Options):
    epochs: PositiveInt
    batch_size: PositiveInt = 100
    optimizer: Named = Component("SGD")
    loss: Named | None = None
    learning_rate: Scheduled | None = None
    momentum: Scheduled | None = None
    max_norm: MaxNorm | None = None
    per_weight: dict[str, WeightSettings] = Field(default_factory=dict)
    precision: Literal["float32", "bfloat16"] = "float32"
    early_stopping: EarlyStopping | None = None
    evaluate_every: PositiveInt = 1
    checkpoint_seconds: NonNegativeFloat = 30
    resident_megabytes: NonNegativeFloat = 1024
    xla: bool | None = None

    @field_validator("learning_rate")
    @classmethod
    def _positive(cls, rate: float | Schedule | None) -> float | Schedule | None:
        if isinstance(rate, float) and rate <= 0:
            raise ValueError(f"must be above 0, not {rate}")
        return rate

    @field_validator("momentum")
    @classmethod
    def _below_one(cls, momentum: float | Schedule | None) -> float | Schedule | None:
        ends = [momentum(0), momentum(momentum.length)] if callable(momentum) else [momentum or 0]
        if not all(0 <= end < 1 for end in ends):
            raise ValueError("must be at least 0 and below 1")
        return momentum


class PaperFigure(Options):
    """What the paper reports for this net, and on which data."""

    data: str
    test_error_rate: Annotated[float, Field(ge=0, le=1)]
    setting: str


class Recipe(Options):
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    data: Annotated[DataSource, plugin_reader("datasets", DataSource), write_plugin]
    split: Splitting = Splitting()
    model: Model
    training: Training
    strategy: Annotated[Strategy, plugin_reader("strategies", Strategy), write_plugin] = Field(
        default={"name": "single"}, validate_default=True
    )  # type: ignore[assignment]
    baseline: str | None = None
    paper: PaperFigure | None = None

    _written: tree.Node = PrivateAttr()

    def locate(self, *path: str | int) -> str:
        """The file, line and key of a value, to begin a message about it."""
        return locate(self._written, path)

    def plain(self) -> dict[str, Any]:
        """The recipe with every default filled in, as JSON-ready data."""
        return self.model_dump(mode="json")


def locate(written: tree.Node, path: tuple[str | int, ...]) -> str:
    return f"{written.nearest(path).origin}: {'.'.join(map(str, path)) or 'recipe'}"
