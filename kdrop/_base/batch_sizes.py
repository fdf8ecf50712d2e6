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


def round_up(size: int) -> int:
    """The next size with four significant bits, so that sizes that are close share a program.

    >>> round_up(5), round_up(1000), round_up(1025)
    (5, 1024, 1152)
    """
    step = 2 ** max(size.bit_length() - 4, 0)
    return math.ceil(size / step) * step
