"""What the loop needs from a backend. All else is shared between backends."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import keras
import numpy as np

from kdrop._base.types import Tensor
from kdrop._keras.graph import all_layers
from kdrop.data._batches import Chunk, Placement
from kdrop.errors import RunError, WorkerLost, summarize
from kdrop.training._stage import Stage

Tensors = Mapping[str, Tensor]
# (resident data, chunk, first, last) -> the summed loss of each step in first..last-1
TrainFunction = Callable[[Any, Any, int, int], np.ndarray]
# (resident data, a chunk of one step) -> the outputs for the whole global batch
PredictFunction = Callable[[Any, Any], np.ndarray]


class Engine(ABC):
    """Runs compiled steps on some devices.

    Attributes:
        devices: The kind of each device, such as `["gpu", "gpu"]`, over all workers.
    """

    placement: Placement
    devices: Sequence[str]

    @property
    def is_chief(self) -> bool:
        return self.placement.worker == 0

    def scope(self) -> AbstractContextManager[Any]:
        """Where variables must be created."""
        return nullcontext()

    @abstractmethod
    def replicate(self, arrays: Mapping[str, np.ndarray]) -> Any:
        """Put a copy of `arrays` on every device."""

    @abstractmethod
    def shard(self, chunk: Chunk) -> Any:
        """Divide this worker's part of each batch among its devices."""

    @abstractmethod
    def compile_training(self, stage: Stage, xla: bool) -> TrainFunction: ...

    @abstractmethod
    def compile_prediction(
        self, model: keras.Model, predict: Callable[[Tensors, Tensors], Tensor], xla: bool
    ) -> PredictFunction: ...

    @abstractmethod
    def gather(self, values: Sequence[int]) -> np.ndarray:
        """Every worker's `values`, a row each. All workers must call this together."""

    @abstractmethod
    def is_failure(self, error: Exception) -> bool:
        """Whether this is how the backend reports that a device or a worker has failed."""

    def wants_xla(self, model: keras.Model) -> bool:
        layers = all_layers(model)
        # On a CPU, XLA speeds the training of dense nets up, and slows convolutions down.
        if self.devices[0] == "cpu" and any("Conv" in type(layer).__name__ for layer in layers):
            return False
        return all(layer.supports_jit for layer in layers)

    def describe(self) -> str:
        count, workers = len(self.devices), self.placement.workers
        where = f" in {workers} workers" if workers > 1 else ""
        return f"{count} {self.devices[0].upper()}{'s' * (count > 1)}{where}"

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
                    f"the {self.devices[0].upper()} ran out of memory. Lower training.batch_size, "
                    "or set training.resident_megabytes=0 to stream the data."
                ) from error
            if self.placement.workers > 1:
                raise WorkerLost(
                    "lost contact with another worker. Start all of them again with --resume. "
                    f"({summarize(error)[:200]})"
                ) from error
            raise RunError(f"the training step failed: {summarize(error)}") from error
