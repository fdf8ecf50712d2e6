from abc import ABC, abstractmethod
from typing import Any, ClassVar

import keras
from keras import ops

from kdrop._base import arguments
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
        self._strength = self.check_strength(strength)
        self._strength_variable: Any = None
        self.seed = None if seed is None else int(seed)
        self.supports_masking = True

    @property
    def strength(self) -> Any:
        """How much noise there is: a number, or a scalar tensor once it follows a schedule."""
        if self._strength_variable is None:
            return self._strength
        return ops.cast(self._strength_variable, self.compute_dtype)

    @strength.setter
    def strength(self, value: float) -> None:
        self._strength = self.check_strength(value)
        if self._strength_variable is not None:
            self._strength_variable.assign(self._strength)

    @property
    def variables(self) -> list[keras.Variable]:
        # The strength is no weight: it is saved in the config, so the layer loads either way.
        own = [] if self._strength_variable is None else [self._strength_variable]
        return [*super().variables, *own]

    def check_strength(self, value: float) -> float:
        """Refuse a strength that makes no sense for this layer; by default, a negative one.

        Args:
            value: What it is to be.

        Returns:
            The same, as a float.
        """
        return arguments.non_negative(self.strength_argument, value)

    def make_adjustable(self) -> None:
        """Keep `strength` in a variable, so that steps compiled from now on see it change."""
        if self._strength_variable is None:
            variable = keras.Variable(
                self._strength, dtype="float32", trainable=False, autocast=False, name="strength"
            )
            object.__setattr__(self, "_strength_variable", variable)  # Not tracked as a weight.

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
        if not training or (self._strength_variable is None and not self._strength):
            return self.mean(inputs)
        rows = global_rows(ops.shape(inputs)[0])
        dtype = keras.backend.standardize_dtype(inputs.dtype)
        return self.sample(inputs, NoiseKey(_random.next_key(self.noise_state), rows, dtype))

    def compute_output_shape(self, input_shape: Any) -> Any:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        variable = self._strength_variable
        strength = self._strength if variable is None else float(variable.numpy())
        return super().get_config() | {self.strength_argument: strength, "seed": self.seed}


def strength_of(layer: NoiseLayer) -> float:
    """The layer's strength as a number, outside any compiled step."""
    return float(NoiseLayer.get_config(layer)[layer.strength_argument])


def as_floats(inputs: Tensor, layer: keras.Layer) -> Tensor:
    """Keras casts a layer's inputs only if they are floats already."""
    is_float = keras.backend.is_float_dtype(inputs.dtype)
    return inputs if is_float else ops.cast(inputs, layer.compute_dtype)
