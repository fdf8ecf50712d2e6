from collections.abc import Iterable

import numpy as np


def mean_and_spread(blocks: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and standard deviation, in one pass. A constant column's spread is 1."""
    count, mean, squares = 0, np.array(0.0), np.array(0.0)
    for block in blocks:
        values = block.astype("float64")
        shift, share = values.mean(axis=0) - mean, len(values) / (count + len(values))
        squares = squares + (values.var(axis=0) * len(values) + shift**2 * count * share)
        mean = mean + shift * share
        count += len(values)
    spread = np.sqrt(squares / count)
    return mean, np.where(spread > 1e-14 * np.abs(mean), spread, 1)
