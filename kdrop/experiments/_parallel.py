"""Sharing a comparison's runs among processes, or machines, through joblib."""

import itertools
import math
import os
import shutil
import signal
import subprocess
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kdrop import backend
from kdrop.errors import Interrupted
from kdrop.experiments._records import Trial
from kdrop.experiments._trials import DataCache, Order, run_in_turn

# A backend keeps what it has compiled for each net, so a process trains only so many.
_VARIANTS_PER_PROCESS = 8


@dataclass(frozen=True)
class _Allotment:
    """One job's part of this machine."""

    cores: list[int]
    gpu: str | None

    def claim(self) -> None:
        if self.cores:
            os.sched_setaffinity(0, self.cores)
        if self.gpu is not None:
            os.environ["CUDA_VISIBLE_DEVICES"] = self.gpu
        backend.prefer_lean_start()


def run_all(
    orders: Sequence[Order], root: Path, data: DataCache, jobs: int, quiet: bool
) -> list[Trial]:
    labels = [*dict.fromkeys(order.label for order in orders)]
    if jobs == 1 and len(labels) <= _VARIANTS_PER_PROCESS:
        return run_in_turn(orders, root, data, quiet=quiet)
    import joblib
    from joblib.externals.loky import get_reusable_executor

    # Under another of joblib's backends, such as Dask, the workers are not ours to set up.
    is_local = type(joblib.parallel.get_active_backend()[0]).__name__ == "LokyBackend"
    allotments = _allotments(jobs) if is_local else [None] * jobs
    datasets, trials = data.datasets if jobs > 1 else {}, list[Trial]()
    for some in _parts(labels, math.ceil(len(labels) / (jobs * _VARIANTS_PER_PROCESS))):
        lanes = _parts([order for order in orders if order.label in some], jobs)
        calls = (
            joblib.delayed(_run_lane)(lane, root.resolve(), datasets, allotment, quiet)
            for lane, allotment in zip(lanes, allotments, strict=False)
        )
        try:
            with _stopping_on_sigterm():
                trials += itertools.chain(*joblib.Parallel(max(jobs, 2), batch_size=1)(calls))
        finally:
            if is_local:
                get_reusable_executor(reuse=True).shutdown(kill_workers=True)
    return trials


def _run_lane(
    orders: Sequence[Order], root: Path, datasets: Any, allotment: _Allotment | None, quiet: bool
) -> list[Trial]:
    if allotment:
        allotment.claim()
    return run_in_turn(orders, root, DataCache(datasets), quiet=quiet, headings_only=True)


def _parts(items: Sequence[Any], count: int) -> list[Sequence[Any]]:
    """Up to `count` runs of neighbours, about equally long."""
    ends = [len(items) * part // count for part in range(count + 1)]
    return [items[start:end] for start, end in itertools.pairwise(ends) if start < end]


def _allotments(jobs: int) -> list[Any]:
    cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
    gpus = _gpus() if jobs > 1 else []
    own = zip(itertools.cycle(_parts(cores, jobs) or [[]]), itertools.cycle(gpus or [None]))
    return [_Allotment(list(cores), gpu) for cores, gpu in itertools.islice(own, jobs)]


def _gpus() -> list[Any]:
    """Those that this process may use, without starting a framework to ask."""
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [*filter(None, visible.split(","))]
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    listed = subprocess.run(query, capture_output=True, text=True, timeout=60).stdout.split()
    return [name for name in listed if name.startswith("GPU-")]


@contextmanager
def _stopping_on_sigterm() -> Iterator[None]:
    """Dying at once would leave the jobs running."""

    def stop(number: int, _: Any) -> None:
        raise Interrupted("stopped. To go on, run the same command again.", number)

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous or signal.SIG_DFL)
