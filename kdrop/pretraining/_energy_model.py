"""What the Boltzmann machines share: a loss of their own, and repeatable sampling."""

from abc import ABC, abstractmethod
from typing import Any

import keras
from keras import ops

from kdrop._base.types import Tensor
from kdrop._keras.replicas import replica_count
from kdrop.layers import _random
from kdrop.layers._noise_key import NoiseKey


class EnergyModel(keras.Model, ABC):
    """A model whose loss is the data's energy less that of its own samples.

    With the samples held constant, the gradient of that difference is the usual learning rule. Its
    value is not a measure of fit.
    """

    def __init__(self, classes: int, seed: int | None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if not isinstance(classes, int) or classes < 0:
            raise ValueError(f"`classes` must be 0 or a positive integer. Received: {classes!r}")
        self.classes, self.seed = classes, seed
        self._first_seed = _random.choose_seed(seed)

    @abstractmethod
    def example_losses(self, inputs: Tensor, labels: Tensor | None = None) -> Tensor:
        """Compute the loss, whose gradient is the learning rule.

        Args:
            inputs: A batch of visible vectors.
            labels: Class indices, for a model with `classes`.

        Returns:
            A loss for each example.
        """

    def compute_loss(
        self, x: Any = None, y: Any = None, y_pred: Any = None, sample_weight: Any = None, **_: Any
    ) -> Tensor:
        if self.classes and y is None:
            raise ValueError(f"This model has {self.classes} label units, so `fit` needs labels.")
        losses = self.example_losses(ops.cast(x, self.compute_dtype), y)
        if sample_weight is not None:
            losses = losses * ops.cast(sample_weight, losses.dtype)
        return ops.mean(losses) / replica_count()

    def _config(self, *own: str) -> dict[str, Any]:
        names = (*own, "classes", "seed")
        return keras.Layer.get_config(self) | {name: getattr(self, name) for name in names}

    def _add_kernel(self, name: str, shape: tuple[int, int], stddev: float) -> keras.Variable:
        seed = (self._first_seed + len(self.weights)) % 2**31
        initializer = keras.initializers.RandomNormal(stddev=stddev, seed=seed)
        return self.add_weight(name=name, shape=shape, initializer=initializer)

    def _add_bias(self, name: str, units: int) -> keras.Variable:
        return self.add_weight(name=name, shape=(units,), initializer="zeros")

    def _one_hot(self, labels: Tensor | None) -> Tensor | None:
        if not self.classes:
            return None
        return ops.one_hot(ops.cast(ops.reshape(labels, (-1,)), "int32"), self.classes)

    def _sample(self, probabilities: Tensor, rows: Tensor) -> Tensor:
        """Binary states, for the given rows of the global batch."""
        uniform = self._uniform(rows, probabilities.shape[-1])
        return ops.cast(uniform < probabilities, probabilities.dtype)

    def _sample_class(self, logits: Tensor, rows: Tensor) -> Tensor:
        """One-hot states, by the Gumbel-max trick."""
        gumbel = -ops.log(-ops.log(self._uniform(rows, self.classes)))
        return ops.one_hot(ops.argmax(logits + gumbel, axis=-1), self.classes)

    def _uniform(self, rows: Tensor, units: int) -> Tensor:
        return NoiseKey(_random.next_key(self.noise_state), rows).uniform((units,))


def dot(left: Tensor, right: Tensor) -> Tensor:
    """The inner product of each row."""
    return ops.sum(ops.multiply(left, right), axis=-1)


def downward(states: Tensor, kernel: Tensor) -> Tensor:
    """The input that a layer's `states` send back through `kernel`."""
    return ops.matmul(states, ops.transpose(kernel))
