from pathlib import Path

import numpy as np
import pytest

import kdrop
from kdrop import testing
from kdrop.errors import DataError
from kdrop_plugins.datasets.image_decoding import decode
from kdrop_plugins.datasets.reuters import Reuters
from kdrop_plugins.datasets.timit import Timit
from kdrop_plugins.datasets.timit.decoding import Decoder
from tests.helpers import kdrop_command

pytestmark = pytest.mark.real_data


def test_mnist_learns_and_stands_beside_the_paper(real_data):
    output = kdrop_command(
        "train", "mnist", f"data.path={real_data / 'mnist'}", "training.epochs=4"
    ).stdout
    assert int(output.split()[1]) < 600
    assert "The paper: 110 errors" in output


@pytest.mark.parametrize(
    ("file", "label", "examples", "error"),
    [
        ("penguins/penguins_raw.csv", "Species", 344, 0.03),
        ("bank-marketing/bank-additional-full.csv", "y", 41_188, 0.095),
        ("sms-spam/SMSSpamCollection", "0", 5574, 0.025),
    ],
)
def test_inits_recipe_is_good_without_tuning(real_data, file, label, examples, error):
    Path("r.yaml").write_text(
        kdrop_command("init", real_data / "tabular" / file, "--label", label).stdout
    )
    result = kdrop.train("r.yaml", quiet=True).result
    assert result["train_examples"] + result["test_examples"] == examples
    assert result["test_error_rate"] < error


def test_awkward_pictures(real_data):
    def read(name):
        return decode((real_data / "awkward-images" / name).read_bytes(), 64, name).astype(float)

    for name in ("hopper_is_png.JPEG", "hopper_orientation_6.jpg"):
        assert abs(read(name) - read("hopper.jpg")).mean() < 6
    assert abs(read("pil_sample_cmyk.jpg") - read("pil_sample_rgb.jpg")).mean() < 25
    assert read("hopper_gray.jpg").shape == read("hopper_bad_exif.jpg").shape == (64, 64, 3)
    with pytest.raises(DataError, match="truncated_jpeg.jpg is broken"):
        read("truncated_jpeg.jpg")


def test_reuters(real_data):
    source = Reuters(path=real_data / "rcv1-v2")
    testing.check_dataset(source)
    dataset = source.load()
    assert (len(dataset.train), len(dataset.test), dataset.benchmark) == (3790, 3790, None)
    assert "C15" not in dataset.classes


def test_true_posteriors_of_real_speech_decode_to_almost_no_error(real_data):
    dataset = Timit(path=real_data / "timit-sample").load()
    train, test = dataset.train, dataset.test
    assert sum(len(split.inputs.transcripts) for split in (train, dataset.validation, test)) == 128
    posteriors = test.inputs.by_utterance(0.99 * np.eye(185)[test.targets] + 0.01 / 185)
    decoder = Decoder.fit(train.targets, train.inputs.transcripts)
    assert decoder.phone_error_rate(posteriors, test.inputs.transcripts) < 0.05
