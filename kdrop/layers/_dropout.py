from typing import final

import keras

from kdrop.backend import Tensor
from kdrop.layers import _random as noise
from kdrop.layers._multiplicative_noise import MultiplicativeNoise


@final
@keras.saving.register_keras_serializable(package="kdrop")
class Dropout(MultiplicativeNoise):
    """Dropout as in Hinton et al. (2012).

        training:   y = x * d,  d ~ Bernoulli(1 - rate), drawn afresh for each example
        otherwise:  y = x * (1 - rate), the mean network

    Keras's own layer divides by 1 - rate in training instead, which changes what a learning rate
    or a norm bound means. The seed and the count of calls are saved with the model, so a loaded
    model goes on with the masks that it would have drawn.

    Args:
        rate: The probability of dropping a unit, in [0, 1).
        noise_shape: The mask's shape, where 1 shares it along an axis and `None` takes the input's
            size. `(None, 1, None)` gives every time step of an example the same mask.
        seed: Fixes the masks. Layers with the same seed draw the same ones.

    >>> x = keras.ops.ones((1, 4))
    >>> keras.ops.convert_to_numpy(Dropout(0.25)(x)).tolist()
    [[0.75, 0.75, 0.75, 0.75]]
    """

    @property
    def mean(self) -> float:
        return 1 - self.rate

    @staticmethod
    def factors(random_bits: Tensor, rate: float) -> Tensor:
        return noise.bernoulli(random_bits, 1 - rate)
