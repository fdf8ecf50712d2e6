from typing import Literal

import numpy as np

TaskName = Literal["classification", "regression"]

_MAX_UNORDERED_CLASSES = 20
_MAX_NUMBERED_CLASSES = 1000


def guess_task(targets: np.ndarray) -> TaskName:
    """Tell classes from quantities.

    Words are classes. So are a few whole numbers, or many if they count up from 0 or 1 and are
    about equally common, which counts and marks are not.

    Args:
        targets: One for each example, or a row of them.

    Returns:
        The name of the task.

    >>> guess_task(np.arange(500) % 100), guess_task(np.arange(500) ** 2 // 2500)
    ('classification', 'regression')
    """
    if targets.dtype.kind not in "iuf":
        return "classification"
    values, counts = np.unique(targets, return_counts=True)
    is_whole = targets.size == len(targets) and (values == np.round(values)).all()
    if not is_whole or len(values) > min(_MAX_NUMBERED_CLASSES, len(targets) / 2):
        return "regression"
    counts_up = values[0] in (0, 1) and values[-1] - values[0] == len(values) - 1
    # Equally likely classes have counts whose variance is their mean.
    is_even = counts.var() < 1.5 * counts.mean() + (0.25 * counts.mean()) ** 2
    is_few = len(values) <= _MAX_UNORDERED_CLASSES
    return "classification" if is_few or (counts_up and is_even) else "regression"
