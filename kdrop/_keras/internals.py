"""Parts of Keras that have no public name."""

import sys
import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import keras
from keras.src.backend.common.masking import get_keras_mask, set_keras_mask
from keras.src.initializers import random_initializers
from keras.src.random import seed_generator
from keras.src.utils import module_utils
from keras.src.utils.naming import to_snake_case

from kdrop._base.patching import replaced

__all__ = ["get_keras_mask", "set_keras_mask", "to_snake_case"]

# Held while layers are made, since what is replaced meanwhile is replaced for every thread.
making_layers = threading.RLock()


class CoupledDecayOptimizer(keras.optimizers.Optimizer):
    """An optimiser whose `update_step` sees to the weight decay itself."""

    def _index_of(self, variable: Any) -> int:
        return int(self._get_variable_index(variable))

    def _decay_of(self, variable: keras.Variable) -> float | None:
        return self.weight_decay if self._use_weight_decay(variable) else None

    def _apply_weight_decay(self, variables: Sequence[keras.Variable]) -> None:
        """Switch off Keras's decoupled decay."""


def initializers_drawing_from(generator: Any) -> AbstractContextManager[None]:
    """Have Keras's initialisers use `generator` in place of the module `keras.random`."""
    return replaced(random_initializers, "random", generator)


def default_seeds_from(generator: Any) -> AbstractContextManager[None]:
    """Have Keras's random layers take their seeds from `generator`, in place of Python's."""
    return replaced(seed_generator, "python_random", generator)


def without_importing_tensorflow() -> AbstractContextManager[None]:
    """Keep Keras from importing TensorFlow just to ask whether a value is one of its tensors."""
    if "tensorflow" in sys.modules:
        return nullcontext()
    return replaced(module_utils.tensorflow, "_available", False)


def without_custom_gradients() -> AbstractContextManager[None]:
    """TensorFlow's `silu` registers a gradient for good, which keeps the whole graph alive."""
    if keras.backend.backend() != "tensorflow":
        return nullcontext()
    import tensorflow as tf

    return replaced(tf.nn, "silu", lambda x: x * tf.sigmoid(x))
