"""Finding splits, classes and image files in folders, without decoding any."""

import os
import re
import warnings
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from kdrop.errors import DataError, DataWarning
from kdrop_plugins.datasets.image_decoding import starts_like_an_image

# A file that is named like this must be an image; any other is one only if its content says so.
_IMAGE_NAME = re.compile(r"\.(jpe?g|png|bmp|gif|tiff?|webp|hei[cf]|avif)$", re.IGNORECASE)
_SPLIT_NAMES = {
    "train": "train",
    "training": "train",
    "test": "test",
    "testing": "test",
    "dev": "validation",
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
}


@dataclass(frozen=True)
class Listing:
    """Image files, with a label for each if they have labels."""

    files: list[str]
    labels: list[str] | None = None


class _Entry(NamedTuple):
    owner: int
    path: str
    real_path: str
    is_folder: bool


def split_of(folder: Path) -> str | None:
    """The split that a folder's name stands for, if any, as in `Val` or `ILSVRC2012_img_val`."""
    return _SPLIT_NAMES.get(re.sub(r"^ilsvrc\d{4}_(img|images)_", "", folder.name.lower()))


def inside_wrapper(folder: Path) -> Path:
    """A split's real folder: unpacking an archive into one of its own name gives `val/val`."""
    inside = subfolders(folder)
    return inside[0] if [split_of(each) for each in inside] == [split_of(folder)] else folder


def subfolders(root: Path) -> list[Path]:
    """The visible folders in `root`, less links that lead upwards or to another of them."""
    with os.scandir(root) as entries:
        folders = [root / e.name for e in entries if _is_folder(e) and not _is_hidden(e.name)]
    by_real_path: dict[Path, Path] = {}
    for folder in sorted(folders, key=lambda folder: (folder.is_symlink(), folder)):
        if not (folder.is_symlink() and _leads_upwards(folder)):
            by_real_path.setdefault(folder.resolve(), folder)
    return sorted(by_real_path.values())


def class_names(root: Path) -> list[str]:
    """The classes of a training folder."""
    names = [folder.name for folder in subfolders(root)]
    if len(names) >= 2:
        return names
    if archive := min(root.glob("*.tar"), default=None):
        raise DataError(f"{root} holds archives; unpack each, such as {archive.name}, to a folder")
    found = f"only {names[0]}" if names else "none"
    raise DataError(f"{root} must hold a folder of images for each class, and has {found}")


def list_classes(roots: Mapping[str, Path]) -> dict[str, Listing]:
    """For each split, every image below each folder of its root, labelled with that folder."""
    folders = {split: subfolders(root) for split, root in roots.items()}
    found = iter(_find_images([folder for each in folders.values() for folder in each]))
    listings = {}
    for split, root in roots.items():
        files, labels = [], []
        for folder in folders[split]:
            images = next(found)
            if not images:
                raise DataError(f"the class folder {folder} has no images of its own")
            files += images
            labels += [folder.name] * len(images)
        if not files:
            raise DataError(f"{root} must hold a folder of images for each class")
        listings[split] = Listing(files, labels)
    return listings


def list_images(path: Path) -> Listing:
    """One image, or all below a folder, without labels."""
    path.stat()  # A missing file is not a broken image.
    files = _find_images([path])[0] if path.is_dir() else [str(path)]
    if not files:
        raise DataError(f"there are no images in {path}")
    return Listing(files)


def _find_images(folders: Sequence[Path]) -> list[list[str]]:
    """The images below each folder. Links are followed last, so a file counts where it lies."""
    found: list[list[str]] = [[] for _ in folders]
    pending = deque(
        _Entry(owner, str(folder), os.path.realpath(folder), is_folder=True)
        for owner, folder in enumerate(folders)
    )
    seen, left_out = set(), []
    while pending:
        owner, path, real_path, is_folder = pending.popleft()
        if real_path in seen:
            left_out.append(path)
            continue
        seen.add(real_path)
        if not is_folder:
            found[owner].append(path)
            continue
        folder, real_folder = Path(path), Path(real_path)
        for item in sorted(os.scandir(folder), key=lambda item: item.name):
            if _is_hidden(item.name) or not (_is_folder(item) or _is_image(item)):
                continue
            entry = _Entry(
                owner, str(folder / item.name), str(real_folder / item.name), _is_folder(item)
            )
            if not item.is_symlink():
                pending.appendleft(entry)
            elif entry.is_folder and _leads_upwards(Path(entry.path)):
                left_out.append(entry.path)
            else:
                pending.append(entry._replace(real_path=os.path.realpath(item)))
    if left_out:
        message = (
            f"left out links that lead to a parent folder or to images already found: "
            f"{len(left_out):,}, such as {left_out[0]}"
        )
        warnings.warn(message, DataWarning, stacklevel=1)
    return [sorted(files, key=lambda file: file.split(os.sep)) for files in found]  # noqa: PTH206


def _is_folder(item: os.DirEntry[str]) -> bool:
    # `DirEntry.is_dir` saves a system call, but raises for a link to itself.
    return Path(item).is_dir() if item.is_symlink() else item.is_dir()


def _is_image(item: os.DirEntry[str]) -> bool:
    if _IMAGE_NAME.search(item.name):
        return True
    return Path(item).is_file() and starts_like_an_image(item.path)


def _leads_upwards(link: Path) -> bool:
    target = link.resolve()
    return any(parent.resolve().is_relative_to(target) for parent in link.absolute().parents)


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "__pycache__", "@eaDir")
