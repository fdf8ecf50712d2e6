"""The paper's layers, for Keras's TensorFlow, JAX and PyTorch backends."""

# First, because this runs the hook in `kdrop`, which must find no layer half imported.
import keras  # noqa: F401

from kdrop.layers._dropout import Dropout
from kdrop.layers._gaussian_dropout import GaussianDropout
from kdrop.layers._gaussian_noise import GaussianNoise
from kdrop.layers._gaussian_subsampling import GaussianSubsampling2D
from kdrop.layers._local_response_normalization import LocalResponseNormalization
from kdrop.layers._locally_connected import LocallyConnected2D
from kdrop.layers._mean_field import MeanField
from kdrop.layers._noise_key import NoiseKey
from kdrop.layers._noise_layer import NoiseLayer
from kdrop.layers._random_group_conv import RandomGroupConv2D

__all__ = [
    "Dropout",
    "GaussianDropout",
    "GaussianNoise",
    "GaussianSubsampling2D",
    "LocalResponseNormalization",
    "LocallyConnected2D",
    "MeanField",
    "NoiseKey",
    "NoiseLayer",
    "RandomGroupConv2D",
]
