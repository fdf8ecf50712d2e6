import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, final

import numpy as np
from pydantic import Field, PositiveInt

from kdrop.data import Dataset, DataSource, Oddity, Scaling, Signature, Split
from kdrop.data.rows import Inputs, blocks
from kdrop.errors import DataError
from kdrop.tasks import TaskName
from kdrop_plugins.datasets import image_splits, tfds_access
from kdrop_plugins.datasets.image_decoding import ImageSize
from kdrop_plugins.datasets.image_rows import encode_images, fit_pixel_range
from kdrop_plugins.datasets.tfds_features import Keys, find_keys
from kdrop_plugins.datasets.tfds_records import read_records

_MAX_VALUES_AT_ONCE = 2**28
_DEFAULT_SIZE = 64
_VALIDATION_NAMES = ("validation", "valid", "val", "dev")
_ADVICE = "Without a network, set data.path to a TFDS data folder in which it is prepared."


@final
class Tfds(DataSource):
    """Any supervised data set of TensorFlow Datasets: images, tensors, text or columns.

    Attributes:
        dataset: Its name, as `name`, `name/config` or `name:1.0.0`.
        path: A TFDS data folder in which it is prepared. Without one, it is downloaded if need be.
        train, test, validation: Splits in TFDS's notation, such as `train[:80%]`. By default the
            test split is `test` if that has labels, or else an unused `validation`, or else is held
            out.
        size: Scale images to this short side and cut them square; 64 if their sizes differ.
        words, categories: The limits for text and columns, as for the `table` plugin.
    """

    dataset: str = Field(pattern=tfds_access.NAME)
    path: Path | None = None
    train: str = "train"
    test: str | None = None
    validation: str | None = None
    size: ImageSize | None = None
    words: PositiveInt = 2000
    categories: PositiveInt = 1000

    def signature(self) -> Signature | None:
        info = tfds_access.prepared_builder(self.dataset, self.path, _ADVICE).info
        keys, kinds = find_keys(info), tfds_access.import_tfds().features
        feature, label = _input_feature(info, keys), info.features[keys.label]
        if not (isinstance(feature, kinds.Image) and isinstance(label, kinds.ClassLabel)):
            return None
        size = self._image_size(feature)
        return Signature((size, size, 3) if size else tuple(feature.shape), label.num_classes)

    def load(self) -> Dataset:
        builder = tfds_access.prepared_builder(self.dataset, self.path, _ADVICE)
        keys, kinds = find_keys(builder.info), tfds_access.import_tfds().features
        feature, label = _input_feature(builder.info, keys), builder.info.features[keys.label]
        size = self._image_size(feature)
        for name in filter(None, (self.train, self.test, self.validation)):
            tfds_access.shards(builder, name)  # A wrong name is found before any split is read.

        def read(name: str) -> Split:
            return _read_split(builder, name, keys, size, pairs=self.pipeline_version > 1)

        classes = label.names if isinstance(label, kinds.ClassLabel) else None
        train, notes = read(self.train), {}
        test = None
        for name in [self.test] if self.test else self._default_test_splits(builder.info):
            candidate = read(name)
            is_withheld = bool(classes) and (candidate.targets < 0).all()
            if self.test or not is_withheld:
                test = candidate
                if name not in (self.test, "test"):
                    notes["test_split"] = name
                break
        scaling: Scaling = "unit" if isinstance(feature, kinds.Image) else "standardize"
        return Dataset(
            train,
            test=test,
            validation=read(self.validation) if self.validation else None,
            task=_task(train),
            classes=classes,
            scaling=scaling if hasattr(train.inputs, "shape") else "none",
            notes=notes,
        )

    def fit(self, train: Split) -> dict[str, Any]:
        if hasattr(train.inputs, "shape"):
            pixels = fit_pixel_range(train.inputs) if self.pipeline_version > 1 else {}
            return {"shape": train.inputs.shape[1:]} | pixels
        from kdrop_plugins.datasets.table.values import Layout

        layout = Layout([*train.inputs.kinds], header=True, label="label", task=_task(train))
        return self._as_table().fit(Split(replace(train.inputs, layout=layout)))

    def encoders(self, fitted: dict[str, Any]) -> Mapping[str, Any]:
        return self._as_table().encoders(fitted) if "columns" in fitted else {}

    def oddities(self, inputs: Any, fitted: dict[str, Any]) -> Iterable[Oddity]:
        return self._as_table().oddities(inputs, fitted) if "columns" in fitted else ()

    def encode(self, inputs: Any, fitted: dict[str, Any]) -> Inputs:
        if "columns" not in fitted:
            return encode_images(inputs, fitted)
        return self._as_table().encode(inputs, fitted)

    def read(self, path: Path, fitted: dict[str, Any], *, labelled: bool) -> Split:
        if "columns" in fitted:
            return self._as_table().read(path, fitted, labelled=labelled)
        if path.suffix.lower() in (".npy", ".npz"):
            return super().read(path, fitted, labelled=labelled)
        shape = tuple(fitted["shape"])
        if shape[1:] not in ((shape[0], 1), (shape[0], 3)):
            raise DataError(f"this run takes inputs of shape {shape}, from an .npy or .npz file")
        listing = image_splits.list_new_images(path, labelled=labelled)
        split = image_splits.read_listing(listing, shape[0], skip_broken=None)
        if shape[2] == 3:
            return split
        grey = [block.mean(axis=-1, keepdims=True).round() for block in blocks(split.inputs)]
        return Split(
            np.concatenate(grey, dtype="uint8", casting="unsafe"), split.targets, split.names
        )

    def _as_table(self) -> DataSource:
        from kdrop_plugins.datasets.table import Table

        table = Table(path=None, label="label", words=self.words, categories=self.categories)
        return table.at_pipeline_version(self.pipeline_version)

    def _image_size(self, feature: Any) -> int | None:
        """The side that the images are scaled to, unless the inputs are taken as they are."""
        if not isinstance(feature, tfds_access.import_tfds().features.Image):
            if self.size:
                raise DataError(f"data.size is for images, which {self.dataset} does not have")
            return None
        size = self.size or (_DEFAULT_SIZE if None in feature.shape else None)
        if size and feature.np_dtype == np.float32:  # TFDS stores their bytes as RGBA pixels.
            raise DataError(f"the images of {self.dataset} hold floats, and cannot be scaled")
        return size

    def _default_test_splits(self, info: Any) -> list[str]:
        names = ["test"]
        if self.pipeline_version > 1:
            used = re.findall(r"\w+", f"{self.train} {self.validation}")
            names += [name for name in _VALIDATION_NAMES if name not in used and "all" not in used]
        return [name for name in names if name in info.splits]


def _input_feature(info: Any, keys: Keys) -> Any:
    return info.features[keys.inputs] if isinstance(keys.inputs, str) else None


def _read_split(builder: Any, name: str, keys: Keys, size: int | None, pairs: bool) -> Split:
    feature = _input_feature(builder.info, keys)
    shape = getattr(feature, "shape", ())
    is_tensor = isinstance(shape, tuple) and len(shape) > 0
    if is_tensor and size is None and None in shape:
        raise DataError(f"the inputs of {builder.name} differ in size: their shape is {shape}")
    examples = builder.info.splits[name].num_examples
    if size or (is_tensor and examples * math.prod(shape) > _MAX_VALUES_AT_ONCE):
        split = read_records(builder, name, keys, size)
        return Split(split.inputs, _decoded(split.targets))
    sources = keys.inputs if isinstance(keys.inputs, dict) else {keys.inputs: keys.inputs}
    whole = tfds_access.read_whole(builder, name, [*sources.values(), keys.label])
    targets = _decoded(whole[keys.label])
    columns = {column: whole[key] for column, key in sources.items()}
    specs = {column: builder.info.features[key] for column, key in sources.items()}
    if isinstance(keys.inputs, str):
        inputs = columns[keys.inputs]
        if is_tensor:
            return Split(inputs, targets)
        if isinstance(inputs, dict):
            columns, specs = inputs, feature
    return Split(_typed(columns, specs, pairs), targets)


def _decoded(targets: np.ndarray) -> np.ndarray:
    """TFDS gives labels that are text as UTF-8 bytes."""
    if targets.dtype.kind not in "OS":
        return targets
    return np.strings.decode(targets.astype("S"), "utf-8", "replace")


def _task(train: Split) -> TaskName:
    return "regression" if train.targets.dtype.kind == "f" else "classification"


def _typed(columns: dict[str, np.ndarray], specs: Any, pairs: bool) -> Any:
    """Scalar features as a table's columns. Their kinds follow from their types alone."""
    from kdrop_plugins.datasets.table.cells import Cells
    from kdrop_plugins.datasets.table.sheet import from_table
    from kdrop_plugins.datasets.table.values import Values

    types = tfds_access.import_tfds().features
    kinds = {}
    for name, values in columns.items():
        if not isinstance(values, np.ndarray) or values.ndim > 1:
            raise DataError(f"the feature {name!r} is not a single value, so cannot be a column")
        spec = specs[name]
        if isinstance(spec, types.ClassLabel):
            columns[name], kinds[name] = np.array([*spec.names, ""])[values], "category"
        elif values.dtype.kind in "iuf":
            kinds[name] = "number"
        else:
            kinds[name] = "text" if isinstance(spec, types.Text) else "category"
    return Values.read(Cells(from_table(columns, "the data set")), kinds, character_pairs=pairs)
