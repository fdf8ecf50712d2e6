"""Reaching TensorFlow Datasets, for the plugins that can fetch their data through it."""

from pathlib import Path
from typing import Any

import numpy as np

from kdrop import backend
from kdrop.data import Split
from kdrop.errors import DataError, summarize


def prepared_builder(name: str, folder: Path | None = None, advice: str = "") -> Any:
    """The builder of a data set that is ready to read, downloading it if need be."""
    with backend.quietly():
        tfds = _import_tfds()
        # TFDS would otherwise try cloud storage first, which takes minutes to fail offline.
        tfds.core.utils.gcs_utils._is_gcs_disabled = True
        builder = tfds.builder(name, data_dir=folder)
    if not builder.is_prepared():
        try:
            builder.download_and_prepare(
                download_config=tfds.download.DownloadConfig(try_download_gcs=False)
            )
        except Exception as error:  # Each layer of the downloader has its own.
            raise DataError(
                f"could not download {name} through TensorFlow Datasets "
                f"({summarize(error)[:200]}). {advice}"
            ) from error
    return builder


def fetch_arrays(name: str, advice: str) -> tuple[Split, Split]:
    """The training and test splits of a small supervised data set."""
    builder = prepared_builder(name, advice=advice)
    train, test = (
        Split(*map(np.asarray, builder.as_dataset(split, batch_size=-1, as_supervised=True)))
        for split in ("train", "test")
    )
    return train, test


def _import_tfds() -> Any:
    backend.tensorflow_for_data()
    import tensorflow_datasets

    return tensorflow_datasets
