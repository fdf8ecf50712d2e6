"""New examples from a file or a folder, read in the way of the training data."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kdrop.data._dataset import Split
from kdrop.data._preprocessing import Preprocessing
from kdrop.errors import DataError


def read(preprocessing: Preprocessing, path: str | os.PathLike[str], *, labelled: bool) -> Split:
    source, fitted = preprocessing.source, preprocessing.fitted
    with _explaining(path):
        split = source.read(Path(path).expanduser(), fitted, labelled=labelled)
    if not len(split):
        raise DataError(f"{path} holds no examples")
    return split


def read_in_parts(preprocessing: Preprocessing, path: Path) -> Iterator[Split]:
    """Without the targets, and in bounded memory where the data set can."""
    source, fitted, is_empty = preprocessing.source, preprocessing.fitted, True
    with _explaining(path):
        for split in filter(len, source.read_in_parts(path.expanduser(), fitted)):
            is_empty = False
            yield split
    if is_empty:
        raise DataError(f"{path} holds no examples")


@contextmanager
def _explaining(path: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DataError(f"cannot read {path}: {error}") from error
