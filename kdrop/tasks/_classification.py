import itertools
import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, final

import numpy as np

from kdrop._base.text import counted
from kdrop.errors import DataError, UsageError, suggest
from kdrop.tasks import _class_metrics as class_metrics
from kdrop.tasks import _conformal as conformal
from kdrop.tasks._conformal import OrderStatistics
from kdrop.tasks._metric import Outcome, Scores
from kdrop.tasks._task import ClassWeight, Columns, Task
from kdrop.tasks._temperature import fit_temperature, tempered

_POSITIVE_NAMES = ("1", "true", "t", "yes", "y", "positive", "pos")
_THRESHOLD_METRICS = (class_metrics.ERROR_RATE, class_metrics.BALANCED_ACCURACY, class_metrics.F1)
_THRESHOLDS_TO_TRY = 100
_FEW_EXAMPLES = 4


@final
@dataclass(frozen=True)
class Classification(Task):
    """One class for each example.

    Attributes:
        classes: In the order of the model's outputs.
        indexed: Whether the data's own integer targets are positions in `classes`.
        positive: Of two classes, the position of the one that is looked for.
        class_weights: The answer is the class whose probability, times its weight, is highest.
        threshold: If set, the answer is instead the positive class from this probability up.
        temperature: Softens the model's probabilities if above 1, and sharpens them if below.
        true_chances: For each class, the probabilities that its held-out examples were given.
    """

    classes: list[str] = field()
    indexed: bool = False
    positive: int = 1
    class_weights: list[float] | None = None
    threshold: float | None = None
    temperature: float = 1.0
    true_chances: list[OrderStatistics] | None = None

    name = "classification"
    metrics = class_metrics.METRICS
    primary_metric = class_metrics.ERROR_RATE
    loss_metric = class_metrics.LOG_LOSS
    constant_metric = class_metrics.CONSTANT_ERROR_RATE
    constant_guess = "the commonest class"
    default_loss = "SparseCategoricalCrossentropy"
    output_activation = "softmax"
    gives_probabilities = True
    output_meaning = "The probability of each of `classes`."
    starter_rates = (0.2, 0.5)
    output_layer = "Dense: {{units: {units}, activation: softmax}}"

    @classmethod
    def fit(cls, targets: np.ndarray, classes: Sequence[str] | None) -> Self:
        if classes is None:
            names = _in_natural_order(np.unique(_names(np.unique(targets))).tolist())
        else:
            names = list(classes)
        if len(names) < 2:
            raise DataError(f"every training example has the class {names[0]!r}; two are needed")
        task = cls(names, indexed=classes is not None)
        if len(names) > 2:
            return task
        by_name = [i for i, name in enumerate(names) if name.casefold() in _POSITIVE_NAMES]
        rarer = int(task.encode_targets(targets).mean() <= 0.5)
        return replace(task, positive=by_name[0] if by_name else rarer)

    @classmethod
    def shaped(cls, targets: np.ndarray, what: str) -> np.ndarray:
        if targets.size != len(targets):
            raise DataError(f"{what} has labels of shape {targets.shape}; expected one an example")
        return targets.ravel()

    @classmethod
    def strata(cls, targets: np.ndarray) -> np.ndarray:
        return targets

    @classmethod
    def describe_outputs(cls, count: int) -> str:
        return f"{count} classes"

    @classmethod
    def has_learned(cls, scores: Scores) -> bool:
        """By the log loss, as a rare class may never be the likeliest; or by far fewer errors."""
        constant = scores["commonest_class_error_rate"]
        by_chance = 3 * math.sqrt(constant * (1 - constant) / scores["examples"])
        errs_less = scores["error_rate"] < constant - by_chance or not scores["errors"]
        return scores["log_loss"] < 0.99 * scores["constant_log_loss"] or errs_less

    @classmethod
    def describe_scores(cls, scores: Scores) -> str:
        errors = counted(int(scores["errors"]), "error")
        return f"{errors} in {scores['examples']:,} ({scores['error_rate']:.2%})"

    @property
    def outputs(self) -> int:
        return len(self.classes)

    @property
    def classes_of_interest(self) -> Sequence[int]:
        """Those that F1 and the ranking scores are averaged over."""
        return [self.positive] if self.outputs == 2 else range(self.outputs)

    def describe(self) -> str:
        listed = ", ".join(self.classes if self.outputs <= 8 else [*self.classes[:8], "..."])
        return f"classification into {self.outputs} classes ({listed:.200})"

    def notes_on(self, targets: np.ndarray) -> dict[str, str]:
        counts = np.bincount(targets, minlength=self.outputs)
        rare = [
            f"{self.classes[c]!r} ({counts[c]})" for c in np.flatnonzero(counts < _FEW_EXAMPLES)
        ]
        return {"classes_with_too_few_examples_to_learn": f"{', '.join(rare):.200}"} if rare else {}

    def describe_answers(self) -> str | None:
        positive = self.classes[self.positive]
        if self.threshold is not None:
            return f"The answer is {positive!r} from a probability of {self.threshold:.4g} up."
        if self.class_weights:
            return "The answer is the class whose probability, times its weight, is highest."
        return f"F1 and average precision are those of {positive!r}." if self.outputs == 2 else None

    def answer_rule(self) -> dict[str, Any]:
        if self.threshold is not None:
            values = {"positive": self.classes[self.positive], "threshold": self.threshold}
            return {"answer": "`positive`, if its probability is at least `threshold`.", **values}
        if self.class_weights:
            return {"answer": self.describe_answers(), "class_weights": self.class_weights}
        return {"answer": "The class with the highest probability."}

    def encode_targets(self, targets: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        labels, inverse = np.unique(targets, return_inverse=True)
        by_position = self.indexed and labels.dtype.kind in "iuf"
        known = [str(i) for i in range(self.outputs)] if by_position else self.classes
        positions = {name: position for position, name in enumerate(known)}
        names = _names(labels).tolist()
        indices = np.array([positions.get(name, -1) for name in names], np.int32)[inverse]
        if (indices < 0).any():
            row = int((indices < 0).argmax())
            name = names[inverse[row]]
            place = f"example {row + 1}" if rows is None else f"row {rows[row]}"
            raise DataError(
                f"{place} has the label {name!r}, which is not among the training "
                f"classes{suggest(name, known)}"
            )
        return indices

    def decode(self, outputs: Any, xp: Any = np) -> Any:
        return tempered(outputs, self.temperature, xp)

    def combine(self, outputs: Sequence[Any], xp: Any = np) -> Any:
        return xp.mean(xp.stack(outputs), axis=0)

    def answer(self, predictions: Any, xp: Any = np) -> Any:
        if self.threshold is not None:
            is_positive = predictions[:, self.positive] >= self.threshold
            return xp.where(is_positive, self.positive, 1 - self.positive)
        weighted = predictions * np.array(self.class_weights or 1, "float32")
        # Keras's argmax of floats looks at their bits, which ONNX cannot do.
        is_best = xp.equal(weighted, xp.max(weighted, axis=1, keepdims=True))
        return xp.argmax(xp.where(is_best, 1, 0), axis=1)

    def calibrated(self, held_out: Outcome) -> Self:
        labels, weights = held_out.targets, held_out.weights
        temperature = fit_temperature(held_out.outputs, labels, weights)
        chances = tempered(held_out.outputs, temperature)[np.arange(len(labels)), labels]
        kept = np.flatnonzero(np.ones(len(labels)) if weights is None else weights)
        kept = kept[np.argsort(labels[kept], kind="stable")]
        ends = np.cumsum(np.bincount(labels[kept], minlength=self.outputs))
        by_class = map(OrderStatistics.of, np.split(chances[kept], ends[:-1]))
        return replace(self, temperature=temperature, true_chances=[*by_class])

    def check_coverage(self, coverage: float) -> None:
        most = self.true_chances and max(own.count for own in self.true_chances)
        conformal.require_examples(most or None, coverage, tails=1, of=" of a class")

    def warn_of_coverage(self, coverage: float) -> None:
        needed = conformal.examples_needed(conformal.risk_of(coverage))
        by_class = zip(self.classes, self.true_chances or (), strict=False)
        if rare := [name for name, own in by_class if own.count < needed]:
            warnings.warn(
                f"every set holds {', '.join(map(repr, rare)):.200}: to rule a class out at a "
                f"coverage of {coverage:g} takes {needed:,} held-out examples of it",
                stacklevel=1,
            )

    def sets(self, outputs: np.ndarray, coverage: float) -> np.ndarray:
        in_set = self.covering(outputs, coverage)["in_set"]
        self.warn_of_coverage(coverage)
        return np.asarray(in_set)

    def covering(self, outputs: Any, coverage: float, xp: Any = np) -> dict[str, Any]:
        """Each class has a threshold of its own, so rare ones are covered as common ones are."""
        self.check_coverage(coverage)
        # A little lower, so that rounding in an export cannot lose an example that is on one.
        floors = [max(own.floor(1 - coverage), 0) * (1 - 1e-4) for own in self.true_chances or ()]
        chances, positions = self.decode(outputs, xp), np.arange(self.outputs, dtype="int32")
        is_answer = xp.equal(xp.expand_dims(self.answer(chances, xp), 1), positions)
        return {"in_set": xp.logical_or(chances >= np.array(floors, "float32"), is_answer)}

    def doubt(self, outputs: np.ndarray) -> np.ndarray:
        return np.asarray(1 - self.decode(outputs).max(axis=1))

    def with_class_weight(self, given: ClassWeight, targets: np.ndarray) -> Self:
        counts = np.maximum(np.bincount(targets, minlength=self.outputs), 1)
        if given == "balanced":
            weights = 1 / counts
        elif unknown := sorted(given.keys() - set(self.classes)):
            raise UsageError(f"there is no class {unknown[0]!r}{suggest(unknown[0], self.classes)}")
        else:
            weights = np.array([given.get(name, 1.0) for name in self.classes])
        # A mean weight of 1 leaves the learning rate its meaning.
        return replace(self, class_weights=(weights / np.average(weights, weights=counts)).tolist())

    def with_threshold(self, given: str | float, held_out: Outcome | None) -> Self:
        if self.outputs != 2:
            raise UsageError(f"a threshold is for two classes, not {self.outputs}")
        if not isinstance(given, str):
            return replace(self, threshold=given)
        metrics = {metric.name: metric for metric in _THRESHOLD_METRICS}
        if given not in metrics:
            raise UsageError(
                f"no threshold is best for {given!r}; choose from {', '.join(metrics)}"
            )
        if held_out is None:
            return self
        metric, compute = metrics[given], metrics[given].compute
        tasks = [replace(self, threshold=t) for t in self._thresholds(held_out)]
        scores = np.array([(compute and compute(replace(held_out, task=t))) or 0 for t in tasks])
        best = np.flatnonzero(scores == (scores.max() if metric.higher_is_better else scores.min()))
        return tasks[best[len(best) // 2]]

    def _thresholds(self, held_out: Outcome) -> list[float]:
        """Halfway between probabilities, spread over both classes however rare one is."""
        chances = held_out.predictions[:, self.positive]
        levels = np.linspace(0, 1, _THRESHOLDS_TO_TRY)
        by_class = [chances[held_out.targets == c] for c in np.unique(held_out.targets)]
        picked = [np.quantile(own, levels, method="nearest") for own in by_class]
        edges = np.unique(np.concatenate([[0.0, 1.0], *picked]))
        return list(map(float, (edges[:-1] + edges[1:]) / 2))

    def detailed_scores(self, outcome: Outcome) -> Scores:
        scores = {}
        for c, precision, recall in zip(*class_metrics.precision_and_recall(outcome), strict=True):
            scores[f"precision/{self.classes[c]}"] = float(precision)
            scores[f"recall/{self.classes[c]}"] = float(recall)
        return scores

    def answer_columns(self, predictions: np.ndarray) -> Columns:
        return {"prediction": np.array(self.classes, object)[self.answer(predictions)]}

    def prediction_columns(
        self, outputs: np.ndarray, coverage: float | None = None, sampled: Any = None
    ) -> Columns:
        predictions = self.decode(outputs) if sampled is None else sampled.mean
        by_class = zip(self.classes, predictions.T, strict=True)
        columns = self.answer_columns(predictions) | {f"p_{name}": own for name, own in by_class}
        if sampled is not None:
            columns |= {
                "entropy": sampled.entropy,
                "mutual_information": sampled.mutual_information,
            }
        return columns if coverage is None else columns | self._set_column(outputs, coverage)

    def _set_column(self, outputs: np.ndarray, coverage: float) -> Columns:
        in_set = self.covering(outputs, coverage)["in_set"]
        packed = np.packbits(in_set, axis=1)
        keys = packed.view(f"V{packed.shape[1]}").ravel()
        _, firsts, which = np.unique(keys, return_index=True, return_inverse=True)
        names = ["|".join(itertools.compress(self.classes, in_set[row])) for row in firsts]
        return {"classes": np.array(names, object)[which]}


def _names(labels: np.ndarray) -> np.ndarray:
    """Labels as text, with 3.0 the same as 3."""
    if labels.dtype.kind == "f" and (labels == np.round(labels)).all():
        labels = labels.astype("int64")
    return labels.astype(str)


def _in_natural_order(names: list[str]) -> list[str]:
    try:
        return sorted(names, key=float)
    except ValueError:
        return sorted(names)
