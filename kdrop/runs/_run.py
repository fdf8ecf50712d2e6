"""A finished run, read from its folder alone."""

import os
import warnings
import zipfile
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kdrop import backend, plugins
from kdrop._base.files import sha256
from kdrop.building._data import read_data
from kdrop.data import Split
from kdrop.errors import DataError, UsageError, summarize
from kdrop.inference import Predictor, Preprocessing
from kdrop.recipe import Recipe
from kdrop.runs._folder import RunFolder, UnreadableRecord
from kdrop.runs._history import Row, read_history
from kdrop.runs._records import Result
from kdrop.tasks import Scores

if TYPE_CHECKING:
    import keras


class Run(Predictor):
    """A finished run: its folder, and a `Predictor` that is loaded from it when first needed.

    Args:
        path: The run folder.
        options: As for `kdrop.load`.

    Attributes:
        path: The run folder.
        result: The content of `result.json`.
        outcome: The same as a typed record, with `scores` by split.
    """

    def __init__(self, path: str | os.PathLike[str], options: Sequence[str] = ()) -> None:
        if not all(option.startswith("data.") and "data.name=" not in option for option in options):
            raise UsageError(
                "a finished run takes only options of its data, such as data.encoding=cp1252"
            )
        self._options = options
        self._folder = folder = RunFolder(path)
        self.path: Path = folder.path
        if not folder.manifest.is_file():
            raise UsageError(f"{path} is not a run folder")
        unfinished = f"{path} has not finished. To go on: kdrop train {path} --resume"
        file = folder.result if folder.result.exists() else folder.earlier_result
        if not file.exists():
            raise UsageError(unfinished)
        try:
            self.outcome = folder.read_record(file, Result)
        except UnreadableRecord as error:
            raise UsageError(folder.damaged(file, "it is damaged")) from error
        self.result = folder.read_json(file)
        if file == folder.earlier_result:
            message = f"this is the model of epoch {self.outcome.epochs}; beyond it, {unfinished}"
            warnings.warn(message, stacklevel=1)

    def __getstate__(self) -> dict[str, Any]:
        path = self.path.absolute()
        return super().__getstate__() | {"path": path, "_folder": RunFolder(path)}

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    @cached_property
    def recipe(self) -> Recipe:
        """The recipe as it was trained, but for its strategy, and with any `options`."""
        return self._folder.read_recipe().with_changes(self._options)

    @cached_property
    def history(self) -> list[Row]:
        """The rows of `history.csv`, without their empty cells."""
        rows = read_history(self._folder)  # A try at more epochs may have added some, and failed.
        if not rows:
            raise UsageError(self._folder.damaged(self._folder.history, "it is empty"))
        return [r for r in rows if r["stage"] != "train" or r["epoch"] <= self.outcome.epochs]

    @cached_property
    def preprocessing(self) -> Preprocessing:  # type: ignore[override]
        """The way from raw inputs to the model's, and what its outputs mean."""
        file, source = self._own(self._folder.preprocessing), self.recipe.data
        try:
            return Preprocessing.from_json(file.read_bytes(), source)
        except (OSError, ValueError, TypeError, KeyError, AttributeError) as error:
            raise UsageError(self._folder.damaged(file, error)) from error

    @cached_property
    def model(self) -> "keras.Model":
        """The Keras model. It takes preprocessed inputs, where `predict` takes raw ones."""
        file = self._own(self._folder.model)
        backend.start()
        import keras

        from kdrop._keras.internals import making_layers, without_importing_tensorflow

        used = {layer.name for layer in self.recipe.model.layers}
        for name in used & plugins.installed("layers").keys():
            cls = plugins.load("layers", name, keras.Layer)
            keras.saving.get_custom_objects()[keras.saving.get_registered_name(cls)] = cls
        try:
            with making_layers, without_importing_tensorflow():
                return keras.saving.load_model(file, compile=False)
        except (OSError, TypeError, ValueError, zipfile.BadZipFile) as error:
            raise UsageError(f"cannot load {file}: {summarize(error)}") from error

    def evaluate(
        self, inputs: Any = None, targets: Any = None, *, coverage: float | None = None
    ) -> Scores:
        """Score the mean network.

        Args:
            inputs: Raw inputs, or the path of a labelled file. By default, the run's test split.
            targets: Their labels or numbers, unless the file has them.
            coverage: That of the intervals or sets to score; by default 0.9, if there are any.

        Returns:
            The task's scores and the data set's own, by name.
        """
        if inputs is None and targets is None:
            return self._evaluate(self.test_split(), "the test split", coverage, is_new=False)
        return super().evaluate(inputs, targets, coverage=coverage)

    def export(
        self,
        path: str | os.PathLike[str],
        *,
        overwrite: bool = False,
        coverage: float | None = None,
    ) -> Path:
        """Write the model in a form that runs without kdrop, then load it back and check it.

        Args:
            path: Ends in `.keras` or `.onnx`, or else becomes a SavedModel folder.
            overwrite: Replace an earlier export there.
            coverage: Also give the intervals, or the sets of classes, that have this coverage.

        Returns:
            The JSON file, beside the export, that says what it takes and gives.
        """
        target = Path(path).expanduser()
        for file in (target, Path(f"{target}.json")):
            if RunFolder(file.parent).owns(file):
                raise UsageError(f"{file} is a run's own {file.stem}; export to another path")
        backend.start()
        from kdrop.export._formats import export

        return export(self, target, overwrite, coverage)

    def test_split(self) -> Split:
        """Read the test examples again from where the recipe says, since a run keeps no data.

        Returns:
            The raw examples.
        """
        data = read_data(self.recipe)
        if data.fingerprint != self._folder.read_manifest().data_fingerprint:
            raise DataError(f"the data has changed since {self.path} was trained")
        return data.raw["test"]

    def _own(self, file: Path) -> Path:
        """`file`, once sure that it is the one that this run wrote."""
        if not file.is_file():
            raise UsageError(self._folder.damaged(file, "it is missing"))
        if file.name in self.outcome.sha256 and sha256(file) != self.outcome.sha256[file.name]:
            raise UsageError(self._folder.damaged(file, "it is not the one that this run wrote"))
        return file


def load(path: str | os.PathLike[str], options: Sequence[str] = ()) -> Run:
    """Open a finished run.

    Args:
        path: Its folder.
        options: Options of its data, such as `"data.decimal=,"` for new files, or
            `"data.path=..."` if the training data has moved.

    Returns:
        The run, ready to predict.
    """
    return Run(path, options)
