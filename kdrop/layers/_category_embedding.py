from collections.abc import Sequence
from typing import Any, final

import keras
import numpy as np
from keras import ops

from kdrop._base import arguments
from kdrop._base.types import Tensor


@final
@keras.saving.register_keras_serializable(package="kdrop")
class CategoryEmbedding(keras.layers.Layer):
    """Replace each of the last inputs, which is a category's index, by a learned vector.

    Args:
        category_sizes: How many values each of those inputs can have. A recipe sets it from a
            table whose `one_hot` leaves large categories as indices.
        units: The length of a vector.
        **kwargs: As for any Keras layer.

    >>> CategoryEmbedding([1000, 70], units=8)(ops.array([[0.5, 999, 3]])).shape[-1]
    17
    """

    def __init__(self, category_sizes: Sequence[int] = (), units: int = 16, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"autocast": False})  # bfloat16 would blur the indices.
        self.category_sizes = [arguments.count("category_sizes", size) for size in category_sizes]
        self.units = arguments.count("units", units)

    def build(self, input_shape: Sequence[Any]) -> None:
        if len(input_shape) != 2 or len(self.category_sizes) > input_shape[-1]:
            raise ValueError(
                "The input must have the shape (batch, features), with a feature for each of "
                f"`category_sizes`. Received: {tuple(input_shape)}"
            )
        if self.category_sizes:
            # Small, so that a category that is seldom seen says little.
            initializer = keras.initializers.RandomNormal(stddev=0.02)
            shape = (sum(self.category_sizes), self.units)
            self.embeddings = self.add_weight(shape, initializer, name="embeddings")

    def call(self, inputs: Tensor) -> Tensor:
        if not self.category_sizes:
            return ops.cast(inputs, self.compute_dtype)
        others, rows = self.split(inputs)
        vectors = ops.reshape(
            ops.take(self.embeddings, rows, axis=0), (-1, rows.shape[1] * self.units)
        )
        return ops.concatenate(
            [ops.cast(x, self.compute_dtype) for x in (others, vectors)], axis=-1
        )

    def split(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Take the indices off the end.

        Args:
            inputs: A batch.

        Returns:
            The other inputs, and each category's row in `embeddings`.
        """
        sizes = np.array(self.category_sizes, "float32")
        indices = ops.minimum(ops.maximum(inputs[:, -len(sizes) :], 0), sizes - 1)
        starts = (np.cumsum(self.category_sizes) - self.category_sizes).astype("int32")
        return inputs[:, : -len(sizes)], ops.cast(indices, "int32") + starts

    def compute_output_shape(self, input_shape: Sequence[Any]) -> tuple[Any, ...]:
        return input_shape[0], input_shape[-1] + (self.units - 1) * len(self.category_sizes)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"category_sizes": self.category_sizes, "units": self.units}
