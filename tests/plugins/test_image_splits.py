"""The `images` data set."""

import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import kdrop
from kdrop import testing
from kdrop.data import Signature, Splitting
from kdrop.data._preparation import prepare
from kdrop.errors import DataError, DataWarning, RecipeError
from kdrop_plugins.datasets import image_rows, image_splits
from kdrop_plugins.datasets.images import Images
from tests.helpers import csv_rows, kdrop_command, write_images


@pytest.fixture
def opened(monkeypatch):
    """The files that are read, in order."""
    files, content = [], image_splits.ImageFiles.content

    def record(self, position):
        files.append(self.files[position])
        return content(self, position)

    monkeypatch.setattr(image_splits.ImageFiles, "content", record)
    return files


def prepared(root="photos", **options):
    return prepare(Images(path=Path(root).absolute(), size=8, **options), Splitting(), 0)


def everything(rows):
    return rows[np.arange(len(rows))]


def write_deep(root, make_pixels):
    rng = np.random.default_rng(0)
    for label in (0, 1):
        (root / str(label)).mkdir(parents=True)
        for number in range(10):
            Image.fromarray(make_pixels(label + rng.random((8, 8)) / 2)).save(
                root / f"{label}/{number}.tif"
            )
    return root


def test_stray_files_are_skipped():
    root = write_images(Path("photos"))
    for stray in ("red/.DS_Store", "red/._0.png", "red/Thumbs.db", "LICENSE.txt"):
        (root / stray).write_bytes(b"\0\1")
    (root / ".ipynb_checkpoints").mkdir()
    os.mkfifo(root / "red/pipe")
    (root / "red/0.png").rename(root / "red/no ending")
    data = prepared()
    assert data.preprocessing.task.classes == ["blue", "red"]
    assert sum(map(len, data.splits.values())) == 24
    assert data.preprocessing.fitted is None
    testing.check_dataset(Images(path=root, size=8))


def test_files_are_in_the_order_of_their_folders_names():
    names = ["a/b.png", "a-b.png", "a.png", "b/a/c.png"]
    for name in names:
        Path("new", name).parent.mkdir(parents=True, exist_ok=True)
        Path("new", name).touch()
    found = Images(path=".").read(Path("new"), None, labelled=False).names
    assert found == [f"new/{name}" for name in names]


def test_unreadable_images_of_every_split_are_named_at_once_or_skipped():
    write_images(Path("photos/train"))
    write_images(Path("photos/test"), count=2)
    cut = Path("photos/train/red/1.png")
    cut.write_bytes(cut.read_bytes()[:60])
    Path("photos/train/blue/phone.HEIC").write_bytes(b"\0\0\0\x18ftypheic")
    Path("photos/test/red/gone.jpg").symlink_to("nowhere")
    Path("photos/test/red/loop.jpg").symlink_to("loop.jpg")
    with pytest.raises(DataError, match="cannot read 4 of 31 images") as error:
        prepared()
    with pytest.warns(DataWarning, match="skipped 4 of 31 images") as warned:
        data = prepared(skip_broken=True)
    for cause in ("1.png is broken", "phone.HEIC is HEIC", "gone.jpg is not a file", "loop.jpg"):
        assert cause in str(error.value)
        assert cause in str(warned[0].message)
    assert "data.skip_broken=true" in str(error.value)
    assert {name: len(split) for name, split in data.splits.items()} == {"train": 23, "test": 4}
    for split in data.splits.values():
        is_red = everything(split.inputs)[:, 0, 0, 0] >= 150
        np.testing.assert_array_equal(is_red, split.targets == 1)


@pytest.mark.filterwarnings("ignore::kdrop.errors.DataWarning")
def test_a_class_cannot_be_skipped_whole():
    (write_images(Path("photos")) / "green").mkdir()
    Path("photos/green/0.png").touch()
    with pytest.raises(DataError, match="no training image can be read of the class green"):
        prepared(skip_broken=True)


def test_new_images_that_are_unreadable_are_named_at_once_or_skipped():
    root = write_images(Path("photos"), count=1)
    for name in ("blue/a.png", "red/b.png"):
        (root / name).touch()
    with pytest.raises(DataError, match="(?s)a.png is empty.*b.png is empty"):
        Images(path=root).read(root, None, labelled=False).inputs[np.array([1])]
    with pytest.warns(DataWarning, match="skipped 2"):
        split = Images(path=root, skip_broken=True).read(root, None, labelled=False)
    assert split.names == ["photos/blue/0.png", "photos/red/0.png"]
    assert everything(split.inputs)[:, 0, 0].argmax(axis=1).tolist() == [2, 0]


def test_removing_a_broken_image_does_not_start_the_check_over(opened, monkeypatch):
    monkeypatch.setattr(image_splits, "_MEAN_GROUP_SIZE", 4)
    root = write_images(Path("photos"), count=20)
    (root / "blue/5.png").write_bytes(b"")
    with pytest.raises(DataError, match="5.png is empty"):
        Images(path=root).load().train.inputs.fingerprint()
    (root / "blue/5.png").unlink()
    opened.clear()
    Images(path=root).load().train.inputs.fingerprint()
    assert len(opened) < 15


def test_streamed_images_are_decoded_once(opened):
    write_images(Path("photos"))
    train = prepared().splits["train"].inputs
    opened.clear()
    np.testing.assert_array_equal(everything(train), everything(train))
    assert not opened


def test_decoding_uses_only_the_cores_that_the_process_may(monkeypatch):
    monkeypatch.setattr(image_rows, "usable_cores", lambda: 3)
    assert image_rows._decoders.__wrapped__()._max_workers == 3


@pytest.mark.parametrize(
    ("link", "target"),
    [
        ("red/up", ".."),
        ("red/top", "../.."),
        ("red/here", "."),
        ("again", "."),
        ("a_link", "red"),
        ("blue/reds", "../red"),
        ("blue/red.png", "../red/0.png"),
        ("red/copy.png", "0.png"),
        ("red/self", "self"),
    ],
)
@pytest.mark.filterwarnings("ignore::kdrop.errors.DataWarning")
def test_each_file_counts_once_whatever_links_to_it(link, target):
    root = write_images(Path("photos"), count=3)
    write_images(Path("elsewhere"), count=1)
    before = prepared().fingerprint
    (root / link).symlink_to(target)
    assert prepared().fingerprint == before


def test_links_to_elsewhere_are_followed_once():
    store = write_images(Path("store").absolute(), count=2)
    Path("photos/blue").mkdir(parents=True)
    Path("photos/red").symlink_to(store / "red")
    Path("photos/blue/a.png").symlink_to(store / "blue/0.png")
    Path("photos/blue/all").symlink_to(store / "blue")
    (store / "red/back").symlink_to(Path("photos").absolute())
    with pytest.warns(DataWarning, match="left out links.*: 2, such as"):
        assert Images(path="photos").load().train.targets.tolist() == ["blue", "blue", "red", "red"]


@pytest.mark.parametrize(
    "make_pixels",
    [
        lambda values: (values * 140).astype("uint16"),
        lambda values: (values * 2730).astype("uint16"),
        lambda values: (values * 10**8 - 10**7).astype("int32"),
        lambda values: (values / 5).astype("float32"),
    ],
    ids=["dim", "12-bit", "int32", "float"],
)
def test_deep_images_are_scaled_by_the_training_range_also_when_new(make_pixels):
    root = write_deep(Path("photos"), make_pixels)
    data = prepared()
    train = everything(data.splits["train"].inputs)
    assert (train.min(), train.max()) == (0, 255)
    assert len(np.unique(train)) > 100
    source, fitted = data.preprocessing.source, data.preprocessing.fitted
    alone = data.preprocessing.encode(source.read(root / "0/0.tif", fitted, labelled=False).inputs)
    assert 70 < everything(alone).max() < 90  # The darker class stays darker.
    array = np.dstack([np.asarray(Image.open(root / "0/0.tif"))] * 3)[None]
    np.testing.assert_allclose(everything(data.preprocessing.encode(array)), everything(alone))
    testing.check_dataset(source)


def test_the_range_ignores_the_test_split_and_a_hot_pixel_costs_no_detail():
    write_deep(Path("photos/train"), lambda values: (values * 100).astype("uint16"))
    write_deep(Path("photos/test"), lambda values: (values * 900).astype("uint16"))
    assert prepared().preprocessing.fitted == {"pixel_range": [0, 149]}
    Image.fromarray(np.array([[65535]], "uint16")).save("photos/train/0/hot.tif")
    assert len(np.unique(everything(prepared().splits["train"].inputs))) > 100


@pytest.mark.slow
def test_a_run_on_dim_images_learns_and_predicts(small):
    root = write_deep(Path("photos"), lambda values: (values * 140).astype("uint16"))
    changes = {
        "data": {"name": "images", "path": "photos", "size": 4},
        "model.layers": ["Flatten", {"Dense": {"units": 2, "activation": "softmax"}}],
        "training.max_norm": None,
    }
    run = kdrop.train(small, changes, quiet=True)
    rows = csv_rows(kdrop_command("predict", run.path, root).stdout)
    assert "".join(row["prediction"] for row in rows) == "0" * 10 + "1" * 10


@pytest.mark.parametrize("train", ["train", "Training", "train/train"])
def test_train_and_test_folders_are_splits_not_classes(train):
    write_images(Path("photos", train))
    write_images(Path("photos/test"), count=2)
    dataset = Images(path="photos").load()
    assert len(dataset.train) == 24
    assert dataset.test.targets.tolist() == ["blue", "blue", "red", "red"]


def test_a_class_may_be_called_train():
    (write_images(Path("photos"), count=1) / "red").rename("photos/train")
    assert Images(path="photos").load().train.targets.tolist() == ["blue", "train"]


@pytest.mark.parametrize("unlabelled", ["test", "test/test", "test/unknown", "val"])
def test_an_unlabelled_split_is_left_out_with_a_remark(unlabelled):
    write_images(Path("photos/train"))
    Path("photos", unlabelled).mkdir(parents=True)
    Path("photos/train/red/0.png").rename(f"photos/{unlabelled}/0.png")
    dataset = Images(path="photos").load()
    assert (len(dataset.train), dataset.test, dataset.validation) == (23, None, None)
    remark = f"{Path(unlabelled).parts[0]}/, which has no class folders"
    assert remark in dataset.notes["left_out"]
    assert f"Left out: {remark}" in kdrop_command("init", "photos").stderr


def test_a_second_folder_for_one_split_is_remarked_on():
    for split in ("train", "dev", "val"):
        write_images(Path("photos", split), count=1)
    assert Images(path="photos").load().notes == {"left_out": "dev/, as val/ is that split"}


@pytest.mark.parametrize(
    ("folders", "message"),
    [
        (["train/a", "train/b", "unsorted"], "unsorted is beside the splits"),
        (["train", "test"], "train must hold a folder of images for each class, and has none"),
        (["train/a", "train/b", "test/a", "test/c"], "test split has classes that .* lacks: c"),
        (["cats"], "has only cats"),
        ([], "there is no folder"),
    ],
)
def test_a_wrong_layout_is_found_before_any_image_is_read(folders, message, opened):
    for folder in folders:
        Path("photos", folder).mkdir(parents=True)
        Path("photos", folder, "0.png").touch()
    with pytest.raises(DataError, match=message):
        prepared()
    assert not opened


def test_a_wrong_output_size_is_found_before_any_image_is_read(small, opened):
    root = write_images(Path("photos"), count=2)
    assert Images(path=root, size=8).signature() == Signature((8, 8, 3), 2)
    changes = [
        "data={name: images, path: photos}",
        "model.layers=[Flatten, Dense: {units: 7, activation: softmax}]",
    ]
    assert "2 classes" in kdrop_command("show", small, *changes, status=2).stderr
    assert not opened


@pytest.mark.parametrize("data", ["images, path: .", "imagenet", "tfds, dataset: mnist"])
def test_an_absurd_size_is_refused_with_the_recipe(small, data):
    with pytest.raises(RecipeError, match="data.size.*4096"):
        kdrop.train(small, [f"data={{name: {data}, size: 100000}}"])
