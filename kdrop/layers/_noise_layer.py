from abc import ABC, abstractmethod
from typing import Any, ClassVar

import keras
from keras import ops

from kdrop._base.types import Tensor
from kdrop._keras.replicas import global_rows
from kdrop.layers import _random
from kdrop.layers._noise_key import NoiseKey


class NoiseLayer(keras.layers.Layer, ABC):
    """The base of layers that are random in training, and stand for their average otherwise.

    Define `sample`, and `mean` unless that is the identity. Comparisons, Monte Carlo, the report
    and exports then treat the layer as they do dropout. Its noise resumes exactly, and is the same
    on any number of devices.

    Args:
        strength: How much noise there is. At 0, the layer is its `mean` in training too.
        seed: Fixes the noise. Layers with the same seed draw the same numbers.
        **kwargs: As for any Keras layer.

    Attributes:
        strength_argument: The name under which a subclass takes `strength`. Setting that to 0 is
            how the layer is switched off.

    >>> class Jitter(NoiseLayer):
    ...     def __init__(self, rate, **kwargs):
    ...         super().__init__(rate, **kwargs)
    ...
    ...     def sample(self, inputs, key):
    ...         return inputs + self.strength * (key.uniform(inputs.shape[1:]) - 0.5)
    >>> zeros = ops.zeros((100, 100))
    >>> [round(float(ops.max(Jitter(0.2)(zeros, training=on))), 2) for on in (True, False)]
    [0.1, 0.0]
    """

    strength_argument: ClassVar[str] = "rate"

    def __init__(self, strength: float, seed: int | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.noise_state = _random.add_state(self, _random.choose_seed(seed))
        self.strength = strength
        self.seed = None if seed is None else int(seed)
        self.supports_masking = True

    @abstractmethod
    def sample(self, inputs: Tensor, key: NoiseKey) -> Tensor:
        """Run one random member of the ensemble that the layer stands for.

        Args:
            inputs: A batch.
            key: The only source of randomness that the layer may use.

        Returns:
            The noisy outputs.
        """

    def mean(self, inputs: Tensor) -> Tensor:
        """Run the layer as part of the mean network, as at test time.

        Args:
            inputs: A batch.

        Returns:
            The outputs; by default, the inputs.
        """
        return inputs

    def export(self) -> keras.Layer:
        """Rebuild `mean` from Keras's own layers. A layer with weights must override this.

        Returns:
            A new layer or model, with any weights set.
        """
        if len(self.weights) > 1:
            raise NotImplementedError(f"{type(self).__name__} has weights, but no `export` method")
        inputs = keras.Input(batch_shape=self.input.shape)
        return keras.Model(inputs, keras.layers.Identity()(self.mean(inputs)), name=self.name)

    def call(self, inputs: Tensor, training: bool | None = False) -> Tensor:
        inputs = as_floats(inputs, self)
        if not (training and self.strength):
            return self.mean(inputs)
        rows = global_rows(ops.shape(inputs)[0])
        dtype = keras.backend.standardize_dtype(inputs.dtype)
        return self.sample(inputs, NoiseKey(_random.next_key(self.noise_state), rows, dtype))

    def compute_output_shape(self, input_shape: Any) -> Any:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {self.strength_argument: self.strength, "seed": self.seed}


def as_floats(inputs: Tensor, layer: keras.Layer) -> Tensor:
    """Keras casts a layer's inputs only if they are floats already."""
    is_float = keras.backend.is_float_dtype(inputs.dtype)
    return inputs if is_float else ops.cast(inputs, layer.compute_dtype)
