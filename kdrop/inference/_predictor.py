"""Running the mean network over whole splits."""

import functools
from collections.abc import Mapping
from typing import Any

import keras
import numpy as np

from kdrop._base import batch_sizes
from kdrop._base.types import Tensor
from kdrop.data import Split
from kdrop.data._batches import Batches
from kdrop.data._preprocessing import Preprocessing
from kdrop.tasks._scores import Scores, score
from kdrop.training._engine import Engine, Tensors
from kdrop.training._stage import fetch_inputs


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
                max_steps=1,
            )
            for name, split in splits.items()
        }
        self._resident = {name: engine.replicate(b.resident()) for name, b in self._batches.items()}

    def outputs(self, name: str) -> np.ndarray:
        batches, resident, outputs = self._batches[name], self._resident[name], None
        for step, chunk in batches.in_order():
            predict = functools.partial(self._predict_view, resident, self._engine.shard(chunk))
            mean = self._preprocessing.mean_over_views(predict, chunk["rows"].shape[1])
            if outputs is None:
                outputs = np.empty((len(batches.split), *mean.shape[1:]), "float32")
            part = outputs[step * batches.batch_size :][: batches.batch_size]
            part[:] = mean[: len(part)]
        assert outputs is not None
        return outputs

    def scores(self, name: str) -> Scores:
        return score(self.outputs(name), self.splits[name].targets, self._preprocessing)

    def _predict_view(self, resident: Any, chunk: Any, views: np.ndarray | None) -> np.ndarray:
        placed = {} if views is None else self._engine.shard({"views": views[None]})
        return self._predict(resident, chunk | placed)


def batch_size(model: keras.Model, examples: int, device: str = "cpu") -> int:
    """Equal batches, as large as bounded memory allows."""
    tensors = keras.tree.flatten([layer.output for layer in model.layers])
    return batch_sizes.even_size(examples, batch_sizes.max_rows((t.shape for t in tensors), device))
