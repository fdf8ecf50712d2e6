import math
from collections.abc import Sequence
from typing import Any, final

import keras
from keras import ops

from kdrop._base import arguments
from kdrop._base.types import Tensor

# The weights are stored this much smaller than they act, so that Adam moves them this much faster.
PACE = 3.0


@final
@keras.saving.register_keras_serializable(package="kdrop")
class NumberEmbedding(keras.layers.Layer):
    """Put a few learned functions of each number before the inputs (Gorishniy et al. 2022).

    Each is a mixture of cosines with learned frequencies and phases. They let a net follow bends
    and steps in one column, as a tree does, which dense layers alone are slow to learn.

    Args:
        numbers: How many of the first inputs to embed; by default all. A recipe sets it to a
            table's count of numbers.
        units: How many functions each number gets.
        frequencies: How many cosines they are mixed from.
        stddev: Of the initial frequencies, in cycles per unit.
        **kwargs: As for any Keras layer.

    >>> NumberEmbedding(numbers=2, units=3)(ops.ones((1, 5))).shape[-1]
    11
    """

    def __init__(
        self,
        numbers: int | None = None,
        units: int = 3,
        frequencies: int = 8,
        stddev: float = 0.3,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.numbers = numbers if numbers in (None, 0) else arguments.count("numbers", numbers)
        self.units = arguments.count("units", units)
        self.frequencies = arguments.count("frequencies", frequencies)
        self.stddev = arguments.positive("stddev", stddev)

    def build(self, input_shape: Sequence[Any]) -> None:
        if len(input_shape) != 2 or (self.numbers or 0) > input_shape[-1]:
            raise ValueError(
                "The input must have the shape (batch, features), with at least `numbers` "
                f"features. Received: {tuple(input_shape)}"
            )
        self.width = input_shape[-1] if self.numbers is None else self.numbers
        if not self.width:
            return
        shape, normal = (self.frequencies, self.width), keras.initializers.RandomNormal
        self.frequency = self.add_weight(shape, normal(stddev=self.stddev / PACE), name="frequency")
        self.phase = self.add_weight(
            shape, keras.initializers.RandomUniform(-math.pi, math.pi), name="phase"
        )
        mixing = normal(stddev=self.frequencies**-0.5 / PACE)
        self.mixture = self.add_weight((self.units, *shape), mixing, name="mixture")

    def call(self, inputs: Tensor) -> Tensor:
        if not self.width:
            return inputs
        mixtures = ops.unstack(ops.convert_to_tensor(self.mixture))
        return embed_numbers(inputs, self.frequency, self.phase, mixtures)

    def compute_output_shape(self, input_shape: Sequence[Any]) -> tuple[Any, ...]:
        numbers = input_shape[-1] if self.numbers is None else self.numbers
        return input_shape[0], self.units * numbers + input_shape[-1]

    def get_config(self) -> dict[str, Any]:
        own = ("numbers", "units", "frequencies", "stddev")
        return super().get_config() | {name: getattr(self, name) for name in own}


def embed_numbers(inputs: Tensor, frequency: Any, phase: Any, mixtures: Sequence[Any]) -> Tensor:
    numbers = ops.expand_dims(inputs[:, : phase.shape[-1]], 1)
    waves = ops.cos(numbers * (frequency * (PACE * math.tau)) + phase)
    mixed = [ops.sum(waves * (mixture * PACE), axis=1) for mixture in mixtures]
    return ops.concatenate([*mixed, inputs], axis=-1)
