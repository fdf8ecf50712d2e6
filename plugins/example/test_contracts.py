from kdrop_example.maxout import Maxout
from kdrop_example.spirals import Spirals

from kdrop import testing


def test_spirals():
    testing.check_light_import("datasets", "spirals")
    testing.check_dataset(Spirals(arms=4))


def test_maxout():
    testing.check_layer(Maxout, input_shape=(6,))


def test_one_thread():
    testing.check_strategy("one_thread")
