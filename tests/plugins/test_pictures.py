import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from kdrop import testing
from kdrop.data import Splitting
from kdrop.data._preparation import prepare
from kdrop.errors import DataError
from kdrop_plugins.datasets.imagenet import ImageNet
from kdrop_plugins.datasets.images import Images
from kdrop_plugins.datasets.pictures import decode
from tests.helpers import write_pictures

UPRIGHT = np.kron(
    np.array([[[255, 0, 0], [0, 255, 0]], [[0, 0, 255], [255, 255, 255]]], "uint8"),
    np.ones((16, 16, 1), "uint8"),
)


def saved(picture, form="PNG", **options):
    picture.save(buffer := io.BytesIO(), form, **options)
    return buffer.getvalue()


def test_decoding_gives_upright_rgb():
    picture, exif = Image.fromarray(UPRIGHT), Image.Exif()
    exif[0x0112] = 6
    clear = np.dstack(
        [UPRIGHT * (UPRIGHT.min(-1, keepdims=True) == 0), 255 * (UPRIGHT.min(-1) == 0)]
    ).astype("uint8")
    for content in (
        saved(picture.rotate(90), "JPEG", exif=exif, quality=100, subsampling=0),
        saved(picture.convert("CMYK"), "JPEG", quality=100),
        saved(picture.convert("P"), "GIF"),
        saved(Image.fromarray(clear)),
        saved(Image.fromarray(np.pad(UPRIGHT, ((0, 0), (9, 9), (0, 0))))),
    ):
        np.testing.assert_allclose(decode(content, 32, "x"), UPRIGHT, atol=4)
    assert (decode(saved(Image.fromarray(np.full((4, 4), 2**15, "uint16"))), 2, "x") == 128).all()


def test_stray_files_are_skipped_and_a_broken_picture_is_named():
    root = write_pictures(Path("photos"))
    for stray in ("red/.DS_Store", "red/._0.png", "red/Thumbs.db", "LICENSE.txt"):
        (root / stray).write_bytes(b"\0\1")
    (root / ".ipynb_checkpoints").mkdir()
    (root / "red/0.png").rename(root / "red/no ending")
    data = prepare(Images(path=root, size=8), Splitting(), 0)
    assert (data.preprocessing.task.classes, sum(map(len, data.splits.values()))) == (
        ["blue", "red"],
        24,
    )
    testing.check_dataset(Images(path=root, size=8))
    (root / "red/1.png").write_bytes((root / "red/1.png").read_bytes()[:60])
    with pytest.raises(DataError, match="1.png is broken"):
        prepare(Images(path=root, size=8), Splitting(), 0)


def test_train_and_test_folders_are_splits_not_classes():
    write_pictures(Path("photos/train"))
    write_pictures(Path("photos/test"), count=2)
    dataset = Images(path="photos").load()
    assert (len(dataset.train), dataset.test.targets.tolist()) == (
        24,
        ["blue", "blue", "red", "red"],
    )
    Path("photos/unsorted").mkdir()
    with pytest.raises(DataError, match="unsorted is beside the splits"):
        Images(path="photos").load()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("ILSVRC2012_devkit_t12/data/ILSVRC2012_validation_ground_truth.txt", "1\n2\n"),
        ("LOC_val_solution.csv", "ImageId,PredictionString\nv2,blue 1 2 3 4\nv1,red 1 2 3 4\n"),
        ("val.txt", "v1.JPEG 1\r\nv2.JPEG 0\r\n"),
        ("imagenet_2012_validation_synset_labels.txt", "red\nblue\n"),
    ],
)
def test_ilsvrcs_flat_validation_folder(name, content):
    write_pictures(Path("train"), count=3)
    Path("val").mkdir()
    for number, colour in ((1, "red"), (2, "blue")):
        Path(f"train/{colour}/0.png").rename(f"val/v{number}.JPEG")
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(content)
    savemat(
        Path(name).with_name("meta.mat"),
        {"synsets": np.array([(1, "red"), (2, "blue")], [("ILSVRC2012_ID", "O"), ("WNID", "O")])},
    )
    source = ImageNet(path=".", size=8)
    assert source.load().test.targets.tolist() == ["red", "blue"]
    testing.check_dataset(source)
