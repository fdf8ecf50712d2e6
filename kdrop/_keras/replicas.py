"""Seeing the whole batch when it is divided among replicas."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import keras
from keras import ops

from kdrop._base.types import Tensor

_row_weights: ContextVar[Tensor | None] = ContextVar("row_weights", default=None)


def global_rows(batch_size: Any) -> Tensor:
    """Where this replica's rows stand in the global batch. JAX traces the global batch itself."""
    rows = ops.arange(batch_size, dtype="int32")
    if keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        if tf.distribute.has_strategy() and (replica := tf.distribute.get_replica_context()):
            return rows + ops.cast(replica.replica_id_in_sync_group, "int32") * batch_size
    return rows


@contextmanager
def weighing_rows(weights: Tensor) -> Iterator[None]:
    """Give `batch_mean` the weights of this replica's rows, which sum to 1 over all replicas."""
    token = _row_weights.set(weights)
    try:
        yield
    finally:
        _row_weights.reset(token)


def batch_mean(values: Tensor) -> Tensor:
    """The mean over the rows of the global batch, without any padding."""
    if (weights := _row_weights.get()) is None:
        part = ops.mean(values, axis=0) / replica_count()
    else:
        part = ops.sum(values * ops.reshape(weights, (-1, *[1] * (values.ndim - 1))), axis=0)
    if replica_count() == 1:
        return part
    import tensorflow as tf

    return tf.distribute.get_replica_context().all_reduce("SUM", part)


def replica_count() -> int:
    """How many replicas' losses Keras's `fit` adds up."""
    if keras.backend.backend() != "tensorflow":
        return 1
    import tensorflow as tf

    return int(tf.distribute.get_strategy().num_replicas_in_sync)
