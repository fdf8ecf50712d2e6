from collections.abc import Callable, Sequence
from typing import Any, final

import keras
from keras import ops

from kdrop._base import arguments
from kdrop._base.types import Tensor

_MAX_LOG_SPREAD = 8.0


@final
@keras.saving.register_keras_serializable(package="kdrop")
class MeanAndSpread(keras.layers.Layer):
    """A regression's last layer: each target's mean, and how far it strays below and above.

    The outputs are `units` means, then the logarithms of `units` spreads below them, and of as
    many above. The spreads come from a small net of their own, which reads the same inputs but
    sends no gradient back, so the means are just what a `Dense` layer would learn (Stirn et al.
    2023). A recipe trains both; in `fit`, use `loss`.

    Args:
        units: How many targets there are.
        hidden_units: The width of the spreads' net.
        **kwargs: As for any Keras layer.

    >>> head = MeanAndSpread(1)
    >>> model = keras.Sequential([keras.Input((4,)), head])
    >>> model.compile("adam", head.loss)
    >>> model.output_shape
    (None, 3)
    """

    def __init__(self, units: int, hidden_units: int = 32, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = arguments.count("units", units)
        self.hidden_units = arguments.count("hidden_units", hidden_units)

    def build(self, input_shape: Sequence[Any]) -> None:
        def dense(name: str, inputs: int, units: int) -> tuple[keras.Variable, keras.Variable]:
            kernel = self.add_weight(name=f"{name}kernel", shape=(inputs, units))
            return kernel, self.add_weight(name=f"{name}bias", shape=(units,), initializer="zeros")

        self.kernel, self.bias = dense("", input_shape[-1], self.units)
        self.hidden_kernel, self.hidden_bias = dense("hidden_", input_shape[-1], self.hidden_units)
        self.spread_kernel, self.spread_bias = dense("spread_", self.hidden_units, 2 * self.units)

    def call(self, inputs: Tensor) -> Tensor:
        mean = ops.matmul(inputs, self.kernel) + self.bias
        hidden = ops.relu(
            ops.matmul(ops.stop_gradient(inputs), self.hidden_kernel) + self.hidden_bias
        )
        return join_spreads(mean, ops.matmul(hidden, self.spread_kernel) + self.spread_bias)

    def loss(
        self,
        targets: Tensor,
        outputs: Tensor,
        mean_loss: Callable[[Tensor, Tensor], Tensor] = keras.losses.mean_squared_error,
    ) -> Tensor:
        """Train the means, and the spreads with them.

        Each side's squared spread learns twice the mean square of the residuals on that side.

        Args:
            targets: A row, or one number, for each example.
            outputs: This layer's.
            mean_loss: Of the targets and the means.

        Returns:
            The means' loss for each example. The spreads add a gradient to it, but no value.
        """
        means, log_spreads = outputs[..., : self.units], outputs[..., self.units :]
        targets = ops.reshape(ops.cast(targets, outputs.dtype), ops.shape(means))
        residuals = targets - ops.stop_gradient(means)
        sides = ops.concatenate([ops.minimum(residuals, 0), ops.maximum(residuals, 0)], axis=-1)
        spread_loss = ops.mean(ops.square(sides) * ops.exp(-2 * log_spreads) + log_spreads, axis=-1)
        return mean_loss(targets, means) + (spread_loss - ops.stop_gradient(spread_loss))

    def compute_output_shape(self, input_shape: Sequence[Any]) -> tuple[Any, ...]:
        return (*input_shape[:-1], 3 * self.units)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"units": self.units, "hidden_units": self.hidden_units}


def join_spreads(mean: Tensor, log_spreads: Tensor) -> Tensor:
    bounded = ops.tanh(log_spreads / _MAX_LOG_SPREAD) * _MAX_LOG_SPREAD
    return ops.concatenate([mean, bounded], axis=-1)
