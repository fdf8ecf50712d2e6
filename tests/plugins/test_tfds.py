from pathlib import Path

import numpy as np
import pytest
import requests
import tensorflow_datasets as tfds

import kdrop
from kdrop import testing
from kdrop.data import Splitting
from kdrop.data._preparation import prepare
from kdrop.errors import DataError, RecipeError
from kdrop_plugins.datasets import tfds as plugin
from kdrop_plugins.datasets.imagenet import ImageNet
from kdrop_plugins.datasets.mnist import Mnist
from kdrop_plugins.datasets.tfds import Tfds
from tests.helpers import csv_rows, kdrop_command

F = tfds.features


def really_prepare(name, feature, make_input, folder="data", splits=("train", "test")):
    """Have TFDS itself write a data set of two classes."""

    class Builder(tfds.core.GeneratorBasedBuilder, skip_registration=True):
        VERSION = tfds.core.Version("1.0.0")

        def _info(self):
            features = F.FeaturesDict(
                {"x": feature, "label": F.ClassLabel(names=["even", "odd"]), "id": F.Text()}
            )
            return tfds.core.DatasetInfo(
                builder=self, features=features, supervised_keys=("x", "label")
            )

        def _split_generators(self, _):
            return {split: self._generate_examples() for split in splits}

        def _generate_examples(self):
            return ((i, {"x": make_input(i), "label": i % 2, "id": str(i)}) for i in range(20))

    Builder.name = name
    Builder(data_dir=folder).download_and_prepare()


def picture(i, rows=4):
    return np.full((rows, 4, 3), i, "uint8")


def test_streaming_records_gives_what_reading_whole_does(monkeypatch):
    really_prepare("toy", F.Image(shape=(4, 4, 3)), picture)
    source = Tfds(dataset="toy", path="data", train="train[3:15]", validation="train[15:]")
    whole = prepare(source, Splitting(), 100)
    monkeypatch.setattr(plugin, "_MOST_VALUES_AT_ONCE", 0)
    streamed = prepare(source, Splitting(), 100)
    assert ([*map(len, whole.splits.values())], whole.preprocessing.task.classes) == (
        [12, 20, 5],
        ["even", "odd"],
    )
    for name, split in whole.splits.items():
        np.testing.assert_array_equal(streamed.splits[name].inputs, split.inputs)
        np.testing.assert_array_equal(streamed.splits[name].targets, split.inputs[:, 0, 0, 0] % 2)
    testing.check_dataset(source)


def test_imagenet_through_tfds():
    really_prepare(
        "imagenet2012", F.Image(), lambda i: picture(i, 4 + i), splits=("train", "validation")
    )
    test = ImageNet(tfds_path="data", size=6).load().test
    assert test.inputs.shape == (20, 6, 6, 3)
    np.testing.assert_array_equal(test.inputs[np.arange(20)][:, 0, 0, 0] % 2, test.targets)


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
