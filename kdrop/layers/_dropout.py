from typing import final

import keras

from kdrop._base.types import Tensor
from kdrop.layers._multiplicative_noise import MultiplicativeNoise, dropout_mask, masked
from kdrop.layers._noise_key import NoiseKey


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
        **kwargs: As for any Keras layer.

    >>> x = keras.ops.ones((1, 4))
    >>> keras.ops.convert_to_numpy(Dropout(0.25)(x)).tolist()
    [[0.75, 0.75, 0.75, 0.75]]
    """

    @property
    def mean_factor(self) -> float:
        return 1 - self.rate

    def sample(self, inputs: Tensor, key: NoiseKey) -> Tensor:
        return masked(inputs, dropout_mask(inputs, key, self.strength, self.noise_shape))

    def mean(self, inputs: Tensor) -> Tensor:
        return inputs * (1 - self.strength)

    def export(self) -> keras.Layer:
        if not self.rate:
            return self.inverted()
        rescaling = keras.layers.Rescaling(self.mean_factor, dtype=self.dtype_policy)
        return keras.Sequential([self.inverted(), rescaling], name=self.name)

    def inverted(self) -> keras.Layer:
        """Give Keras's layer, which stands for this one if the keep probability goes elsewhere.

        Returns:
            A `keras.layers.Dropout` with the same settings.
        """
        return keras.layers.Dropout.from_config(self.get_config())
