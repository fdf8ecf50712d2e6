"""The place of an export: nothing there is replaced unless it is an earlier export."""

import json
from pathlib import Path

from kdrop._base.files import sha256
from kdrop.errors import UsageError

_SAVED_MODEL_FILES = ("saved_model.pb", "fingerprint.pb", "variables/variables.*", ".DS_Store")


def description_of(path: Path) -> Path:
    if path.name in ("", ".."):
        raise UsageError(f"{path} is a folder with other content; name the export, as {path}/model")
    return path.with_name(f"{path.name}.json")


def digest(path: Path) -> str:
    return sha256(path / "saved_model.pb" if path.is_dir() else path)


def check_replaceable(path: Path, overwrite: bool) -> None:
    description = description_of(path)
    present = [target for target in (path, description) if target.exists()]
    if path.is_dir() and not _holds_only_a_saved_model(path):
        raise UsageError(f"{path} is a folder with other content; export to another path")
    if present and not _is_export(path, description):
        raise UsageError(
            f"{present[0]} is not as an export left it, so even --force keeps it; "
            "export to another path, or remove it yourself"
        )
    if present and not overwrite:
        raise UsageError(f"{present[0]} exists; add --force to replace it")


def _holds_only_a_saved_model(folder: Path) -> bool:
    files = (file for file in folder.rglob("*") if not file.is_dir())
    is_ours = (any(map(file.relative_to(folder).match, _SAVED_MODEL_FILES)) for file in files)
    return (folder / "saved_model.pb").exists() and all(is_ours)


def _is_export(path: Path, description: Path) -> bool:
    try:
        described = dict(json.loads(description.read_bytes()))
    except OSError, TypeError, ValueError:
        return False
    is_changed = "sha256" in described and path.exists() and described["sha256"] != digest(path)
    return described.keys() >= {"output", "classes"} and not is_changed
