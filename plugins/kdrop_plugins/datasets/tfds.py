import math
from pathlib import Path
from typing import Any, final

import numpy as np
from pydantic import Field, PositiveInt

from kdrop.data import Dataset, DataSource, Split
from kdrop.data.rows import Inputs
from kdrop.errors import DataError, summarize
from kdrop.tasks import TaskName
from kdrop_plugins.datasets import tfds_access

_MOST_VALUES_AT_ONCE = 2**28
_DEFAULT_SIZE = 64


@final
class Tfds(DataSource):
    """Any supervised data set of TensorFlow Datasets: pictures, tensors, text or columns.

    Attributes:
        dataset: Its name, as `name`, `name/config` or `name:1.0.0`.
        path: A TFDS data folder in which it is prepared. Without one, it is downloaded if need be.
        train, test, validation: Splits in TFDS's notation, such as `train[:80%]`. By default the
            test split is `test` if that has labels, and is otherwise held out.
        size: Scale pictures to this short side and cut them square; 64 if their sizes differ.
        words, categories: The limits for text and columns, as for the `table` plugin.
    """

    dataset: str = Field(pattern=tfds_access.NAME)
    path: Path | None = None
    train: str = "train"
    test: str | None = None
    validation: str | None = None
    size: PositiveInt | None = None
    words: PositiveInt = 2000
    categories: PositiveInt = 1000

    def load(self) -> Dataset:
        advice = "Without a network, set data.path to a TFDS data folder in which it is prepared."
        builder = tfds_access.prepared_builder(self.dataset, self.path, advice)
        info, kinds = builder.info, tfds_access.import_tfds().features
        if not info.supervised_keys or not isinstance(info.supervised_keys[1], str):
            raise DataError(f"{self.dataset} does not name one feature as its label")
        source, label = info.supervised_keys[0], info.features[info.supervised_keys[1]]
        feature = info.features[source] if isinstance(source, str) else None
        is_picture = isinstance(feature, kinds.Image)
        size = self.size or (_DEFAULT_SIZE if is_picture and None in feature.shape else None)  # type: ignore[union-attr]
        if self.size and not is_picture:
            raise DataError(f"data.size is for pictures, which {self.dataset} does not have")
        train = self._split(builder, self.train, feature, size)
        test_name = self.test or ("test" if "test" in info.splits else None)
        test = self._split(builder, test_name, feature, size) if test_name else None
        classes = label.names if isinstance(label, kinds.ClassLabel) else None
        if classes and test and not self.test and (test.targets < 0).all():
            test = None  # Its labels are withheld.
        is_table = not hasattr(train.inputs, "shape")
        return Dataset(
            train,
            test,
            self._split(builder, self.validation, feature, size) if self.validation else None,
            task=_task(train),
            classes=classes,
            scaling="none" if is_table else "unit" if is_picture else "standardize",
        )

    def fit(self, train: Split) -> dict[str, Any]:
        if hasattr(train.inputs, "shape"):
            return {"shape": train.inputs.shape[1:]}
        columns = train.inputs.fit(self.words, self.categories)
        layout = {"names": [*columns], "header": True, "label": "label", "task": _task(train)}
        return {"columns": columns, "layout": layout}

    def encode(self, inputs: Any, fitted: dict[str, Any]) -> Inputs:
        if "columns" not in fitted:
            return super().encode(inputs, fitted)
        return self._as_table().encode(inputs, fitted)

    def read(self, path: Path, fitted: dict[str, Any], *, labelled: bool) -> Split:
        from kdrop_plugins.datasets import pictures

        if "columns" in fitted:
            return self._as_table().read(path, fitted, labelled=labelled)
        height, width, channels = fitted["shape"]
        if height != width or channels not in (1, 3):
            raise DataError(
                f"this run takes inputs of shape {fitted['shape']} from an .npy or .npz"
            )
        split = (pictures.read_class_folders if labelled else pictures.read_pictures)(path, height)
        if channels == 3:
            return split
        grey = (
            split.inputs[np.arange(len(split))].mean(axis=-1, keepdims=True).round().astype("uint8")
        )
        return Split(grey, split.targets, split.names)

    def _as_table(self) -> DataSource:
        from kdrop_plugins.datasets.table import Table

        return Table(path=Path(), label="label")

    def _split(self, builder: Any, name: str, feature: Any, size: int | None) -> Split:
        from kdrop_plugins.datasets.tfds_records import read_records

        try:
            examples = builder.info.splits[name].num_examples
        except (KeyError, ValueError, AssertionError) as error:
            raise DataError(f"{self.dataset} has no split {name!r}: {summarize(error)}") from error
        shape = getattr(feature, "shape", ())
        if isinstance(shape, tuple) and shape:
            if size is None and None in shape:
                raise DataError(
                    f"the inputs of {self.dataset} differ in size: their shape is {shape}"
                )
            if size or examples * math.prod(shape) > _MOST_VALUES_AT_ONCE:
                return read_records(builder, name, size)
            return Split(*tfds_access.read_whole(builder, name))
        inputs, targets = tfds_access.read_whole(builder, name)
        columns = inputs if isinstance(inputs, dict) else {builder.info.supervised_keys[0]: inputs}
        return Split(_typed(columns, builder.info.features, feature), targets)


def _task(train: Split) -> TaskName:
    return "regression" if train.targets.dtype.kind == "f" else "classification"


def _typed(columns: dict[str, np.ndarray], features: Any, group: Any) -> Any:
    """Scalar features as a table's columns. Their kinds follow from their types alone."""
    from kdrop_plugins.datasets.table.cells import Cells
    from kdrop_plugins.datasets.table.encoding import Columns
    from kdrop_plugins.datasets.table.sheet import from_table

    types = tfds_access.import_tfds().features
    specs = group if isinstance(group, types.FeaturesDict) else features
    kinds = {}
    for name, values in columns.items():
        if not isinstance(values, np.ndarray) or values.ndim > 1:
            raise DataError(f"the feature {name!r} is not a single value, so cannot be a column")
        spec = specs[name] if name in specs else None  # noqa: SIM401
        if isinstance(spec, types.ClassLabel):
            columns[name], kinds[name] = np.array([*spec.names, ""])[values], "category"
        elif values.dtype.kind in "iuf":
            kinds[name] = "number"
        else:
            kinds[name] = "text" if isinstance(spec, types.Text) else "category"
    return Columns.read(Cells(from_table(columns, "the data set")), kinds)
