"""Monte Carlo dropout."""

import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np

from kdrop.averaging import _means as means
from kdrop.averaging._thinned import Block, ThinnedNets


def monte_carlo(
    model: keras.Model,
    x: Any,
    samples: int = 50,
    seed: int = 0,
    *,
    share_masks: bool = False,
    batch_size: int | None = None,
) -> np.ndarray:
    """Predict with randomly thinned nets.

    Only noise layers sample, whether kdrop's or Keras's, and the dropout inside recurrent layers.
    All else, BatchNorm included, runs as at test time, and the model is not touched.

    Args:
        model: Any Keras model with one output.
        x: Its inputs.
        samples: How many thinned nets to run on each example.
        seed: Fixes their masks.
        share_masks: Give every example the same masks, so that a sample is one thinned net.
        batch_size: The most rows, counting every sample's, to run at once. It changes no mask.

    Returns:
        An array of shape (samples, examples, outputs).

    >>> import kdrop
    >>> model = keras.Sequential([kdrop.layers.Dropout(0.5), keras.layers.Dense(2)])
    >>> monte_carlo(model, np.ones((4, 3)), samples=10).shape
    (10, 4, 2)
    """
    nets = ThinnedNets(model, x, "shared" if share_masks else "independent")
    return nets.collect(samples, seed, batch_size=batch_size)[0]


@dataclass(frozen=True)
class Uncertainty:
    """A summary of the thinned nets' predictions.

    Attributes:
        mean: Of each output, over the samples.
        sd: Its standard deviation.
        entropy: For each example, in nats; `None` unless the outputs are probabilities.
        mutual_information: Likewise.
    """

    mean: np.ndarray
    sd: np.ndarray
    entropy: np.ndarray | None
    mutual_information: np.ndarray | None


def uncertainty(
    model: keras.Model,
    x: Any,
    samples: int = 50,
    seed: int = 0,
    *,
    probabilities: bool = True,
    first_example: int = 0,
) -> Uncertainty:
    """Summarise `monte_carlo`'s predictions, in memory that does not grow with `samples`.

    Args:
        model: Any Keras model with one output.
        x: Its inputs.
        samples: How many thinned nets to run on each example.
        seed: Fixes their masks.
        probabilities: Whether the outputs are; if not, there are no entropies.
        first_example: The position of `x[0]`, when a long input is passed in parts.

    Returns:
        The summary for each example.
    """
    blocks = ThinnedNets(model, x, "independent").blocks(samples, seed, first_example=first_example)
    return summary_of(blocks, probabilities)


def summary_of(
    blocks: Iterable[Block], probabilities: bool, decode: Callable[[Any], Any] = np.asarray
) -> Uncertainty:
    """`decode` is applied to each thinned net's outputs first."""
    parts = []
    for _, group in itertools.groupby(blocks, lambda block: block.examples):
        sums: list[Any] = [0.0, 0.0, 0.0]
        for block in group:
            values = decode(block.values[0].astype("float64"))
            terms = (values, values**2, means.entropy(values) if probabilities else values[..., 0])
            sums = [total + term.sum(axis=0) for total, term in zip(sums, terms, strict=True)]
        parts.append([total / block.samples.stop for total in sums])
    mean, square, mean_entropy = map(np.concatenate, zip(*parts, strict=True))
    sd = np.sqrt(np.maximum(square - mean**2, 0))
    if not probabilities:
        return Uncertainty(mean, sd, None, None)
    entropy = means.entropy(mean)
    return Uncertainty(mean, sd, entropy, np.maximum(entropy - mean_entropy, 0))
