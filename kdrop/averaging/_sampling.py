"""Monte Carlo dropout."""

import itertools
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np

from kdrop.averaging import _means as means
from kdrop.averaging._thinned import as_arrays, find_uses, thinned_outputs


def monte_carlo(
    model: keras.Model,
    x: Any,
    samples: int = 50,
    seed: int = 0,
    *,
    share_masks: bool = False,
    batch_size: int | None = None,
) -> np.ndarray:
    """The predictions of randomly thinned nets, of shape (samples, examples, outputs).

    Only dropout layers sample, whether kdrop's or Keras's. All else, BatchNorm included, runs as at
    test time, and the model is left unchanged. The masks do not depend on `batch_size`.

    Args:
        share_masks: Give every example the same masks, so that a sample is one thinned net.
        batch_size: The most rows, counting every sample's, to run at once.

    >>> import kdrop
    >>> model = keras.Sequential([kdrop.layers.Dropout(0.5), keras.layers.Dense(2)])
    >>> monte_carlo(model, np.ones((4, 3)), samples=10).shape
    (10, 4, 2)
    """
    x = as_arrays(x)
    masks: Any = "shared" if share_masks else "independent"
    blocks = thinned_outputs(
        model, x, find_uses(model, x), samples, masks, seed=seed, batch_size=batch_size
    )
    first = next(blocks)
    shape = (samples, len(keras.tree.flatten(x)[0]), *first.values[0].shape[2:])
    predictions = np.empty(shape, "float32")
    for block in itertools.chain([first], blocks):
        predictions[block.samples, block.examples] = block.values[0]
    return predictions


@dataclass(frozen=True)
class Uncertainty:
    """
    Attributes:
        mean, sd: Of each output, over the samples.
        entropy, mutual_information: For each example, in nats; `None` unless the outputs are
            probabilities.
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
    """A summary of `monte_carlo`'s predictions, in memory that does not grow with `samples`.

    Args:
        probabilities: Whether the outputs are; if not, there are no entropies.
        first_example: The position of `x[0]`, when a long input is passed in parts.
    """
    x = as_arrays(x)
    uses = find_uses(model, x)
    blocks = thinned_outputs(
        model, x, uses, samples, "independent", seed=seed, first_example=first_example
    )
    parts = []
    for _, group in itertools.groupby(blocks, lambda block: block.examples):
        sums: list[Any] = [0.0, 0.0, 0.0]
        for block in group:
            values = block.values[0].astype("float64")
            terms = (values, values**2, means.entropy(values) if probabilities else values[..., 0])
            sums = [total + term.sum(axis=0) for total, term in zip(sums, terms, strict=True)]
        parts.append(sums)
    mean, square, mean_entropy = (
        np.concatenate(part) / samples for part in zip(*parts, strict=True)
    )
    sd = np.sqrt(np.maximum(square - mean**2, 0))
    if not probabilities:
        return Uncertainty(mean, sd, None, None)
    entropy = means.entropy(mean)
    return Uncertainty(mean, sd, entropy, np.maximum(entropy - mean_entropy, 0))
