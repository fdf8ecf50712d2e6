import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, final

import numpy as np

from kdrop._base.statistics import mean_and_spread
from kdrop._base.text import counted
from kdrop.errors import DataError
from kdrop.tasks import _conformal as conformal
from kdrop.tasks import _number_metrics as number_metrics
from kdrop.tasks._metric import Outcome, Scores
from kdrop.tasks._spread import Parts, Spread
from kdrop.tasks._task import Columns, Task

_VALUES_PER_BLOCK = 2**19
_MAX_OWN_SHARE = 0.6
_HUGE = 3e38
_DIGITS = 6


@final
@dataclass(frozen=True)
class Regression(Task):
    """One number or several for each example. The model learns them standardised.

    Attributes:
        offset: Each target's mean.
        scale: Each target's standard deviation.
        non_negative: For each, whether no training example was below 0. Nor is any answer.
        spread: What gives the error bars, once the task is calibrated.
    """

    offset: list[float] = field()
    scale: list[float] = field()
    non_negative: list[bool] | None = None
    spread: Spread | None = None

    name = "regression"
    metrics = number_metrics.METRICS
    primary_metric = loss_metric = number_metrics.RMSE
    constant_metric = number_metrics.CONSTANT_RMSE
    constant_guess = "the mean"
    default_loss = "MeanSquaredError"
    output_activation = "linear"  # No bounded or one-sided output could reach standardised targets.
    gives_probabilities = False
    output_meaning = "The targets, in their own units."
    starter_rates = (0.0, 0.1)  # Dropout biases a linear output.
    output_layer = "MeanAndSpread: {{units: {units}}}"

    @classmethod
    def fit(cls, targets: np.ndarray, classes: Sequence[str] | None) -> Self:
        numbers = _numbers(targets)
        step = max(1, _VALUES_PER_BLOCK // numbers.shape[1])
        mean, spread = mean_and_spread(np.split(numbers, range(step, len(numbers), step)))
        return cls(mean.tolist(), spread.tolist(), (numbers.min(axis=0) >= 0).tolist())

    @classmethod
    def describe_outputs(cls, count: int) -> str:
        return counted(count, "target")

    @classmethod
    def has_learned(cls, scores: Scores) -> bool:
        return scores["rmse"] < 0.99 * scores["constant_rmse"] or scores["rmse"] == 0

    @classmethod
    def describe_scores(cls, scores: Scores) -> str:
        return "RMSE {rmse:.5g} on {examples:,} examples".format_map(scores)

    @property
    def outputs(self) -> int:
        return len(self.offset)

    def describe(self) -> str:
        return "regression"

    def encode_targets(self, targets: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        numbers = _numbers(targets)
        if numbers.shape[1] != self.outputs:
            raise DataError(f"each example has {numbers.shape[1]} targets, not {self.outputs}")
        return ((numbers - self.offset) / self.scale).astype("float32")

    def decode(self, outputs: Any, xp: Any = np) -> Any:
        return self._in_own_units(Parts.of(outputs, self.outputs).mean, xp)

    def decode_targets(self, targets: np.ndarray) -> np.ndarray:
        return targets * np.array(self.scale) + self.offset

    def combine(self, outputs: Sequence[Any], xp: Any = np) -> Any:
        members, count = xp.stack(outputs), len(outputs)
        means = members[:, :, : self.outputs]
        squares = xp.square(means - xp.mean(means, axis=0))
        return xp.concatenate(
            [xp.mean(members, axis=0), xp.sum(squares, axis=0) / (count - 1)], axis=-1
        )

    def calibrated(self, held_out: Outcome) -> Self:
        parts = Parts.of(held_out.outputs.astype("float64"), self.outputs)
        return replace(self, spread=Spread.fit(parts, held_out.encoded_targets, held_out.weights))

    def for_ensemble(self, outputs: np.ndarray, trained: np.ndarray, targets: np.ndarray) -> Self:
        # Averaging takes away the error that members do not share. Among those that trained on an
        # example, that error and the rest have shrunk alike, so they show its share.
        count = len(outputs)
        if self.spread is None or count < 3:
            return self
        means = np.where(trained[..., None], outputs[..., : self.outputs], np.nan)
        own = np.nanvar(means, axis=0, ddof=1).mean(axis=0)
        share = own / np.maximum(np.nanmean(np.square(means - targets), axis=(0, 1)), 1e-30)
        return replace(
            self, spread=self.spread.for_ensemble(np.minimum(share, _MAX_OWN_SHARE), count)
        )

    def check_coverage(self, coverage: float) -> None:
        count = self.spread.room_below[0].count if self.spread else None
        conformal.require_examples(count, coverage, tails=2)

    def covering(self, outputs: Any, coverage: float, xp: Any = np) -> dict[str, Any]:
        self.check_coverage(coverage)
        assert self.spread
        ends = self.spread.interval(Parts.of(outputs, self.outputs), 1 - coverage, xp)
        lower, upper = (self._in_own_units(end, xp) for end in ends)
        return {"sd": self.sd(outputs, xp), "lower": lower, "upper": upper}

    def intervals(self, outputs: np.ndarray, coverage: float) -> np.ndarray:
        found = self.covering(outputs, coverage)
        ends = np.stack([found["lower"], found["upper"]], axis=-1)
        return ends[:, 0] if self.outputs == 1 else ends

    def sd(self, outputs: Any, xp: Any = np) -> Any:
        if self.spread is None:
            raise conformal.not_calibrated()
        variance = self.spread.variance(Parts.of(outputs, self.outputs), xp)
        return xp.sqrt(variance) * _constant(self.scale, xp)

    def doubt(self, outputs: np.ndarray) -> np.ndarray:
        if self.spread is None:
            return np.zeros(len(outputs))
        return np.asarray(np.square(self.sd(outputs)).sum(axis=1))

    def answer_columns(self, predictions: np.ndarray) -> Columns:
        return self._columns("prediction", predictions)

    def prediction_columns(
        self, outputs: np.ndarray, coverage: float | None = None, sampled: Any = None
    ) -> Columns:
        blocks = {"prediction": self.decode(outputs)}
        if self.spread:
            blocks["sd"] = self.sd(outputs)
        if coverage is not None:
            blocks |= self.covering(outputs, coverage)
        if sampled is not None:
            if self.spread is None:
                message = f"`sd` leaves out the noise in the target: {conformal.not_calibrated()}"
                warnings.warn(message, stacklevel=1)
            sd = np.maximum(blocks.get("sd", 0), sampled.sd)
            blocks |= {"prediction": sampled.mean, "sd": sd, "model_sd": sampled.sd}
        named = (self._columns(name, values) for name, values in blocks.items())
        return {key: column for columns in named for key, column in columns.items()}

    def _columns(self, name: str, values: np.ndarray) -> Columns:
        """The first target goes by the plain name, and any others by their number."""
        # The net computes in float32, so any further digits would be noise.
        decimals = _DIGITS - np.floor(np.log10(self.scale)).astype(int)
        rounded = map(np.round, values.T.astype("float64"), decimals, strict=True)
        return {f"{name}_{i + 1}" if i else name: column for i, column in enumerate(rounded)}

    def _in_own_units(self, values: Any, xp: Any) -> Any:
        values = values * _constant(self.scale, xp) + _constant(self.offset, xp)
        if not any(self.non_negative or ()):
            return values
        return xp.maximum(values, _constant(np.where(self.non_negative or (), 0, -_HUGE), xp))


def _constant(values: Any, xp: Any) -> np.ndarray:
    """An export computes in float32, and kdrop itself keeps every digit of a large target."""
    return np.array(values, "float64" if xp is np else "float32")


def _numbers(targets: np.ndarray) -> np.ndarray:
    try:
        return targets.astype("float64").reshape(len(targets), -1)
    except ValueError as error:
        raise DataError(f"regression needs numeric targets: {error}") from None
