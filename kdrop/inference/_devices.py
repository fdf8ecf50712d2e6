from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from kdrop.backend import ignore_retracing_of
from kdrop.data._batches import Chunk, Placement
from kdrop.data._preprocessing import Preprocessing

# A sharded chunk of one step -> the outputs for the whole global batch
PredictFunction = Callable[[Any], np.ndarray]

ignore_retracing_of("make_predict_function")


class Devices:
    """Where a `Predictor` runs its model: here, Keras's default device. An engine has others.

    Attributes:
        kinds: Of each device, such as `["gpu", "gpu"]`, over all workers.
        eager: Skip compiling, which does not pay for a model that runs only once.
    """

    placement = Placement()
    kinds: Sequence[str] = ("cpu",)

    def __init__(self, eager: bool = False) -> None:
        self.eager = eager

    def shard(self, chunk: Chunk) -> Any:
        """Divide this worker's part of each batch among its devices."""
        return chunk

    def compile_prediction(self, model: Any, preprocessing: Preprocessing) -> PredictFunction:
        from keras import ops

        from kdrop._keras.internals import without_custom_gradients
        from kdrop.inference._forward import chunk_inputs, mean_network

        if self.eager:
            return lambda chunk: ops.convert_to_numpy(mean_network(model, preprocessing, chunk))

        def predict(chunk: Chunk) -> Any:
            with without_custom_gradients():
                return model.predict_on_batch(chunk_inputs(preprocessing, chunk))

        return predict
