"""What the dropout layers share: their arguments, their state and the shape of their noise."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import keras
import numpy as np
from keras import ops

from kdrop._keras import replicas as shim
from kdrop.backend import Tensor
from kdrop.layers import _random as noise


class MultiplicativeNoise(keras.layers.Layer, ABC):
    """Multiplies its input by noise in training, and by the noise's mean otherwise."""

    def __init__(
        self,
        rate: float,
        noise_shape: Sequence[int | None] | None = None,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if (
            isinstance(rate, bool)
            or not isinstance(rate, int | float | np.floating)
            or not 0 <= rate < 1
        ):
            raise ValueError(
                f"`rate` must be a drop probability in [0, 1). Received: rate={rate!r}"
            )
        if noise_shape is not None and not (
            isinstance(noise_shape, Sequence)
            and all(
                size is None or (isinstance(size, Integral) and size > 0) for size in noise_shape
            )
        ):
            raise ValueError(
                "`noise_shape` must list positive integers or None. "
                f"Received: noise_shape={noise_shape!r}"
            )
        self._first_seed = noise.choose_seed(seed)
        self.rate = float(rate)
        self.noise_shape = None if noise_shape is None else tuple(noise_shape)
        self.seed = None if seed is None else int(seed)
        self.supports_masking = True

    @property
    @abstractmethod
    def mean(self) -> float:
        """The mean of the noise."""

    @staticmethod
    @abstractmethod
    def factors(random_bits: Tensor, rate: float) -> Tensor:
        """The noise that uniform int32 values stand for."""

    def build(self, input_shape: Sequence[int | None]) -> None:
        self.noise_shape_for(input_shape)
        self.noise_state = noise.add_state(self, self._first_seed)

    def call(self, inputs: Tensor, training: bool | None = False) -> Tensor:
        if not keras.backend.is_float_dtype(inputs.dtype):
            inputs = ops.cast(inputs, self.compute_dtype)
        if training and self.rate:
            rows = shim.global_rows(ops.shape(inputs)[0])
            return inputs * self.sample(inputs, noise.next_key(self.noise_state), rows)
        return inputs if self.mean == 1 else inputs * self.mean

    def sample(self, inputs: Tensor, key: Tensor, rows: Tensor) -> Tensor:
        """The noise for `inputs`, which are these `rows` of a batch, at `key` = [seed, call]."""
        declared = self.noise_shape_for(inputs.shape)
        if declared[0] == 1:
            rows = ops.zeros((1,), "int32")
        sizes = zip(declared[1:], ops.shape(inputs)[1:], strict=True)
        unit_shape = tuple(size or actual for size, actual in sizes)
        # Sizes known only at run time would cost a compilation each.
        draw = shim.fused(_draw) if all(isinstance(n, int) for n in unit_shape) else _draw
        dtype = keras.backend.standardize_dtype(inputs.dtype)
        return draw(key, rows, unit_shape, self.factors, self.rate, dtype)

    def compute_output_shape(self, input_shape: Any) -> Any:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        own = {"rate": self.rate, "noise_shape": self.noise_shape, "seed": self.seed}
        return super().get_config() | own

    def noise_shape_for(self, input_shape: Sequence[int | None]) -> tuple[int | None, ...]:
        """`noise_shape` at the input's rank. Any batch size but 1 means a mask for each example."""
        rank = len(input_shape)
        if self.noise_shape is None:
            return (None,) * rank
        shape = (1,) * (rank - len(self.noise_shape)) + tuple(self.noise_shape)
        if len(shape) > rank or any(
            size not in (None, 1, actual) and actual is not None
            for size, actual in zip(shape[1:], input_shape[1:], strict=True)
        ):
            raise ValueError(
                f"`noise_shape` must broadcast to the input's shape, {tuple(input_shape)}. "
                f"Received: noise_shape={self.noise_shape}"
            )
        return shape


def _draw(key: Tensor, rows: Tensor, shape: Any, factors: Any, rate: float, dtype: str) -> Tensor:
    return ops.cast(factors(noise.bits(key, rows, shape), rate), dtype)
