import re
from pathlib import Path
from typing import Any, final

import numpy as np
from pydantic import PositiveInt

from kdrop.data import Dataset, DataSource, Signature, Split
from kdrop.errors import DataError
from kdrop_plugins.datasets.tfds import Tfds

_LABEL_FILES = ("*val*ground_truth.txt", "LOC_val_solution.csv", "*val*labels.txt", "val.txt")
_TRAINING_PICTURES_IN_2010 = 1_261_406


@final
class ImageNet(DataSource):
    """ILSVRC's pictures, from its own layout or from TFDS's `imagenet2012`.

    Attributes:
        path: Holds `train`, with a folder for each class, and `val`, which is the test split. It
            may also just hold class folders.
        labels: The label file of a flat `val` folder. By default it is looked for in `path`.
        tfds_path: Instead of `path`, a TFDS data folder in which `imagenet2012` is prepared.
        size: Each picture's short side is scaled to this, and its middle square is kept.
    """

    path: Path | None = None
    labels: Path | None = None
    tfds_path: Path | None = None
    size: PositiveInt = 256

    def signature(self) -> Signature:
        from kdrop_plugins.datasets import pictures

        exists = self.path is not None and self.path.is_dir()
        classes = len(pictures.class_folders(self._training_folder())) if exists else 1000
        return Signature((self.size, self.size, 3), classes)

    def load(self) -> Dataset:
        from kdrop_plugins.datasets import pictures

        if self.path is None:
            source = Tfds(
                dataset="imagenet2012", path=self.tfds_path, test="validation", size=self.size
            )
            loaded = source.load()
            return Dataset(loaded.train, loaded.test, classes=loaded.classes, scaling="center")
        if self.tfds_path:
            raise DataError("give data.path or data.tfds_path, not both")
        train, test = pictures.read_class_folders(self._training_folder(), self.size), None
        if (folder := self.path / "val").is_dir() and self._training_folder() != self.path:
            test = self._read_labelled(folder, np.unique(train.targets).tolist())
        benchmark = "ilsvrc2010" if len(train) == _TRAINING_PICTURES_IN_2010 else None
        return Dataset(train, test, scaling="center", benchmark=benchmark)

    def fit(self, train: Split) -> list[str]:
        return [str(label) for label in np.unique(train.targets)]

    def read(self, path: Path, fitted: Any, *, labelled: bool) -> Split:
        from kdrop_plugins.datasets import pictures

        return (
            self._read_labelled(path, fitted)
            if labelled
            else pictures.read_pictures(path, self.size)
        )

    def _training_folder(self) -> Path:
        assert self.path is not None
        return self.path / "train" if (self.path / "train").is_dir() else self.path

    def _read_labelled(self, folder: Path, classes: list[str]) -> Split:
        from kdrop_plugins.datasets import pictures

        if pictures.class_folders(folder):
            return pictures.read_class_folders(folder, self.size)
        flat = pictures.read_pictures(folder, self.size)
        places = [f"{inside}{name}" for name in _LABEL_FILES for inside in ("", "*devkit*/data/")]
        file = self.labels or next(
            (f for place in places for f in sorted(folder.parent.glob(place))), None
        )
        if file is None:
            raise DataError(f"{folder} has no class folders; name its label file with data.labels")
        stems = [Path(name).stem for name in flat.names or ()]
        return Split(flat.inputs, np.array(_read_labels(file, stems, classes)))


def _read_labels(file: Path, stems: list[str], classes: list[str]) -> list[str]:
    """A label for each picture, from lines of `label`, in the pictures' order, or `name label`."""
    lines = [re.split(r"[,\s]+", line.strip()) for line in file.read_text("utf-8-sig").splitlines()]
    lines = [fields for fields in lines if fields[0] not in ("", "ImageId")]
    if all(len(fields) == 1 for fields in lines):
        if len(lines) != len(stems):
            raise DataError(f"{file} has {len(lines):,} labels for {len(stems):,} pictures")
        labels = [fields[0] for fields in lines]
        if set(labels) <= set(classes) or not all(label.isdigit() for label in labels):
            return labels
        synsets = _read_synsets(file)
        return [synsets.get(int(label), label) for label in labels]
    named = {Path(fields[0]).stem: fields[-1 if len(fields) == 1 else 1] for fields in lines}
    for stem in sorted(set(stems) - named.keys())[:1]:
        raise DataError(f"{file} has no label for the picture {stem}")
    by_position = {str(position): name for position, name in enumerate(classes)}  # Caffe's val.txt
    return [named[s] if named[s] in classes else by_position.get(named[s], named[s]) for s in stems]


def _read_synsets(ground_truth: Path) -> dict[int, str]:
    """The devkit numbers the classes in an order of its own, not by their folders' names."""
    from scipy.io import loadmat

    meta = ground_truth.with_name("meta.mat")
    if not meta.is_file():
        raise DataError(f"{ground_truth} holds the devkit's class numbers, which need {meta}")
    return {int(synset[0]): str(synset[1]) for synset in loadmat(meta, squeeze_me=True)["synsets"]}
