"""How many examples to run through a net at once, where the answer does not depend on it."""

import math
from collections.abc import Iterable, Sequence

# A CPU is quickest on what fits its cache, and an accelerator on few large batches.
_ACTIVATIONS_PER_BATCH = {"cpu": 2**22, "gpu": 2**24, "tpu": 2**24}


def max_rows(shapes: Iterable[Sequence[int | None]], device: str = "cpu") -> int:
    """The largest batch for a net whose activations have these shapes, batch axis first."""
    widest = max(math.prod(size or 1 for size in shape[1:]) for shape in shapes)
    return max(1, _ACTIVATIONS_PER_BATCH[device] // widest)


def even_size(total: int, limit: int) -> int:
    """The size that cuts `total` into the fewest parts of at most `limit`, with the least padding.

    >>> even_size(100, 30)
    25
    """
    return math.ceil(total / math.ceil(total / limit))
