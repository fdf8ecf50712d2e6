"""The compiled loop on TensorFlow, under any `tf.distribute` strategy."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, final

import keras
import numpy as np
import tensorflow as tf
from tensorflow.python.framework.config import is_op_determinism_enabled

from kdrop._base.types import Tensor
from kdrop._keras.fusion import without_xla
from kdrop._keras.graph import all_layers, graph_of
from kdrop.backend import ignore_retracing_of
from kdrop.data._batches import Chunk, Placement
from kdrop.errors import UsageError
from kdrop.inference import Preprocessing
from kdrop.inference._devices import PredictFunction
from kdrop.inference._forward import mean_network
from kdrop.training._engine import Engine, TrainFunction
from kdrop.training._objective import Tensors, objective
from kdrop.training._stage import Stage
from kdrop.training.waiting import BUSY_SECONDS

ignore_retracing_of("TensorFlowEngine")

# Outside XLA, a GPU has no kernel to gather these, and would send the whole array to the host and
# back in every step. Each goes to a type that it can gather, and that the model reads alike.
_GATHERABLE = {
    tf.uint8: tf.float16,
    tf.int8: tf.float16,
    tf.uint16: tf.float32,
    tf.int16: tf.float32,
    tf.uint32: tf.float32,
}


@final
class TensorFlowEngine(Engine):
    """Trains on TensorFlow, on its default device or under any `tf.distribute` strategy.

    Args:
        strategy: `None` for TensorFlow's default device, where a whole call compiles as one.
        worker: This process's place among the workers, the chief being 0.
        deterministic: Use only operations that repeat to the bit.
        busy_seconds: How long to wait for another worker that is alive, but behind.
    """

    def __init__(
        self,
        strategy: Any = None,
        *,
        worker: int = 0,
        deterministic: bool = False,
        busy_seconds: float = BUSY_SECONDS,
    ) -> None:
        self.busy_seconds = busy_seconds
        self._distributed = strategy is not None
        self._strategy = strategy or tf.distribute.get_strategy()
        self._local_devices = (
            strategy.extended.worker_devices if strategy else [tf.zeros(()).device]
        )
        replicas = self._strategy.num_replicas_in_sync
        self.placement = Placement(replicas, replicas // len(self._local_devices), worker)
        kind = tf.DeviceSpec.from_string(self._local_devices[0]).device_type
        self.kinds = [kind.lower()] * replicas
        # A CPU repeats itself anyway, and this would only forbid some operations.
        if deterministic and self.kinds[0] != "cpu":
            tf.config.experimental.enable_op_determinism()
        self._all_gather = tf.function(lambda values: self._strategy.gather(values, axis=0))

    def scope(self) -> AbstractContextManager[Any]:
        self.gather([0])  # Making a variable would wait for the others too, but without a limit.
        return self._strategy.scope() if self._distributed else super().scope()

    def is_failure(self, error: Exception) -> bool:
        return isinstance(error, tf.errors.OpError)

    @contextmanager
    def training(self) -> Iterator[None]:
        with super().training(), without_xla() if self.xla is False else nullcontext():
            yield

    def uses_xla(self, model: keras.Model) -> bool:
        if self.xla is False:
            if _insists_on_xla(model):
                raise UsageError(
                    "this model cannot follow training.xla=false: Keras compiles some of its "
                    "layers with XLA, such as a convolution with `groups`. Set training.xla=null."
                )
            return False
        if is_op_determinism_enabled() and _has_max_pooling(model):
            if self.xla:
                raise UsageError(
                    "XLA has no deterministic gradient for max-pooling. Set training.xla=null, "
                    "or strategy.deterministic=false."
                )
            return False
        if self.xla:
            return True
        # On a CPU, XLA speeds the training of dense nets up, and slows convolutions down.
        return self.can_compile_loop(model) and all(
            layer.supports_jit for layer in all_layers(model)
        )

    def replicate(self, arrays: Mapping[str, np.ndarray]) -> Any:
        return {key: self._place([a] * len(self._local_devices)) for key, a in arrays.items()}

    def shard(self, chunk: Chunk) -> Any:
        count = len(self._local_devices)
        return {key: self._place(np.split(array, count, axis=1)) for key, array in chunk.items()}

    def compile_training(self, stage: Stage) -> TrainFunction:
        strategy, xla = self._strategy, self.uses_xla(stage.model)

        def gradients(trainable: list[Tensor], *arguments: Any) -> Any:
            with tf.GradientTape() as tape:
                tape.watch(trainable)
                loss, extras = objective(stage, trainable, *arguments)
            # An embedding's is sparse, and under XLA an optimiser takes ages to merge its rows.
            grads = tape.gradient(loss, trainable)
            return [None if g is None else tf.convert_to_tensor(g) for g in grads], extras

        # Replicas can talk only outside a function or a loop, so gradients are summed there.
        replicas_talk = self._distributed and stage.pools_rows
        can_loop = self.can_compile_loop(stage.model)
        if stage.members:
            unrolled = replicas_talk or (xla and not can_loop)
            gradients = _for_each_member(gradients, stage.members.count, unrolled)
        xla = xla and not replicas_talk
        compiles_loop = xla and can_loop and not self._distributed
        if not replicas_talk:
            gradients = tf.function(
                gradients, jit_compile=xla and not compiles_loop, autograph=False
            )

        # Even where XLA would slow the net down, it updates the weights in fewer passes.
        @tf.function(jit_compile=self.xla is not False, autograph=False)
        def fused_update(grads: list[Tensor]) -> None:
            stage.optimizer.apply(grads, stage.trainable_variables)

        def step(resident: Tensors, chunk: Tensors, index: Tensor) -> Tensor:
            batch = self._gatherable({key: array[index] for key, array in chunk.items()}, xla)
            trainable, untrained = stage.trainable_variables, stage.untrained_variables
            grads, (loss, updated) = gradients(_read(trainable), _read(untrained), resident, batch)
            if self._distributed:
                stage.optimizer.apply(grads, trainable)
            else:
                fused_update(grads)
            for variable, value in zip(untrained, updated, strict=True):
                variable.assign(value)
            return loss

        @tf.function(jit_compile=compiles_loop, autograph=False)
        def steps(resident: Any, chunk: Any, first: Tensor, last: Tensor) -> Tensor:
            resident = self._run(lambda arrays: self._gatherable(arrays, xla), resident)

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
        xla = self.kinds[0] != "cpu" and self.uses_xla(model)

        @tf.function(jit_compile=xla, autograph=False)
        def local(chunk: Tensors) -> Tensor:
            with keras.StatelessScope():  # Even at test time, a recurrent layer draws its masks.
                return mean_network(model, preprocessing, self._gatherable(chunk, xla))

        @tf.function(autograph=False)
        def outputs(chunk: Any) -> Tensor:
            return self._strategy.gather(self._run(local, chunk), axis=0)

        return lambda chunk: outputs(chunk).numpy()

    def _gather_rows(self, row: np.ndarray) -> np.ndarray:
        count = len(self._local_devices)
        return self._all_gather(self._place([row] * count)).numpy()[::count]

    def _gatherable(self, arrays: Tensors, xla: bool) -> Tensors:
        if xla or self.kinds[0] != "gpu":
            return arrays
        return {key: tf.cast(a, _GATHERABLE.get(a.dtype, a.dtype)) for key, a in arrays.items()}

    def _run(self, function: Callable[..., Any], *arguments: Any) -> Any:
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


def _for_each_member(
    gradients: Callable[..., Any], count: int, unrolled: bool
) -> Callable[..., Any]:
    """As JAX's `vmap` would. A loop suits any layer, and is traced and compiled only once."""

    def of_all(trainable: Any, untrained: Any, resident: Tensors, batch: Tensors) -> Any:
        def of_one(member: Tensor) -> Any:
            own = tf.nest.map_structure(lambda x: tf.gather(x, member), (trainable, untrained))
            own_batch = {key: tf.gather(array, member, axis=1) for key, array in batch.items()}
            grads, (loss, updated) = gradients(*own, resident, own_batch)
            pairs = zip(grads, own[0], strict=True)
            filled = [tf.zeros_like(x) if g is None else g for g, x in pairs]
            return filled, loss, [*map(tf.convert_to_tensor, updated)]

        if unrolled:
            each = [*map(of_one, range(count))]
            grads, losses, updated = tf.nest.map_structure(lambda *own: tf.stack(own), *each)
        else:
            types = [x.dtype for x in trainable], tf.float32, [x.dtype for x in untrained]
            grads, losses, updated = tf.map_fn(of_one, tf.range(count), fn_output_signature=types)
        return grads, (tf.reduce_sum(losses), updated)

    return of_all


def _has_max_pooling(model: keras.Model) -> bool:
    return any(node.op.startswith("MaxPool") for node in _traced_nodes(model))


def _insists_on_xla(model: keras.Model) -> bool:
    calls = (node for node in _traced_nodes(model) if "_XlaMustCompile" in node.attr)
    return any(node.attr["_XlaMustCompile"].b for node in calls)


def _traced_nodes(model: keras.Model) -> list[Any]:
    """The operations of the mean network. A layer's class does not tell what a plugin's does."""
    if (graph := graph_of(model)) is None:
        return []
    inputs = keras.tree.map_structure(lambda x: tf.TensorSpec(x.shape, x.dtype), graph.input)
    with without_xla(), keras.StatelessScope():
        forward = tf.function(lambda x: model(x, training=False), autograph=False)
        traced = forward.get_concrete_function(inputs).graph.as_graph_def()
    return [*traced.node, *(node for f in traced.library.function for node in f.node_def)]


def _read(variables: Sequence[keras.Variable]) -> list[Tensor]:
    return [tf.convert_to_tensor(variable.value) for variable in variables]
