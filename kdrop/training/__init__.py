"""The loop, its engines, checkpoints and the run folder."""

from kdrop.training.strategy import Strategy

__all__ = ["Strategy"]
