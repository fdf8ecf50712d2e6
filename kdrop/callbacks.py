"""Max-norm, and schedules for the momentum and the dropout rate, for anyone's `model.fit`."""

from collections.abc import Callable, Sequence
from typing import Any, final

import keras

from kdrop import constraints
from kdrop._keras.graph import all_layers
from kdrop._keras.kernels import kernels, output_layers
from kdrop.layers import NoiseLayer
from kdrop.layers._multiplicative_noise import MultiplicativeNoise
from kdrop.optimizers import SGD

Logs = dict[str, Any] | None


@final
class MaxNorm(keras.callbacks.Callback):
    """Project each hidden unit's incoming weights onto a ball after every update.

    A batch callback fires only once per `steps_per_execution`, so this one puts a constraint on
    each kernel for as long as `fit` lasts. A kernel whose layer has a `kdrop.constraints.MaxNorm`
    keeps that bound instead. Any other constraint runs first, and any other bound holds too.

    Args:
        length: The bound on a unit's |w|.
        squared_length: The bound on |w|^2; 15 in Hinton et al. (2012). Give this or `length`.
        output_layer: Bound the output units too.
        biases: Hold the size of each bias to the same bound.
        layers: Bound these layers, and those inside them, instead of the hidden ones.

    >>> import numpy as np
    >>> model = keras.Sequential([keras.layers.Dense(3), keras.layers.Dense(1)])
    >>> model.compile(SGD(0.1), "mse")
    >>> _ = model.fit(np.ones((4, 9)), np.ones(4), callbacks=[MaxNorm(length=0.5)], verbose=0)
    >>> bool(np.linalg.norm(model.get_weights()[0], axis=0).max() < 0.50001)
    True
    """

    def __init__(
        self,
        *,
        length: float | None = None,
        squared_length: float | None = None,
        output_layer: bool = False,
        biases: bool = False,
        layers: Sequence[keras.Layer] | None = None,
    ) -> None:
        super().__init__()
        bound = constraints.MaxNorm(length=length, squared_length=squared_length)
        self.squared_length = bound.squared_length
        self.output_layer = output_layer
        self.biases = biases
        self.layers = layers

    def install(self, model: keras.Model) -> None:
        """Constrain a model for good, as a training loop of your own needs.

        Args:
            model: A built model.
        """
        self._add_bounds(model, lasting=True)
        model.train_function = None  # A traced step would ignore the new constraints.

    def on_train_begin(self, logs: Logs = None) -> None:
        model: Any = self.model
        if not isinstance(model.make_train_function, _Undo):
            model.__dict__["make_train_function"] = _Undo(model)
        if model.built:
            self._add_bounds(model, lasting=False)
        else:
            self._add_bounds_once_built(model)
        model.make_train_function(force=True)

    def on_train_end(self, logs: Logs = None) -> None:
        self.model.make_train_function()  # Runs the `_Undo`.

    def _add_bounds(self, model: keras.Model, *, lasting: bool) -> None:
        bounded = [found for layer in self.layers or [model] for found in kernels(layer)]
        if self.biases:
            weights = [w for layer in self.layers or [model] for w in layer.trainable_weights]
            bounded += [(weight, ()) for weight in weights if weight.name == "bias"]
        if not (self.layers or self.output_layer):
            spared = {id(w) for layer in output_layers(model) for w in layer.weights}
            bounded = [(kernel, axes) for kernel, axes in bounded if id(kernel) not in spared]
        if not bounded:
            raise ValueError(
                "MaxNorm found no hidden layer with a kernel. "
                "Set `output_layer` to bound the output units."
            )
        for kernel, axes in bounded:
            if isinstance(kernel.constraint, constraints.MaxNorm):
                continue
            if not isinstance(kernel.constraint, _Bounds):
                kernel.constraint = _Bounds(kernel.constraint, axes)
            bounds = kernel.constraint
            (bounds.lasting if lasting else bounds.for_this_fit).append(self.squared_length)

    def _add_bounds_once_built(self, model: keras.Model) -> None:
        """On TensorFlow, `fit` makes missing weights in its first step, as it does the slots."""
        optimizer, build = model.optimizer, model.optimizer.build

        def build_and_bound(variables: Sequence[keras.Variable]) -> None:
            optimizer.build = build
            build(variables)
            self._add_bounds(model, lasting=False)

        optimizer.build = build_and_bound


@final
class _Bounds(keras.constraints.Constraint):
    """A weight's own constraint, and then the tightest of the callbacks' squared lengths."""

    def __init__(self, own: Callable[[Any], Any] | None, axes: tuple[int, ...]) -> None:
        self.own, self.axes = own, axes
        self.lasting: list[float] = []
        self.for_this_fit: list[float] = []

    @property
    def squared_length(self) -> float:
        return min(self.lasting + self.for_this_fit)

    def __call__(self, weights: Any) -> Any:
        bound = constraints.MaxNorm(squared_length=self.squared_length, axis=self.axes)
        return bound(self.own(weights) if self.own else weights)


@final
class _Undo:
    """Stands in for a model's `make_train_function`, to take away the last `fit`'s bounds.

    An interrupted `fit` tells no callback, but the next one begins by calling this.
    """

    def __init__(self, model: keras.Model) -> None:
        self.model, self.make = model, model.make_train_function

    def __call__(self, force: bool = False) -> None:
        if not force:
            for weight in self.model.weights:
                if isinstance(bounds := weight.constraint, _Bounds):
                    bounds.for_this_fit.clear()
                    weight.constraint = bounds if bounds.lasting else bounds.own
            del self.model.__dict__["make_train_function"]
        self.make(force=True)


@final
class MomentumScheduler(keras.callbacks.Callback):
    """Set the momentum of `kdrop.optimizers.SGD` to `schedule(epoch)` as each epoch begins.

    The value appears in the logs as `momentum`.

    Args:
        schedule: A function of the epoch, counted from 0, such as one of `kdrop.schedules`.
    """

    def __init__(self, schedule: Callable[[int], float]) -> None:
        super().__init__()
        self.schedule = _checked(schedule)

    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None:
        self._optimizer().momentum = self.schedule(epoch)

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        if logs is not None:
            logs["momentum"] = float(self._optimizer().momentum.numpy())

    def _optimizer(self) -> SGD:
        # Keras wraps the optimiser to scale the loss in float16.
        optimizer = getattr(self.model.optimizer, "inner_optimizer", self.model.optimizer)
        if not isinstance(optimizer, SGD):
            raise TypeError(
                "MomentumScheduler needs kdrop.optimizers.SGD: Keras's optimisers ignore a change "
                f"of momentum once compiled. Received: {type(optimizer).__module__}."
                f"{type(optimizer).__name__}"
            )
        return optimizer


@final
class DropoutScheduler(keras.callbacks.Callback):
    """Set the rate of dropout layers to `schedule(epoch)` as each epoch begins.

    The step is not compiled again. The layers keep the last rate, for the mean network and when
    they are saved. The value appears in the logs as `dropout_rate`.

    Args:
        schedule: A function of the epoch, counted from 0, such as one of `kdrop.schedules`.
        layers: The `kdrop.layers.NoiseLayer`s whose strength to set. By default, every one of
            kdrop's `Dropout` and `GaussianDropout` layers in the model.

    >>> import kdrop, numpy as np
    >>> model = keras.Sequential([kdrop.layers.Dropout(0.5), keras.layers.Dense(1)])
    >>> model.compile("sgd", "mse")
    >>> scheduler = DropoutScheduler(kdrop.schedules.LinearDecay(initial=0.5, epochs=2))
    >>> _ = model.fit(np.ones((4, 3)), np.ones(4), epochs=2, callbacks=[scheduler], verbose=0)
    >>> model.layers[0].rate
    0.25
    """

    def __init__(
        self, schedule: Callable[[int], float], layers: Sequence[NoiseLayer] | None = None
    ) -> None:
        super().__init__()
        self.schedule, self.layers = _checked(schedule), layers

    def on_train_begin(self, logs: Logs = None) -> None:
        model, layers = self.model, self._scheduled_layers()
        if not layers or not all(isinstance(layer, NoiseLayer) for layer in layers):
            raise TypeError(
                "DropoutScheduler needs kdrop's noise layers, such as kdrop.layers.Dropout: "
                "Keras's own ignore a change of rate once compiled."
            )
        variables = len(model.variables)
        for layer in layers:
            layer.make_adjustable()
        if len(model.variables) > variables:  # What is traced by now has the rates built in.
            model.make_train_function(force=True)
            model.test_function = model.predict_function = None

    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None:
        self._rate = self.schedule(epoch)
        for layer in self._scheduled_layers():
            layer.strength = self._rate

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        if logs is not None:
            logs["dropout_rate"] = self._rate

    def _scheduled_layers(self) -> Sequence[NoiseLayer]:
        found = [x for x in all_layers(self.model) if isinstance(x, MultiplicativeNoise)]
        return found if self.layers is None else self.layers


def _checked(schedule: Callable[[int], float]) -> Callable[[int], float]:
    if not callable(schedule):
        raise TypeError(f"`schedule` must be a function of the epoch. Received: {schedule!r}")
    return schedule
