"""The sections of a recipe, and every key that they can have."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from kdrop._base import limits
from kdrop._base.options import Options
from kdrop.recipe._changes import MayChange
from kdrop.recipe._values import (
    ClassWeight,
    Component,
    Momentum,
    Named,
    Rate,
    Threshold,
    not_empty,
    not_too_deep,
)

# It does not affect what is learned, but workers must keep in step.
_BOOKKEEPING = MayChange.ON_RESUME | MayChange.IN_A_REPRODUCTION

_Epochs = Annotated[int, Field(gt=0, le=limits.MAX_EPOCHS)]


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
    layers: Annotated[tuple[Named, ...], not_empty, not_too_deep]
    kernel_initializer: Named | None = None
    bias_initializer: Named | None = None


class Ensemble(Options):
    folds: Annotated[int, Field(ge=2, le=limits.MAX_FOLDS)] = 5


class Training(Options):
    epochs: Annotated[_Epochs, MayChange.ON_RESUME]
    batch_size: PositiveInt = 100
    steps_per_epoch: Annotated[int, Field(gt=0, le=limits.MAX_STEPS_PER_EPOCH)] | None = None
    optimizer: Named = Component("SGD")
    loss: Named | None = None
    learning_rate: Rate | None = None
    momentum: Momentum | None = None
    max_norm: MaxNorm | None = None
    per_weight: dict[str, WeightSettings] = Field(default_factory=dict)
    adversarial_step: NonNegativeFloat = 0.0
    class_weight: ClassWeight | None = None
    score: str | None = None
    threshold: Annotated[Threshold | None, MayChange.ON_RESUME] = None
    calibrate: Annotated[bool, MayChange.ON_RESUME] = True
    precision: Literal["float32", "bfloat16", "auto"] = "float32"
    recalibrate_batch_norm: Annotated[bool, MayChange.ON_RESUME] = True
    early_stopping: EarlyStopping | None = None
    evaluate_every: Annotated[PositiveInt, _BOOKKEEPING] = 1
    checkpoint_seconds: Annotated[NonNegativeFloat, _BOOKKEEPING] = 30
    resident_megabytes: Annotated[NonNegativeFloat, _BOOKKEEPING] = 1024
    xla: Annotated[bool | None, _BOOKKEEPING] = None
    tensorboard: Annotated[bool, _BOOKKEEPING] = False


class PretrainingStage(Options):
    epochs: _Epochs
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
    chains: Annotated[int, Field(gt=0, le=100_000)] = 100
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
