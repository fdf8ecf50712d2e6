"""The compiled loop on TensorFlow, under any `tf.distribute` strategy."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, final

import keras
import numpy as np
import tensorflow as tf

from kdrop._base.types import Tensor
from kdrop._keras.graph import all_layers
from kdrop.backend import ignore_retracing_of
from kdrop.data._batches import Chunk, Placement
from kdrop.inference import Preprocessing
from kdrop.inference._devices import PredictFunction
from kdrop.inference._forward import mean_network
from kdrop.training._engine import Engine, TrainFunction
from kdrop.training._objective import Tensors, objective
from kdrop.training._stage import Stage

ignore_retracing_of("TensorFlowEngine")


@final
class TensorFlowEngine(Engine):
    """Trains on TensorFlow, on its default device or under any `tf.distribute` strategy.

    Args:
        strategy: `None` for TensorFlow's default device, where a whole call compiles as one.
        worker: This process's place among the workers, the chief being 0.
        deterministic: Use only operations that repeat to the bit.
    """

    def __init__(
        self, strategy: Any = None, *, worker: int = 0, deterministic: bool = False
    ) -> None:
        if deterministic:
            tf.config.experimental.enable_op_determinism()
        self._distributed = strategy is not None
        self._strategy = strategy or tf.distribute.get_strategy()
        self._local_devices = (
            strategy.extended.worker_devices if strategy else [tf.zeros(()).device]
        )
        replicas = self._strategy.num_replicas_in_sync
        self.placement = Placement(replicas, replicas // len(self._local_devices), worker)
        kind = tf.DeviceSpec.from_string(self._local_devices[0]).device_type
        self.kinds = [kind.lower()] * replicas
        self._all_gather = tf.function(lambda values: self._strategy.gather(values, axis=0))

    def scope(self) -> AbstractContextManager[Any]:
        return self._strategy.scope() if self._distributed else super().scope()

    def is_failure(self, error: Exception) -> bool:
        return isinstance(error, tf.errors.OpError)

    def uses_xla(self, model: keras.Model) -> bool:
        if self.xla is not None:
            return self.xla
        layers = all_layers(model)
        # On a CPU, XLA speeds the training of dense nets up, and slows convolutions down.
        if self.kinds[0] == "cpu" and any("Conv" in type(layer).__name__ for layer in layers):
            return False
        return self.kinds[0] == "tpu" or all(layer.supports_jit for layer in layers)

    def replicate(self, arrays: Mapping[str, np.ndarray]) -> Any:
        return {key: self._place([a] * len(self._local_devices)) for key, a in arrays.items()}

    def shard(self, chunk: Chunk) -> Any:
        count = len(self._local_devices)
        return {key: self._place(np.split(array, count, axis=1)) for key, array in chunk.items()}

    def compile_training(self, stage: Stage) -> TrainFunction:
        model, strategy, xla = stage.model, self._strategy, self.uses_xla(stage.model)

        def gradients(trainable: list[Tensor], *arguments: Any) -> Any:
            with tf.GradientTape() as tape:
                tape.watch(trainable)
                loss, extras = objective(stage, trainable, *arguments)
            return tape.gradient(loss, trainable), extras

        # Replicas can talk only outside a function of their own, so gradients are summed there.
        if not (self._distributed and stage.pools_rows):
            compiled = xla and self._distributed
            gradients = tf.function(gradients, jit_compile=compiled, autograph=False)

        # Even where XLA would slow the net down, it updates the weights in fewer passes.
        @tf.function(jit_compile=True, autograph=False)
        def fused_update(grads: list[Tensor]) -> None:
            stage.optimizer.apply(grads, model.trainable_variables)

        def step(resident: Tensors, chunk: Tensors, index: Tensor) -> Tensor:
            batch = {key: tf.gather(array, index) for key, array in chunk.items()}
            trainable, untrained = model.trainable_variables, stage.untrained_variables
            grads, (loss, updated) = gradients(_read(trainable), _read(untrained), resident, batch)
            if self._distributed:
                stage.optimizer.apply(grads, trainable)
            else:
                fused_update(grads)
            for variable, value in zip(untrained, updated, strict=True):
                variable.assign(value)
            return loss

        @tf.function(jit_compile=xla and not self._distributed, autograph=False)
        def steps(resident: Any, chunk: Any, first: Tensor, last: Tensor) -> Tensor:
            def body(index: Tensor, losses: Tensor) -> tuple[Tensor, Tensor]:
                loss = strategy.reduce("SUM", self._run(step, resident, chunk, index), axis=None)
                return index + 1, tf.tensor_scatter_nd_update(losses, [[index]], [loss])

            losses = tf.zeros(strategy.experimental_local_results(chunk["rows"])[0].shape[0])
            return tf.while_loop(lambda index, _: index < last, body, (first, losses))[1]

        def train(resident: Any, chunk: Any, first: int, last: int) -> np.ndarray:
            bounds = (tf.constant(bound, tf.int64) for bound in (first, last))
            return steps(resident, chunk, *bounds).numpy()[first:last]

        return train

    def compile_prediction(self, model: Any, preprocessing: Preprocessing) -> PredictFunction:
        # On a CPU, oneDNN is quicker at large batches, and XLA gets bfloat16 ones wrong.
        @tf.function(jit_compile=self.kinds[0] != "cpu" and self.uses_xla(model), autograph=False)
        def local(chunk: Tensors) -> Tensor:
            return mean_network(model, preprocessing, chunk)

        @tf.function(autograph=False)
        def outputs(chunk: Any) -> Tensor:
            return self._strategy.gather(self._run(local, chunk), axis=0)

        return lambda chunk: outputs(chunk).numpy()

    def gather(self, values: Sequence[int]) -> np.ndarray:
        row = np.array([values], "int64")
        if self.placement.workers == 1:
            return row
        count = len(self._local_devices)
        return self._all_gather(self._place([row] * count)).numpy()[::count]

    def _run(self, function: Callable[..., Tensor], *arguments: Any) -> Any:
        if not self._distributed:
            return function(*arguments)
        return self._strategy.run(tf.autograph.experimental.do_not_convert(function), arguments)

    def _place(self, arrays: Sequence[np.ndarray]) -> Any:
        """One array on each local device."""
        tensors = []
        for device, array in zip(self._local_devices, arrays, strict=True):
            with tf.device(device):
                # TensorFlow would keep int32 on the host.
                tensors.append(
                    tf.identity(array.astype("int64") if array.dtype == "int32" else array)
                )
        if not self._distributed:
            return tensors[0]
        return self._strategy.experimental_distribute_values_from_function(
            lambda replica: tensors[replica.replica_id_in_sync_group % len(tensors)]
        )


def _read(variables: Sequence[keras.Variable]) -> list[Tensor]:
    return [tf.convert_to_tensor(variable.value) for variable in variables]
