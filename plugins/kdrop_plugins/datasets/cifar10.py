import tarfile
import zlib
from pathlib import Path
from typing import final

import numpy as np

from kdrop.data import Dataset, DataSource, Signature, Split, require_memory
from kdrop.errors import DataError
from kdrop_plugins.datasets import originals, tfds_access

CLASSES = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")

_DIGEST = "6b6ac4d8a09a92b9e4e30f762578380a8b9cf8b4031fdb52c9bb92e7ef8805ee"
_TRAIN_FILES = [f"data_batch_{number}.bin" for number in range(1, 6)]
_TEST_FILE = "test_batch.bin"
_RECORD_BYTES = 1 + 3 * 32 * 32
_ADVICE = "Without a network, add data.path=PATH for cifar-10-binary.tar.gz or its folder."


@final
class Cifar10(DataSource):
    """CIFAR-10, from the official binary files or through TFDS.

    Attributes:
        path: `cifar-10-binary.tar.gz`, or the folder that it unpacks to.
    """

    path: Path | None = None

    def signature(self) -> Signature:
        return Signature((32, 32, 3), len(CLASSES))

    def load(self) -> Dataset:
        if self.path is None:
            train, test = tfds_access.fetch_arrays("cifar10", _ADVICE)
        else:
            files = _read_files(self.path)
            train, test = _decode(files, _TRAIN_FILES), _decode(files, [_TEST_FILE])
        train, test = train.in_content_order(), test.in_content_order()
        benchmark = "cifar10" if originals.digest(train, test) == _DIGEST else None
        return Dataset(train, test, classes=CLASSES, scaling="center", benchmark=benchmark)


def _read_files(path: Path) -> dict[str, bytes]:
    wanted = [*_TRAIN_FILES, _TEST_FILE]
    if path.is_dir():
        found = [*path.glob("*.bin"), *path.glob("cifar-10-batches-bin/*.bin")]
        files = {file.name: file.read_bytes() for file in found if file.name in wanted}
    else:
        try:
            with tarfile.open(path) as archive:  # Read in memory; nothing is unpacked to disk.
                files = {}
                for member in archive:
                    if (name := Path(member.name).name) in wanted:
                        require_memory(3 * len(wanted) * member.size, f"unpacking {path}")
                        content = archive.extractfile(member)
                        files[name] = content.read() if content else b""
        except (tarfile.TarError, EOFError, zlib.error) as error:
            raise DataError(f"{path} is not a whole tar archive: {error}") from error
    if missing := [name for name in wanted if name not in files]:
        raise DataError(
            f"{path} has no {', '.join(missing)}. kdrop reads CIFAR-10's binary version; "
            "the Python version is pickled, and unpickling can run code."
        )
    return files


def _decode(files: dict[str, bytes], names: list[str]) -> Split:
    """A record is a label, then the red, green and blue planes."""
    for name in names:
        content = files[name]
        if not content or len(content) % _RECORD_BYTES or max(content[::_RECORD_BYTES]) > 9:
            raise DataError(f"{name} is damaged or cut short")
    joined = b"".join(files[name] for name in names)
    records = np.frombuffer(joined, "uint8").reshape(-1, _RECORD_BYTES)
    return Split(records[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1), records[:, 0])
