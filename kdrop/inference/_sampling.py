"""Monte Carlo on a trained model. An ensemble's members take the samples in turn."""

from typing import Any

import keras
import numpy as np

from kdrop import averaging
from kdrop._base import arguments, limits
from kdrop.averaging import Uncertainty
from kdrop.averaging._means import entropy
from kdrop.inference._ensemble import members_of
from kdrop.layers._adapters import can_sample
from kdrop.tasks import Task


def sample(model: keras.Model, x: np.ndarray, samples: int, seed: int) -> np.ndarray:
    """The outputs, of shape (samples, examples, outputs)."""
    turns = _turns(model, samples)
    if len(turns) == 1:
        return averaging.monte_carlo(turns[0][0], x, samples, seed)
    outputs = np.empty((samples, len(x), turns[0][0].output_shape[-1]), "float32")
    for turn, (member, count) in enumerate(turns):
        outputs[turn :: len(turns)] = (
            averaging.monte_carlo(member, x, count, seed * len(turns) + turn)
            if can_sample(member)
            else member.predict_on_batch(x)
        )
    return outputs


def summarize(
    model: keras.Model, task: Task, x: np.ndarray, samples: int, seed: int, first: int
) -> Uncertainty:
    """In the targets' units. `first` is the position of `x[0]` in the whole input."""
    turns, parts = _turns(model, samples), list[Any]()
    for turn, (member, count) in enumerate(turns):
        if len(turns) > 1 and not can_sample(member):
            own = member.predict_on_batch(x)
            doubt = entropy(own) if task.gives_probabilities else None
            parts.append(Uncertainty(own, 0 * own, doubt, np.zeros(len(x))))
        else:
            options: dict[str, Any] = {
                "probabilities": task.gives_probabilities,
                "first_example": first,
            }
            parts.append(
                averaging.uncertainty(member, x, count, seed * len(turns) + turn, **options)
            )

    def over_members(values: list[np.ndarray]) -> np.ndarray:
        return np.asarray(np.average(values, axis=0, weights=[count for _, count in turns]))

    mean = over_members([part.mean for part in parts])
    variance = over_members([part.sd**2 + (part.mean - mean) ** 2 for part in parts])
    sd = np.sqrt(variance[:, : task.outputs]).astype("float32") * np.asarray(task.scale)
    predictions = task.decode(mean.astype("float32"))
    if not task.gives_probabilities:
        return Uncertainty(predictions, sd, None, None)
    of_each_net = over_members(
        [np.subtract(part.entropy, part.mutual_information) for part in parts]
    )
    total = entropy(predictions)
    information = np.clip(entropy(mean) - of_each_net, 0, total)
    return Uncertainty(predictions, sd, total.astype("float32"), information.astype("float32"))


def _turns(model: keras.Model, samples: int) -> list[tuple[keras.Model, int]]:
    limits.check("samples", arguments.count("samples", samples), limits.MAX_SAMPLES)
    members = members_of(model)[:samples]
    return [
        (member, len(range(turn, samples, len(members)))) for turn, member in enumerate(members)
    ]
