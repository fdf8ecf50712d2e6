"""Timing contestants in turns, so that a noisy machine treats them alike."""

import multiprocessing
import statistics
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from typing import Any


def race(
    contestants: Mapping[str, Callable[[], object]], rounds: int, *, warm_up: int = 0
) -> dict[str, float]:
    """Each one's median seconds."""
    seconds: dict[str, list[float]] = {name: [] for name in contestants}
    for _ in range(warm_up + rounds):
        for name, run in contestants.items():
            began = time.perf_counter()
            run()
            seconds[name].append(time.perf_counter() - began)
    return {name: statistics.median(times[warm_up:]) for name, times in seconds.items()}


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call it in a fresh process, which has compiled and allocated nothing yet."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def duration(seconds: float) -> str:
    return f"{1000 * seconds:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def beside(seconds: float, ours: float) -> str:
    """A peer's time, and how many times as long as kdrop's that is."""
    return f"{duration(seconds)} ({seconds / ours:.2f}x)"
