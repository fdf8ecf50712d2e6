from functools import partial

from kdrop_example.drop_connect import DropConnect
from kdrop_example.maxout import Maxout
from kdrop_example.spirals import Spirals

from kdrop import testing


def test_spirals():
    testing.check_light_import("datasets", "spirals")
    testing.check_dataset(Spirals(arms=4))


def test_maxout():
    testing.check_layer(Maxout, input_shape=(6,))


def test_drop_connect():
    testing.check_layer(partial(DropConnect, 5, rate=0.3, activation="tanh"), input_shape=(6,))


def test_one_thread():
    testing.check_strategy("one_thread")
