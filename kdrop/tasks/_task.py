from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal, Self

import numpy as np

from kdrop.errors import UsageError, suggest
from kdrop.tasks._conformal import DEFAULT_COVERAGE
from kdrop.tasks._metric import Metric, Outcome, Scores

Columns = dict[str, Any]
ClassWeight = Literal["balanced"] | Mapping[str, float]

_MAX_CLASSES_TO_LIST = 40


class Task(ABC):
    """A kind of prediction. An instance is that kind, fitted to the training targets.

    Its methods are for kdrop's own use, and may change.

    Attributes:
        name: As in a data set's `task`.
        metrics: All that it is scored by.
        primary_metric: The one that early stopping and comparisons go by, unless told otherwise.
        loss_metric: The one that is closest to the default loss.
        constant_metric: The primary one for `constant_guess`, the best answer without the inputs.
        default_loss: The name of one of Keras's losses.
        output_activation: What the model must end in.
        gives_probabilities: Whether an example's outputs are a distribution over `classes`.
        output_meaning: What a prediction is, in a sentence.
        starter_rates: The dropout rates of many inputs, and of hidden units, in a new recipe.
        output_layer: What a new recipe ends in, with a place for the number of `units`.
        classes: The class that each output stands for, if any.
        class_weights: How much an example of each counts in the loss, if not equally.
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
    output_layer: ClassVar[str]

    classes: list[str] | None = None
    class_weights: list[float] | None = None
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
    def epoch_metrics(cls, wanted: Metric | None = None) -> list[Metric]:
        """Those that are quick enough for every epoch, and the `wanted` one."""
        return [metric for metric in cls.metrics if not metric.slow or metric is wanted]

    @classmethod
    def chosen_metric(cls, name: str) -> Metric:
        """The one that a user has named, or `UsageError`."""
        names = [metric.name for metric in cls.tracked_metrics() if not metric.of_uncertainty]
        if name not in names:
            raise UsageError(f"a {cls.name} has no score {name!r}{suggest(name, names)}")
        return cls.metric(name)

    @classmethod
    @abstractmethod
    def has_learned(cls, scores: Scores) -> bool:
        """Whether the model is clearly better than the best constant answer."""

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

    def notes_on(self, targets: np.ndarray) -> dict[str, str]:
        """What its owner should know of the encoded training targets, by name."""
        return {}

    def describe_answers(self) -> str | None:
        """How a prediction becomes an answer, in a sentence, if that needs saying."""
        return None

    def answer_rule(self) -> dict[str, Any]:
        """The same for an export's description, with the values that it needs."""
        return {}

    @abstractmethod
    def encode_targets(self, targets: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        """Raw targets as the loss takes them. `rows` are their places in a file, for a message."""

    @abstractmethod
    def decode(self, outputs: Any, xp: Any = np) -> Any:
        """The model's outputs as predictions. `xp` is NumPy, or `keras.ops` for an export."""

    @abstractmethod
    def combine(self, outputs: Sequence[Any], xp: Any = np) -> Any:
        """An ensemble's outputs, from those of its members."""

    @abstractmethod
    def calibrated(self, held_out: Outcome) -> Self:
        """The task with its probabilities, or its error bars, fitted to held-out examples."""

    def for_ensemble(self, outputs: np.ndarray, trained: np.ndarray, targets: np.ndarray) -> Self:
        """The task for an ensemble, where it was `calibrated` on one member at a time.

        `outputs` are each member's for some training examples, and `trained` says which it saw.
        """
        return self

    @abstractmethod
    def check_coverage(self, coverage: float) -> None:
        """Raise `UsageError` unless there were enough held-out examples to promise this."""

    def can_cover(self, coverage: float) -> bool:
        try:
            self.check_coverage(coverage)
        except UsageError:
            return False
        return True

    def warn_of_coverage(self, coverage: float) -> None:  # noqa: B027
        """Say what a user who asks for this coverage should know, if anything."""

    def sd(self, outputs: Any, xp: Any = np) -> Any:
        """That of a new observation, in the targets' units."""
        raise UsageError(f"a {self.name} has no standard deviations; ask for sets of classes")

    def intervals(self, outputs: np.ndarray, coverage: float) -> np.ndarray:
        """As `Predictor.predict_interval`."""
        raise UsageError(f"a {self.name} has no intervals; ask for sets of classes")

    def sets(self, outputs: np.ndarray, coverage: float) -> np.ndarray:
        """As `Predictor.predict_set`."""
        raise UsageError(f"a {self.name} has no sets of classes; ask for intervals")

    @abstractmethod
    def covering(self, outputs: Any, coverage: float, xp: Any = np) -> dict[str, Any]:
        """The intervals' ends, or the sets of classes, that hold the truth this often; by name."""

    @abstractmethod
    def doubt(self, outputs: np.ndarray) -> np.ndarray:
        """For each example, a number that is higher where the model is less sure."""

    def decode_targets(self, targets: np.ndarray) -> np.ndarray:
        """Encoded targets as the metrics take them."""
        return targets

    def answer(self, predictions: Any, xp: Any = np) -> Any:
        """The one answer that each prediction comes to."""
        return predictions

    def with_class_weight(self, given: ClassWeight, targets: np.ndarray) -> Self:
        """The task with its classes weighted, given the encoded training targets."""
        raise UsageError(f"a {self.name} has no classes to weigh")

    def with_threshold(self, given: str | float, held_out: Outcome | None) -> Self:
        """The task with a threshold: this one, or the best for the score of this name."""
        raise UsageError(f"a {self.name} has no threshold")

    def score(
        self,
        outputs: np.ndarray,
        targets: np.ndarray,
        weights: np.ndarray | None = None,
        metrics: Sequence[Metric] | None = None,
        coverage: float = DEFAULT_COVERAGE,
    ) -> Scores:
        """The scores that apply, for outputs and encoded targets; by default, all there are."""
        outcome = Outcome(self, outputs, targets, weights, coverage)
        values = {m.name: m.compute(outcome) for m in metrics or self.metrics if m.compute}
        scores = {name: value for name, value in values.items() if value is not None}
        return scores if metrics else scores | self.detailed_scores(outcome)

    def detailed_scores(self, outcome: Outcome) -> Scores:
        """Scores of single classes, each under a name such as `recall/spam`."""
        return {}

    @staticmethod
    def scores_by_class(scores: Scores) -> dict[str, tuple[float, float]]:
        """Each class's precision and recall, if there are few enough to read."""
        classes = [key.partition("/")[2] for key in scores if key.startswith("recall/")]
        shown = classes if len(classes) <= _MAX_CLASSES_TO_LIST else []
        return {name: (scores[f"precision/{name}"], scores[f"recall/{name}"]) for name in shown}

    @abstractmethod
    def answer_columns(self, predictions: np.ndarray) -> Columns:
        """The answers, as people write them."""

    @abstractmethod
    def prediction_columns(
        self, outputs: np.ndarray, coverage: float | None = None, sampled: Any = None
    ) -> Columns:
        """What `kdrop predict` prints. `sampled` is an `averaging.Uncertainty`, for `--samples`."""
