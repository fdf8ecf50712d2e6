"""The paper's layers, for Keras's TensorFlow, JAX and PyTorch backends."""

from kdrop.layers.dropout import Dropout
from kdrop.layers.gaussian_dropout import GaussianDropout

__all__ = ["Dropout", "GaussianDropout"]
