"""The readers of MNIST's, CIFAR-10's and RCV1's own formats, and of NumPy's."""

import gzip
import shutil
from pathlib import Path

import numpy as np
import pytest

from kdrop import testing
from kdrop.data import Splitting
from kdrop.data._preparation import prepare
from kdrop.errors import DataError
from kdrop_plugins.datasets import reuters
from kdrop_plugins.datasets.arrays import Arrays
from kdrop_plugins.datasets.cifar10 import Cifar10
from kdrop_plugins.datasets.mnist import Mnist
from kdrop_plugins.datasets.mnist_sample import MnistSample

DIGITS = np.arange(4 * 6, dtype="uint8").reshape(4, 2, 3)


def write_idx(compress=lambda content: content, ending=""):
    for part in ("train", "t10k"):
        for kind, array in (
            ("images-idx3", DIGITS),
            ("labels-idx1", np.array([0, 1, 1, 0], "uint8")),
        ):
            content = (
                bytes([0, 0, 8, array.ndim])
                + np.array(array.shape, ">u4").tobytes()
                + array.tobytes()
            )
            Path(f"{part}-{kind}-ubyte{ending}").write_bytes(compress(content))


@pytest.mark.parametrize("form", [(bytes, ""), (gzip.compress, ".gz"), (bytes, ".gz")])
def test_idx_files(form):
    write_idx(*form)
    dataset = Mnist(path=".").load()
    np.testing.assert_array_equal(dataset.train.inputs[..., 0], DIGITS)
    assert (dataset.test.targets.tolist(), dataset.benchmark) == ([0, 1, 1, 0], None)
    testing.check_dataset(Mnist(path="."))


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_idx_files_that_are_cut_short_or_missing(compress):
    with pytest.raises(DataError, match="has no train-images-idx3-ubyte"):
        Mnist(path=".").load()
    write_idx(lambda content: compress(content)[:-3])
    with pytest.raises(DataError, match="cut short"):
        Mnist(path=".").load()


def test_the_bundled_sample():
    testing.check_dataset(MnistSample())
    assert np.bincount(MnistSample().load().train.targets).tolist() == [400] * 10


def test_cifar_as_a_folder_or_an_archive():
    (folder := Path("cifar-10-batches-bin")).mkdir()
    planes = np.repeat([10, 20, 30], 1024) + np.tile(np.arange(1024) // 32, 3)
    for label, name in enumerate([*(f"data_batch_{n}" for n in range(1, 6)), "test_batch"]):
        (folder / f"{name}.bin").write_bytes(bytes([label, *planes]))
    for path in (".", folder, shutil.make_archive("cifar", "gztar", base_dir=folder)):
        dataset = Cifar10(path=path).load()
        assert (dataset.train.targets.tolist(), dataset.test.targets.tolist()) == (
            [0, 1, 2, 3, 4],
            [5],
        )
        assert dataset.test.inputs[0, 2, 5].tolist() == [12, 22, 32]
    testing.check_dataset(Cifar10(path=folder))
    (folder / "test_batch.bin").write_bytes(b"\1\2")
    with pytest.raises(DataError, match="test_batch.bin is damaged"):
        Cifar10(path=folder).load()


def write_rcv1():
    links = ["None Root", "Root CCAT", "CCAT C15", "CCAT C11", "CCAT C12", "C12 C121", "CCAT C13"]
    Path("rcv1.topics.hier.orig").write_text(
        "".join("parent: {} child: {} x\n".format(*link.split()) for link in links)
    )
    topics = (
        [["C15"]] * 9
        + [["CCAT", "C11"]] * 4
        + [["C12", "C121"]] * 2
        + [["C121"]] * 2
        + [["C11", "C12"], ["C13"], ["CCAT"]]
    )
    Path("rcv1-v2.topics.qrels").write_text(
        "".join(f"{t} {i} 1\n" for i, story in enumerate(topics) for t in story)
    )
    stories = [
        f".I {i}\n.W\nthe the the the oil oil\noil bank rare{i}\n\n" for i in range(len(topics))
    ]
    Path("lyrl2004_tokens_a.dat").write_text("".join(stories[:11]))
    Path("lyrl2004_tokens_b.dat.gz").write_bytes(gzip.compress("".join(stories[11:]).encode()))
    Path("english.stop").write_text("the\n")
    return reuters.Reuters(path=Path.cwd(), classes=2, words=2)


@pytest.mark.parametrize("block_bytes", [16, 2**20])
def test_reuters_keeps_single_topic_stories_but_not_the_largest_class(block_bytes, monkeypatch):
    monkeypatch.setattr(reuters, "_BLOCK_BYTES", block_bytes)
    source = write_rcv1()
    data = prepare(source, Splitting(), 100)
    assert (data.preprocessing.task.classes, data.preprocessing.fitted) == (
        ["C11", "C12"],
        ["oil", "bank"],
    )
    assert data.notes == {
        "stories": "8 kept of 20",
        "classes_with_too_few_examples_to_learn": "'C11' (2), 'C12' (2)",
    }
    np.testing.assert_allclose(data.splits["test"].inputs, np.log([[4, 2]] * 4), rtol=1e-6)
    assert source.read(Path("lyrl2004_tokens_a.dat"), None, labelled=True).targets.tolist() == [
        "C11",
        "C11",
    ]
    testing.check_dataset(source)


def test_reuters_takes_the_original_hierarchy_not_the_expanded_one():
    source = write_rcv1()
    original = Path("rcv1.topics.hier.orig")
    expanded = original.read_text().replace("parent: CCAT", "parent: C1") + "parent: CCAT child: C1"
    Path("rcv1.topics.hier.expanded").write_text(expanded)
    assert source.load().classes == ["C11", "C12"]
    original.unlink()
    with pytest.raises(DataError, match="rcv1.topics.hier.orig is needed"):
        source.load()


def test_reuters_as_a_mirror_of_its_site_with_repeated_and_unpacked_downloads():
    source = write_rcv1()
    before = prepare(source, Splitting(), 100)
    shutil.copy("lyrl2004_tokens_b.dat.gz", "lyrl2004_tokens_b.dat.gz.1")
    Path("rcv1-v2.topics.qrels").rename("rcv1-v2.topics.qrels.gz")
    for folder, pattern in {
        "a02-orig-topics-hierarchy": "*.orig",
        "a08-topic-qrels": "*.qrels.gz",
        "a11-smart-stop-list": "english.stop",
        "a12-token-files": "lyrl*",
    }.items():
        Path(folder).mkdir()
        for file in list(Path().glob(pattern)):
            shutil.move(file, folder)
    after = prepare(source, Splitting(), 100)
    assert (after.fingerprint, after.notes) == (before.fingerprint, before.notes)


def test_reuters_names_a_token_file_that_is_not_text():
    source = write_rcv1()
    Path("lyrl2004_tokens_a.dat").write_bytes(b".I 9\n.W\n\xff\n")
    with pytest.raises(DataError, match="tokens_a.dat is damaged"):
        source.load()


def test_large_arrays_are_mapped_and_one_hot_labels_are_classes():
    x = np.random.default_rng(0).random((300, 1000), "float32")
    np.savez("big.npz", features=np.asfortranarray(x), labels=np.eye(3)[np.arange(300) % 3])
    np.save("x.npy", x)
    np.save("y.npy", x[:, 0])
    for source, task in (
        (Arrays(path="big.npz"), "classification"),
        (Arrays(path="x.npy", label_path="y.npy"), "regression"),
    ):
        dataset = source.load()
        assert (type(dataset.train.inputs.array), dataset.task) == (np.memmap, task)
        np.testing.assert_array_equal(dataset.train.inputs[np.array([7, 2])], x[[7, 2]])
        testing.check_dataset(source)


def test_arrays_are_never_unpickled():
    np.savez("objects.npz", x=np.array([{}, {}]), y=[0, 1])
    with pytest.raises(DataError, match="unpickling"):
        Arrays(path="objects.npz").load()
