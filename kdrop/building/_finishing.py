"""What is fitted to held-out predictions, once the net is trained."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from kdrop.data._preparation import PreparedData
from kdrop.errors import Diverged
from kdrop.inference import Preprocessing
from kdrop.recipe import Recipe
from kdrop.tasks import Outcome


def finished_preprocessing(
    recipe: Recipe, data: PreparedData, outputs: Mapping[str, np.ndarray]
) -> Preprocessing:
    """`outputs` are by split. Only those for validation are fitted to."""
    if not all(np.isfinite(own).all() for own in outputs.values()):
        raise Diverged("the model's outputs are not finite; try a lower learning rate")
    preprocessing, task = data.preprocessing, data.preprocessing.task
    if "validation" not in outputs:
        return preprocessing
    held_out, own = data.splits["validation"], outputs["validation"]
    fitted = preprocessing.source.calibrate(data.raw["validation"], own, preprocessing.fitted)
    if threshold := recipe.training.threshold:
        task = task.with_threshold(
            threshold, Outcome(task, own, held_out.targets, held_out.weights)
        )
    return replace(preprocessing, fitted=fitted, task=task)
