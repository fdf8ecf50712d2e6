import math
from typing import final

import keras

from kdrop.backend import Tensor
from kdrop.layers import _random as noise
from kdrop.layers._multiplicative_noise import MultiplicativeNoise


@final
@keras.saving.register_keras_serializable(package="kdrop")
class GaussianDropout(MultiplicativeNoise):
    """Gaussian dropout as in Srivastava et al. (2014).

        training:   y = x * d,  d ~ N(1, rate / (1 - rate)), drawn afresh for each example
        otherwise:  y = x

    It takes the arguments of `kdrop.layers.Dropout`.

    >>> x = keras.ops.ones((100, 100))
    >>> round(float(keras.ops.var(GaussianDropout(0.5, seed=0)(x, training=True))), 1)
    1.0
    """

    @property
    def mean(self) -> float:
        return 1.0

    @staticmethod
    def factors(random_bits: Tensor, rate: float) -> Tensor:
        return 1 + math.sqrt(rate / (1 - rate)) * noise.normal(random_bits)
