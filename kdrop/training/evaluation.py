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

_ACTIVATIONS_A_BATCH = 2**22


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
            return model(fetch_inputs(preprocessing, resident, batch), training=False)

        self.splits = splits
        self._engine, self._preprocessing = engine, preprocessing
        self._predict = engine.compile_prediction(model, predict, xla)
        self._batches = {
            name: Batches(Split(split.inputs), batch_size(model, len(split)), engine.placement, 1)
            for name, split in splits.items()
        }
        self._resident = {name: engine.replicate(b.resident()) for name, b in self._batches.items()}

    def outputs(self, name: str) -> np.ndarray:
        batches = self._batches[name]
        parts = [
            self._predict(self._resident[name], self._engine.shard(chunk))[: batches.batch_size]
            for _, chunk in batches.in_order()
        ]
        return np.concatenate(parts)[: len(batches.split)]

    def scores(self, name: str) -> Scores:
        return score(self.outputs(name), self.splits[name].targets, self._preprocessing)


def batch_size(model: keras.Model, examples: int) -> int:
    """Equal batches, as large as bounded memory allows."""
    tensors = keras.tree.flatten([layer.output for layer in model.layers])
    widest = max(math.prod(size or 1 for size in tensor.shape[1:]) for tensor in tensors)
    return math.ceil(examples / math.ceil(examples / max(1, _ACTIVATIONS_A_BATCH // widest)))
