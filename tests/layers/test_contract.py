import functools

import pytest

from kdrop import layers, testing

pytestmark = pytest.mark.portable

EXAMPLES = {
    "CategoryEmbedding": ({"category_sizes": [3, 2], "units": 2}, (4,)),
    "FeatureScale": ({"pace": 2}, (3,)),
    "MeanAndSpread": ({"units": 2}, (3,)),
    "NumberEmbedding": ({"numbers": 2}, (3,)),
    "Dropout": ({"rate": 0.3, "noise_shape": (None, 1, None)}, (5, 4)),
    "GaussianDropout": ({"rate": 0.3, "seed": 1}, (6,)),
    "GaussianNoise": ({"stddev": 1.5}, (3, 2)),
    "GaussianSubsampling2D": ({"stride": 2, "size": 3}, (7, 6, 3)),
    "LocalResponseNormalization": ({"size": 3, "alpha": 0.5}, (4, 4, 6)),
    "LocallyConnected2D": ({"filters": 2, "kernel_size": 3, "padding": "same"}, (4, 5, 3)),
    "MeanField": ({"units": (4, 3), "steps": 2}, (5,)),
    "RandomGroupConv2D": ({"filters": 4, "kernel_size": 3, "groups": 2}, (5, 5, 6)),
}


@pytest.mark.parametrize("name", sorted({*layers.__all__} - {"NoiseKey", "NoiseLayer"}))
def test_layer_contract(name):
    arguments, input_shape = EXAMPLES[name]
    testing.check_layer(functools.partial(getattr(layers, name), **arguments), input_shape)


@pytest.mark.parametrize(
    ("name", "wrong"),
    [
        ("Dropout", {"rate": 1}),
        ("Dropout", {"rate": float("nan")}),
        ("Dropout", {"noise_shape": 3}),
        ("GaussianDropout", {"seed": "x"}),
        ("GaussianNoise", {"stddev": -1}),
        ("GaussianSubsampling2D", {"size": 4}),
        ("LocalResponseNormalization", {"alpha": -1}),
        ("LocallyConnected2D", {"kernel_size": (1, 2, 3)}),
        ("LocallyConnected2D", {"padding": "full"}),
        ("MeanField", {"steps": 0}),
    ],
)
def test_an_error_names_the_argument(name, wrong):
    with pytest.raises(ValueError, match=f"`{next(iter(wrong))}` must .* Received"):
        getattr(layers, name)(**EXAMPLES[name][0] | wrong)
