from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self, final

import numpy as np

from kdrop.errors import DataError, suggest
from kdrop.tasks._metric import EXAMPLES, Metric, Scores
from kdrop.tasks._task import Columns, Task

_MIN_PROBABILITY = np.finfo("float32").tiny


def _errors(probabilities: np.ndarray, labels: np.ndarray) -> int:
    return int((probabilities.argmax(axis=1) != labels).sum())


def _error_rate(probabilities: np.ndarray, labels: np.ndarray) -> float:
    return _errors(probabilities, labels) / len(labels)


def _log_loss(probabilities: np.ndarray, labels: np.ndarray) -> float:
    of_label = probabilities[np.arange(len(labels)), labels]
    return float(-np.log(np.maximum(of_label, _MIN_PROBABILITY)).mean(dtype=float))


def _balanced_accuracy(probabilities: np.ndarray, labels: np.ndarray) -> float:
    counts = np.bincount(labels)
    right = np.bincount(labels, probabilities.argmax(axis=1) == labels)
    return float((right[counts > 0] / counts[counts > 0]).mean())


def _commonest_class_error_rate(_: np.ndarray, labels: np.ndarray) -> float:
    return float(1 - np.bincount(labels).max() / len(labels))


def _top5_error_rate(probabilities: np.ndarray, labels: np.ndarray) -> float | None:
    if probabilities.shape[1] < 5:
        return None
    # Ties count against the label, so that a constant output does not score perfectly.
    rank = (probabilities >= probabilities[np.arange(len(labels)), labels, None]).sum(axis=1)
    return float(((rank > 5) & (probabilities.argmax(axis=1) != labels)).mean())


@final
@dataclass(frozen=True)
class Classification(Task):
    """One class for each example.

    Attributes:
        classes: In the order of the model's outputs.
        indexed: Whether the data's own integer targets are positions in `classes`.
    """

    classes: list[str] = field()
    indexed: bool = False

    name = "classification"
    primary_metric = Metric("error_rate", "error", _error_rate, ".2%")
    loss_metric = Metric("log_loss", "log loss", _log_loss, ".4f")
    constant_metric = Metric(
        "commonest_class_error_rate",
        "error of guessing the commonest class",
        _commonest_class_error_rate,
        ".2%",
        tracked=False,
    )
    metrics = (
        EXAMPLES,
        Metric("errors", "errors", _errors, ",", tracked=False),
        primary_metric,
        loss_metric,
        Metric(
            "balanced_accuracy",
            "balanced accuracy",
            _balanced_accuracy,
            ".2%",
            higher_is_better=True,
        ),
        constant_metric,
        Metric("top5_error_rate", "top-5 error", _top5_error_rate, ".2%"),
    )
    constant_guess = "the commonest class"
    default_loss = "SparseCategoricalCrossentropy"
    output_activation = "softmax"
    gives_probabilities = True
    output_meaning = "The probability of each of `classes`."
    starter_rates = (0.2, 0.5)

    @classmethod
    def fit(cls, targets: np.ndarray, classes: Sequence[str] | None) -> Self:
        if classes is None:
            names = _in_natural_order(np.unique(_names(np.unique(targets))).tolist())
        else:
            names = list(classes)
        if len(names) < 2:
            raise DataError(f"every training example has the class {names[0]!r}; two are needed")
        return cls(names, indexed=classes is not None)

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
    def describe_scores(cls, scores: Scores) -> str:
        return "{errors:,} errors in {examples:,} ({error_rate:.2%})".format_map(scores)

    @property
    def outputs(self) -> int:
        return len(self.classes)

    def describe(self) -> str:
        listed = ", ".join(self.classes if self.outputs <= 8 else [*self.classes[:8], "..."])
        return f"classification into {self.outputs} classes ({listed:.200})"

    def encode_targets(self, targets: np.ndarray) -> np.ndarray:
        labels, inverse = np.unique(targets, return_inverse=True)
        by_position = self.indexed and labels.dtype.kind in "iuf"
        known = [str(i) for i in range(self.outputs)] if by_position else self.classes
        positions = {name: position for position, name in enumerate(known)}
        names = _names(labels).tolist()
        indices = np.array([positions.get(name, -1) for name in names], np.int32)[inverse]
        if (indices < 0).any():
            row = int((indices < 0).argmax())
            name = names[inverse[row]]
            raise DataError(
                f"example {row + 1} has the label {name!r}, which is not among the training "
                f"classes{suggest(name, known)}"
            )
        return indices

    def prediction_columns(self, predictions: np.ndarray) -> Columns:
        likeliest = np.array(self.classes, object)[predictions.argmax(axis=1)]
        by_class = zip(self.classes, predictions.T, strict=True)
        return {"prediction": likeliest} | {f"p_{name}": column for name, column in by_class}

    def uncertainty_columns(self, uncertainty: Any) -> Columns:
        return {name: getattr(uncertainty, name) for name in ("entropy", "mutual_information")}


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
