"""Small copies of the layouts that ILSVRC comes in."""

import gzip
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from kdrop import testing
from kdrop.data import Splitting
from kdrop.data._preparation import prepare
from kdrop.errors import DataError
from kdrop_plugins.datasets import imagenet
from kdrop_plugins.datasets.imagenet import ImageNet

RED, BLUE = "n02", "n01"
COLOURS = {RED: "red", BLUE: "blue"}
KAGGLE = "ILSVRC/Data/CLS-LOC"
KAGGLE_LABELS = f"ImageId,PredictionString\nv2,{BLUE} 1 2 3 4 {BLUE} 5 6 7 8\nv1,{RED} 1 2 3 4\n"
DEVKIT_2012 = "ILSVRC2012_devkit_t12/data"


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def write_images(synsets_by_name):
    for name, synset in synsets_by_name.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (9, 8), COLOURS[synset]).save(name, "JPEG")


def write_classes(folder, count=3):
    write_images({f"{folder}/{s}/{s}_{n}.JPEG": s for s in COLOURS for n in range(count)})


def write_flat(folder, synsets=(RED, BLUE)):
    write_images({f"{folder}/v{number}.JPEG": s for number, s in enumerate(synsets, 1)})


def write_devkit(folder, year=2012):
    write(f"{folder}/ILSVRC{year}_validation_ground_truth.txt", "1\n2\n")
    synsets = np.array([(1, RED), (2, BLUE)], [(f"ILSVRC{year}_ID", "O"), ("WNID", "O")])
    savemat(f"{folder}/meta.mat", {"synsets": synsets})


def labels_of(split):
    """Its labels, once sure that they are those of its images."""
    is_red = split.inputs[np.arange(len(split))][:, 0, 0, 0] > 128
    assert split.targets.tolist() == np.where(is_red, RED, BLUE).tolist()
    return split.targets.tolist()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("LOC_val_solution.csv", KAGGLE_LABELS),
        ("val.txt", "v1.JPEG 1\r\nv2.JPEG 0\r\n"),
        ("imagenet_2012_validation_synset_labels.txt", f"{RED}\n{BLUE}\n"),
    ],
)
def test_label_files_of_a_flat_validation_folder(name, content):
    write_classes("train")
    write_flat("val")
    write(name, content)
    source = ImageNet(path=".", size=8)
    assert labels_of(source.load().test) == [RED, BLUE]
    testing.check_dataset(source)


@pytest.mark.parametrize(
    ("train", "val", "devkit"),
    [
        ("train", "val", DEVKIT_2012),
        ("train", "validation", "."),
        ("ILSVRC2012_img_train", "ILSVRC2012_img_val", f"ILSVRC2012_devkit_t12/{DEVKIT_2012}"),
    ],
)
def test_the_2012_archives_unpacked(train, val, devkit):
    write_classes(train)
    write_flat(val)
    write_devkit(devkit)
    source = ImageNet(path=".", size=8)
    dataset = source.load()
    assert (len(labels_of(dataset.train)), labels_of(dataset.test)) == (6, [RED, BLUE])
    assert source.signature().outputs == 2


@pytest.mark.parametrize("path", [".", "ILSVRC", "ILSVRC/Data", KAGGLE])
def test_kaggles_layout_from_any_level(path):
    write_classes(f"{KAGGLE}/train")
    write_flat(f"{KAGGLE}/val")
    write_flat(f"{KAGGLE}/test")
    write("LOC_val_solution.csv", KAGGLE_LABELS)
    write("ILSVRC/ImageSets/CLS-LOC/val.txt", "v1 1\nv2 2\n")  # Numbers the images, not classes.
    write("ILSVRC/Annotations/CLS-LOC/val/v1.xml", "<annotation/>")
    source = ImageNet(path=path, size=8)
    dataset = source.load()
    assert (len(dataset.train), labels_of(dataset.test)) == (6, [RED, BLUE])
    assert "test/" in dataset.notes["left_out"]
    assert source.signature().outputs == 2
    # Runs of kdrop 0.2 saved the classes as a list.
    for fitted in (source.fit(dataset.train), [BLUE, RED]):
        split = source.read(Path(KAGGLE, "val"), fitted, labelled=True)
        assert labels_of(split) == [RED, BLUE]
        assert source.encode(split.inputs, fitted).shape == (2, 8, 8, 3)


@pytest.mark.parametrize("wrapper", ["", "ILSVRC2010_images_{}/"])
def test_2010_is_scored_on_its_test_split(wrapper, monkeypatch):
    monkeypatch.setattr(imagenet, "_TRAINING_IMAGES_IN_2010", 6)
    monkeypatch.setattr(imagenet, "_TEST_IMAGES_IN_2010", 3)
    train, val, test = (wrapper.format(name) + name for name in ("train", "val", "test"))
    write_classes(train)
    write_flat(val)
    write_flat(test, [BLUE, BLUE, RED])
    write_devkit("devkit-1.0/data", 2010)
    gzipped = Path(train, RED, f"{RED}_0.JPEG")
    gzipped.write_bytes(gzip.compress(gzipped.read_bytes()))
    source = ImageNet(path=".", size=8)
    without_labels = source.load()
    assert (labels_of(without_labels.test), without_labels.benchmark) == ([RED, BLUE], None)
    write("ILSVRC2010_test_ground_truth.txt", "2\n2\n1\n")
    dataset = source.load()
    assert (labels_of(dataset.test), dataset.benchmark) == ([BLUE, BLUE, RED], "ilsvrc2010")
    assert (len(labels_of(dataset.train)), labels_of(dataset.validation)) == (6, [RED, BLUE])
    testing.check_dataset(source)


def test_a_test_split_in_class_folders_is_used_only_for_2010(monkeypatch):
    for split, count in (("train", 3), ("val", 1), ("test", 2)):
        write_classes(split, count)
    assert len(ImageNet(path=".").load().test) == 2
    monkeypatch.setattr(imagenet, "_TRAINING_IMAGES_IN_2010", 6)
    assert len(ImageNet(path=".").load().test) == 4


@pytest.mark.filterwarnings("ignore::kdrop.errors.DataWarning")
def test_skipping_an_image_keeps_the_others_labels_in_step():
    write_classes("train")
    write_flat("val")
    write_devkit(DEVKIT_2012)
    write("val/v1.JPEG", "")
    assert labels_of(ImageNet(path=".", size=8, skip_broken=True).load().test) == [BLUE]


CLASSES = {"train/a/0.JPEG": "", "train/b/0.JPEG": "", "val/v1.JPEG": ""}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"ILSVRC2012_img_train.tar": ""}, "unpack .*ILSVRC2012_img_train.tar"),
        ({"train/n01.tar": "", "train/n02.tar": ""}, "unpack each, such as n01.tar"),
        ({"val/v1.JPEG": "", "other/0.JPEG": ""}, "has no train folder"),
        (CLASSES, "name its label file with data.labels"),
        (CLASSES | {"val.txt": "v1.JPEG 2"}, "test split has classes that .* lacks: 2"),
        (CLASSES | {"val.txt": "v2.JPEG 0"}, "no label for the image v1"),
        (CLASSES | {"val_ground_truth.txt": "1\n2"}, "2 labels for 1 images"),
        (CLASSES | {"val_ground_truth.txt": "1"}, "need its meta.mat"),
        (CLASSES | {"val_ground_truth.txt": "1", "meta.mat": ""}, "not the devkit's list"),
    ],
)
def test_a_wrong_layout_is_found_before_any_image_is_decoded(files, message):
    for name, text in files.items():  # The images are empty, so decoding gives another error.
        write(name, text)
    with pytest.raises(DataError, match=message):
        prepare(ImageNet(path="."), Splitting(), 0)
