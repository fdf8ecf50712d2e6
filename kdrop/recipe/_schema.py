"""Every key that a recipe can have."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    PrivateAttr,
    model_validator,
)

from kdrop._base.options import Options
from kdrop.data import DataSource, Splitting
from kdrop.data._augmentation import Augmentation
from kdrop.plugins import Strategy
from kdrop.recipe import _tree as tree
from kdrop.recipe._values import (
    Component,
    Momentum,
    Named,
    Rate,
    not_empty,
    plugin_reader,
    write_plugin,
)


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
    layers: Annotated[tuple[Named, ...], not_empty]
    kernel_initializer: Named | None = None
    bias_initializer: Named | None = None


class Training(Options):
    epochs: PositiveInt
    batch_size: PositiveInt = 100
    optimizer: Named = Component("SGD")
    loss: Named | None = None
    learning_rate: Rate | None = None
    momentum: Momentum | None = None
    max_norm: MaxNorm | None = None
    per_weight: dict[str, WeightSettings] = Field(default_factory=dict)
    precision: Literal["float32", "bfloat16"] = "float32"
    early_stopping: EarlyStopping | None = None
    evaluate_every: PositiveInt = 1
    checkpoint_seconds: NonNegativeFloat = 30
    resident_megabytes: NonNegativeFloat = 1024
    xla: bool | None = None
    tensorboard: bool = False


class PretrainingStage(Options):
    epochs: PositiveInt
    batch_size: PositiveInt = 100
    learning_rate: Rate
    momentum: Momentum = 0.0
    dampened: bool = False
    weight_decay: NonNegativeFloat = 0.0


class RbmStage(PretrainingStage):
    cd_steps: Annotated[int, Field(ge=1, le=100)] = 1
    cd_grows_every: PositiveInt | None = None
    stddev: PositiveFloat = 0.01
    visible_bias: Literal["zero", "data"] = "zero"


class DbmStage(PretrainingStage):
    labels: bool = True
    mean_field_steps: Annotated[int, Field(ge=1, le=100)] = 10
    chains: PositiveInt = 100
    gibbs_steps: Annotated[int, Field(ge=1, le=100)] = 5
    sparsity_cost: NonNegativeFloat = 0.0
    sparsity_damping: Annotated[float, Field(ge=0, lt=1)] = 0.0


class Pretraining(Options):
    rbms: Annotated[tuple[RbmStage, ...], not_empty]
    visible: Literal["binary", "gaussian"] | None = None
    dbm: DbmStage | None = None
    reuse: Path | None = None


class PaperFigure(Options):
    """What the paper reports for this net, and on which data."""

    data: str
    score: str = "error_rate"
    value: float
    setting: str


class Recipe(Options):
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    data: Annotated[DataSource, plugin_reader("datasets", DataSource), write_plugin]
    split: Splitting = Splitting()
    augmentation: Augmentation | None = None
    model: Model
    pretraining: Pretraining | None = None
    training: Training
    strategy: Annotated[Strategy, plugin_reader("strategies", Strategy), write_plugin] = Field(
        default={"name": "single"}, validate_default=True
    )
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
