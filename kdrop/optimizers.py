"""The paper's optimiser."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, final

import keras
from keras import ops

from kdrop import constraints
from kdrop._keras.internals import CoupledDecayOptimizer
from kdrop._keras.kernels import unit_axes
from kdrop.errors import suggest
from kdrop.schedules import Schedule

_SETTINGS = ("rate_scale", "weight_decay", "max_norm")


@final
@keras.saving.register_keras_serializable(package="kdrop")
class SGD(CoupledDecayOptimizer):
    """Gradient descent with the momentum of Hinton et al. (2012), appendix A.1.

        v <- m v - (1 - m) rate (g + weight_decay w)
        w <- w + v

    Args:
        learning_rate: A number, or one of Keras's per-step schedules.
        momentum: m. It lives in a variable, so assigning to `optimizer.momentum` takes effect
            in a compiled step too.
        dampened: `False` leaves out the factor (1 - m), as the paper's convnets do.
        weight_decay: Goes through the velocity, unlike the decoupled decay of Keras's optimisers.
        per_weight: Settings for single weights: `rate_scale`, `weight_decay`, and `max_norm`,
            which holds the arguments of `kdrop.constraints.MaxNorm`, and holds beside any
            other constraint. A key is a weight's name (`"bias"`), a layer's (`"conv1"`) or both
            (`"conv1/kernel"`). Where keys overlap, the one with more parts wins, and then the
            later one.
        name: The optimiser's name.
        **kwargs: As for any Keras optimiser.

    >>> weight = keras.Variable([1.0], name="bias")
    >>> optimizer = SGD(learning_rate=1.0, momentum=0.5, per_weight={"bias": {"rate_scale": 2}})
    >>> optimizer.apply([ops.array([0.25])], [weight])
    >>> weight.numpy().tolist()
    [0.75]
    """

    def __init__(
        self,
        learning_rate: Any = 0.01,
        momentum: float = 0.0,
        *,
        dampened: bool = True,
        weight_decay: float | None = None,
        per_weight: Mapping[str, Mapping[str, Any]] | None = None,
        name: str = "SGD",
        **kwargs: Any,
    ) -> None:
        if isinstance(learning_rate, Schedule):
            learning_rate()  # Raises, explaining where an epoch schedule belongs.
        if isinstance(learning_rate, int | float):
            learning_rate = _checked("learning_rate", learning_rate)
        if weight_decay is not None:
            weight_decay = _checked("weight_decay", weight_decay)
        super().__init__(learning_rate, weight_decay=weight_decay, name=name, **kwargs)
        self.dampened = dampened
        self.per_weight = {key: _checked_settings(key, s) for key, s in (per_weight or {}).items()}
        self._momentum = self.add_variable((), name="momentum", dtype="float32")
        self.momentum = momentum

    @property
    def momentum(self) -> Any:
        """The variable that holds m. Assign a number to change it."""
        return self._momentum

    @momentum.setter
    def momentum(self, value: float) -> None:
        self._momentum.assign(_checked("momentum", value, below=1))

    def build(self, variables: Sequence[keras.Variable]) -> None:
        if self.built:
            return
        for key in self.per_weight:
            if not any(_matches(key, variable) for variable in variables):
                names = ["/".join(variable.path.split("/")[-2:]) for variable in variables]
                raise ValueError(f"`per_weight` key {key!r} names no weight{suggest(key, names)}")
        super().build(variables)
        self._velocities = self.add_optimizer_variables(variables, "velocity")
        self._settings = [self._settings_for(variable) for variable in variables]
        self._bounds = [self.bound_of(variable) for variable in variables]

    def bound_of(self, variable: keras.Variable) -> "constraints.MaxNorm | None":
        """Look up the bound that `per_weight` puts on a weight.

        Args:
            variable: One of the model's.

        Returns:
            The bound, if there is one.
        """
        arguments = self._settings_for(variable).get("max_norm")
        return (
            constraints.MaxNorm(**{"axis": unit_axes(variable)} | arguments) if arguments else None
        )

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        index = self._index_of(variable)
        velocity, settings = self._velocities[index], self._settings[index]
        momentum = ops.cast(self._momentum, variable.dtype)
        rate = ops.cast(learning_rate, variable.dtype) * settings["rate_scale"]
        if self.dampened:
            rate = rate * (1 - momentum)
        gradient = ops.cast(ops.convert_to_tensor(gradient, sparse=False), variable.dtype)
        if settings["weight_decay"]:
            gradient = gradient + ops.multiply(variable, settings["weight_decay"])
        step = ops.multiply(velocity, momentum) - gradient * rate
        self.assign(velocity, step)
        if bound := self._bounds[index]:
            self.assign(variable, bound(ops.add(variable, step)))
        else:
            self.assign_add(variable, step)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "momentum": float(self._momentum.numpy()),
            "dampened": self.dampened,
            "per_weight": {key: dict(settings) for key, settings in self.per_weight.items()},
        }

    def _settings_for(self, variable: keras.Variable) -> dict[str, Any]:
        settings = {"rate_scale": 1.0, "weight_decay": self._decay_of(variable)}
        for key in sorted(self.per_weight, key=lambda key: key.count("/")):
            if _matches(key, variable):
                settings |= self.per_weight[key]
        return settings


def _matches(key: str, variable: keras.Variable) -> bool:
    return f"/{key}/" in f"/{variable.path}/"


def _checked(name: str, value: Any, below: float = math.inf) -> float:
    if isinstance(value, bool | str) or callable(value) or not 0 <= value < below:
        raise ValueError(f"`{name}` must be a number in [0, {below}). Received: {name}={value!r}")
    return float(value)


def _checked_settings(key: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    for name, value in settings.items():
        if name not in _SETTINGS:
            raise ValueError(
                f"`per_weight[{key!r}]` has no setting {name!r}{suggest(name, _SETTINGS)}"
            )
        if name == "max_norm":
            constraints.MaxNorm(**value)
        else:
            _checked(name, value)
    return dict(settings)
