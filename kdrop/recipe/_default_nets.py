"""The net and the training that `kdrop init` proposes, by the data's size and shape alone."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from kdrop.data._preparation import PreparedData
from kdrop.recipe import _tree as tree
from kdrop.tasks import Task

_MIN_STEPS, _MAX_ROWS_SEEN = 800, 6_000_000
_DENSE = """\
model:
  layers:
{first}    - Dense: {{units: 256, activation: relu}}
    - Dropout: {{rate: {rate}}}
    - Dense: {{units: 256, activation: relu}}
    - Dropout: {{rate: {rate}}}
"""
_CONVOLUTIONAL = """\
# Set mirror and ten_crop to false if left and right differ, as in writing.
augmentation: {{crop: {crop}, mirror: true, ten_crop: true}}
model:
  layers:
    - Conv2D: {{filters: 32, kernel_size: 3, padding: same, activation: relu}}
    - MaxPooling2D
    - Conv2D: {{filters: 64, kernel_size: 3, padding: same, activation: relu}}
    - MaxPooling2D
    - Conv2D: {{filters: 128, kernel_size: 3, padding: same, activation: relu}}
    - GlobalAveragePooling2D
    - Dense: {{units: 256, activation: relu}}
    - Dropout: {{rate: 0.5}}
"""
_TRAINING = """\
training:
  epochs: 300  # At most.
  batch_size: {batch_size}
  optimizer: Adam
  learning_rate: 0.001
  max_norm: {{squared_length: 15}}
  early_stopping: {{patience: {patience}, monitor: loss}}  # Keeps the best epoch.
"""
_TABLE = """\
# The nets train side by side. Each holds out its own fold, on which it finds its best epoch.
ensemble: {{folds: {folds}}}
model:
  layers:
{embeddings}    - FeatureScale: {{{scaling}}}
    - &dense {{Dense: {{units: 128, kernel_initializer: he_normal}}}}
    - RMSNormalization
    - Activation: {{activation: silu}}
    - &dropout
      Dropout: {{rate: {{CosineDecay: {{initial: {rate}, epochs: {epochs}, flat: {flat}}}}}}}
    - *dense
    - RMSNormalization
    - Activation: {{activation: silu}}
    - *dropout
{output}training:
  epochs: {epochs}  # The two schedules have the same number; change all three together.
  batch_size: {batch_size}
  optimizer: {{AdamW: {{beta_2: 0.95, weight_decay: 0.2, use_ema: true, ema_momentum: 0.98}}}}
  learning_rate: {{CosineDecay: {{initial: {learning_rate}, epochs: {epochs}, warmup: {warmup}}}}}
  early_stopping: {{patience: {patience}, monitor: loss}}
"""
# Classes overfit sooner than numbers do.
_TABLE_SETTINGS = {
    "classification": {"scaling": "pace: 40, l1: 0.005", "rate": 0.15, "learning_rate": 0.004},
    "regression": {"scaling": "pace: 20", "rate": 0.05, "learning_rate": 0.008},
}


def default_settings(data: PreparedData, split: Mapping[str, Any]) -> str:
    """All of a recipe but its `data`, as commented YAML. `split` has what the data calls for."""
    signature, task = data.preprocessing.signature, data.preprocessing.task
    if signature.numbers is not None:
        return _split(split) + _for_table(data)
    examples = len(data.splits["train"])
    training = _TRAINING.format(
        batch_size=min(max(16, 2 ** round(math.log2(examples / 200))), 512),
        patience=30 if examples < 2000 else 10,
    )
    split = split if "validation" in data.splits else {"validation": 0.1, **split}
    return _split(split) + _model(signature.input_shape, task) + training


def _for_table(data: PreparedData) -> str:
    signature, task = data.preprocessing.signature, data.preprocessing.task
    folds = min(5, data.pool.count_groups())
    rows = len(data.splits["train"]) * (folds - 1) / folds
    largest = 256 if rows < 100_000 else 1024
    batch_size = int(np.clip(2 ** round(math.log2(rows / 50)), 32 if rows < 1000 else 64, largest))
    # Enough steps for a small table, and few enough passes for a large one to take minutes.
    epochs = round(np.clip(_MIN_STEPS / math.ceil(rows / batch_size), 40, 200))
    epochs = round(np.clip(_MAX_ROWS_SEEN / rows, 4, epochs))
    embeddings = ["CategoryEmbedding"] if signature.category_sizes else []
    embeddings += ["NumberEmbedding"] if signature.numbers else []
    return _TABLE.format(
        folds=folds,
        embeddings="".join(f"    - {name}\n" for name in embeddings),
        **_TABLE_SETTINGS[task.name],
        output=_output(task),
        epochs=epochs,
        flat=epochs // 2,
        warmup=max(1, epochs // 20),
        patience=max(3, epochs // (2 if rows < 4000 else 4)),
        batch_size=batch_size,
    )


def _split(split: Mapping[str, Any]) -> str:
    return tree.dump({"split": dict(split)}) if split else ""


def _output(task: Task) -> str:
    return f"    - {task.output_layer.format(units=task.outputs)}\n"


def _model(shape: tuple[int, ...], task: Task) -> str:
    output = _output(task)
    if len(shape) == 3 and shape[2] == 3 and min(shape[:2]) >= 16:
        return _CONVOLUTIONAL.format(crop=min(shape[:2]) * 7 // 8) + output
    input_rate, rate = task.starter_rates
    first = "    - Flatten\n" if len(shape) > 1 else ""
    if input_rate and math.prod(shape) > 200:  # Inputs can be dropped only where there are many.
        first += f"    - Dropout: {{rate: {input_rate}}}\n"
    return _DENSE.format(first=first, rate=rate) + output
