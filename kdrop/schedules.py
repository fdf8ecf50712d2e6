"""Learning rates, momenta and dropout rates as pure functions of the epoch, counted from 0.

They need no framework, and fit `keras.callbacks.LearningRateScheduler` and the schedulers in
`kdrop.callbacks` as they are.
"""

import math
from abc import abstractmethod
from typing import Annotated, Self, final

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from kdrop._base.options import Options

Momentum = Annotated[float, Field(ge=0, lt=1)]
Factor = Annotated[float, Field(gt=0, le=1)]


class Schedule(Options):
    """A value for each epoch."""

    @abstractmethod
    def value(self, epoch: int) -> float:
        """Compute the schedule.

        Args:
            epoch: Counted from 0.

        Returns:
            The value for that epoch.
        """

    @property
    def length(self) -> int:
        """The epochs that a run needs to follow the whole schedule; 0 if it has no end."""
        return 0

    @property
    def extremes(self) -> tuple[float, ...]:
        """Values between which all of the schedule's lie."""
        return self(0), self(self.length or 10**9)

    def __call__(self, epoch: int | None = None, current: float | None = None) -> float:
        """The value at `epoch`. Keras's scheduler also passes `current`, which plays no part."""
        if epoch is None:
            raise TypeError(
                f"{type(self).__name__} counts epochs, which an optimiser does not know. Give the "
                "optimiser a number, and the schedule to keras.callbacks.LearningRateScheduler."
            )
        return float(self.value(epoch))


@final
class ExponentialDecay(Schedule):
    """initial * factor^epoch, down to `floor`: the rate of Hinton et al. (2012), appendix A.1.

    >>> ExponentialDecay(initial=10, factor=0.5)(2)
    2.5
    """

    initial: PositiveFloat
    factor: Factor
    floor: NonNegativeFloat = 0.0

    def value(self, epoch: int) -> float:
        return max(self.initial * self.factor**epoch, self.floor)


@final
class InverseTimeDecay(Schedule):
    """`initial`, then a half of it, a third and so on, for `every` epochs each.

    >>> [InverseTimeDecay(initial=6, every=2)(epoch) for epoch in range(5)]
    [6.0, 6.0, 3.0, 3.0, 2.0]
    """

    initial: PositiveFloat
    every: PositiveInt = 1

    def value(self, epoch: int) -> float:
        return self.initial / (1 + epoch // self.every)


@final
class StepDecay(Schedule):
    """`initial`, multiplied by `factor` once each number of epochs in `after` has passed.

    >>> [StepDecay(initial=1, factor=0.5, after=(1, 3))(epoch) for epoch in range(4)]
    [1.0, 0.5, 0.5, 0.25]
    """

    initial: PositiveFloat
    factor: Factor = 0.1
    after: tuple[PositiveInt, ...] = Field(min_length=1)

    def value(self, epoch: int) -> float:
        return self.initial * self.factor ** sum(epoch >= cut for cut in self.after)

    @property
    def length(self) -> int:
        return max(self.after) + 1


@final
class Switch(Schedule):
    """`start` for the first `epochs`, and `end` from then on: the momentum of RBM pretraining.

    >>> [Switch(start=0.5, end=0.9, epochs=2)(epoch) for epoch in range(3)]
    [0.5, 0.5, 0.9]
    """

    start: NonNegativeFloat
    end: NonNegativeFloat
    epochs: PositiveInt

    def value(self, epoch: int) -> float:
        return self.start if epoch < self.epochs else self.end

    @property
    def length(self) -> int:
        return self.epochs + 1


@final
class LinearDecay(Schedule):
    """A straight line from `initial` to `final` over `epochs`, then flat.

    >>> LinearDecay(initial=1, epochs=4)(3)
    0.25
    """

    initial: PositiveFloat
    final: NonNegativeFloat = 0.0
    epochs: PositiveInt

    def value(self, epoch: int) -> float:
        return _interpolate(self.initial, self.final, epoch / self.epochs)

    @property
    def length(self) -> int:
        return self.epochs


@final
class CosineDecay(Schedule):
    """Up to `initial` over `warmup` epochs, there for `flat` more, then half a cosine to `final`.

    It reaches `final` after `epochs` in all, and stays there.

    >>> schedule = CosineDecay(initial=4, epochs=5, warmup=1, flat=1)
    >>> [round(schedule(epoch), 6) for epoch in range(6)]
    [2.0, 4.0, 4.0, 3.0, 1.0, 0.0]
    """

    initial: PositiveFloat
    final: NonNegativeFloat = 0.0
    epochs: PositiveInt
    warmup: NonNegativeInt = 0
    flat: NonNegativeInt = 0

    @model_validator(mode="after")
    def _leaves_time_to_decay(self) -> Self:
        if self.warmup + self.flat >= self.epochs:
            raise ValueError("`warmup` and `flat` together must be fewer than `epochs`")
        return self

    def value(self, epoch: int) -> float:
        if epoch < self.warmup:
            return self.initial * (epoch + 1) / (self.warmup + 1)
        start = self.warmup + self.flat
        progress = min(max(epoch - start, 0) / (self.epochs - start), 1)
        return _interpolate(self.initial, self.final, (1 - math.cos(math.pi * progress)) / 2)

    @property
    def extremes(self) -> tuple[float, ...]:
        return self(0), self.initial, self.final

    @property
    def length(self) -> int:
        return self.epochs


@final
class MomentumRamp(Schedule):
    """A straight line from `start` to `end` over `epochs`, then flat.

    It rises, as the prose of Hinton et al. (2012), appendix A.1, says. The formula printed there
    swaps the two ends.

    >>> MomentumRamp(start=0.5, end=0.99, epochs=500)(250)
    0.745
    """

    start: Momentum
    end: Momentum
    epochs: PositiveInt

    def value(self, epoch: int) -> float:
        return _interpolate(self.start, self.end, epoch / self.epochs)

    @property
    def length(self) -> int:
        return self.epochs


def _interpolate(start: float, end: float, fraction: float) -> float:
    return end if fraction >= 1 else start + (end - start) * fraction
