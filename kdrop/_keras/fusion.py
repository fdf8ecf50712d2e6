"""The small uses of XLA inside a TensorFlow graph, and doing without them."""

import functools
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import keras
from keras.src.trainers import trainer

from kdrop._base.patching import replaced
from kdrop._base.types import Tensor

_is_allowed = True  # For the whole process, since each replica is traced on a thread of its own.


def fused(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """`function` as one kernel inside a TensorFlow graph, where many small ones are slow."""
    if keras.backend.backend() != "tensorflow" or not _is_allowed:
        return function
    import tensorflow as tf

    return function if tf.executing_eagerly() else _compiled(function)


@contextmanager
def without_xla() -> Iterator[None]:
    """In what is traced meanwhile, nothing is `fused`, and Keras does not choose XLA by itself."""
    with (
        replaced(sys.modules[__name__], "_is_allowed", False),
        replaced(trainer, "model_supports_jit", lambda model: False),
    ):
        yield


@functools.cache
def _compiled(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    import tensorflow as tf

    return tf.function(function, jit_compile=True, autograph=False)
