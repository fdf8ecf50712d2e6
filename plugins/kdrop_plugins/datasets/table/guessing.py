"""What a table's columns hold."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kdrop.data.bag_of_words import UNSPACED
from kdrop.tasks import guess_task
from kdrop_plugins.datasets.table.cells import Cells

ID_NAME = re.compile(r"(?i:(^|[ _.-])(id|uuid|guid|key)$)|[a-z]I[dD]$")
TIME_NAME = re.compile(r"year|month|week|day|hour|time|date|\bts\b|(\b|_)age", re.IGNORECASE)

_CODE_NAME = re.compile(r"(^|[ _.-])(zip|(zip|post|postal)?[ _.-]?code|sku)$", re.IGNORECASE)
_LABEL_NAMES = ("label", "target", "class", "y")
_MAX_NUMBERS_BESIDE_WORDS = 20


def kind_of(cells: Cells, name: str) -> str:
    """`number`, `date`, `text` or `category`.

    Many different numbers make a column of numbers, so that a stray word among them is reported.
    """
    if _is_mostly(cells, name, "number"):
        return "category" if _are_codes(cells, name) else "number"
    if _is_mostly(cells, name, "date") or cells.share_of(name, "time")[0] == 1:
        return "date"
    return "text" if cells.has_sentences(name) or _is_unspaced_text(cells, name) else "category"


def task_of(cells: Cells, label: str) -> str:
    if not _is_mostly(cells, label, "number") or cells.has_leading_zeros(label):
        return "classification"
    numbers = cells.numbers(label)
    return guess_task(numbers[~np.isnan(numbers)])


def likely_label(cells: Cells) -> str:
    names = list(cells.sheet.columns)
    for name in names:
        if name.lower() in _LABEL_NAMES:
            return name
    if cells.sheet.has_header:
        return names[-1]
    return min(names[-1], names[0], key=lambda name: len(cells.distinct(name)[0]))


def _is_mostly(cells: Cells, name: str, kind: str) -> bool:
    share, different = cells.share_of(name, kind)
    return share == 1 or (share > 0.5 and different > _MAX_NUMBERS_BESIDE_WORDS)


def _are_codes(cells: Cells, name: str) -> bool:
    """Whole numbers that name something, and measure nothing."""
    if TIME_NAME.search(name) or cells.share_of(name, "number")[0] < 1:
        return False
    numbers = cells.numbers(name)
    known = numbers[~np.isnan(numbers)]
    if not len(known) or (known != np.floor(known)).any():
        return False
    if ID_NAME.search(name) or _CODE_NAME.search(name) or cells.has_leading_zeros(name):
        return True
    # Long numbers are codes if they are all as long, and recur.
    digits = np.floor(np.log10(np.maximum([known.min(), known.max()], 1))) + 1
    if digits[0] != digits[1] or digits[0] < 9:
        return False
    return 3 * len(cells.distinct(name)[0]) <= len(known)


def _is_unspaced_text(cells: Cells, name: str) -> bool:
    values, codes = cells.distinct(name)
    sample: pa.Array = values[:1000]
    characters = np.asarray(pc.count_substring_regex(sample, UNSPACED))
    return bool(characters.mean() >= 6 and len(values) > min(100, len(codes) / 2))
