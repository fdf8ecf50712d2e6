"""The nets of training.py: the paper's, and everyday ones that nobody tuned kdrop for."""

import shutil
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

ON_GPU = bool(shutil.which("nvidia-smi"))


@dataclass(frozen=True)
class Net:
    recipe: str
    shape: tuple[int, ...]
    classes: int
    batch_size: int
    steps: int
    contestants: str
    layers: str = ""  # In place of the recipe's. Such a net trains by Adam, with no bound.

    @property
    def takes_indices(self) -> bool:
        return self.layers.startswith("Embedding")

    def data(self) -> tuple[np.ndarray, np.ndarray]:
        rng, count = np.random.default_rng(0), self.batch_size * self.steps
        return rng.integers(0, 256, (count, *self.shape), "uint8"), np.arange(count) % self.classes

    def overrides(self) -> list[str]:
        changes = ["augmentation=null"] if self.recipe == "imagenet" else []
        if self.layers:
            changes += [
                f"model.layers=[{self.layers}, Dense: {{activation: softmax}}]",
                "training={optimizer: Adam, momentum: null, max_norm: null}",
            ]
        return [
            *changes,
            "training.learning_rate=0.001",
            f"training.batch_size={self.batch_size}",
            f"model.layers.-1.units={self.classes}",
        ]

    def model(self, *overrides: str) -> Any:
        from kdrop.building._model import build
        from kdrop.data import Signature
        from kdrop.recipe import load_recipe

        recipe = load_recipe(self.recipe, [*self.overrides(), *overrides])
        return build(recipe, Signature(self.shape, self.classes)).model


_DENSE = "kdrop kdrop-jax keras-tf keras-jax torch peak"
_TUNED = "keras-tf-tuned keras-jax-tuned torch-compiled"
_EVERY_WAY = f"{_DENSE} {_TUNED} kdrop-train library-tf library-jax"
_CONVOLUTIONAL = "kdrop kdrop-bf16 keras-tf keras-tf-bf16 keras-jax torch torch-bf16 peak peak-bf16"
NETS = {
    "mnist-1200": Net("mnist-1200", (28, 28, 1), 10, 100, 600, _EVERY_WAY),
    "reuters": Net("reuters", (2000,), 50, 100, 100, _DENSE),
    "cifar10": Net("cifar10", (32, 32, 3), 10, 128, 10, _CONVOLUTIONAL),
    "imagenet": Net("imagenet", (224, 224, 3), 5, 128, 1, "kdrop keras-tf keras-jax peak"),
    "rbm": Net("mnist-dbn", (784,), 10, 100, 600, "kdrop scikit-learn"),
}

_HIDDEN = "Dense: {units: 256}, BatchNormalization, ReLU"
_WORDS = "Embedding: {input_dim: 256, output_dim: 32}"
_STAGE = "Conv2D: {{filters: {}, kernel_size: 3, padding: same, activation: relu}}".format
_SMALL = "Dense: {units: 64, activation: relu}, Dropout: {rate: 0.2}"
_FILTERS = "Conv1D: {filters: 32, kernel_size: 5, activation: relu}"
# For each: an example's shape, the steps in an epoch, and the layers before the softmax.
_EVERYDAY = {
    "small-dense": ((30,), 1000, f"{_SMALL}, {_SMALL}"),
    "batch-norm": ((100,), 300, f"{_HIDDEN}, Dropout: {{rate: 0.3}}, {_HIDDEN}"),
    "stock-noise": ((100,), 300, f"keras.GaussianNoise: {{stddev: 0.1}}, {_HIDDEN}, {_HIDDEN}"),
    "conv1d": (
        (128, 8),
        100,
        f"{_FILTERS}, MaxPooling1D, {_FILTERS}, GlobalAveragePooling1D, Dropout: {{rate: 0.3}}",
    ),
    "gru": ((50, 8), 40, "GRU: {units: 64}, Dropout: {rate: 0.3}"),
    "lstm": ((50, 8), 40, "LSTM: {units: 64}, Dropout: {rate: 0.3}"),
    "embedding": ((100,), 300, f"{_WORDS}, GlobalAveragePooling1D, {_SMALL}"),
    "images": (
        (32, 32, 3),
        20,
        f"{_STAGE(32)}, MaxPooling2D, {_STAGE(64)}, MaxPooling2D, {_STAGE(128)}, "
        "GlobalAveragePooling2D, Dense: {units: 256, activation: relu}, Dropout: {rate: 0.5}",
    ),
}
EVERYDAY = {
    name: Net("quickstart", shape, 10, 64, steps, "kdrop keras-tf keras-jax", layers)
    for name, (shape, steps, layers) in _EVERYDAY.items()
}
NETS |= EVERYDAY
if ON_GPU:
    del NETS["rbm"]  # Its only peer has no use for a GPU.
    for name, net in NETS.items():
        graphed = " torch-graph" if "torch" in net.contestants else ""
        # An epoch has to outlast what it costs to begin one.
        steps = min(10 * net.steps, 600)
        NETS[name] = replace(net, steps=steps, contestants=net.contestants + graphed)
