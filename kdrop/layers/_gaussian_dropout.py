from typing import final

import keras

from kdrop._base.types import Tensor
from kdrop.layers._multiplicative_noise import MultiplicativeNoise, gaussian_mask
from kdrop.layers._noise_key import NoiseKey


@final
@keras.saving.register_keras_serializable(package="kdrop")
class GaussianDropout(MultiplicativeNoise):
    """Gaussian dropout as in Srivastava et al. (2014).

        training:   y = x * d,  d ~ N(1, rate / (1 - rate)), drawn afresh for each example
        otherwise:  y = x

    Args:
        rate: The drop probability of the dropout that has the same variance, in [0, 1).
        noise_shape: As for `Dropout`.
        seed: Fixes the noise.
        **kwargs: As for any Keras layer.

    >>> x = keras.ops.ones((100, 100))
    >>> round(float(keras.ops.var(GaussianDropout(0.5, seed=0)(x, training=True))), 1)
    1.0
    """

    @property
    def mean_factor(self) -> float:
        return 1.0

    def sample(self, inputs: Tensor, key: NoiseKey) -> Tensor:
        return inputs * gaussian_mask(inputs, key, self.strength, self.noise_shape)

    def export(self) -> keras.Layer:
        config = self.get_config()
        if config.pop("noise_shape") is not None:
            raise ValueError(f"Keras's GaussianDropout has no `noise_shape`, as {self.name!r} has.")
        return keras.layers.GaussianDropout.from_config(config)
