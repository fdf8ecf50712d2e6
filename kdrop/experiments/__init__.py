"""The paper's experiment on any data: variants of a recipe, trained over seeds."""

from kdrop.experiments._compare import compare
from kdrop.experiments._comparison import Comparison

__all__ = ["Comparison", "compare"]
