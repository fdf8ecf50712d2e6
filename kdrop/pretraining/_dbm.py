from collections.abc import Sequence
from typing import Any, final

import keras
import numpy as np
from keras import ops

from kdrop._base import arguments
from kdrop._base.types import Tensor
from kdrop._keras.replicas import batch_mean, global_rows
from kdrop.layers import _random
from kdrop.layers._mean_field import mean_field
from kdrop.pretraining._energy_model import EnergyModel, dot, downward
from kdrop.pretraining._rbm import RBM

States = tuple[Tensor, Tensor, Tensor, Tensor | None]  # v, h1, h2, one-hot labels

_SPARSITY_TARGETS = (0.2, 0.1)


@final
@keras.saving.register_keras_serializable(package="kdrop")
class DBM(EnergyModel):
    """A deep Boltzmann machine with two hidden layers (Salakhutdinov and Hinton, 2009).

        E(v, h1, h2) = -a.v - b1.h1 - b2.h2 - v W1 h1 - h1 W2 h2

    The data's statistics come from mean field, and the model's from persistent Gibbs chains.
    Calling it gives the top layer's means.

    Args:
        units: The sizes of the two hidden layers.
        classes: Attaches this many one-hot label units to the top layer.
        mean_field_steps: Fixed, so that every batch runs the same program.
        chains: The number of persistent chains.
        gibbs_steps: Their sweeps for each update.
        sparsity_cost: How hard the layers' mean activities are pulled toward 0.2 and 0.1.
        sparsity_damping: The share of those means that each batch takes over from the last.
        seed: Fixes the initial weights and the samples.
        **kwargs: As for any Keras model.

    >>> dbm = DBM((5, 3))
    >>> dbm(ops.ones((2, 4))).shape == (2, 3)
    True
    """

    def __init__(
        self,
        units: Sequence[int],
        *,
        classes: int = 0,
        mean_field_steps: int = 10,
        chains: int = 100,
        gibbs_steps: int = 5,
        sparsity_cost: float = 0.0,
        sparsity_damping: float = 0.0,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(classes, seed, **kwargs)
        self.units = arguments.pair("units", units)
        self.mean_field_steps = arguments.count("mean_field_steps", mean_field_steps)
        self.chains = arguments.count("chains", chains)
        self.gibbs_steps = arguments.count("gibbs_steps", gibbs_steps)
        self.sparsity_cost = sparsity_cost and arguments.positive("sparsity_cost", sparsity_cost)
        self.sparsity_damping = arguments.fraction("sparsity_damping", sparsity_damping)

    def build(self, input_shape: Sequence[Any]) -> None:
        first, second = self.units
        self.kernel_1 = self._add_kernel("kernel_1", (input_shape[-1], first), 0.01)
        self.kernel_2 = self._add_kernel("kernel_2", (first, second), 0.01)
        self.visible_bias = self._add_bias("visible_bias", input_shape[-1])
        self.bias_1, self.bias_2 = self._add_bias("bias_1", first), self._add_bias("bias_2", second)
        if self.classes:
            self.label_kernel = self._add_kernel("label_kernel", (self.classes, second), 0.01)
            self.label_bias = self._add_bias("label_bias", self.classes)
        # A sweep begins by drawing v and h2 afresh, so a chain keeps only h1 and its label.
        coin_flips = np.random.default_rng(self._first_seed).integers(2, size=(self.chains, first))
        self.chain_states = self._add_state("chain_states", coin_flips)
        no_labels = np.zeros((self.chains, max(self.classes, 1)))
        self.chain_labels = self._add_state("chain_labels", no_labels)
        self.noise_state = _random.add_state(self, self._first_seed)
        if self.sparsity_damping:
            self.activities = [
                self._add_state("activity_1", np.full(first, _SPARSITY_TARGETS[0])),
                self._add_state("activity_2", np.full(second, _SPARSITY_TARGETS[1])),
            ]

    def start_from(self, bottom: RBM, top: RBM) -> None:
        """Take the weights of two pretrained RBMs.

        Args:
            bottom: Trained on the inputs, with `doubled="up"`.
            top: Trained on its features, with `doubled="down"`.
        """
        if not self.built:
            self.build((None, bottom.kernel.shape[0]))
        self.kernel_1.assign(bottom.kernel.numpy())
        self.kernel_2.assign(top.kernel.numpy())
        self.visible_bias.assign(bottom.visible_bias.numpy())
        self.bias_1.assign(bottom.hidden_bias.numpy() + top.visible_bias.numpy())
        self.bias_2.assign(top.hidden_bias.numpy())
        if self.classes:
            self.label_kernel.assign(top.label_kernel.numpy())
            self.label_bias.assign(top.label_bias.numpy())

    def call(self, inputs: Tensor) -> Tensor:
        return self.hidden_means(inputs)[1]

    def hidden_means(self, inputs: Tensor, one_hot: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Infer both hidden layers by mean field.

        Args:
            inputs: A batch of visible vectors.
            one_hot: The labels, for a model with `classes`.

        Returns:
            The approximations of P(h1 = 1 | v) and P(h2 = 1 | v).
        """
        from_below, top_bias = ops.matmul(inputs, self.kernel_1), self._top_bias(one_hot)
        return mean_field(from_below, self.bias_1, self.kernel_2, top_bias, self.mean_field_steps)

    def first_given(self, visible: Tensor, second: Tensor) -> Tensor:
        """Condition the first hidden layer on its neighbours.

        Args:
            visible: v.
            second: h2.

        Returns:
            P(h1 = 1 | v, h2).
        """
        drive = ops.matmul(visible, self.kernel_1) + downward(second, self.kernel_2)
        return ops.sigmoid(ops.add(drive, self.bias_1))

    def second_given(self, first: Tensor, one_hot: Tensor | None = None) -> Tensor:
        """Condition the top layer on its neighbours.

        Args:
            first: h1.
            one_hot: The labels, for a model with `classes`.

        Returns:
            P(h2 = 1 | h1, label).
        """
        return ops.sigmoid(ops.add(ops.matmul(first, self.kernel_2), self._top_bias(one_hot)))

    def visible_given(self, first: Tensor) -> Tensor:
        """Condition the visible layer on the first hidden one.

        Args:
            first: h1.

        Returns:
            P(v = 1 | h1).
        """
        return ops.sigmoid(ops.add(downward(first, self.kernel_1), self.visible_bias))

    def energy(self, visible: Tensor, first: Tensor, second: Tensor, one_hot: Any = None) -> Tensor:
        """Compute the energy of whole states.

        Args:
            visible: v.
            first: h1.
            second: h2.
            one_hot: The labels, for a model with `classes`.

        Returns:
            E(v, h1, h2) for each example.
        """
        energy = -(
            dot(visible, self.visible_bias)
            + dot(ops.add(ops.matmul(visible, self.kernel_1), self.bias_1), first)
            + dot(ops.add(ops.matmul(first, self.kernel_2), self._top_bias(one_hot)), second)
        )
        return energy if one_hot is None else energy - dot(one_hot, self.label_bias)

    def example_losses(self, inputs: Tensor, labels: Tensor | None = None) -> Tensor:
        visible = self._sample(inputs, global_rows(ops.shape(inputs)[0]))
        one_hot = self._one_hot(labels)
        first, second = map(ops.stop_gradient, self.hidden_means(visible, one_hot))
        model_energy = ops.mean(self.energy(*self._advance_chains()))
        losses = self.energy(visible, first, second, one_hot) - model_energy
        if self.sparsity_cost:
            losses = losses + self.sparsity_cost * self._sparsity_penalty(visible, first, second)
        return losses

    def compute_output_shape(self, input_shape: Sequence[Any]) -> tuple[Any, int]:
        return (input_shape[0], self.units[1])

    def get_config(self) -> dict[str, Any]:
        sampling = ("mean_field_steps", "chains", "gibbs_steps")
        return self._config("units", *sampling, "sparsity_cost", "sparsity_damping")

    def _add_state(self, name: str, initial: np.ndarray) -> keras.Variable:
        return self.add_weight(
            name=name,
            shape=initial.shape,
            initializer=lambda shape, dtype: ops.array(initial, dtype),
            trainable=False,
            aggregation="none",  # Every replica computes the same value.
        )

    def _sparsity_penalty(self, visible: Tensor, first: Tensor, second: Tensor) -> Tensor:
        """Each unit's input times its excess activity: the gradient lowers a busy unit's input."""
        activities = [batch_mean(first), batch_mean(second)]
        if damping := self.sparsity_damping:
            for layer, average in enumerate(self.activities):
                activities[layer] = (
                    ops.multiply(average, damping) + (1 - damping) * activities[layer]
                )
                average.assign(activities[layer])
        excess_1 = activities[0] - _SPARSITY_TARGETS[0]
        excess_2 = activities[1] - _SPARSITY_TARGETS[1]
        drive_1 = ops.matmul(visible, self.kernel_1) + downward(second, self.kernel_2)
        drive_2 = ops.matmul(first, self.kernel_2)
        return dot(ops.add(drive_1, self.bias_1), excess_1) + dot(
            ops.add(drive_2, self.bias_2), excess_2
        )

    def _advance_chains(self) -> States:
        """Run the Gibbs sweeps. h1 and h2 are returned as their means, which vary less."""
        rows = ops.arange(self.chains, dtype="int32")
        states = ops.convert_to_tensor(self.chain_states)
        one_hot = ops.convert_to_tensor(self.chain_labels) if self.classes else None
        label_means = None
        for _ in range(self.gibbs_steps):
            visible = self._sample(self.visible_given(states), rows)
            second = self._sample(self.second_given(states, one_hot), rows)
            if self.classes:
                logits = ops.add(downward(second, self.label_kernel), self.label_bias)
                one_hot, label_means = self._sample_class(logits, rows), ops.softmax(logits)
            first = ops.stop_gradient(self.first_given(visible, second))
            states = self._sample(first, rows)
        self.chain_states.assign(states)
        if self.classes:
            self.chain_labels.assign(one_hot)
        return visible, first, ops.stop_gradient(self.second_given(first, label_means)), one_hot

    def _top_bias(self, one_hot: Tensor | None) -> Tensor:
        if one_hot is None:
            return self.bias_2
        return ops.add(ops.matmul(one_hot, self.label_kernel), self.bias_2)
