"""Time and memory of loading data: python scripts/benchmarks/loading.py WHAT

    table ROWS               a CSV of 8 numbers, 4 categories and a label
    reuters STORIES FOLDER   token files with RCV1's proportions; FOLDER has the topic hierarchy
    timit UTTERANCES         three seconds each; 3,700 make the full corpus's 1.1 million frames
    images FILES FOLDER    the ImageNet reader against Keras's, on copies of FOLDER's JPEGs
    files NAME KEY=VALUE...  your own files, through the data set NAME with these options

Generated files are written by another process, so the peak memory is that of loading alone.
"""

import gzip
import itertools
import multiprocessing
import os
import re
import resource
import shutil
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

from kdrop.data import DataSource, Splitting
from kdrop.data._batches import Batches, Placement
from kdrop.data._preparation import PreparedData, prepare
from kdrop.recipe import load_recipe
from kdrop_plugins.datasets.imagenet import ImageNet
from kdrop_plugins.datasets.reuters import Reuters
from kdrop_plugins.datasets.table import Table
from kdrop_plugins.datasets.timit import Timit, phones
from kdrop_plugins.datasets.timit.decoding import Decoder

RNG = np.random.default_rng(0)


def write_table(folder: Path, rows: int) -> None:
    import pyarrow as pa
    from pyarrow import csv

    columns = {f"number{i}": RNG.normal(size=rows).round(6) for i in range(8)}
    for i, size in enumerate((3, 5, 10, 20, 2)):
        columns[f"kind{i}"] = np.array([f"value{n}" for n in range(size)])[
            RNG.integers(size, size=rows)
        ]
    csv.write_csv(pa.table(columns), folder / "table.csv")


def write_reuters(folder: Path, stories: int, real: str) -> None:
    hierarchy = shutil.copy(Path(real, "rcv1.topics.hier.orig"), folder)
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


def write_images(folder: Path, files: int, real: str) -> None:
    for number, image in zip(range(files), itertools.cycle(sorted(Path(real).glob("*/*.jpg")))):
        (folder / image.parent.name).mkdir(exist_ok=True)
        shutil.copy(image, folder / image.parent.name / f"{number}.jpg")


def time_images(folder: Path, train: Any) -> None:
    import keras

    ours = Batches(train, 128, Placement())
    theirs = keras.utils.image_dataset_from_directory(
        folder, batch_size=128, crop_to_aspect_ratio=True, verbose=False
    )
    epochs = {
        "kdrop": (lambda: ours.shuffled(0, 0), len(train)),
        "keras": (lambda: theirs, len(theirs.file_paths)),
    }
    for name, (epoch, count) in [*epochs.items()] * 3:
        began = time.process_time()
        for _ in epoch():
            pass
        rate = count / (time.process_time() - began)
        print(f"{name}: {rate:.0f} images a second a core")


def time_decoding(fitted: Any) -> None:
    decoder = Decoder.from_plain(fitted["decoder"])
    posteriors = RNG.dirichlet([0.1] * 185, (100, 300))
    began = time.perf_counter()
    for utterance in posteriors:
        decoder.decode(utterance)
    print(f"decoding: {300 / (time.perf_counter() - began):.0f} times real time")


def time_loading(source: DataSource, resident_megabytes: float = 1024) -> PreparedData:
    for attempt in ("first load", "again, with any cache"):
        began, data = time.perf_counter(), None
        data = prepare(source, Splitting(), resident_megabytes)
        seconds = time.perf_counter() - began
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        examples = sum(map(len, data.splits.values()))
        print(f"{attempt}: {examples:,} examples in {seconds:.2f} s, peak {peak:.2f} GB")
    return data


def time_generated(folder: Path, what: str, size: str, *real: str) -> None:
    write, source = {
        "table": (write_table, Table(path=folder / "table.csv", label=-1)),
        "reuters": (write_reuters, Reuters(path=folder)),
        "timit": (write_timit, Timit(path=folder)),
        "images": (write_images, ImageNet(path=folder)),
    }[what]
    folder.mkdir()
    writer = multiprocessing.Process(target=write, args=(folder, int(size), *real))
    writer.start()
    writer.join()
    data = time_loading(source, 0 if what == "images" else 1024)
    if what == "images":
        time_images(folder, data.splits["train"])
    if what == "timit":
        time_decoding(data.preprocessing.fitted)


def main(what: str, first: str, *rest: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["KDROP_CACHE"] = str(Path(scratch, "cache"))
        if what == "files":
            options = [f"data.name={first}", *(f"data.{option}" for option in rest)]
            time_loading(load_recipe("quickstart", options).data)
        else:
            time_generated(Path(scratch, "data"), what, first, *rest)


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 2 else sys.exit(__doc__)
