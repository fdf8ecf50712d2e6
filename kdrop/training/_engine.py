"""What the loop needs from a backend. All else is shared between backends."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import numpy as np

from kdrop._base.text import counted
from kdrop.errors import RunError, WorkerLost, summarize
from kdrop.inference._devices import Devices
from kdrop.training._stage import Stage

# (resident data, chunk, first, last) -> the summed loss of each step in first..last-1
TrainFunction = Callable[[Any, Any, int, int], np.ndarray]


class Engine(Devices, ABC):
    """Runs compiled steps on some devices. A strategy returns one; its methods may change.

    Attributes:
        xla: Whether to compile with XLA, where there is a choice. `None` goes by the model.
    """

    xla: bool | None = None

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

    @abstractmethod
    def gather(self, values: Sequence[int]) -> np.ndarray:
        """Every worker's `values`, a row each. All workers must call this together."""

    @abstractmethod
    def is_failure(self, error: Exception) -> bool:
        """Whether this is how the backend reports that a device or a worker has failed."""

    @abstractmethod
    def uses_xla(self, model: Any) -> bool: ...

    def describe(self) -> str:
        devices, workers = counted(len(self.kinds), self.kinds[0].upper()), self.placement.workers
        return f"{devices} in {workers} workers" if workers > 1 else devices

    @contextmanager
    def explaining_failures(self) -> Iterator[None]:
        try:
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
