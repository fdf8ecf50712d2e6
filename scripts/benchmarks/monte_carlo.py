"""`monte_carlo` against a compiled loop. Rewrites the table in docs/performance.md.

python -m scripts.benchmarks.monte_carlo
"""

import keras
import numpy as np
import tensorflow as tf

import kdrop
from scripts import pages
from scripts.benchmarks.racing import beside, duration, race

SAMPLES = 50


def net(dropout: type, input_rate: float) -> keras.Model:
    layers = [keras.Input((784,)), *[dropout(input_rate)] * bool(input_rate)]
    for _ in range(2):
        layers += [keras.layers.Dense(800, "sigmoid"), dropout(0.5)]
    return keras.Sequential([*layers, keras.layers.Dense(10, "softmax")])


def row(examples: int, input_rate: float) -> list[str]:
    x = np.random.default_rng(0).random((examples, 784), "float32")
    ours = net(kdrop.layers.Dropout, input_rate)
    stock = net(keras.layers.Dropout, input_rate)
    tensor = tf.constant(x)
    sample = tf.function(lambda x: stock(x, training=True))
    kernels = [
        tf.constant(layer.kernel.numpy()) for layer in stock.layers if hasattr(layer, "kernel")
    ]
    products = tf.function(lambda x: x @ kernels[0] @ kernels[1] @ kernels[2])
    contestants = {
        "kdrop": lambda: kdrop.averaging.monte_carlo(ours, x, SAMPLES),
        "loop": lambda: np.stack([sample(tensor) for _ in range(SAMPLES)]),
        "the loop's products alone": lambda: [products(tensor) for _ in range(SAMPLES)],
    }
    own, *peers = race(contestants, rounds=5, warm_up=1).values()
    return [f"{examples:,}", f"{input_rate:g}", duration(own), *(beside(s, own) for s in peers)]


if __name__ == "__main__":
    heading = ["Examples", "Input dropout", "`monte_carlo`", "The loop", "Its products alone"]
    rows = [row(examples, rate) for rate in (0.2, 0.0) for examples in (1, 100, 2000)]
    pages.publish("performance.md", "monte-carlo", heading, rows)
