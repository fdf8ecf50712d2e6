from collections.abc import Mapping
from pathlib import Path
from typing import Any, final

from pydantic import PositiveInt

from kdrop.data import Dataset, DataSource, Proposal, Split
from kdrop.errors import DataError

_SPLIT_FOLDERS = {
    "train": "train",
    "training": "train",
    "test": "test",
    "testing": "test",
} | dict.fromkeys(("dev", "val", "valid", "validation"), "validation")


@final
class Images(DataSource):
    """Pictures in one folder for each class.

    Attributes:
        path: Holds the class folders, or `train`, `test` and `val` folders that hold them.
        size: Each picture's short side is scaled to this, and its middle square is kept.
    """

    path: Path
    size: PositiveInt = 64

    def load(self) -> Dataset:
        from kdrop_plugins.datasets import pictures

        found = pictures.class_folders(self.path)
        folders = {_SPLIT_FOLDERS.get(folder.name.lower()): folder for folder in found}
        if "train" not in folders or not pictures.class_folders(folders["train"]):
            folders = {"train": self.path}  # A class may be called "train" too.
        elif None in folders:
            raise DataError(
                f"{folders[None]} is beside the splits, but not train, val or test; move it"
            )
        splits = {name: pictures.read_class_folders(f, self.size) for name, f in folders.items()}
        return Dataset(
            splits["train"], splits.get("test"), splits.get("validation"), scaling="standardize"
        )

    def read(self, path: Path, fitted: Any, *, labelled: bool) -> Split:
        from kdrop_plugins.datasets import pictures

        return (pictures.read_class_folders if labelled else pictures.read_pictures)(
            path, self.size
        )

    @classmethod
    def propose(cls, path: Path, given: Mapping[str, Any]) -> Proposal | None:
        if not path.is_dir():
            return None
        if "label" in given or given.get("task") == "regression":
            raise DataError(
                "a picture's label is the name of its folder; leave out --label and --task"
            )
        options = {key: value for key, value in given.items() if key != "task"}
        return Proposal({"path": path, "size": 56, **options})
