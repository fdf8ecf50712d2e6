from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np

from kdrop.tasks._metric import Metric, Scores

Columns = dict[str, Any]


class Task(ABC):
    """A kind of prediction. An instance is that kind, fitted to the training targets.

    Its methods are for kdrop's own use, and may change.

    Attributes:
        name: As in a data set's `task`.
        metrics: All that it is scored by.
        primary_metric: The one that progress, early stopping and comparisons go by.
        loss_metric: The one that is closest to the default loss.
        constant_metric: The primary one for `constant_guess`, the best answer without the inputs.
        default_loss: The name of one of Keras's losses.
        output_activation: What the model must end in.
        gives_probabilities: Whether an example's outputs are a distribution over `classes`.
        output_meaning: What a prediction is, in a sentence.
        starter_rates: The dropout rates of many inputs, and of hidden units, in a new recipe.
        classes: The class that each output stands for, if any.
        scale: With `offset`, takes the model's outputs to predictions.
    """

    name: ClassVar[str]
    metrics: ClassVar[tuple[Metric, ...]]
    primary_metric: ClassVar[Metric]
    loss_metric: ClassVar[Metric]
    constant_metric: ClassVar[Metric]
    constant_guess: ClassVar[str]
    default_loss: ClassVar[str]
    output_activation: ClassVar[str]
    gives_probabilities: ClassVar[bool]
    output_meaning: ClassVar[str]
    starter_rates: ClassVar[tuple[float, float]]

    classes: list[str] | None = None
    scale: Any = 1.0
    offset: Any = 0.0

    @classmethod
    @abstractmethod
    def fit(cls, targets: np.ndarray, classes: Sequence[str] | None) -> Self:
        """The task for these training targets, which are indices if `classes` is given."""

    @classmethod
    def shaped(cls, targets: np.ndarray, what: str) -> np.ndarray:
        """The raw targets of `what` in their usual shape, or `DataError`."""
        return targets

    @classmethod
    def strata(cls, targets: np.ndarray) -> np.ndarray:
        """The groups that a split keeps in proportion."""
        return np.zeros(len(targets))

    @classmethod
    @abstractmethod
    def describe_outputs(cls, count: int) -> str:
        """Such as "10 classes"."""

    @classmethod
    def metric(cls, name: str) -> Metric:
        """The metric of that name. A data set's own is a share if its name ends in `_rate`."""
        spec = ".2%" if name.endswith("_rate") else ".5g"
        unknown = Metric(name, name.replace("_", " "), spec=spec)
        return next((metric for metric in cls.metrics if metric.name == name), unknown)

    @classmethod
    def tracked_metrics(cls) -> list[Metric]:
        """Those that histories and comparisons follow, the primary one first."""
        others = [m for m in cls.metrics if m.tracked and m is not cls.primary_metric]
        return [cls.primary_metric, *others]

    @classmethod
    def has_learned(cls, scores: Scores) -> bool:
        """Whether the model is clearly better than the best constant answer."""
        error = scores[cls.primary_metric.name]
        return error < 0.99 * scores[cls.constant_metric.name] or error == 0

    @classmethod
    @abstractmethod
    def describe_scores(cls, scores: Scores) -> str:
        """The primary score and the number of examples, in a phrase."""

    @property
    @abstractmethod
    def outputs(self) -> int:
        """How many the model must have."""

    @abstractmethod
    def describe(self) -> str:
        """The task in a phrase."""

    @abstractmethod
    def encode_targets(self, targets: np.ndarray) -> np.ndarray:
        """Raw targets as the loss takes them."""

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        """The model's outputs, or encoded targets, as the user's."""
        return outputs

    def score(self, outputs: np.ndarray, targets: np.ndarray) -> Scores:
        """Every metric that applies, for the model's outputs and the encoded targets."""
        predictions, truths = self.decode(outputs), self.decode(targets)
        values = {m.name: m.compute(predictions, truths) for m in self.metrics if m.compute}
        return {name: value for name, value in values.items() if value is not None}

    @abstractmethod
    def prediction_columns(self, predictions: np.ndarray) -> Columns:
        """What `kdrop predict` prints."""

    @abstractmethod
    def uncertainty_columns(self, uncertainty: Any) -> Columns:
        """What `--samples` adds to that."""
