"""A table's columns as a net's inputs. Each is fitted on the training rows, and saved as JSON."""

from kdrop.data.columns._category import Category, folded
from kdrop.data.columns._encoder import Encoder
from kdrop.data.columns._features import as_arrow, encode, from_json, positions, to_json
from kdrop.data.columns._numbers import Date, Number, Standardized
from kdrop.data.columns._text import Text

__all__ = [
    "Category",
    "Date",
    "Encoder",
    "Number",
    "Standardized",
    "Text",
    "as_arrow",
    "encode",
    "folded",
    "from_json",
    "positions",
    "to_json",
]
