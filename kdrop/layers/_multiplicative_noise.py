"""What the dropout layers share: their arguments, and the shape of their noise."""

from abc import abstractmethod
from collections.abc import Sequence
from numbers import Integral
from typing import Any

from keras import ops

from kdrop._base import arguments
from kdrop._base.types import Tensor
from kdrop.layers._noise_key import NoiseKey
from kdrop.layers._noise_layer import NoiseLayer, strength_of

NoiseShape = Sequence[int | None] | None


class MultiplicativeNoise(NoiseLayer):
    """Multiplies its input by noise in training, and by the noise's mean otherwise."""

    def __init__(
        self, rate: float, noise_shape: NoiseShape = None, seed: int | None = None, **kwargs: Any
    ) -> None:
        super().__init__(rate, seed, **kwargs)
        if noise_shape is not None and not _is_shape(noise_shape):
            raise ValueError(
                "`noise_shape` must list positive integers or None. "
                f"Received: noise_shape={noise_shape!r}"
            )
        self.noise_shape = None if noise_shape is None else tuple(noise_shape)

    @property
    def rate(self) -> float:
        """The probability of dropping a unit."""
        return strength_of(self)

    @rate.setter
    def rate(self, rate: float) -> None:
        self.strength = rate

    @property
    @abstractmethod
    def mean_factor(self) -> float:
        """What the mean network multiplies by."""

    def check_strength(self, value: float) -> float:
        return arguments.fraction("rate", value, "a drop probability")

    def build(self, input_shape: Sequence[int | None]) -> None:
        _at_rank(self.noise_shape, input_shape)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"noise_shape": self.noise_shape}


def dropout_mask(inputs: Tensor, key: NoiseKey, rate: Any, noise_shape: NoiseShape) -> Tensor:
    shape, shared = _mask_shape(inputs, noise_shape)
    return key.bernoulli(1 - rate, shape, shared=shared)


def masked(inputs: Tensor, mask: Tensor) -> Tensor:
    """Unlike a product, this drops an infinite unit too."""
    return ops.where(mask > 0, inputs, ops.zeros((), inputs.dtype))


def gaussian_mask(inputs: Tensor, key: NoiseKey, rate: Any, noise_shape: NoiseShape) -> Tensor:
    """It has the mean and the variance of a dropout mask that is divided by 1 - rate."""
    shape, shared = _mask_shape(inputs, noise_shape)
    return key.normal(shape, 1.0, (rate / (1 - rate)) ** 0.5, shared=shared, exact=True)


def _mask_shape(inputs: Tensor, noise_shape: NoiseShape) -> tuple[tuple[Any, ...], bool]:
    """One example's mask, and whether all share it: any batch size but 1 means that they don't."""
    batch, *declared = _at_rank(noise_shape, inputs.shape)
    sizes = zip(declared, ops.shape(inputs)[1:], strict=True)
    return tuple(size or actual for size, actual in sizes), batch == 1


def _at_rank(noise_shape: NoiseShape, input_shape: Sequence[int | None]) -> tuple[int | None, ...]:
    rank = len(input_shape)
    if noise_shape is None:
        return (None,) * rank
    shape = (1,) * (rank - len(noise_shape)) + tuple(noise_shape)
    if len(shape) > rank or any(
        size not in (None, 1, actual) and actual is not None
        for size, actual in zip(shape[1:], input_shape[1:], strict=True)
    ):
        raise ValueError(
            f"`noise_shape` must broadcast to the input's shape, {tuple(input_shape)}. "
            f"Received: noise_shape={noise_shape}"
        )
    return shape


def _is_shape(sizes: Any) -> bool:
    return isinstance(sizes, Sequence) and all(
        size is None or (isinstance(size, Integral) and int(size) > 0) for size in sizes
    )
