"""A cache of prepared arrays that is never stale and never half written."""

import contextlib
import hashlib
import os
import zipfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs

import kdrop
from kdrop._base.files import write_atomically

Arrays = dict[str, np.ndarray]


def cache_folder() -> Path:
    """Where the cache is. It may not exist yet."""
    return Path(os.environ.get("KDROP_CACHE") or platformdirs.user_cache_dir("kdrop"))


def cached(
    name: str, sources: Iterable[Path], settings: Any, compute: Callable[[], Arrays]
) -> Arrays:
    """`compute()`, or what it returned before for these very files and settings.

    Each list of files has one entry, which a change to any of them replaces.
    """
    identity = hashlib.sha256(repr(settings).encode())
    state = hashlib.sha256(kdrop.__version__.encode())
    for source in sources:
        identity.update(os.fsencode(source))
        # Unlike the time of modification, the time of change cannot be set back.
        status = source.stat()
        state.update(f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns};".encode())
    folder = cache_folder()
    entry = folder / f"{name}-{identity.hexdigest()[:32]}.npz"
    unusable = contextlib.suppress(OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile)
    with unusable, np.load(entry) as saved:
        if saved["_state"] == state.hexdigest():
            return {key: saved[key] for key in saved.files if key != "_state"}
    arrays = compute()
    contents: dict[str, Any] = arrays | {"_state": np.array(state.hexdigest())}
    with contextlib.suppress(OSError):  # Without room for a cache, the work is simply redone.
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(entry, lambda path: np.savez(path, **contents))
    return arrays
