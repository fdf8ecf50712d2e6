"""What the loop needs from a backend. All else is shared between backends."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import numpy as np

from kdrop._base.text import counted
from kdrop.errors import Interrupted, RunError, WorkerLost, summarize
from kdrop.inference._devices import Devices
from kdrop.training._stage import Stage
from kdrop.training.waiting import BUSY_SECONDS, hurrying_exit_on_failure, wait_for

# (resident data, chunk, first, last) -> the summed loss of each step in first..last-1
TrainFunction = Callable[[Any, Any, int, int], np.ndarray]


class Engine(Devices, ABC):
    """Runs compiled steps on some devices. A strategy returns one; its methods may change.

    Attributes:
        xla: Whether to compile with XLA, where there is a choice. `None` goes by the model.
        busy_seconds: How long to wait for another worker that is alive, but behind.
    """

    busy_seconds: float = BUSY_SECONDS
    _xla: bool | None = None

    @property
    def xla(self) -> bool | None:
        return self._xla

    @xla.setter
    def xla(self, wanted: bool | None) -> None:
        self._check_xla(wanted)
        self._xla = wanted

    def _check_xla(self, wanted: bool | None) -> None:
        """Refuse a choice that the backend cannot follow for any model."""

    @property
    def is_chief(self) -> bool:
        """Whether this is the one worker that writes and prints."""
        return self.placement.worker == 0

    def scope(self) -> AbstractContextManager[Any]:
        """Where variables must be created."""
        return nullcontext()

    @abstractmethod
    def replicate(self, arrays: Mapping[str, np.ndarray]) -> Any:
        """Put a copy of `arrays` on every device."""

    @abstractmethod
    def compile_training(self, stage: Stage) -> TrainFunction: ...

    def gather(self, values: Sequence[int]) -> np.ndarray:
        """Every worker's `values`, a row each. All workers must call this together."""
        row = np.array([values], "int64")
        if self.placement.workers == 1:
            return row
        return wait_for(
            lambda: self._gather_rows(row),
            what="another worker to catch up",
            seconds=self.busy_seconds,
            advice="If it is only slow to read its data or to save, raise strategy.busy_seconds.",
        )

    @abstractmethod
    def _gather_rows(self, row: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def is_failure(self, error: Exception) -> bool:
        """Whether this is how the backend reports that a device or a worker has failed."""

    @abstractmethod
    def uses_xla(self, model: Any) -> bool:
        """Whether the model's steps are compiled. `UsageError` if `xla` asks the impossible."""

    def can_compile_loop(self, model: Any) -> bool:
        """Inside one of XLA's loops, a CPU runs a convolution's gradient some 20 times slower."""
        from kdrop._keras.convolutions import needs_convolutions

        return not (self.kinds[0] == "cpu" and needs_convolutions(model))

    def describe(self) -> str:
        devices, workers = counted(len(self.kinds), self.kinds[0].upper()), self.placement.workers
        return f"{devices} in {workers} workers" if workers > 1 else devices

    @contextmanager
    def training(self) -> Iterator[None]:
        """Where `fit` runs. No worker leaves before the chief has saved, which would end it too."""
        try:
            yield
        except Interrupted:
            self.gather([0])
            raise
        self.gather([0])

    @contextmanager
    def explaining_failures(self) -> Iterator[None]:
        try:
            with hurrying_exit_on_failure() if self.placement.workers > 1 else nullcontext():
                yield
        except Exception as error:
            if not (isinstance(error, MemoryError) or self.is_failure(error)):
                raise
            report = f"{type(error).__name__} {error}".replace("_", "").lower()
            if isinstance(error, MemoryError) or "resourceexhausted" in report:
                raise RunError(
                    f"the {self.kinds[0].upper()} ran out of memory. Lower training.batch_size, "
                    "or set training.resident_megabytes=0 to stream the data."
                ) from error
            if self.placement.workers > 1:
                raise WorkerLost(
                    "lost contact with another worker. Start all of them again with --resume. "
                    f"({summarize(error)[:200]})"
                ) from error
            raise RunError(f"the training step failed: {summarize(error)}") from error
