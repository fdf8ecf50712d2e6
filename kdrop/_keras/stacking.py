"""Several models' variables as one, along a new first axis."""

from collections.abc import Sequence

import keras
import numpy as np
from keras import ops

from kdrop._base.types import Tensor
from kdrop._keras.kernels import unit_axes


def stack_variables(variables: Sequence[keras.Variable]) -> keras.Variable:
    """An optimiser takes it for the first of them, by its name and path, and its constraint."""
    first = variables[0]
    stacked = keras.Variable(
        np.stack([variable.numpy() for variable in variables]),
        dtype=first.dtype,
        trainable=first.trainable,
        aggregation=first.aggregation,
        autocast=False,
        name=first.name,
    )
    stacked._path = first.path
    if first.trainable:
        stacked.unit_axes = tuple(axis + 1 for axis in unit_axes(first))
    if first.constraint is not None:
        stacked.constraint = _EachMember(first)
    return stacked


class _EachMember(keras.constraints.Constraint):
    def __init__(self, variable: keras.Variable) -> None:
        self.variable = variable

    def __call__(self, stacked: Tensor) -> Tensor:
        return ops.stack([*map(self._constrained, ops.unstack(ops.convert_to_tensor(stacked)))])

    def _constrained(self, value: Tensor) -> Tensor:
        with keras.StatelessScope([(self.variable, value)]):  # The variable knows its units' axes.
            return self.variable.constraint(self.variable)


class OneMember(keras.Layer):
    """Runs `model` with the values at position `index` of its variables' stacks."""

    def __init__(self, model: keras.Model, stacks: Sequence[keras.Variable]) -> None:
        super().__init__(name="one_member", autocast=False)
        self.model, self.stacks = model, list(stacks)
        self.index = keras.Variable(0, dtype="int", trainable=False, name="member")
        self.built = True

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        own = [ops.take(stack, self.index, axis=0) for stack in self.stacks]
        with keras.StatelessScope(list(zip(self.model.variables, own, strict=True))):
            return self.model(inputs, training=training)
