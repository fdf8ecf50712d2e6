import math
from collections.abc import Sequence
from typing import Any, final

import keras
from keras import activations, constraints, initializers, ops, regularizers

from kdrop._base import arguments
from kdrop._base.types import Tensor


@final
@keras.saving.register_keras_serializable(package="kdrop")
class LocallyConnected2D(keras.layers.Layer):
    """A convolution without weight sharing: each position has its own filters and biases.

        y[i, j, f] = activation(patch(i, j) . kernel[i, j, :, f] + bias[i, j, f])

    Channels come last. A patch is flattened in the order (row, column, channel). For max-norm, a
    unit is one filter at one position.

    Args:
        filters: How many there are at each position.
        kernel_size: A patch's height and width.
        strides: The steps between positions.
        padding: `valid` or `same`.
        activation: Applied last.
        use_bias: Whether each filter has a bias at each position.
        kernel_initializer: It sees a patch's size as the fan-in.
        bias_initializer: As for `keras.layers.Conv2D`.
        kernel_regularizer: Likewise.
        kernel_constraint: Likewise.
        **kwargs: As for any Keras layer.

    >>> LocallyConnected2D(16, 3, padding="same")(ops.zeros((1, 4, 4, 64))).shape == (1, 4, 4, 16)
    True
    """

    def __init__(
        self,
        filters: int,
        kernel_size: int | Sequence[int],
        strides: int | Sequence[int] = 1,
        padding: str = "valid",
        activation: Any = None,
        use_bias: bool = True,
        kernel_initializer: Any = "glorot_uniform",
        bias_initializer: Any = "zeros",
        kernel_regularizer: Any = None,
        kernel_constraint: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if padding not in ("valid", "same"):
            raise ValueError(f"`padding` must be 'valid' or 'same'. Received: padding={padding!r}")
        self.filters = arguments.count("filters", filters)
        self.kernel_size = arguments.pair("kernel_size", kernel_size)
        self.strides = arguments.pair("strides", strides)
        self.padding = padding
        self.activation = activations.get(activation)
        self.use_bias = use_bias
        self.kernel_initializer = initializers.get(kernel_initializer)
        self.bias_initializer = initializers.get(bias_initializer)
        self.kernel_regularizer = regularizers.get(kernel_regularizer)
        self.kernel_constraint = constraints.get(kernel_constraint)

    def build(self, input_shape: Sequence[int]) -> None:
        _, rows, columns, _ = self.compute_output_shape(input_shape)
        patch = math.prod(self.kernel_size) * input_shape[-1]

        def initialize(shape: Sequence[int], dtype: str) -> Tensor:
            # As a matrix, so that an initialiser sees a patch's size as the fan-in.
            flat = self.kernel_initializer((patch, rows * columns * self.filters), dtype)
            return ops.moveaxis(ops.reshape(flat, (patch, rows, columns, self.filters)), 0, 2)

        self.kernel = self.add_weight(
            name="kernel",
            shape=(rows, columns, patch, self.filters),
            initializer=initialize,
            regularizer=self.kernel_regularizer,
            constraint=self.kernel_constraint,
        )
        self.kernel.unit_axes = (2,)
        if self.use_bias:
            shape = (rows, columns, self.filters)
            self.bias = self.add_weight(name="bias", shape=shape, initializer=self.bias_initializer)

    def call(self, inputs: Tensor) -> Tensor:
        outputs = ops.einsum("bijp,ijpf->bijf", self.patches(inputs), self.kernel)
        return self.activation(ops.add(outputs, self.bias) if self.use_bias else outputs)

    def compute_output_shape(self, input_shape: Sequence[Any]) -> tuple[Any, ...]:
        sizes = arguments.image_shape(input_shape)[:2]
        lost = [size - 1 for size in self.kernel_size] if self.padding == "valid" else [0, 0]
        positions = [
            math.ceil((n - k) / s) for n, k, s in zip(sizes, lost, self.strides, strict=True)
        ]
        if min(positions) < 1:
            raise ValueError(f"`kernel_size` {self.kernel_size} does not fit an input of {sizes}")
        return (input_shape[0], *positions, self.filters)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "filters": self.filters,
            "kernel_size": self.kernel_size,
            "strides": self.strides,
            "padding": self.padding,
            "activation": activations.serialize(self.activation),
            "use_bias": self.use_bias,
            "kernel_initializer": initializers.serialize(self.kernel_initializer),
            "bias_initializer": initializers.serialize(self.bias_initializer),
            "kernel_regularizer": regularizers.serialize(self.kernel_regularizer),
            "kernel_constraint": constraints.serialize(self.kernel_constraint),
        }

    def patches(self, inputs: Tensor) -> Tensor:
        """Cut out each position's patch, from shifted copies, which are cheap on every backend.

        Args:
            inputs: A batch of images.

        Returns:
            A tensor of shape (batch, rows, columns, a patch's values).
        """
        (height, width), (down, across) = self.kernel_size, self.strides
        rows, columns = self.kernel.shape[:2]
        row_span, column_span = (rows - 1) * down + 1, (columns - 1) * across + 1
        missing = (
            row_span + height - 1 - inputs.shape[1],
            column_span + width - 1 - inputs.shape[2],
        )
        borders = [(max(n, 0) // 2, (max(n, 0) + 1) // 2) for n in missing]
        padded = ops.pad(inputs, [(0, 0), *borders, (0, 0)])
        # Plain slices, since the gradient of a strided one is several times slower on TensorFlow.
        batch = -1 if inputs.shape[0] is None else inputs.shape[0]
        size = (batch, row_span, column_span, inputs.shape[-1])
        shifted = [
            ops.slice(padded, (0, i, j, 0), size) for i in range(height) for j in range(width)
        ]
        patches = ops.concatenate(shifted, axis=-1)
        return patches if self.strides == (1, 1) else patches[:, ::down, ::across]
