"""The paper's layers and those for tables, on Keras's TensorFlow, JAX and PyTorch backends."""

# First, because this runs the hook in `kdrop`, which must find no layer half imported.
import keras  # noqa: F401

from kdrop.layers._category_embedding import CategoryEmbedding
from kdrop.layers._dropout import Dropout
from kdrop.layers._feature_scale import FeatureScale
from kdrop.layers._gaussian_dropout import GaussianDropout
from kdrop.layers._gaussian_noise import GaussianNoise
from kdrop.layers._gaussian_subsampling import GaussianSubsampling2D
from kdrop.layers._local_response_normalization import LocalResponseNormalization
from kdrop.layers._locally_connected import LocallyConnected2D
from kdrop.layers._mean_and_spread import MeanAndSpread
from kdrop.layers._mean_field import MeanField
from kdrop.layers._noise_key import NoiseKey
from kdrop.layers._noise_layer import NoiseLayer
from kdrop.layers._number_embedding import NumberEmbedding
from kdrop.layers._random_group_conv import RandomGroupConv2D

__all__ = [
    "CategoryEmbedding",
    "Dropout",
    "FeatureScale",
    "GaussianDropout",
    "GaussianNoise",
    "GaussianSubsampling2D",
    "LocalResponseNormalization",
    "LocallyConnected2D",
    "MeanAndSpread",
    "MeanField",
    "NoiseKey",
    "NoiseLayer",
    "NumberEmbedding",
    "RandomGroupConv2D",
]
