"""What is past a limit is refused at once, in a process that could not survive trying it."""

import gzip
import re
import sys
import zipfile

import numpy as np
import pytest

from kdrop._base import limits
from tests.helpers import ROOT, finish, start_python

CAPPED = """
import resource, shlex, sys
resource.setrlimit(resource.RLIMIT_AS, (8 * 10**9, 8 * 10**9))
resource.setrlimit(resource.RLIMIT_CPU, (40, 40))
from kdrop.cli import main
for command in sys.argv[1:]:
    try: main(shlex.split(command))
    except SystemExit as stop: assert stop.code == 2, command
"""
OUT = "Dense: {units: 10, activation: softmax}"
REFUSALS = {
    "train quickstart training.epochs=1000000000000": "less than or equal to 1000000",
    "train quickstart model.layers.2.units=5000000": "`units` may be at most 1,000,000",
    "show quickstart model.layers.2.units=900000": "training 705,600,00. weights would take",
    f"show quickstart 'model.layers=[{'ReLU, ' * 1200}{OUT}]'": "at most 800 layers",
    f"train quickstart 'model.layers=[UpSampling2D: {{size: 1000}}, GlobalMaxPool2D, {OUT}]' training.max_norm=null": "Lower training.batch_size",
    "compare quickstart --seeds 1000000000000": "at most 1,000",
    "predict . . --samples 1000000000000": "1<=x<=1000000",
    "init bomb.npz": "unpacking .*bomb.npz would take",
    "train mnist data.path=.": "reading .*-ubyte.gz would take",
}


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the caps")
def test_refusals():
    with zipfile.ZipFile("bomb.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("x.npy", b"")
        archive.getinfo("x.npy").file_size = 10**10
    with gzip.open("train-images-idx3-ubyte.gz", "wb") as file:
        file.write(bytes([0, 0, 8, 3]) + np.array([10**7, 28, 28], ">u4").tobytes())
    _, err = finish(start_python("-c", CAPPED, *REFUSALS, env={"MALLOC_ARENA_MAX": "1"}))
    assert [message for message in REFUSALS.values() if not re.search(message, err)] == [], err


def test_the_docs_state_every_limit():
    page = (ROOT / "docs/limits.md").read_text()
    values = [value for name, value in vars(limits).items() if name.startswith("MAX_")]
    assert [value for value in values if f"| {value:,} " not in page] == []
