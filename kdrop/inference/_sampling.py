"""Monte Carlo on a trained model. An ensemble's members take the samples in turn."""

from collections.abc import Iterable
from typing import Any

import keras
import numpy as np

from kdrop import averaging
from kdrop._base import arguments, limits
from kdrop.averaging import Uncertainty
from kdrop.averaging._means import entropy
from kdrop.averaging._sampling import summary_of
from kdrop.averaging._thinned import Block, ThinnedNets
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

    def centred(outputs: np.ndarray) -> Any:  # Squares of large targets would lose their spread.
        return task.decode(outputs) - task.offset

    for turn, (member, count) in enumerate(turns):
        blocks: Iterable[Block]
        if len(turns) > 1 and not can_sample(member):
            blocks = [Block(slice(0, 1), slice(0, len(x)), [member.predict_on_batch(x)[None]])]
        else:
            nets = ThinnedNets(member, x, "independent")
            blocks = nets.blocks(count, seed * len(turns) + turn, first_example=first)
        parts.append(summary_of(blocks, task.gives_probabilities, centred))

    def over_members(values: list[np.ndarray]) -> np.ndarray:
        return np.asarray(np.average(values, axis=0, weights=[count for _, count in turns]))

    mean = over_members([part.mean for part in parts])
    sd = np.sqrt(over_members([part.sd**2 + (part.mean - mean) ** 2 for part in parts]))
    if not task.gives_probabilities:
        return Uncertainty(mean + task.offset, sd, None, None)
    total = entropy(mean)
    of_each_net = over_members([part.entropy - part.mutual_information for part in parts])
    information = np.maximum(total - of_each_net, 0)
    return Uncertainty(*(own.astype("float32") for own in (mean, sd, total, information)))


def _turns(model: keras.Model, samples: int) -> list[tuple[keras.Model, int]]:
    limits.check("samples", arguments.count("samples", samples), limits.MAX_SAMPLES)
    members = members_of(model)[:samples]
    return [
        (member, len(range(turn, samples, len(members)))) for turn, member in enumerate(members)
    ]
