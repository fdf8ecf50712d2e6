"""The time and memory of loading data. Rewrites the tables in docs/performance.md.

    python -m scripts.benchmarks.loading FOLDER

FOLDER is laid out as for tests/test_real_data.py. Each data set is loaded in a process of its own,
and generated files are written by yet another, so the peak memory is that of loading alone.
"""

import gzip
import itertools
import os
import re
import resource
import shutil
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from kdrop.data import DataSource, Splitting
from kdrop.data._batches import Batches, Placement
from kdrop.data._preparation import prepare
from kdrop_plugins.datasets.arrays import Arrays
from kdrop_plugins.datasets.imagenet import ImageNet
from kdrop_plugins.datasets.mnist import Mnist
from kdrop_plugins.datasets.reuters import Reuters
from kdrop_plugins.datasets.table import Table
from kdrop_plugins.datasets.timit import Timit, phones
from scripts import pages
from scripts.benchmarks.racing import apart, duration

RNG = np.random.default_rng(0)
_PASSES = 3


def write_table(folder: Path, rows: int) -> None:
    import pyarrow as pa
    from pyarrow import csv

    columns = {f"number{i}": RNG.normal(size=rows).round(6) for i in range(8)}
    for i, size in enumerate((3, 5, 10, 20, 2)):
        columns[f"kind{i}"] = np.array([f"value{n}" for n in range(size)])[
            RNG.integers(size, size=rows)
        ]
    csv.write_csv(pa.table(columns), folder / "table.csv")


def write_arrays(folder: Path, rows: int) -> None:
    np.savez(folder / "arrays.npz", x=RNG.random((rows, 100), "float32"), y=np.arange(rows) % 2)


def write_reuters(folder: Path, stories: int, real: Path) -> None:
    hierarchy = shutil.copy(real / "rcv1.topics.hier.orig", folder)
    topics = re.findall(r"parent: [CEGM]CAT\s+child: (\S+)", Path(hierarchy).read_text())
    with (folder / "rcv1-v2.topics.qrels").open("w") as file:
        for story in range(stories):
            chosen = RNG.choice(len(topics), 1 + (story % 2))  # Half have one topic, as in RCV1.
            file.writelines(
                f"{topic} {story} 1\n" for topic in ("CCAT", *(topics[i] for i in chosen))
            )
    words = np.array([f"w{n:05}" for n in range(47_236)], object)
    zipf = np.cumsum(1 / np.arange(10, len(words) + 10))
    for part, numbers in enumerate(np.array_split(np.arange(stories), 5)):
        with gzip.open(folder / f"lyrl2004_tokens_{part}.dat.gz", "wt", compresslevel=1) as file:
            for group in np.array_split(numbers, 50):
                tokens = words[np.searchsorted(zipf, RNG.random((len(group), 124)) * zipf[-1])]
                file.writelines(
                    f".I {n}\n.W\n{' '.join(t)}\n\n" for n, t in zip(group, tokens, strict=True)
                )


def write_timit(folder: Path, utterances: int) -> None:
    import soundfile

    for number in range(utterances):
        (speaker := folder / f"dr1-s{number // 8}").mkdir(exist_ok=True)
        soundfile.write(speaker / f"sx{number}.wav", RNG.normal(0, 0.1, 48_000), 16_000, "PCM_16")
        lines = (
            f"{1200 * i} {1200 * (i + 1)} {phone}\n"
            for i, phone in enumerate(RNG.choice(phones.PHONES, 40))
        )
        (speaker / f"sx{number}.phn").write_text("".join(lines))


def write_images(folder: Path, files: int, real: Path) -> None:
    for number, image in zip(range(files), itertools.cycle(sorted(real.glob("*/*.jpg")))):
        (folder / image.parent.name).mkdir(exist_ok=True)
        shutil.copy(image, folder / image.parent.name / f"{number}.jpg")


def time_loading(source: DataSource) -> list[str]:
    """The first load, a second that may use the cache, and the peak memory."""
    cells = []
    for _ in range(2):
        began = time.perf_counter()
        prepare(source, Splitting(), resident_megabytes=1024)
        cells.append(duration(time.perf_counter() - began))
    return [*cells, f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB"]


def time_streaming(folder: Path) -> list[list[str]]:
    """Images per second and core over three passes, from the listing of the folder on."""
    import keras

    def ours() -> int:
        data = prepare(ImageNet(path=folder), Splitting(test=1), resident_megabytes=0)
        batches = Batches(data.splits["train"], 128, Placement())
        for epoch in range(_PASSES):
            deque(batches.shuffled(0, epoch), maxlen=0)
        return batches.examples

    def theirs() -> int:
        batches = keras.utils.image_dataset_from_directory(
            folder, batch_size=128, crop_to_aspect_ratio=True, verbose=False
        )
        for _ in range(_PASSES):
            deque(batches, maxlen=0)
        return len(batches.file_paths)

    def rate(read: Callable[[], int]) -> float:
        began = time.process_time()
        return _PASSES * read() / (time.process_time() - began)

    shutil.rmtree(os.environ["KDROP_CACHE"], ignore_errors=True)
    rates = {
        "kdrop, the first time, when it checks every file": rate(ours),
        "kdrop, in later runs": rate(ours),
        "Keras's `image_dataset_from_directory`": (stock := max(rate(theirs), rate(theirs))),
    }
    return [[name, f"{own:,.0f}", f"{own / stock:.2f}x"] for name, own in rates.items()]


def main(real: Path, scratch: Path) -> None:
    def written(write: Callable[..., None], *arguments: Any) -> Path:
        folder = Path(tempfile.mkdtemp(dir=scratch))
        apart(write, folder, *arguments)
        return folder

    os.environ["KDROP_CACHE"] = str(scratch / "cache")
    images = written(write_images, 2000, real / "flower_photos")
    sources = {
        "MNIST, gzipped": Mnist(path=real / "mnist"),
        "A CSV of 1,000,000 rows and 13 columns": Table(
            path=written(write_table, 10**6) / "table.csv", label=-1
        ),
        "An array of 1,000,000 rows of 100 numbers": Arrays(
            path=written(write_arrays, 10**6) / "arrays.npz"
        ),
        "2,000 photographs, scaled to 256": ImageNet(path=images),
        "804,414 generated stories, as in RCV1": Reuters(
            path=written(write_reuters, 804_414, real / "rcv1-v2")
        ),
        "1.1 million frames of generated audio, as in TIMIT": Timit(
            path=written(write_timit, 3700)
        ),
    }
    rows = [[name, *apart(time_loading, source)] for name, source in sources.items()]
    pages.publish("performance.md", "loading", ["Data", "First load", "Again", "Peak memory"], rows)
    heading = ["Reader", "Images per second and core", "Over Keras's"]
    pages.publish("performance.md", "streaming", heading, apart(time_streaming, images))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), Path(folder)) if sys.argv[1:] else sys.exit(__doc__)
