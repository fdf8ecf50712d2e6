"""Keeping rows that are slow to make, for as long as they are in use."""

import contextlib
import os
import shutil
import tempfile
import threading
import weakref
from typing import IO, final

import numpy as np

from kdrop.data import Rows
from kdrop.data.cache import cache_folder

MAX_BYTES = 2**35
MAX_SHARE_OF_FREE_SPACE = 0.25

_ABSENT = -1


@final
class CachedRows(Rows):
    """Rows that are made once, and after that read from a nameless file in the cache folder.

    The system holds as much of the file in memory as it can spare, and frees it however the process
    ends. Once it is full nothing is evicted, which is the best rule for shuffled epochs.
    """

    def __init__(self, rows: Rows) -> None:
        self.rows, self.shape, self.dtype = rows, rows.shape, rows.dtype
        self._offsets = np.full(len(rows), _ABSENT)
        self._lock = threading.Lock()
        self._file: IO[bytes] | None = None
        self._room = 0
        folder = cache_folder()
        with contextlib.suppress(OSError):  # Without room for a cache, the work is simply redone.
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._file = tempfile.TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115
            weakref.finalize(self, self._file.close)
            free = shutil.disk_usage(folder).free
            self._room = min(MAX_BYTES, int(MAX_SHARE_OF_FREE_SPACE * free))

    def __getitem__(self, indices: np.ndarray) -> np.ndarray:
        if self._file is None:
            return self.rows[indices]
        batch = np.empty((len(indices), *self.shape[1:]), self.dtype)
        offsets = self._offsets[indices]
        for place in np.flatnonzero(offsets != _ABSENT):
            with self._lock:
                self._file.seek(offsets[place])
                self._file.readinto(batch[place].data)  # type: ignore[attr-defined]
        absent = np.flatnonzero(offsets == _ABSENT)
        if len(absent):
            batch[absent] = self.rows[indices[absent]]
        for place in absent:
            self._keep(self._file, indices[place], batch[place])
        return batch

    def fingerprint(self) -> str:
        return self.rows.fingerprint()

    def _keep(self, file: IO[bytes], index: int, row: np.ndarray) -> None:
        with self._lock, contextlib.suppress(OSError):
            if self._offsets[index] != _ABSENT or row.nbytes > self._room:
                return
            room, self._room = self._room, 0  # It stays 0 if the disk turns out to be full.
            offset = file.seek(0, os.SEEK_END)
            if file.write(row.data) == row.nbytes:
                self._offsets[index], self._room = offset, room - row.nbytes
