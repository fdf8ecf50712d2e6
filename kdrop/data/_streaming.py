"""Reading ahead of the loop that uses the data."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from kdrop._base.cores import usable_cores

_MAX_READERS = 16


def read_ahead[T](read: Callable[[int], T], positions: Sequence[int]) -> Iterator[T]:
    """`map(read, positions)`, in order, with a few calls running ahead on other threads."""
    if len(positions) == 1:
        yield read(positions[0])
        return
    readers = min(usable_cores(), _MAX_READERS)
    pool, pending = ThreadPoolExecutor(readers), deque[Future[T]]()
    try:
        for position in positions:
            pending.append(pool.submit(read, position))
            if len(pending) > readers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
