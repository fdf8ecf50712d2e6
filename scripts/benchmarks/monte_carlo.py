"""Time `monte_carlo` against a compiled loop: python scripts/benchmarks/monte_carlo.py"""

import statistics
import time

import keras
import numpy as np
import tensorflow as tf

import kdrop

SAMPLES = 50


def net(dropout: type, input_rate: float) -> keras.Model:
    layers = [keras.Input((784,)), *[dropout(input_rate)] * bool(input_rate)]
    for _ in range(2):
        layers += [keras.layers.Dense(800, "sigmoid"), dropout(0.5)]
    return keras.Sequential([*layers, keras.layers.Dense(10, "softmax")])


def race(examples: int, input_rate: float) -> dict[str, float]:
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
    seconds: dict[str, list[float]] = {name: [] for name in contestants}
    for _ in range(6):
        for name, run in contestants.items():
            began = time.perf_counter()
            run()
            seconds[name].append(time.perf_counter() - began)
    return {name: statistics.median(times[1:]) for name, times in seconds.items()}


if __name__ == "__main__":
    for input_rate in (0.2, 0.0):
        for examples in (1, 100, 2000):
            times = "; ".join(
                f"{name} {1000 * s:.1f} ms" for name, s in race(examples, input_rate).items()
            )
            print(f"{examples} examples, input dropout {input_rate}: {times}", flush=True)
