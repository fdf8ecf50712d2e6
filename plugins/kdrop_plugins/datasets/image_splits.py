"""Image files as splits: checked once, with every unreadable one named or skipped."""

import functools
import hashlib
import os
import warnings
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, final

import numpy as np

from kdrop.data import Split
from kdrop.data.cache import cached
from kdrop.errors import DataError, DataWarning
from kdrop_plugins.datasets.image_decoding import PixelRange, measure
from kdrop_plugins.datasets.image_folders import Listing, list_classes, list_images
from kdrop_plugins.datasets.image_rows import ImageRows, in_parallel

_MEAN_GROUP_SIZE = 1024
_UNREADABLE = -1


class _Finding(NamedTuple):
    """What decoding a file showed. Only a deep image has a range."""

    checksum: int = _UNREADABLE
    low: float = np.nan
    high: float = np.nan
    problem: str = ""


@final
class ImageFiles:
    """An `ImageStore` of files. None is decoded until something is asked about them.

    Attributes:
        skip_broken: Whether unreadable files are to be left out; `None` where that is no option.
    """

    def __init__(self, files: Sequence[str], skip_broken: bool | None = None) -> None:
        self.files, self.skip_broken = files, skip_broken

    def content(self, position: int) -> bytes:
        file = Path(self.files[position])
        try:
            if file.is_file():  # Reading a pipe would never end.
                return file.read_bytes()
        except OSError as error:
            raise DataError(f"{file} cannot be read: {error.strerror}") from error
        raise DataError(f"{file} is not a file, or is a link to one that is gone")

    def name(self, position: int) -> str:
        return self.files[position]

    def check(self) -> None:
        if self.problems and not self.skip_broken:
            advice = "Mend or remove these"
            if self.skip_broken is not None:
                advice += ", or add data.skip_broken=true"
            raise DataError(f"{self.describe_problems('cannot read')}\n{advice}.")

    def pixel_range(self, positions: np.ndarray) -> PixelRange | None:
        self.check()
        findings = (self._findings[position] for position in positions)
        return PixelRange.covering(
            PixelRange(each.low, each.high) for each in findings if each.low <= each.high
        )

    def fingerprint(self, positions: np.ndarray, size: int) -> str:
        return f"{size} {hashlib.sha256(self.checksums(positions).tobytes()).hexdigest()}"

    def checksums(self, positions: np.ndarray) -> np.ndarray:
        self.check()
        return np.array([self._findings[position].checksum for position in positions])

    @functools.cached_property
    def problems(self) -> dict[int, str]:
        """Why each unreadable file is so, by position."""
        return {at: each.problem for at, each in enumerate(self._findings) if each.problem}

    def describe_problems(self, verb: str) -> str:
        heading = f"{verb} {len(self.problems):,} of {len(self.files):,} images:"
        return "\n  ".join([heading, *self.problems.values()])

    @functools.cached_property
    def _findings(self) -> list[_Finding]:
        return [finding for group in self._groups() for finding in self._survey(group)]

    def _groups(self) -> Iterator[range]:
        """Runs of files, cut where the names say, so that removing a file changes only its run."""
        start = 0
        for end, file in enumerate(self.files, 1):
            if zlib.crc32(os.fsencode(file)) % _MEAN_GROUP_SIZE == 0 or end == len(self.files):
                yield range(start, end)
                start = end

    def _survey(self, group: range) -> list[_Finding]:
        def examine_all() -> dict[str, np.ndarray]:
            findings = in_parallel(self._examine, group)
            return {"findings": np.array([(f.checksum, f.low, f.high) for f in findings])}

        names = [self.files[position] for position in group]
        present = [Path(name) for name in names if os.path.exists(name)]  # noqa: PTH110
        saved = cached("images", present, names, examine_all)["findings"].tolist()
        # A failure may have been the disk's or the network's, so it is never taken on trust.
        return [
            self._examine(position) if crc == _UNREADABLE else _Finding(int(crc), low, high)
            for position, (crc, low, high) in zip(group, saved, strict=True)
        ]

    def _examine(self, position: int) -> _Finding:
        try:
            content = self.content(position)
            found = measure(content, self.files[position])
        except DataError as error:
            return _Finding(problem=str(error))
        checksum = zlib.crc32(content)
        return _Finding(checksum) if found is None else _Finding(checksum, found.low, found.high)


def load_splits(listings: Mapping[str, Listing], size: int, skip_broken: bool) -> dict[str, Split]:
    """A data set's splits, once sure that each has only classes that `train` has."""
    classes = set(listings["train"].labels or ())
    for name, listing in listings.items():
        if unknown := sorted(set(listing.labels or ()) - classes):
            raise DataError(
                f"the {name} split has classes that the training split lacks: "
                f"{', '.join(unknown):.200}"
            )
    splits = _as_splits(listings, size, skip_broken, reread=True)
    if lost := sorted(classes - set(splits["train"].targets.tolist())):
        raise DataError(f"no training image can be read of the class {', '.join(lost)}")
    return splits


def read_listing(listing: Listing, size: int, skip_broken: bool | None) -> Split:
    """New images, to predict or to score."""
    return _as_splits({"new": listing}, size, skip_broken, reread=False)["new"]


def list_new_images(path: Path, *, labelled: bool) -> Listing:
    """What `predict` takes, or with `labelled` the class folders that `evaluate` does."""
    return list_classes({"new": path})["new"] if labelled else list_images(path)


def _as_splits(
    listings: Mapping[str, Listing], size: int, skip_broken: bool | None, *, reread: bool
) -> dict[str, Split]:
    """The splits share one store, so that the unreadable files of all are named at once."""
    files = [file for listing in listings.values() for file in listing.files]
    store, readable = ImageFiles(files, skip_broken), np.ones(len(files), bool)
    if skip_broken and store.problems:
        warnings.warn(store.describe_problems("skipped"), DataWarning, stacklevel=1)
        readable[list(store.problems)] = False
    splits, start = {}, 0
    for name, listing in listings.items():
        kept = np.flatnonzero(readable[start : start + len(listing.files)])
        images = ImageRows(store, start + kept, size, reread=reread)
        if listing.labels is None:
            splits[name] = Split(images, names=[listing.files[index] for index in kept])
        else:
            splits[name] = Split(images, np.array(listing.labels)[kept])
        start += len(listing.files)
    return splits
