"""How far a new observation may lie from a regression's prediction.

Everything here is in standardised units. `xp` is NumPy, or `keras.ops` for an export.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from kdrop.tasks._conformal import OrderStatistics

_POWERS = np.linspace(0, 1.5, 16)
_MIN_VARIANCE = 1e-12


@dataclass(frozen=True)
class Parts:
    """A model's outputs, which are up to four blocks with a column for each target.

    Attributes:
        mean: The prediction.
        log_below, log_above: From `MeanAndSpread`, or else zeros.
        disagreement: From an ensemble, the variance of its members' means.
    """

    mean: Any
    log_below: Any
    log_above: Any
    disagreement: Any | None

    @classmethod
    def of(cls, outputs: Any, targets: int) -> Self:
        blocks = [outputs[..., at : at + targets] for at in range(0, outputs.shape[-1], targets)]
        disagreement = blocks.pop() if len(blocks) % 2 == 0 else None
        mean, *spread = blocks
        return cls(mean, *(spread or [0 * mean] * 2), disagreement)  # type: ignore[call-arg]


@dataclass(frozen=True)
class Spread:
    """What held-out examples showed. Each list has an item for each target.

    On each side, the variance is (scale * spread ** power) ** 2. For an ensemble it is then
    gain * (share * that + the members' disagreement).

    Attributes:
        power: How far the net's own spread can be trusted; at 0, not at all.
        room_below, room_above: The residuals in standard deviations of that side, signed so that
            the lowest are the furthest out.
    """

    power: list[float]
    scale: list[float]
    share: list[float]
    gain: list[float]
    room_below: list[OrderStatistics]
    room_above: list[OrderStatistics]

    @classmethod
    def fit(cls, parts: Parts, targets: np.ndarray, weights: np.ndarray | None) -> Self:
        ones, residuals = [1.0] * targets.shape[1], targets - parts.mean

        def mean(values: np.ndarray) -> np.ndarray:
            return np.asarray(np.average(values, axis=0, weights=weights))

        def factor(spread: Spread, own: Parts) -> np.ndarray:
            """What the variances must be multiplied by to be right on average."""
            return np.maximum(mean(residuals**2 / spread.variance(own)), _MIN_VARIANCE)

        alone = replace(parts, disagreement=None)
        trials = [cls([power] * len(ones), ones, ones, ones, [], []) for power in _POWERS]
        losses = [np.log(factor(t, alone)) + mean(np.log(t.variance(alone))) for t in trials]
        spread = replace(trials[0], power=_POWERS[np.argmin(losses, axis=0)].round(2).tolist())
        spread = replace(spread, scale=np.sqrt(factor(spread, alone)).tolist())
        if parts.disagreement is not None:
            spread = replace(spread, gain=factor(spread, parts).tolist())
        below, above = np.sqrt(spread.variances(parts))
        counted = slice(None) if weights is None else weights > 0
        return replace(
            spread,
            room_below=[*map(OrderStatistics.of, (residuals / below)[counted].T)],
            room_above=[*map(OrderStatistics.of, (-residuals / above)[counted].T)],
        )

    def for_ensemble(self, own_share: np.ndarray, members: int) -> Self:
        """The spread of an average, where this is that of its single members.

        `own_share` is the part of a member's squared error that the others do not share.
        """
        gain = 1 - own_share * (members - 1) / members
        return replace(self, share=(1 - own_share).tolist(), gain=gain.tolist())

    def variances(self, parts: Parts, xp: Any = np) -> list[Any]:
        """Below the prediction, and above it."""
        power, scale, share, gain = (
            np.array(own, "float32") for own in (self.power, self.scale, self.share, self.gain)
        )
        sides = [xp.exp(log * (2 * power)) * scale**2 for log in (parts.log_below, parts.log_above)]
        if parts.disagreement is None:
            return sides
        return [(side * share + parts.disagreement) * gain for side in sides]

    def variance(self, parts: Parts, xp: Any = np) -> Any:
        below, above = self.variances(parts, xp)
        return (below + above) / 2

    def interval(self, parts: Parts, risk: float, xp: Any = np) -> tuple[Any, Any]:
        """Each end is passed half of `risk` of the time."""
        below, above = map(xp.sqrt, self.variances(parts, xp))
        down, up = (
            np.array([own.floor(risk / 2) for own in side], "float32")
            for side in (self.room_below, self.room_above)
        )
        return parts.mean + below * down, parts.mean - above * up
