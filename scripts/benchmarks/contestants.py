"""The contestants of training.py. Each trains one net, and waits for its turn between epochs."""

import importlib.util
import itertools
import math
import os
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from scripts.benchmarks.nets import NETS, Net

Pause = Callable[[], None]

_PEAK_SIDE = 1536


def run_kdrop(net: Net, epochs: int, pause: Pause, *overrides: str, whole: bool = False) -> None:
    """`kdrop.train`. Only if `whole` does it also evaluate and save, which no peer does."""
    import kdrop.backend

    class Pausing(kdrop.training.Listener):
        def on_epoch_end(self, trainer: Any, record: Any) -> None:
            pause()

    x, y = net.data()
    data = f"data-{os.getpid()}.npz"
    tested = len(x) // 6 if whole else 2  # MNIST's proportion.
    np.savez(data, x=x, y=y, x_test=x[:tested], y_test=y[:tested])
    scaling = "none" if net.takes_indices else "unit"
    changes = [
        f"data={{name: arrays, path: {data}, scaling: {scaling}}}",
        f"training.epochs={epochs}",
    ]
    if kdrop.backend.in_use() == "jax":
        changes += ["strategy.name=jax"]
    if not whole:
        changes += ["training.evaluate_every=1000000", "training.checkpoint_seconds=1000000"]
    if net.recipe == "mnist-dbn":
        changes += [f"pretraining.rbms.0.epochs={epochs}"]
    changes = [*net.overrides(), *changes, *overrides]
    kdrop.train(net.recipe, changes, quiet=True, listeners=[Pausing()])


def run_keras(
    net: Net, epochs: int, pause: Pause, backend: str, *overrides: str, **tuning: Any
) -> None:
    """Stock `fit`, `Dropout`, `MaxNorm` and `SGD`; kdrop's layers only where Keras has none."""
    os.environ["KERAS_BACKEND"] = backend
    import keras

    import kdrop

    def stock(layer: Any) -> Any:
        config = layer.get_config()
        if isinstance(layer, keras.layers.GaussianNoise):
            return keras.layers.GaussianNoise(layer.stddev)
        if isinstance(layer, kdrop.layers.Dropout):
            return keras.layers.Dropout(layer.rate, dtype=layer.dtype_policy)
        if isinstance(layer, kdrop.layers.LocalResponseNormalization) and backend == "tensorflow":
            import tensorflow as tf

            settings = (layer.size // 2, 1.0, layer.alpha / layer.size, layer.beta)
            return keras.layers.Lambda(lambda x: tf.nn.lrn(x, *settings), dtype="float32")
        if hasattr(layer, "kernel") and layer.kernel.constraint:
            config["kernel_constraint"] = keras.constraints.MaxNorm(
                15**0.5, [*range(layer.kernel.ndim - 1)]
            )
        return type(layer).from_config(config)

    model = keras.models.clone_model(net.model(*overrides), clone_function=stock)
    optimizer = keras.optimizers.Adam() if net.layers else keras.optimizers.SGD(0.001, 0.9)
    model.compile(optimizer, "sparse_categorical_crossentropy", **tuning)
    _fit(model, net, epochs, pause)


def run_library(net: Net, epochs: int, pause: Pause, backend: str) -> None:
    """Stock `fit`, with kdrop's layers, optimiser and callbacks."""
    os.environ["KERAS_BACKEND"] = backend
    import kdrop

    model = net.model("training.max_norm=null")
    model.compile(kdrop.optimizers.SGD(0.001), "sparse_categorical_crossentropy")
    bound = kdrop.callbacks.MaxNorm(squared_length=15, output_layer=True)
    _fit(model, net, epochs, pause, bound, kdrop.callbacks.MomentumScheduler(lambda _: 0.9))


def _fit(model: Any, net: Net, epochs: int, pause: Pause, *callbacks: Any) -> None:
    import keras

    x, y = net.data()
    turn = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: pause())
    model.fit(
        x if net.takes_indices else x / np.float32(255),
        y,
        net.batch_size,
        epochs,
        verbose=0,
        callbacks=[*callbacks, turn],
    )


def run_peak(net: Net, epochs: int, pause: Pause, dtype: str = "float32") -> None:
    """No training: as many multiplications as the net's epoch has, in large square products."""
    from kdrop import backend

    backend.start()
    from keras import ops

    forward = [
        math.prod(layer.kernel.shape)
        * (math.prod(layer.output.shape[1:-1]) if "Conv" in type(layer).__name__ else 1)
        for layer in net.model().layers
        if hasattr(layer, "kernel")
    ]
    # The backward pass is twice the forward one, except that the input needs no gradient.
    multiplications = (3 * sum(forward) - forward[0]) * net.batch_size * net.steps
    square = ops.ones((_PEAK_SIDE, _PEAK_SIDE), dtype)
    for _ in range(epochs):
        for _ in range(round(multiplications / _PEAK_SIDE**3)):
            product = ops.matmul(square, square)
        ops.convert_to_numpy(product[0, 0])
        pause()


def run_torch(
    net: Net,
    epochs: int,
    pause: Pause,
    compiled: bool = False,
    graphed: bool = False,
    bf16: bool = False,
) -> None:
    import torch
    from torch import nn

    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.backends.cuda.matmul.allow_tf32 = True
    x, y = (torch.as_tensor(array, device=device) for array in net.data())
    if net.recipe == "cifar10":
        model = _torch_cifar().to(device, memory_format=torch.channels_last)
        x = x.permute(0, 3, 1, 2)
        bounded = []
    else:
        sizes = [
            x[0].numel(),
            *((2000, 1000) if net.recipe == "reuters" else (1200, 1200)),
            net.classes,
        ]
        first, second, last = bounded = [nn.Linear(a, b) for a, b in itertools.pairwise(sizes)]
        hidden = [
            nn.Dropout(0.2),
            first,
            nn.Sigmoid(),
            nn.Dropout(0.5),
            second,
            nn.Sigmoid(),
            nn.Dropout(0.5),
        ]
        model = nn.Sequential(nn.Flatten(), *hidden, last).to(device)
    optimizer = torch.optim.SGD(model.parameters(), 0.001, 0.9, fused=True)

    def loss_of(rows: Any) -> Any:
        with torch.autocast(device, torch.bfloat16, enabled=bf16):
            return nn.functional.cross_entropy(model(x[rows] / 255), y[rows])

    @torch.no_grad()
    def project() -> None:
        for layer in bounded:
            layer.weight.mul_((15**0.5 / layer.weight.norm(dim=1, keepdim=True)).clamp(max=1))

    if compiled:
        loss_of = torch.compile(loss_of, mode="reduce-overhead" if device == "cuda" else None)
        project = torch.compile(project)

    def step(rows: Any) -> Any:
        optimizer.zero_grad()
        (loss := loss_of(rows)).backward()
        optimizer.step()
        project()
        return loss.detach()

    run = _as_cuda_graph(step, net.batch_size) if graphed else step
    for _ in range(epochs):
        for rows in torch.randperm(len(x), device=device).split(net.batch_size):
            loss = run(rows)
        loss.item()
        pause()


def _as_cuda_graph(step: Callable[[Any], Any], batch_size: int) -> Callable[[Any], Any]:
    import torch

    own_rows, graph = torch.arange(batch_size, device="cuda"), torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):  # What is made on first use cannot be captured.
        for _ in range(3):
            step(own_rows)
    torch.cuda.synchronize()
    with torch.cuda.graph(graph):
        loss = step(own_rows)

    def replay(rows: Any) -> Any:
        own_rows.copy_(rows)
        graph.replay()
        return loss

    return replay


def _torch_cifar() -> Any:
    import torch
    from torch import nn

    class Local(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.kernel = nn.Parameter(0.04 * torch.randn(16, 576, 16))
            self.bias = nn.Parameter(torch.ones(16, 16))

        def forward(self, x: Any) -> Any:
            patches = nn.functional.unfold(x, 3, padding=1)
            return torch.einsum("bpl,lpf->blf", patches, self.kernel) + self.bias

    def block(channels: int, pool: Any) -> list[Any]:
        return [nn.Conv2d(channels, 64, 5, padding=2), nn.ReLU(), pool(3, 2, ceil_mode=True)]

    norm = nn.LocalResponseNorm(9, 0.001, 0.75)
    trunk = [
        *block(3, nn.MaxPool2d),
        norm,
        *block(64, nn.AvgPool2d),
        norm,
        *block(64, nn.AvgPool2d),
    ]
    return nn.Sequential(
        *trunk, Local(), nn.ReLU(), nn.Dropout(0.5), nn.Flatten(), nn.Linear(256, 10)
    )


def run_scikit_learn(net: Net, epochs: int, pause: Pause) -> None:
    from sklearn.neural_network import BernoulliRBM

    x = net.data()[0] / np.float32(255)
    for _ in range(epochs):
        BernoulliRBM(500, batch_size=net.batch_size, n_iter=1).fit(x)
        pause()


def _with(run: Callable[..., None], *extra: Any, **options: Any) -> Callable[..., None]:
    return lambda *common: run(*common, *extra, **options)


class Contestant(NamedTuple):
    label: str
    needs: str
    run: Callable[..., None]

    @property
    def is_installed(self) -> bool:
        return all(map(importlib.util.find_spec, self.needs.split()))


_BF16, _TF = "training.precision=bfloat16", "tensorflow"
CONTESTANTS = {
    "kdrop": Contestant("kdrop", "keras", run_kdrop),
    "kdrop-train": Contestant(
        "kdrop, evaluating and saving", "keras", _with(run_kdrop, whole=True)
    ),
    # Without TensorFlow, "kdrop" is on JAX already.
    "kdrop-jax": Contestant("kdrop on JAX", f"jax {_TF}", _with(run_kdrop, "strategy.name=jax")),
    "kdrop-bf16": Contestant("kdrop in bfloat16", "keras", _with(run_kdrop, _BF16)),
    "keras-tf": Contestant("Keras on TensorFlow", _TF, _with(run_keras, _TF)),
    "keras-tf-tuned": Contestant(
        "Keras on TensorFlow, with XLA and 100 steps per call",
        _TF,
        _with(run_keras, _TF, steps_per_execution=100, jit_compile=True),
    ),
    "keras-tf-bf16": Contestant(
        "Keras on TensorFlow in bfloat16", _TF, _with(run_keras, _TF, _BF16)
    ),
    "keras-jax": Contestant("Keras on JAX", "jax", _with(run_keras, "jax")),
    "keras-jax-tuned": Contestant(
        "Keras on JAX, with 100 steps per call",
        "jax",
        _with(run_keras, "jax", steps_per_execution=100),
    ),
    "torch": Contestant("PyTorch", "torch", run_torch),
    "torch-compiled": Contestant("PyTorch, compiled", "torch", _with(run_torch, compiled=True)),
    "torch-graph": Contestant(
        "PyTorch, with the step captured by hand as a CUDA graph",
        "torch",
        _with(run_torch, graphed=True),
    ),
    "torch-bf16": Contestant("PyTorch in bfloat16", "torch", _with(run_torch, bf16=True)),
    "scikit-learn": Contestant("scikit-learn's `BernoulliRBM`", "sklearn", run_scikit_learn),
    "library-tf": Contestant("kdrop's parts in `fit` on TensorFlow", _TF, _with(run_library, _TF)),
    "library-jax": Contestant("kdrop's parts in `fit` on JAX", "jax", _with(run_library, "jax")),
    "peak": Contestant("The multiplications alone", "keras", run_peak),
    "peak-bf16": Contestant(
        "The multiplications alone, in bfloat16", "keras", _with(run_peak, "bfloat16")
    ),
}


def main(net: str, name: str, epochs: str) -> None:
    def pause() -> None:
        nonlocal began
        print(time.perf_counter() - began, flush=True)
        input()
        began = time.perf_counter()

    input()
    began = time.perf_counter()
    CONTESTANTS[name].run(NETS[net], int(epochs), pause)


if __name__ == "__main__":
    main(*sys.argv[1:])
