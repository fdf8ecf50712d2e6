"""The compiled loop on JAX. It is written for the global batch, and XLA divides the work."""

import functools
import re
from collections.abc import Mapping, Sequence
from typing import Any, final

import jax
import keras
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from kdrop import backend
from kdrop._base.types import Tensor
from kdrop.data._batches import Chunk, Placement
from kdrop.errors import UsageError
from kdrop.inference import Preprocessing
from kdrop.inference._devices import PredictFunction
from kdrop.inference._forward import mean_network
from kdrop.training._engine import Engine, TrainFunction
from kdrop.training._objective import Tensors, objective
from kdrop.training._stage import Stage
from kdrop.training.waiting import BUSY_SECONDS

# A small net's kernels take microseconds, so a GPU mostly waits for their launches. These make the
# whole loop one CUDA graph, in which kernels that do not depend on each other run side by side.
_AS_CUDA_GRAPH = {
    "xla_gpu_enable_command_buffer": (
        "FUSION,CUBLAS,CUBLASLT,CUDNN,CUSTOM_CALL,CONDITIONAL,WHILE,DYNAMIC_SLICE_FUSION"
    ),
    "xla_gpu_graph_min_graph_size": 1,
    "xla_gpu_command_buffer_scheduling_mode": "CONCURRENT",
}


@final
class JaxEngine(Engine):
    """Trains on JAX's devices, dividing each batch among them.

    Args:
        devices: The devices of all processes, which must each have equally many.
        busy_seconds: How long to wait for another process that is alive, but behind.
    """

    def __init__(self, devices: Sequence[Any], *, busy_seconds: float = BUSY_SECONDS) -> None:
        self.busy_seconds = busy_seconds
        mesh = Mesh(np.array(sorted(devices, key=lambda device: device.process_index)), ("batch",))
        self._everywhere = NamedSharding(mesh, PartitionSpec())
        self._by_example = NamedSharding(mesh, PartitionSpec(None, "batch"))
        self.placement = Placement(len(devices), jax.process_count(), jax.process_index())
        self.kinds = [device.platform for device in devices]
        self.gather([0])  # Connects the workers now, while their start-up chatter is held back.

    def is_failure(self, error: Exception) -> bool:
        # JAX's quick dispatch raises the runtime's status, such as "UNKNOWN: ...", as a ValueError.
        is_status = type(error) is ValueError and re.match(r"[A-Z_]+: ", str(error))
        return isinstance(error, jax.errors.JaxRuntimeError) or bool(is_status)

    def _check_xla(self, wanted: bool | None) -> None:
        if wanted is False:
            raise UsageError(
                "JAX always compiles with XLA, so it cannot follow training.xla=false. Set "
                "training.xla=null, or use a TensorFlow strategy, such as strategy.name=single."
            )

    def uses_xla(self, model: keras.Model) -> bool:
        return True

    def replicate(self, arrays: Mapping[str, np.ndarray]) -> Any:
        return {key: self._replicated(array) for key, array in arrays.items()}

    def shard(self, chunk: Chunk) -> Any:
        return jax.make_array_from_process_local_data(self._by_example, chunk)

    def compile_training(self, stage: Stage) -> TrainFunction:
        optimizer = stage.optimizer
        groups = (stage.trainable_variables, stage.untrained_variables, optimizer.variables)
        gradients = jax.grad(functools.partial(objective, stage), has_aux=True)
        if stage.members:
            gradients = jax.vmap(gradients, in_axes=(0, 0, None, 1))

        def step(resident: Tensors, chunk: Tensors, index: Tensor, carried: Any) -> Any:
            (trainable, untrained, slots), losses = carried
            batch = {key: array[index] for key, array in chunk.items()}
            grads, (loss, untrained) = gradients(trainable, untrained, resident, batch)
            trainable, slots = optimizer.stateless_apply(slots, grads, trainable)
            return [trainable, untrained, slots], losses.at[index].set(loss.sum())

        jit = functools.partial(jax.jit, donate_argnames="carried", out_shardings=self._everywhere)
        one_step = jit(step)

        @functools.partial(jit, compiler_options=self._loop_options())
        def looped(resident: Any, chunk: Any, first: Tensor, last: Tensor, carried: Any) -> Any:
            return jax.lax.fori_loop(first, last, functools.partial(step, resident, chunk), carried)

        def in_turn(resident: Any, chunk: Any, first: int, last: int, carried: Any) -> Any:
            for index in range(first, last):
                carried = one_step(resident, chunk, index, carried)
            return carried

        steps = looped if self.can_compile_loop(stage.model) else in_turn

        def train(resident: Any, chunk: Any, first: int, last: int) -> np.ndarray:
            zeros = self._replicated(np.zeros(len(chunk["rows"]), "float32"))
            state, losses = steps(resident, chunk, first, last, ([*map(self._read, groups)], zeros))
            for variables, values in zip(groups, state, strict=True):
                for variable, value in zip(variables, values, strict=True):
                    variable.assign(value)
            return np.asarray(losses)[first:last]

        return train

    def compile_prediction(self, model: Any, preprocessing: Preprocessing) -> PredictFunction:
        @functools.partial(jax.jit, out_shardings=self._everywhere)
        def outputs(values: list[Tensor], chunk: Tensors) -> Tensor:
            with keras.StatelessScope(list(zip(model.variables, values, strict=True))):
                return mean_network(model, preprocessing, chunk)

        return lambda chunk: np.asarray(outputs(self._read(model.variables), chunk))

    def _loop_options(self) -> dict[str, Any]:
        return backend.usable_xla_flags("jax", _AS_CUDA_GRAPH) if self.kinds == ["gpu"] else {}

    def _gather_rows(self, row: np.ndarray) -> np.ndarray:
        return np.asarray(multihost_utils.process_allgather(row.astype("int32"), tiled=True))

    def _read(self, variables: Sequence[keras.Variable]) -> list[Tensor]:
        """The variables' values, moving any that were assigned from the host to every device."""
        values = [variable.value for variable in variables]
        return [v if v.sharding == self._everywhere else self._replicated(v) for v in values]

    def _replicated(self, array: Any) -> Tensor:
        return jax.make_array_from_process_local_data(self._everywhere, np.asarray(array))
