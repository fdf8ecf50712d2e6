"""Running the mean network over whole splits."""

import math
from collections.abc import Mapping

import keras
import numpy as np

from kdrop.backend import Tensor
from kdrop.data import Split
from kdrop.data.batches import Batches
from kdrop.data.preprocessing import Preprocessing
from kdrop.training.engine import Engine, Tensors
from kdrop.training.scores import Scores, score
from kdrop.training.stage import fetch_inputs

# A CPU is quickest on what fits its cache, and an accelerator on few large batches.
_ACTIVATIONS_A_BATCH = {"cpu": 2**20, "gpu": 2**24, "tpu": 2**24}


class Evaluator:
    """Predicts and scores some splits, as often as asked, counting each example once."""

    def __init__(
        self,
        engine: Engine,
        model: keras.Model,
        preprocessing: Preprocessing,
        splits: Mapping[str, Split],
        xla: bool,
    ) -> None:
        def predict(resident: Tensors, batch: Tensors) -> Tensor:
            outputs = model(fetch_inputs(preprocessing, resident, batch), training=False)
            return keras.ops.cast(outputs, "float32")

        self.splits = splits
        self._engine, self._preprocessing = engine, preprocessing
        self._predict = engine.compile_prediction(model, predict, xla)
        self._batches = {
            name: Batches(
                Split(split.inputs),
                batch_size(model, len(split), engine.devices[0]),
                engine.placement,
                1,
            )
            for name, split in splits.items()
        }
        self._resident = {name: engine.replicate(b.resident()) for name, b in self._batches.items()}

    def outputs(self, name: str) -> np.ndarray:
        batches, resident, outputs = self._batches[name], self._resident[name], None
        for step, chunk in batches.in_order():
            variants = [
                chunk if views is None else chunk | {"views": views[None]}
                for views in self._preprocessing.test_views(chunk["rows"].shape[1])
            ]
            mean = np.mean(
                [self._predict(resident, self._engine.shard(v)) for v in variants], axis=0
            )
            if outputs is None:
                outputs = np.empty((len(batches.split), *mean.shape[1:]), "float32")
            part = outputs[step * batches.batch_size :][: batches.batch_size]
            part[:] = mean[: len(part)]
        assert outputs is not None
        return outputs

    def scores(self, name: str) -> Scores:
        return score(self.outputs(name), self.splits[name].targets, self._preprocessing)


def batch_size(model: keras.Model, examples: int, device: str = "cpu") -> int:
    """Equal batches, as large as bounded memory allows."""
    tensors = keras.tree.flatten([layer.output for layer in model.layers])
    widest = max(math.prod(size or 1 for size in tensor.shape[1:]) for tensor in tensors)
    return math.ceil(
        examples / math.ceil(examples / max(1, _ACTIVATIONS_A_BATCH[device] // widest))
    )
