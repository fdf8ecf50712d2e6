from dataclasses import dataclass
from pathlib import Path
from typing import Any, final

import numpy as np

from kdrop.data import Dataset, DataSource, Signature, Split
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
from kdrop_plugins.datasets.imagenet_labels import KAGGLE_FOLDERS, find_label_file, list_flat_folder
from kdrop_plugins.datasets.tfds import Tfds

_CLASSES = 1000
_TRAINING_IMAGES_IN_2010 = 1_261_406
_TEST_IMAGES_IN_2010 = 150_000


@final
class ImageNet(DataSource):
    """ILSVRC's images, from its own layout, Kaggle's, or TFDS's `imagenet2012`.

    Attributes:
        path: Holds `train`, with a folder for each class, and `val`, which is the test split unless
            ILSVRC-2010's labelled `test` is there too. It may also just hold class folders.
        labels: The label file of a flat `val` folder. By default it is looked for in `path`.
        tfds_path: Instead of `path`, a TFDS data folder in which `imagenet2012` is prepared.
        size: Each image's short side is scaled to this, and its middle square is kept.
        skip_broken: Leave out files that cannot be read, with a warning, instead of stopping.
    """

    path: Path | None = None
    labels: Path | None = None
    tfds_path: Path | None = None
    size: ImageSize = 256
    skip_broken: bool = False

    def signature(self) -> Signature:
        shape = (self.size, self.size, 3)
        if self.path is None or not self.path.is_dir():
            return Signature(shape, _CLASSES)
        return Signature(shape, len(class_names(_find_folders(self.path).train)))

    def load(self) -> Dataset:
        if self.path is None:
            source = Tfds(
                dataset="imagenet2012", path=self.tfds_path, test="validation", size=self.size
            )
            loaded = source.load()
            return Dataset(loaded.train, loaded.test, classes=loaded.classes, scaling="center")
        if self.tfds_path:
            raise DataError("give data.path or data.tfds_path, not both")
        folders = _find_folders(self.path)
        classes = class_names(folders.train)
        listings = list_classes({"train": folders.train})
        size_of_2010 = len(listings["train"].files) == _TRAINING_IMAGES_IN_2010
        held_out = folders.held_out(size_of_2010)
        for name, folder in held_out.items():
            if subfolders(folder):
                listings |= list_classes({name: folder})
            else:
                label_file = self.labels if folder == folders.validation else None
                listings[name] = list_flat_folder(folder, label_file, classes)
        splits = image_splits.load_splits(listings, self.size, self.skip_broken)
        as_published = size_of_2010 and len(splits.get("test", ())) == _TEST_IMAGES_IN_2010
        notes = {}
        if folders.test and folders.test not in held_out.values():
            notes["left_out"] = f"{folders.test.name}/, which lacks ILSVRC-2010's test labels"
        return Dataset(
            splits["train"],
            test=splits.get("test"),
            validation=splits.get("validation"),
            scaling="center",
            benchmark="ilsvrc2010" if as_published else None,
            notes=notes,
        )

    def fit(self, train: Split) -> dict[str, Any]:
        classes = [str(label) for label in np.unique(train.targets)]
        return {"classes": classes} | fit_pixel_range(train.inputs)

    def encode(self, inputs: Any, fitted: Any) -> Inputs:
        return encode_images(inputs, _upgraded(fitted))

    def read(self, path: Path, fitted: Any, *, labelled: bool) -> Split:
        if labelled and not subfolders(path):
            listing = list_flat_folder(path, self.labels, _upgraded(fitted)["classes"])
        else:
            listing = image_splits.list_new_images(path, labelled=labelled)
        return image_splits.read_listing(listing, self.size, self.skip_broken)


def _upgraded(fitted: Any) -> dict[str, Any]:
    """Runs of kdrop 0.2 saved the list of classes alone."""
    return {"classes": fitted} if isinstance(fitted, list) else fitted


@dataclass(frozen=True)
class _Folders:
    train: Path
    validation: Path | None = None
    test: Path | None = None

    def held_out(self, size_of_2010: bool) -> dict[str, Path]:
        """The folder of each split. Since 2010 the test labels are secret, and `val` stands in."""
        if self.test is None or not _has_test_labels(self.test, size_of_2010):
            return {"test": self.validation} if self.validation else {}
        return {"test": self.test} | ({"validation": self.validation} if self.validation else {})


def _has_test_labels(test: Path, size_of_2010: bool) -> bool:
    sorted_into_classes = size_of_2010 and len(subfolders(test)) > 1
    return sorted_into_classes or find_label_file(test) is not None


def _find_folders(path: Path) -> _Folders:
    if not path.is_dir():
        raise DataError(f"there is no folder {path}")
    # The path may stop anywhere on the way down Kaggle's layout.
    ways_down = [path.joinpath(*KAGGLE_FOLDERS[start:]) for start in range(len(KAGGLE_FOLDERS))]
    root = next((folder for folder in ways_down if folder.is_dir()), path)
    found: dict[str, Path] = {}
    folders = subfolders(root)
    # Of two folders for one split, `train` and `val` win over names like `ILSVRC2012_img_train`.
    for folder in sorted(folders, key=lambda folder: folder.name not in ("train", "val")):
        if split := split_of(folder):
            found.setdefault(split, inside_wrapper(folder))
    if "train" in found:
        return _Folders(found["train"], found.get("validation"), found.get("test"))
    if archive := min(root.glob("ILSVRC*train.tar"), default=None):
        raise DataError(f"unpack {archive} to a folder called train, and each archive in it too")
    if "validation" in found or any("devkit" in folder.name for folder in folders):
        raise DataError(f"{root} has no train folder, with a folder for each class")
    return _Folders(root)
