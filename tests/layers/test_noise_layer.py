import functools

import keras
import numpy as np
import pytest
from kdrop_example.drop_connect import DropConnect

from kdrop import averaging, testing
from kdrop.layers import NoiseKey, NoiseLayer
from tests.helpers import numpy

pytestmark = pytest.mark.portable


class Shrink(NoiseLayer):
    strength_argument = "width"

    def __init__(self, width=0.5, **kwargs):
        super().__init__(width, **kwargs)

    def sample(self, inputs, key):
        return inputs * (1 - self.strength * key.uniform(inputs.shape[1:]))

    def mean(self, inputs):
        return inputs * (1 - self.strength / 2)


class Unkeyed(Shrink):
    def sample(self, inputs, key):
        own = keras.random.normal(keras.ops.shape(inputs), dtype=key.dtype, seed=0)
        return super().sample(inputs, key) + own


class WrongExport(Shrink):
    def export(self):
        return keras.layers.Identity()


@pytest.mark.parametrize("make", [Shrink, functools.partial(DropConnect, 3, activation="relu")])
def test_a_layer_of_ones_own_keeps_the_contract(make):
    testing.check_layer(make, (5,))


@pytest.mark.parametrize(("make", "message"), [(Unkeyed, "its key's"), (WrongExport, "`export`")])
def test_the_contract_check_notices_a_faulty_one(make, message):
    with pytest.raises(AssertionError, match=message):
        testing.check_layer(make, (5,))


def test_drop_connects_mean_network_is_the_mean_of_all_its_masks():
    model, x = keras.Sequential([keras.Input((3,)), DropConnect(2, 0.3)]), np.eye(3) + 1
    ensemble = averaging.enumerate_masks(model, x)
    assert len(ensemble.weights) == 2**6
    mean = averaging.arithmetic_mean(ensemble.predictions, ensemble.weights)
    np.testing.assert_allclose(mean, numpy(model(x)), atol=1e-6)


def test_a_keys_draws_are_independent():
    key = NoiseKey(keras.ops.array([1, 1], "int32"), keras.ops.arange(200, dtype="int32"))
    draws = [numpy(key.uniform((200,))).ravel() for _ in range(3)]
    assert np.abs(np.corrcoef(draws) - np.eye(3)).max() < 4.5 / 200
