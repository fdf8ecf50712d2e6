import json
import sys
from pathlib import Path

import numpy as np
import pytest
import requests
import tensorflow_datasets as tfds
from PIL import Image

import kdrop
from kdrop import testing
from kdrop.data import Signature, Splitting
from kdrop.data._preparation import prepare
from kdrop.errors import DataError, RecipeError
from kdrop_plugins.datasets import tfds as plugin
from kdrop_plugins.datasets.imagenet import ImageNet
from kdrop_plugins.datasets.mnist import Mnist
from kdrop_plugins.datasets.tfds import Tfds
from tests.helpers import csv_rows, kdrop_command

F = tfds.features


def really_prepare(
    name, feature, make_input, *, splits=("train", "test"), keys=("x", "label"), form="tfrecord"
):
    """Have TFDS itself write a data set of two classes, or none in a split called `-name`."""

    class Builder(tfds.core.GeneratorBasedBuilder, skip_registration=True):
        VERSION = tfds.core.Version("1.0.0")

        def _info(self):
            features = {
                "x": feature,
                "label": F.ClassLabel(names=["even", "odd"]),
                "word": F.Text(),
                "half": np.float32,
                "tags": F.Sequence(F.ClassLabel(num_classes=2)),
            }
            return tfds.core.DatasetInfo(
                builder=self, features=F.FeaturesDict(features), supervised_keys=keys
            )

        def _split_generators(self, _):
            return {s.lstrip("-"): self._generate_examples(s.startswith("-")) for s in splits}

        def _generate_examples(self, withheld):
            for i in range(20):
                yield (
                    i,
                    {
                        "x": make_input(i),
                        "label": -1 if withheld else i % 2,
                        "word": ["pair", "impär"][i % 2],
                        "half": i / 2,
                        "tags": [0] * (i % 3),
                    },
                )

    Builder.name = name
    two_shards = tfds.download.DownloadConfig(num_shards=2, try_download_gcs=False)
    Builder(data_dir="data", file_format=form).download_and_prepare(download_config=two_shards)
    return Path("data", name, "1.0.0")


def picture(i, rows=4):
    return np.full((rows, 4, 3), i, "uint8")


def prepare_images(**options):
    return really_prepare("toy", F.Image(shape=(4, 4, 3)), picture, **options)


def toy(**options):
    return Tfds(dataset="toy", path=Path("data").absolute(), **options)


def everything(rows):
    return rows[np.arange(len(rows))]


@pytest.mark.parametrize("form", ["tfrecord", "array_record"])
def test_streaming_records_gives_what_reading_whole_does(form, monkeypatch):
    prepare_images(form=form)
    options = {"train": "train[3:15]", "validation": "train[15:]"}
    whole = prepare(toy(**options), Splitting(), 100)
    scaled = prepare(toy(size=4, **options), Splitting(), 100)
    monkeypatch.setattr(plugin, "_MAX_VALUES_AT_ONCE", 0)
    streamed = prepare(toy(**options), Splitting(), 100)
    assert [len(split) for split in whole.splits.values()] == [12, 20, 5]
    assert whole.preprocessing.task.classes == ["even", "odd"]
    for data in (streamed, scaled):
        for name, split in whole.splits.items():
            np.testing.assert_array_equal(data.splits[name].inputs, split.inputs)
            np.testing.assert_array_equal(data.splits[name].targets, split.inputs[:, 0, 0, 0] % 2)
    assert toy(size=6).signature() == Signature((6, 6, 3), 2)
    testing.check_dataset(toy(**options))


def test_parquet_is_read_whole_but_not_streamed():
    prepare_images(form="parquet")
    assert sorted(toy().load().train.inputs[:, 0, 0, 0]) == list(range(20))
    with pytest.raises(DataError, match="must be TFRecord or ArrayRecord"):
        toy(size=2).load()


@pytest.mark.parametrize("form", ["tfrecord", "array_record"])
@pytest.mark.parametrize("size", [None, 4])
def test_a_shard_that_is_cut_short_or_missing(form, size):
    shard = min(prepare_images(form=form).glob("toy-train*"))
    shard.write_bytes(shard.read_bytes()[:300])
    with pytest.raises(DataError, match="cut short|cannot read"):
        toy(size=size).load()
    shard.unlink()
    with pytest.raises(DataError, match=f"{shard.name} is missing"):
        toy(size=size).load()


@pytest.mark.parametrize(
    ("keys", "size", "labels"),
    [
        (("label", "x"), None, [0, 1]),
        (("x", "label", "word"), None, [0, 1]),
        (("x", "label", "word"), 2, [0, 1]),
        (("word", "x"), None, ["pair", "impär"]),  # As lfw has them.
        (("word", "x"), 2, ["pair", "impär"]),
    ],
)
def test_supervised_keys_that_are_swapped_or_three(keys, size, labels):
    prepare_images(keys=keys, splits=["train"])
    train = toy(size=size).load().train
    assert train.targets.tolist() == [labels[i % 2] for i in everything(train.inputs)[:, 0, 0, 0]]


@pytest.mark.parametrize(
    ("keys", "columns", "task"),
    [
        (("half", "x"), ["n"], "regression"),  # As forest_fires has them.
        (({"a": "half", "b": "word"}, "label"), ["a", "b"], "classification"),
        ((("half", "word"), "label"), ["half", "word"], "classification"),
    ],
)
def test_supervised_keys_that_name_columns(keys, columns, task):
    really_prepare("toy", F.FeaturesDict({"n": np.int32}), lambda i: {"n": i}, keys=keys)
    preprocessing = prepare(toy(), Splitting(), 100).preprocessing
    assert (list(preprocessing.fitted["columns"]), preprocessing.task.name) == (columns, task)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (None, "does not name one feature as its label"),
        (("x", "tags"), "'tags', varies in length"),
        (("x", "x"), "'x', is not a class or numbers"),
        (("x", "lable"), "has no feature 'lable'"),
        ((("x", "word"), "label"), "not all are single values"),
    ],
)
def test_supervised_keys_that_cannot_be_learned(keys, message):
    prepare_images(keys=keys, splits=["train"])
    with pytest.raises(DataError, match=message):
        toy().load()


@pytest.mark.parametrize("splits", [("train", "validation"), ("train", "validation", "-test")])
def test_validation_is_the_test_split_where_there_is_no_other(splits):
    prepare_images(splits=splits)
    dataset = toy().load()
    assert (len(dataset.test), dataset.notes) == (20, {"test_split": "validation"})
    for used in ({"validation": "validation"}, {"train": "train+validation[:5]"}):
        assert toy(**used).load().test is None
    for wrong, message in (("tset", "has no split 'tset'"), ("train[:0]", "train\\[:0")):
        with pytest.raises(DataError, match=message):
            toy(test=wrong).load()


@pytest.mark.slow
@pytest.mark.parametrize(("written", "examples"), [({}, 20), ({"pipeline_version": 1}, 4)])
def test_a_run_keeps_its_test_split_as_its_version_chose_it(written, examples):
    prepare_images(splits=("train", "validation"))
    recipe = {
        "data": {"name": "tfds", "dataset": "toy", "path": "data"},
        **written,
        "model": {"layers": ["Flatten", {"Dense": {"units": 2, "activation": "softmax"}}]},
        "training": {"epochs": 1, "batch_size": 8, "learning_rate": 0.1},
    }
    kdrop.train(recipe, out="run", quiet=True)
    resumed = kdrop.train("run", ["training.epochs=2"], resume=True, quiet=True)
    assert resumed.evaluate()["examples"] == examples


def test_new_tensors_come_from_an_array_file():
    really_prepare("toy", F.Tensor(shape=(4,), dtype=np.float32), lambda i: [i, 0, 1, 2])
    source = toy()
    fitted = source.fit(source.load().train)
    np.savez("new.npz", x=np.ones((3, 4)), y=[0, 1, 0])
    assert source.read(Path("new.npz"), fitted, labelled=True).inputs.shape == (3, 4)
    with pytest.raises(DataError, match=r"shape \(4,\), from an .npy or .npz"):
        source.read(Path("new.csv"), fitted, labelled=False)


@pytest.mark.parametrize("channels", [1, 3])
def test_new_images_come_from_files_or_arrays(channels):
    fitted = {"shape": [4, 4, channels]}
    Image.fromarray(picture(7, rows=9)).save("new.png")
    np.save("new.npy", np.full((1, 4, 4, channels), 7))
    for name in ("new.png", "new.npy"):
        inputs = toy().read(Path(name), fitted, labelled=False).inputs
        np.testing.assert_array_equal(everything(inputs), np.load("new.npy"))


def test_scaled_16_bit_images_are_stretched_over_their_range():
    feature = F.Image(shape=(None, None, 1), dtype=np.uint16)
    really_prepare("toy", feature, lambda i: np.full((3, 4, 1), 100 + i, "uint16"))
    data = prepare(toy(size=2), Splitting(), 100)
    assert data.preprocessing.fitted["pixel_range"] == [100, 119]
    assert len(np.unique(data.splits["test"].inputs)) == 20


PLANTED = {"pythonClassName": "planted.Feature", "text": {}}
LEGACY = {"type": "planted.Feature", "content": {}}
FEATURES_DICT = "tensorflow_datasets.core.features.features_dict.FeaturesDict"
CLASS_LABEL = "tensorflow_datasets.core.features.class_label_feature.ClassLabel"
OUTSIDE = [
    PLANTED,
    {"python_class_name": "planted.Feature", "text": {}},
    {"pythonClassName": FEATURES_DICT, "featuresDict": {"features": {"x": PLANTED}}},
    {"pythonClassName": FEATURES_DICT, "jsonFeature": {"json": json.dumps({"x": LEGACY})}},
    LEGACY,
    {
        "type": FEATURES_DICT,
        "proto_cls": "tensorflow_datasets.FeaturesDict",
        "content": json.dumps({"features": {"x": PLANTED}}),
    },
    {
        "type": FEATURES_DICT,
        "content": {"label": {"type": CLASS_LABEL, "content": {"names_file": "planted.py"}}},
    },
]


def test_a_received_folder_imports_nothing(monkeypatch):
    folder = prepare_images()
    Path("planted.py").write_text("open('ran', 'w').close()")
    monkeypatch.syspath_prepend(Path.cwd())
    info = json.loads((folder / "dataset_info.json").read_text())
    features = (folder / "features.json").read_text()
    for description in OUTSIDE:
        (folder / "features.json").write_text(json.dumps(description))
        with pytest.raises(DataError, match="features.json names .*'planted"):
            toy().load()
    (folder / "features.json").write_text(features)
    (folder / "dataset_info.json").write_text(json.dumps(info | {"features": PLANTED}))
    with pytest.raises(DataError, match="dataset_info.json names .*'planted"):
        toy().load()
    (folder / "dataset_info.json").write_text(json.dumps(info | {"moduleName": "planted"}))
    assert len(toy().load().train) == 20
    assert "planted" not in sys.modules
    assert not Path("ran").exists()


def test_a_received_folder_writes_nothing_and_names_no_shards_outside_it():
    folder = prepare_images()

    def state():
        return {path: path.stat().st_mtime_ns for path in Path().rglob("*")}

    before = state()
    for size in (None, 2):
        prepare(toy(size=size), Splitting(), 0)
    assert state() == before
    info = json.loads((folder / "dataset_info.json").read_text())
    for split in info["splits"]:
        split["filepathTemplate"] = "../../{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_X_OF_Y}"
    (folder / "dataset_info.json").write_text(json.dumps(info))
    with pytest.raises(DataError, match="which is outside it"):
        toy().load()


@pytest.mark.parametrize("name", ["features.json", "dataset_info.json"])
def test_a_damaged_description(name):
    file = prepare_images(splits=["train"]) / name
    for text in ("{", "[]", "{}"):
        file.write_text(text)
        with pytest.raises(DataError, match="cannot read .*toy"):
            toy().load()


def test_imagenet_through_tfds():
    really_prepare(
        "imagenet2012", F.Image(), lambda i: picture(i, 4 + i), splits=("train", "validation")
    )
    test = ImageNet(tfds_path="data", size=6).load().test
    assert test.inputs.shape == (20, 6, 6, 3)
    np.testing.assert_array_equal(test.inputs[np.arange(20)][:, 0, 0, 0] % 2, test.targets)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("feature", "make_input", "new"),
    [
        (F.Text(), lambda i: f"an {['even', 'odd'][i % 2]} number", "x\nso odd\n"),
        (
            F.FeaturesDict({"n": np.float32, "kind": F.ClassLabel(names=["a", "b"])}),
            lambda i: {"n": 1.0, "kind": i % 2},
            "kind,n\nb,1\n",
        ),
    ],
)
def test_text_and_columns_train_and_predict(feature, make_input, new, small):
    really_prepare("toy", feature, make_input)
    changes = [
        "data={name: tfds, dataset: toy, path: data}",
        "model.layers=[Dense: {units: 2, activation: softmax}]",
    ]
    run = kdrop.train(small, [*changes, "training.max_norm=null"], quiet=True)
    Path("new.csv").write_text(new)
    assert csv_rows(kdrop_command("predict", run.path, "new.csv").stdout)[0]["prediction"] == "odd"


def test_mnist_without_a_path_comes_from_tfds(monkeypatch):
    monkeypatch.setenv("TFDS_DATA_DIR", "data")
    really_prepare("mnist", F.Image(shape=(4, 4, 3)), picture)
    assert Mnist().load().train.inputs[:, 0, 0, 0].tolist() == list(range(20))


def test_without_a_network_it_fails_at_once_and_says_what_to_do(monkeypatch):
    retries = []

    def offline(self, request, **_):
        retries.append(self.max_retries.total)
        raise requests.ConnectionError("no route")

    monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", offline)
    assert "data.path=FOLDER" in kdrop_command("train", "mnist", status=2).stderr
    assert set(retries) == {1}


def test_a_path_or_a_namespace_never_reaches_the_network(small):
    with pytest.raises(DataError, match="mnist is not prepared in"):
        Tfds(dataset="mnist", path=".").load()
    with pytest.raises(DataError, match="did you mean 'cifar10'"):
        Tfds(dataset="cifra10").load()
    with pytest.raises(RecipeError, match="data.dataset"):
        kdrop.train(small, ["data={name: tfds, dataset: 'huggingface:mnist'}"])
