from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from keras import ops

from kdrop._base.types import Tensor
from kdrop._keras.fusion import fused
from kdrop.layers import _random


@dataclass(frozen=True)
class Draw:
    """What was asked of a key: a shape for each example, and a Bernoulli draw's probability."""

    shape: tuple[Any, ...]
    probability: Any = None


class NoiseKey:
    """The random numbers for one call of a `NoiseLayer`, which is given one of these.

    Each number is a hash of the seed, the call, the row in the global batch and the position, so
    it is the same on every backend and on any number of devices. A `shape` is that for one
    example. The result has the batch axis in front of it, or a 1 there if it is `shared`. Each
    draw is independent of those before it.

    Args:
        state: The seed, and the number of the call.
        rows: Where the batch's rows stand in the global batch.
        dtype: Of the results.

    >>> key = NoiseKey(ops.array([7, 1], "int32"), rows=ops.arange(4, dtype="int32"))
    >>> tuple(key.normal((3,)).shape), tuple(key.bernoulli(0.5, (3,), shared=True).shape)
    ((4, 3), (1, 3))
    """

    def __init__(self, state: Tensor, rows: Tensor, dtype: str = "float32") -> None:
        self._state, self._rows, self.dtype = state, rows, dtype
        self.draws: list[Draw] = []

    def bernoulli(self, probability: Any, shape: Sequence[Any], *, shared: bool = False) -> Tensor:
        """Draw a mask of ones and zeros.

        Args:
            probability: Of a one. It must be above 0.
            shape: For one example.
            shared: Give every example the same mask.

        Returns:
            The mask, with the batch axis first.
        """
        draw = Draw(tuple(shape), probability)
        return self._draw(draw, shared, _random.bernoulli, probability)

    def normal(
        self,
        shape: Sequence[Any],
        mean: Any = 0.0,
        stddev: Any = 1.0,
        *,
        shared: bool = False,
        exact: bool = False,
    ) -> Tensor:
        """Draw from a Gaussian.

        Args:
            shape: For one example.
            mean: Of the Gaussian.
            stddev: Its standard deviation.
            shared: Give every example the same values.
            exact: Invert the distribution function. By default a quicker way comes within 0.001
                of it, and stops at 4.5 standard deviations.

        Returns:
            The values, with the batch axis first.
        """
        distribution = _random.normal if exact else _random.quick_normal
        return self._draw(Draw(tuple(shape)), shared, distribution, mean, stddev)

    def uniform(self, shape: Sequence[Any], *, shared: bool = False) -> Tensor:
        """Draw evenly from between 0 and 1.

        Args:
            shape: For one example.
            shared: Give every example the same values.

        Returns:
            The values, with the batch axis first.
        """
        return self._draw(Draw(tuple(shape)), shared, _random.uniform)

    def _draw(
        self, draw: Draw, shared: bool, distribution: Callable[..., Tensor], *parameters: Any
    ) -> Tensor:
        rows = ops.zeros((1,), "int32") if shared else self._rows
        # Sizes known only at run time would cost a compilation each.
        sample = fused(_sample) if all(isinstance(n, int) for n in draw.shape) else _sample
        place = (self._state, rows, draw.shape, len(self.draws))
        self.draws.append(draw)
        return sample(place, distribution, parameters, self.dtype)


def _sample(place: Any, distribution: Any, parameters: Any, dtype: str) -> Tensor:
    parameters = [ops.cast(p, "float32") if ops.is_tensor(p) else p for p in parameters]
    return ops.cast(distribution(_random.bits(*place), *parameters), dtype)
