"""Reaching TensorFlow Datasets, with no use of the network but to download a missing data set."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from kdrop import backend
from kdrop.data import Split
from kdrop.errors import DataError, suggest, summarize

NAME = (
    r"^([a-z0-9_]+)(?:/([\w.=+-]+))?(?::(\d+\.\d+\.\d+))?$"  # No `namespace:`, which fetches code.
)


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
        return tfds.builder_from_directory(newest)
    if folder is not None:
        there = [place.name for place in folder.glob("*") if place.is_dir()]
        raise DataError(f"{name} is not prepared in {folder}{suggest(dataset, there)}")
    return _download(tfds, root, dataset, config, version, advice)


def fetch_arrays(name: str, advice: str) -> tuple[Split, Split]:
    """The training and test splits of a small supervised data set."""
    builder = prepared_builder(name, advice=advice)
    train, test = (Split(*read_whole(builder, split)) for split in ("train", "test"))
    return train, test


def read_whole(builder: Any, split: str) -> tuple[Any, np.ndarray]:
    tfds = import_tfds()
    in_file_order = tfds.ReadConfig(interleave_cycle_length=1, try_autocache=False)
    whole = builder.as_dataset(split, batch_size=-1, as_supervised=True, read_config=in_file_order)
    inputs, targets = tfds.as_numpy(whole)
    return inputs, targets


def _download(
    tfds: Any, root: Path, dataset: str, config: str | None, version: str | None, advice: str
) -> Any:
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
