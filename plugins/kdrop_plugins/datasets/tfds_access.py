"""Reaching TensorFlow Datasets, with no use of the network but to download a missing data set."""

import contextlib
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from kdrop import backend
from kdrop.data import Split
from kdrop.errors import DataError, suggest, summarize

# No `namespace:`, which fetches code.
NAME = r"^([a-z0-9_]+)(?:/([\w.=+-]+))?(?::(\d+\.\d+\.\d+))?$"

_CLASS_KEYS = ("pythonClassName", "python_class_name", "type")
_NESTED_JSON_KEYS = ("json", "content")
_FILE_KEYS = ("names_file", "labels")


def import_tfds() -> Any:
    backend.tensorflow_for_data()
    import tensorflow_datasets

    return tensorflow_datasets


def prepared_builder(name: str, folder: Path | None = None, advice: str = "") -> Any:
    """The builder of a data set, ready to read. Only without a `folder` is one downloaded."""
    tfds, parts = import_tfds(), re.fullmatch(NAME, name)
    assert parts is not None
    dataset, config, version = parts.groups()
    root = folder or Path(tfds.core.constants.get_default_data_dir())
    found = [*root.glob(f"{dataset}/{config or '**'}/{version or '*'}/dataset_info.json")]
    found = [file.parent for file in found if re.fullmatch(r"\d+\.\d+\.\d+", file.parent.name)]
    if len(configs := sorted({place.parent.name for place in found})) > 1:
        raise DataError(f"{root} has several configs of {name}; add one of /{', /'.join(configs)}")
    if found:
        newest = max(found, key=lambda place: [*map(int, place.name.split("."))])
        with explaining_damage(newest):
            for file in (newest / "dataset_info.json", newest / "features.json"):
                if file.exists():
                    _refuse_outside_references(file.read_text("utf-8"), file)
            return tfds.builder_from_directory(newest)
    if folder is not None:
        there = [place.name for place in folder.glob("*") if place.is_dir()]
        raise DataError(f"{name} is not prepared in {folder}{suggest(dataset, there)}")
    return _download(dataset, root, config=config, version=version, advice=advice)


def fetch_arrays(name: str, advice: str) -> tuple[Split, Split]:
    """The training and test splits of a small supervised data set."""
    builder = prepared_builder(name, advice=advice)
    inputs, label = builder.info.supervised_keys
    train, test = (read_whole(builder, split, [inputs, label]) for split in ("train", "test"))
    return Split(train[inputs], train[label]), Split(test[inputs], test[label])


def read_whole(builder: Any, split: str, keys: list[str]) -> dict[str, Any]:
    """These features of a split, as arrays in the order of its files."""
    tfds, tf = import_tfds(), backend.tensorflow_for_data()
    parts = shards(builder, split)
    with explaining_damage(Path(builder.data_dir)):
        if file_format(builder) == "array_record":  # TFDS has no `tf.data` reader for these.
            records = []
            for part in parts:
                with array_record_reader(Path(part.filename)) as reader:
                    records += reader.read(part.skip, part.skip + part.take)
            serialized = tf.data.Dataset.from_tensor_slices(np.array(records, object))
            examples = serialized.map(builder.info.features.deserialize_example)
        else:
            in_file_order = tfds.ReadConfig(interleave_cycle_length=1, try_autocache=False)
            examples = builder.as_dataset(split, read_config=in_file_order)
        wanted = examples.map(lambda example: {key: example[key] for key in keys})
        whole = wanted.batch(sum(part.take for part in parts)).get_single_element()
        return dict(tfds.as_numpy(whole))


def shards(builder: Any, split: str) -> list[Any]:
    """The files of a split, each with how many records to `skip` and then `take`."""
    try:
        parts = builder.info.splits[split].file_instructions
    except (KeyError, ValueError, AssertionError) as error:
        raise DataError(f"{builder.name} has no split {split!r}: {summarize(error)}") from error
    if not any(part.take for part in parts):
        raise DataError(f"the split {split!r} of {builder.name} is empty")
    folder = Path(os.path.normpath(builder.data_dir))
    for part in parts:
        # The folder's own JSON says what the files are called, and might name any path or URL.
        if not Path(os.path.normpath(part.filename)).is_relative_to(folder):
            raise DataError(f"{folder} names the file {part.filename}, which is outside it")
        if not Path(part.filename).is_file():
            raise DataError(f"{part.filename} is missing")
    return list(parts)


def file_format(builder: Any) -> str:
    return builder.info.as_proto.file_format or "tfrecord"


def array_record_reader(file: Path) -> contextlib.closing[Any]:
    from array_record.python.array_record_module import ArrayRecordReader

    return contextlib.closing(ArrayRecordReader(str(file), "readahead_buffer_size:0"))


@contextlib.contextmanager
def explaining_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except DataError, MemoryError:
        raise
    except Exception as error:  # TFDS, TensorFlow, protobuf and ArrayRecord each have their own.
        raise DataError(f"TensorFlow Datasets cannot read {path}: {summarize(error)}") from error


def _refuse_outside_references(description: str, file: Path) -> None:
    """TFDS imports the module of any feature class that it does not know, and opens named files."""
    known = import_tfds().features.FeatureConnector._registered_features

    def check(entry: dict[str, Any]) -> dict[str, Any]:
        for key, value in entry.items():
            if not isinstance(value, str):
                continue
            if key in _CLASS_KEYS and "." in value and value not in known:
                raise DataError(
                    f"{file} names the feature class {value!r}, which is not TFDS's own; kdrop "
                    "imports no code that a data folder names"
                )
            if key in _FILE_KEYS:
                raise DataError(f"{file} names the file {value!r}, which kdrop will not open")
            if key in _NESTED_JSON_KEYS:
                json.loads(value, object_hook=check)
        return entry

    json.loads(description, object_hook=check)


def _download(
    dataset: str, root: Path, *, config: str | None, version: str | None, advice: str
) -> Any:
    tfds = import_tfds()
    try:
        builder_class = tfds.core.registered.imported_builder_cls(dataset)
    except tfds.core.registered.DatasetNotFoundError:
        known = tfds.core.registered.list_imported_builders()
        raise DataError(
            f"TensorFlow Datasets has no {dataset!r}{suggest(dataset, known)}"
        ) from None
    from tensorflow_datasets.core.download import downloader

    # With its usual ten retries, TFDS takes minutes to find that there is no network.
    retries, downloader.MAX_RETRIES = downloader.MAX_RETRIES, 1
    try:
        builder = builder_class(data_dir=root, config=config, version=version)
        from_source = tfds.download.DownloadConfig(try_download_gcs=False)
        builder.download_and_prepare(download_config=from_source)
    except Exception as error:  # Each layer of the downloader has its own kind.
        raise DataError(
            f"could not download {dataset} through TensorFlow Datasets "
            f"({summarize(error)[:300]}). {advice}"
        ) from error
    finally:
        downloader.MAX_RETRIES = retries
    return builder
