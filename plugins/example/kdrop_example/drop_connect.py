from typing import Any

import keras
from keras import ops

import kdrop


@keras.saving.register_keras_serializable(package="kdrop_example")
class DropConnect(kdrop.layers.NoiseLayer):
    """A dense layer that drops single weights, afresh for each example (Wan et al., 2013)."""

    def __init__(self, units: int, rate: float = 0.5, activation: Any = None, **kwargs: Any):
        super().__init__(rate, **kwargs)
        self.units, self.activation = units, keras.activations.get(activation)

    def check_strength(self, value: float) -> float:
        if not 0 <= value < 1:
            raise ValueError(f"`rate` must be in [0, 1). Received: rate={value}")
        return float(value)

    def build(self, input_shape: Any) -> None:
        self.kernel = self.add_weight(name="kernel", shape=(input_shape[-1], self.units))
        self.bias = self.add_weight(name="bias", shape=(self.units,), initializer="zeros")

    def sample(self, inputs: Any, key: kdrop.layers.NoiseKey) -> Any:
        kernels = key.bernoulli(1 - self.strength, self.kernel.shape) * self.kernel
        return self.activation(ops.einsum("bi,bio->bo", inputs, kernels) + self.bias)

    def mean(self, inputs: Any) -> Any:
        return self.activation(ops.matmul(inputs, self.kernel) * (1 - self.strength) + self.bias)

    def export(self) -> keras.Layer:
        dense = keras.layers.Dense(self.units, self.activation, name=self.name)
        dense.build((None, self.kernel.shape[0]))
        dense.set_weights([self.kernel * (1 - self.strength), self.bias])
        return dense

    def compute_output_shape(self, input_shape: Any) -> Any:
        return (input_shape[0], self.units)

    def get_config(self) -> dict[str, Any]:
        activation = keras.activations.serialize(self.activation)
        return super().get_config() | {"units": self.units, "activation": activation}
