from typing import Any

import keras


@keras.saving.register_keras_serializable(package="kdrop_example")
class Maxout(keras.layers.Layer):
    """The largest of each group of `pieces` units."""

    def __init__(self, pieces: int = 2, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.pieces = pieces

    def call(self, inputs: Any) -> Any:
        groups = inputs.shape[-1] // self.pieces
        return keras.ops.max(keras.ops.reshape(inputs, (-1, groups, self.pieces)), axis=-1)

    def compute_output_shape(self, input_shape: Any) -> Any:
        if input_shape[-1] % self.pieces:
            raise ValueError(f"{input_shape[-1]} units do not make groups of {self.pieces}")
        return (input_shape[0], input_shape[-1] // self.pieces)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"pieces": self.pieces}
