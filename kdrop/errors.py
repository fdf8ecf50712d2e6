"""The errors that kdrop explains, and help with wording them."""

import difflib
import importlib.util
import re
from collections.abc import Iterable


class UsageError(ValueError):
    """A mistake in a command, a recipe or the data. The command line exits with 2."""


class RecipeError(UsageError):
    """One or more mistakes in a recipe, each with its place."""

    def __init__(self, *problems: str) -> None:
        self.problems = problems
        heading = [f"the recipe has {len(problems)} mistakes:"] if len(problems) > 1 else []
        super().__init__("\n  ".join([*heading, *problems]))

    def __reduce__(self) -> tuple[type, tuple[str, ...]]:
        return type(self), self.problems


class DataError(UsageError):
    """Data that is missing, damaged or ambiguous."""


class DataWarning(UserWarning):
    """Data that can be used, but perhaps not as its owner expects."""


class RunError(RuntimeError):
    """A run that was set up correctly and then failed. The command line exits with 1."""


class Diverged(RunError):
    """A run whose loss or weights stopped being finite."""


class WorkerLost(RunError):
    """A run that cannot go on because another of its processes has stopped."""


class Interrupted(KeyboardInterrupt):
    """A run that stopped on a signal, after saving its checkpoint."""

    def __init__(self, message: str, signal_number: int) -> None:
        super().__init__(message)
        self.signal_number = signal_number

    def __reduce__(self) -> tuple[type, tuple[str, int]]:
        return type(self), (str(self), self.signal_number)


def suggest(word: str, choices: Iterable[str]) -> str:
    """The end of a sentence about an unknown `word`: the nearest choice, or a short list.

    >>> "unknown key" + suggest("epocs", ["epochs", "batch_size"])
    "unknown key; did you mean 'epochs'?"
    """
    by_folded = {choice.casefold(): choice for choice in choices}
    if nearest := difflib.get_close_matches(word.casefold(), by_folded, n=1):
        return f"; did you mean {by_folded[nearest[0]]!r}?"
    return f"; choose from {', '.join(by_folded.values())}" if 0 < len(by_folded) <= 20 else ""


def summarize(error: BaseException) -> str:
    """A library's exception on one line, without Keras's colours and list of call arguments."""
    text = re.sub(r"\x1b\[\d+m", "", str(error))
    text = re.sub(r"(?s)Exception encountered when calling \S+|Arguments received by.*", "", text)
    return " ".join(text.split())[:500] or type(error).__name__


def require_extra(module: str, extra: str, purpose: str) -> None:
    """Refuse to go on unless `module`, which kdrop's `extra` installs, is there."""
    if importlib.util.find_spec(module) is None:
        raise UsageError(
            f"{purpose} needs the '{extra}' extra: run `pip install '.[{extra}]'` in kdrop's folder"
        )
