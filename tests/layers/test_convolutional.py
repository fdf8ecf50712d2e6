import keras
import numpy as np
import pytest
from scipy import ndimage

from kdrop import layers
from tests.helpers import numpy

pytestmark = pytest.mark.portable

X = np.random.default_rng(0).normal(size=(2, 9, 8, 12)).astype("float32")


@pytest.mark.parametrize("padding", ["valid", "same"])
@pytest.mark.parametrize(("size", "strides"), [(3, 1), ((2, 3), 2), (1, 3), (4, (3, 2))])
def test_locally_connected_with_tied_weights_is_a_convolution(padding, size, strides):
    conv = keras.layers.Conv2D(5, size, strides, padding, bias_initializer="random_normal")
    local = layers.LocallyConnected2D(5, size, strides, padding)
    expected = numpy(conv(X))
    local.build(X.shape)
    kernel, bias = conv.get_weights()
    local.kernel.assign(np.broadcast_to(kernel.reshape(-1, 5), local.kernel.shape).copy())
    local.bias.assign(np.broadcast_to(bias, local.bias.shape).copy())
    np.testing.assert_allclose(numpy(local(X)), expected, atol=1e-5)


@pytest.mark.parametrize("beta", [0.75, 0.5])
@pytest.mark.parametrize("divide", [True, False])
def test_response_normalization(beta, divide):
    found = numpy(layers.LocalResponseNormalization(5, 0.3, beta, divide)(X))
    alpha = 0.3 / 5 if divide else 0.3
    sums = np.stack([(X[..., max(0, i - 2) : i + 3] ** 2).sum(-1) for i in range(12)], -1)
    np.testing.assert_allclose(found, X / (1 + alpha * sums) ** beta, atol=1e-5)
    if keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        np.testing.assert_allclose(found, tf.nn.lrn(X, 2, 1.0, alpha, beta), atol=1e-5)


def test_each_group_convolves_only_its_own_channels():
    layer = layers.RandomGroupConv2D(6, 3, groups=3, use_bias=False)
    found, groups = numpy(layer(X)), layer.channels_of_groups
    assert sorted(groups.ravel()) == list(range(12)) != groups.ravel().tolist()
    dense = np.zeros((3, 3, 12, 6), "float32")
    for group, channels in enumerate(groups):
        filters = slice(2 * group, 2 * group + 2)
        dense[:, :, channels, filters] = layer.kernel.numpy()[..., filters]
    np.testing.assert_allclose(found, numpy(keras.ops.conv(X, dense)), atol=1e-5)


def test_subsampling_is_a_blur_over_real_pixels():
    def blur(x):
        return ndimage.gaussian_filter(x, 4, radius=4, axes=(1, 2), mode="constant")

    expected = (blur(X) / blur(np.ones_like(X)))[:, 2::4, 2::4]
    np.testing.assert_allclose(numpy(layers.GaussianSubsampling2D()(X)), expected, atol=1e-5)
