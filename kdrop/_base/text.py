"""Putting numbers, and users' own text, into words."""

import re

# The start of a cell that a spreadsheet would run. A signed number is no formula.
FORMULA = r"^([=@\t\r]|[-+][\d.]*[^\d.])"


def counted(count: int, noun: str) -> str:
    """The count with its noun, in the plural where that is needed.

    >>> counted(1, "epoch"), counted(3000, "epoch")
    ('1 epoch', '3,000 epochs')
    """
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def describe_note(name: str, note: object) -> str:
    """One of a data set's notes, as a line."""
    return f"{name.replace('_', ' ').capitalize()}: {note}"


def printable(text: str) -> str:
    """`text` on one line, with a space for anything that a terminal would act on."""
    return "".join(character if character.isprintable() else " " for character in text)


def printable_lines(text: object) -> str:
    """As `printable`, but with its line breaks."""
    return "\n".join(map(printable, str(text).split("\n")))


def escape_formula(cell: str) -> str:
    """Keep a spreadsheet from running a cell as a formula.

    >>> [escape_formula(cell) for cell in ("=1+1", "-1", "-x", "+", "yes")]
    ["'=1+1", '-1', "'-x", '+', 'yes']
    """
    return f"'{cell}" if re.match(FORMULA, cell) else cell
