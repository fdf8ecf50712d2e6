import functools
from collections.abc import Callable

import keras

from kdrop._base.types import Tensor


def fused(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """`function` as one kernel inside a TensorFlow graph, where many small ones are slow."""
    if keras.backend.backend() != "tensorflow":
        return function
    import tensorflow as tf

    return function if tf.executing_eagerly() else _compiled(function)


@functools.cache
def _compiled(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    import tensorflow as tf

    return tf.function(function, jit_compile=True, autograph=False)
