from typing import Any, final

import keras
from keras import ops

from kdrop._base.types import Tensor
from kdrop.layers._noise_key import NoiseKey
from kdrop.layers._noise_layer import NoiseLayer


@final
@keras.saving.register_keras_serializable(package="kdrop")
class GaussianNoise(NoiseLayer):
    """Additive noise. Unlike dropout, it reaches units whose value is 0.

        training:   y = x + n,  n ~ N(0, stddev^2), drawn afresh for each example
        otherwise:  y = x

    Args:
        stddev: Of the noise; 0 or more.
        seed: Fixes the noise.
        **kwargs: As for any Keras layer.

    >>> noisy = GaussianNoise(2.0, seed=0)(ops.zeros((100, 100)), training=True)
    >>> round(float(ops.std(noisy)), 1)
    2.0
    """

    strength_argument = "stddev"

    def __init__(self, stddev: float, seed: int | None = None, **kwargs: Any) -> None:
        super().__init__(stddev, seed, **kwargs)

    def sample(self, inputs: Tensor, key: NoiseKey) -> Tensor:
        return inputs + key.normal(ops.shape(inputs)[1:], stddev=self.strength)

    def export(self) -> keras.Layer:
        config = self.get_config()
        if config["stddev"] > 1:  # Keras's layer refuses that.
            return keras.layers.Identity(name=self.name, dtype=self.dtype_policy)
        return keras.layers.GaussianNoise.from_config(config)
