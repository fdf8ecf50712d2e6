"""The label files of ILSVRC's flat validation and test folders."""

import re
from pathlib import Path

from kdrop.errors import DataError, summarize
from kdrop_plugins.datasets.image_folders import Listing, list_images, split_of

KAGGLE_FOLDERS = ("ILSVRC", "Data", "CLS-LOC")

_VALIDATION_FILES = ("*val*ground_truth.txt", "LOC_val_solution.csv", "*val*labels.txt", "val.txt")
_TEST_FILES = ("*test*ground_truth.txt",)  # Published for 2010 alone.
_DEVKIT_FOLDERS = ("", "*devkit*/data/", "*devkit*/*devkit*/data/")


def find_label_file(folder: Path) -> Path | None:
    return _find_near(folder, _TEST_FILES if split_of(folder) == "test" else _VALIDATION_FILES)


def list_flat_folder(folder: Path, label_file: Path | None, classes: list[str]) -> Listing:
    """The images of a folder without class folders, labelled from a file."""
    label_file = label_file or find_label_file(folder)
    if label_file is None:
        raise DataError(
            f"{folder} has no class folders; unpack the devkit beside it, or name its label file "
            "with data.labels"
        )
    files = list_images(folder).files
    text = label_file.read_text("utf-8-sig", errors="replace")
    lines = [re.split(r"[,\s]+", line.strip()) for line in text.splitlines()]
    lines = [fields for fields in lines if fields[0] not in ("", "ImageId")]
    if any(len(fields) > 1 for fields in lines):
        return Listing(files, _match_by_name(label_file, lines, files, classes))
    if len(lines) != len(files):
        raise DataError(f"{label_file} has {len(lines):,} labels for {len(files):,} images")
    labels = [fields[0] for fields in lines]
    if set(labels) <= set(classes) or not all(label.isdecimal() for label in labels):
        return Listing(files, labels)
    synsets = _read_synsets(label_file, folder)
    return Listing(files, [synsets.get(int(label), label) for label in labels])


def _match_by_name(
    label_file: Path, lines: list[list[str]], files: list[str], classes: list[str]
) -> list[str]:
    named = {Path(fields[0]).stem: fields[1] for fields in lines if len(fields) > 1}
    stems = [Path(file).stem for file in files]
    if unlabelled := set(stems) - named.keys():
        raise DataError(f"{label_file} has no label for the image {min(unlabelled)}")
    # Caffe's val.txt gives each class's position, and Kaggle's file its name.
    meanings = {str(position): name for position, name in enumerate(classes)}
    meanings |= {name: name for name in classes}
    return [meanings.get(named[stem], named[stem]) for stem in stems]


def _read_synsets(ground_truth: Path, folder: Path) -> dict[int, str]:
    """The devkit numbers the classes in an order of its own, not by their folders' names."""
    from scipy.io import loadmat
    from scipy.io.matlab import MatReadError

    meta = _find_near(ground_truth, ("meta.mat",)) or _find_near(folder, ("meta.mat",))
    if meta is None:
        raise DataError(f"{ground_truth} holds the devkit's class numbers, which need its meta.mat")
    try:
        synsets = loadmat(meta, squeeze_me=True)["synsets"]
    except (MatReadError, IndexError, KeyError, ValueError) as error:
        raise DataError(
            f"{meta} is not the devkit's list of classes: {summarize(error)}"
        ) from error
    return {int(synset[0]): str(synset[1]) for synset in synsets}


def _find_near(path: Path, patterns: tuple[str, ...]) -> Path | None:
    """The first such file beside `path`, or in a devkit there, or at the top of Kaggle's layout."""
    root = path.absolute().parent
    if split_of(root):  # As in `ILSVRC2010_images_val/val`.
        root = root.parent
    roots = [root, root.parents[2]] if root.parts[-3:] == KAGGLE_FOLDERS else [root]
    for place in [path.parent, *roots]:
        for pattern in patterns:
            for inside in _DEVKIT_FOLDERS:
                if found := sorted(place.glob(inside + pattern)):
                    return found[0]
    return None
