from collections.abc import Sequence
from typing import Any, Literal, final

import keras
from keras import ops

from kdrop._base import arguments
from kdrop._base.types import Tensor
from kdrop._keras.replicas import global_rows
from kdrop.layers import _random
from kdrop.pretraining._energy_model import EnergyModel, dot, downward


@final
@keras.saving.register_keras_serializable(package="kdrop")
class RBM(EnergyModel):
    """A restricted Boltzmann machine, trained by contrastive divergence (CD-k).

        binary:    E(v, h) = -a.v - b.h - v W h
        gaussian:  E(v, h) = |v - a|^2 / 2 - b.h - v W h

    Calling it gives P(h = 1 | v), the features for the next layer.

    Args:
        units: The number of hidden units.
        visible: `binary` for inputs in [0, 1]; `gaussian` for inputs of variance 1.
        cd_steps: k, the Gibbs steps between the data and the sample.
        sample_visible: Sample binary visible units, in the data too, instead of using their means.
        doubled: `up` or `down` doubles that input, with its bias, as a DBM's two RBMs need.
        classes: Adds this many one-hot label units beside the visible ones.
        stddev: Of the initial weights.
        seed: Fixes the initial weights and the samples.
        **kwargs: As for any Keras model.

    >>> import kdrop, numpy as np
    >>> rbm = RBM(8, seed=0)
    >>> rbm.compile(kdrop.optimizers.SGD(0.1, 0.5, dampened=False))
    >>> _ = rbm.fit(np.eye(4, dtype="float32"), verbose=0)
    >>> rbm.predict(np.eye(4), verbose=0).shape
    (4, 8)
    """

    def __init__(
        self,
        units: int,
        *,
        visible: Literal["binary", "gaussian"] = "binary",
        cd_steps: int = 1,
        sample_visible: bool = False,
        doubled: Literal["up", "down"] | None = None,
        classes: int = 0,
        stddev: float = 0.01,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(classes, seed, **kwargs)
        if visible not in ("binary", "gaussian"):
            raise ValueError(f"`visible` must be 'binary' or 'gaussian'. Received: {visible!r}")
        if doubled not in (None, "up", "down"):
            raise ValueError(f"`doubled` must be 'up', 'down' or None. Received: {doubled!r}")
        if sample_visible and visible == "gaussian":
            raise ValueError("`sample_visible` is for binary visible units.")
        self.units = arguments.count("units", units)
        self.cd_steps = arguments.count("cd_steps", cd_steps)
        self.stddev = arguments.positive("stddev", stddev)
        self.visible, self.sample_visible, self.doubled = visible, sample_visible, doubled

    def build(self, input_shape: Sequence[Any]) -> None:
        if len(input_shape) != 2:
            raise ValueError(f"An RBM takes flat inputs. Received the shape {tuple(input_shape)}")
        self.kernel = self._add_kernel("kernel", (input_shape[1], self.units), self.stddev)
        self.visible_bias = self._add_bias("visible_bias", input_shape[1])
        self.hidden_bias = self._add_bias("hidden_bias", self.units)
        if self.classes:
            self.label_kernel = self._add_kernel(
                "label_kernel", (self.classes, self.units), self.stddev
            )
            self.label_bias = self._add_bias("label_bias", self.classes)
        self.noise_state = _random.add_state(self, self._first_seed)

    def call(self, inputs: Tensor) -> Tensor:
        return self._hidden_means(self._drive(inputs, None))

    def visible_means(self, hidden: Tensor) -> Tensor:
        """Reconstruct the visible units.

        Args:
            hidden: A batch of hidden states.

        Returns:
            E[v | h].
        """
        scale = 2 if self.doubled == "down" else 1
        drive = scale * ops.add(downward(hidden, self.kernel), self.visible_bias)
        return drive if self.visible == "gaussian" else ops.sigmoid(drive)

    def free_energy(self, inputs: Tensor, labels: Tensor | None = None) -> Tensor:
        """Compute F(v) = -log of the sum of exp(-E(v, h)) over h.

        Args:
            inputs: A batch of visible vectors.
            labels: Class indices, for a model with `classes`.

        Returns:
            The free energy of each example.
        """
        one_hot = None if labels is None else self._one_hot(labels)
        hidden_terms = ops.sum(ops.softplus(self._drive(inputs, one_hot)), axis=-1)
        return self._visible_energy(inputs, one_hot) - hidden_terms

    def example_losses(self, inputs: Tensor, labels: Tensor | None = None) -> Tensor:
        rows = global_rows(ops.shape(inputs)[0])
        visible = ops.stop_gradient(self._sample(inputs, rows) if self.sample_visible else inputs)
        one_hot = self._one_hot(labels)
        data_energy, hidden = self._energy_and_hidden(visible, one_hot)
        for _ in range(self.cd_steps):
            states = self._sample(hidden, rows)
            visible = ops.stop_gradient(self.visible_means(states))
            if self.sample_visible:
                visible = self._sample(visible, rows)
            if self.classes:
                logits = ops.add(downward(states, self.label_kernel), self.label_bias)
                one_hot = self._sample_class(logits, rows)
            sample_energy, hidden = self._energy_and_hidden(visible, one_hot)
        return data_energy - sample_energy

    def compute_output_shape(self, input_shape: Sequence[Any]) -> tuple[Any, int]:
        return (input_shape[0], self.units)

    def get_config(self) -> dict[str, Any]:
        return self._config("units", "visible", "cd_steps", "sample_visible", "doubled", "stddev")

    def _energy_and_hidden(self, visible: Tensor, one_hot: Tensor | None) -> tuple[Tensor, Tensor]:
        """E(v, h) at the hidden means, held constant; its gradient is the free energy's."""
        drive = self._drive(visible, one_hot)
        hidden = ops.stop_gradient(self._hidden_means(drive))
        return self._visible_energy(visible, one_hot) - dot(drive, hidden), hidden

    def _drive(self, visible: Tensor, one_hot: Tensor | None) -> Tensor:
        drive = ops.add(ops.matmul(visible, self.kernel), self.hidden_bias)
        return drive if one_hot is None else drive + ops.matmul(one_hot, self.label_kernel)

    def _hidden_means(self, drive: Tensor) -> Tensor:
        return ops.sigmoid(2 * drive if self.doubled == "up" else drive)

    def _visible_energy(self, visible: Tensor, one_hot: Tensor | None) -> Tensor:
        if self.visible == "gaussian":
            energy = ops.sum(ops.square(ops.subtract(visible, self.visible_bias)), axis=-1) / 2
        else:
            energy = -dot(visible, self.visible_bias)
        return energy if one_hot is None else energy - dot(one_hot, self.label_bias)
