from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, final

import numpy as np

from kdrop.data import Dataset, DataSource, Proposal, Signature, Split
from kdrop.data.rows import Inputs
from kdrop.errors import DataError
from kdrop_plugins.datasets import image_splits
from kdrop_plugins.datasets.image_decoding import ImageSize
from kdrop_plugins.datasets.image_folders import (
    class_names,
    inside_wrapper,
    list_classes,
    split_of,
    subfolders,
)
from kdrop_plugins.datasets.image_rows import encode_images, fit_pixel_range


@final
class Images(DataSource):
    """Images in one folder for each class.

    Attributes:
        path: Holds the class folders, or `train`, `test` and `val` folders that hold them.
        size: Each image's short side is scaled to this, and its middle square is kept.
        skip_broken: Leave out images that cannot be read, with a warning, instead of stopping.
    """

    path: Path
    size: ImageSize = 64
    skip_broken: bool = False

    def signature(self) -> Signature:
        classes = class_names(_find_layout(self.path).folders["train"])
        return Signature((self.size, self.size, 3), len(classes))

    def load(self) -> Dataset:
        layout = _find_layout(self.path)
        splits = image_splits.load_splits(list_classes(layout.folders), self.size, self.skip_broken)
        return Dataset(
            splits["train"],
            test=splits.get("test"),
            validation=splits.get("validation"),
            scaling="standardize",
            notes={"left_out": "; ".join(layout.left_out)} if layout.left_out else {},
        )

    def fit(self, train: Split) -> dict[str, Any] | None:
        return (fit_pixel_range(train.inputs) or None) if self.pipeline_version > 1 else None

    def example_keys(self, splits: Sequence[Split]) -> list[np.ndarray]:
        return [split.inputs.store.checksums(split.inputs.positions) for split in splits]

    def encode(self, inputs: Any, fitted: dict[str, Any] | None) -> Inputs:
        return encode_images(inputs, fitted)

    def read(self, path: Path, fitted: Any, *, labelled: bool) -> Split:
        listing = image_splits.list_new_images(path, labelled=labelled)
        return image_splits.read_listing(listing, self.size, self.skip_broken)

    @classmethod
    def propose(cls, path: Path, given: Mapping[str, Any]) -> Proposal | None:
        if not path.is_dir() or any(path.rglob("*.parquet")):  # Spark writes a table so.
            return None
        if "label" in given or given.get("task") == "regression":
            raise DataError(
                "an image's label is the name of its folder; leave out --label and --task"
            )
        options = {key: value for key, value in given.items() if key != "task"}
        remarks = [f"Left out: {reason}." for reason in _find_layout(path).left_out]
        return Proposal({"path": path, "size": 56, **options}, remarks)


@dataclass(frozen=True)
class _Layout:
    """Each split's folder, and the folders that are not used, each with the reason."""

    folders: dict[str, Path]
    left_out: list[str] = field(default_factory=list)


def _find_layout(root: Path) -> _Layout:
    if not root.is_dir():
        raise DataError(f"there is no folder {root}")
    found = subfolders(root)
    by_split = {split_of(folder): folder for folder in found}
    train = by_split.get("train")
    if train is None or (None in by_split and not subfolders(train)):
        class_names(root)
        return _Layout({"train": root})  # A class may be called "train" too.
    if None in by_split:
        raise DataError(
            f"{by_split[None]} is beside the splits, but not train, val or test; move it"
        )
    classes = class_names(inside_wrapper(train))
    folders, left_out = {}, []
    for folder in found:
        split, inner = str(split_of(folder)), inside_wrapper(folder)
        names = [each.name for each in subfolders(inner)]
        if folder != by_split[split]:
            left_out.append(f"{folder.name}/, as {by_split[split].name}/ is that split")
        # Other tools want unlabelled images in one dummy folder, such as `test/unknown`.
        elif len(names) <= 1 and set(names).isdisjoint(classes):
            left_out.append(f"{folder.name}/, which has no class folders and so no labels")
        else:
            folders[split] = inner
    return _Layout(folders, left_out)
