"""The loop, its engines, checkpoints and the run folder."""

from kdrop.plugins import Strategy

__all__ = ["Strategy"]
