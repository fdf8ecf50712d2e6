"""A finished run, read from its folder alone."""

import csv
import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from kdrop import backend
from kdrop.data import rows
from kdrop.data.preparation import check_shape, encode
from kdrop.data.preprocessing import Preprocessing
from kdrop.data.rows import Inputs
from kdrop.errors import DataError, UsageError
from kdrop.recipe import Recipe
from kdrop.training.checkpoint import Row
from kdrop.training.folder import RunFolder
from kdrop.training.resuming import load_saved_recipe

if TYPE_CHECKING:
    import keras


class Run:
    """
    Attributes:
        path: The run folder.
        result: The content of `result.json`.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._folder = folder = RunFolder(path)
        self.path: Path = folder.path
        if not folder.manifest.is_file():
            raise UsageError(f"{path} is not a run folder")
        if not folder.result.exists():
            raise UsageError(f"{path} has not finished. To go on: kdrop train {path} --resume")
        self.result = folder.read_json(folder.result)

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    @cached_property
    def recipe(self) -> Recipe:
        return load_saved_recipe(self._folder)

    @cached_property
    def preprocessing(self) -> Preprocessing:
        return Preprocessing.from_json(self._folder.preprocessing.read_text("utf-8"))

    @property
    def classes(self) -> list[str] | None:
        """The class that each output stands for; `None` for regression."""
        return self.preprocessing.classes

    @cached_property
    def history(self) -> list[Row]:
        """The rows of `history.csv`, without their empty cells."""
        kinds: dict[str, Any] = {"stage": str, "epoch": int}
        with self._folder.history.open(newline="", encoding="utf-8") as file:
            return [
                {key: kinds.get(key, float)(cell) for key, cell in row.items() if cell}
                for row in csv.DictReader(file)
            ]

    @cached_property
    def model(self) -> "keras.Model":
        """The Keras model. It takes preprocessed inputs, where `predict` takes raw ones."""
        backend.start()
        import keras

        with backend.without_importing_tensorflow():
            return keras.saving.load_model(self._folder.model, compile=False)

    def predict(self, inputs: Any) -> np.ndarray:
        """Class probabilities, or numbers, for inputs in the form that the run was trained on."""
        encoded, model = self._encode(inputs), self.model
        from kdrop.training.evaluation import batch_size

        if not len(encoded):
            return np.zeros((0, self.preprocessing.signature.outputs), "float32")
        block_bytes = batch_size(model, len(encoded)) * encoded.nbytes // len(encoded)
        outputs = [
            model.predict_on_batch(self.preprocessing.scaled(block))
            for block in rows.blocks(encoded, block_bytes)
        ]
        return self.preprocessing.decode_outputs(np.concatenate(outputs))

    def _encode(self, inputs: Any) -> Inputs:
        preprocessing = self.preprocessing
        encoded = encode(self.recipe.data, inputs, preprocessing.fitted)
        shape = preprocessing.input_shape
        if isinstance(encoded, np.ndarray):
            squeezed = tuple(size for size in shape if size != 1)
            if encoded.shape[1:] in (squeezed, (*shape, 1), (np.prod(shape),)):
                encoded = encoded.reshape(len(encoded), *shape)
            is_float = encoded.dtype.kind == "f" and encoded.size
            if preprocessing.scaling == "unit" and is_float and 0 < encoded.max() <= 1:
                raise DataError(
                    "these pixels lie between 0 and 1, but the run takes them from 0 to 255 and "
                    "scales them itself; multiply by 255"
                )
        check_shape(encoded, shape, "the input")
        return encoded


def load(path: str | os.PathLike[str]) -> Run:
    """Open the finished run in the folder `path`."""
    return Run(path)
