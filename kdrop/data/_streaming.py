"""Reading ahead of the training loop, on tf.data's threads."""

import os
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from kdrop import backend

T = TypeVar("T")

_MAX_READERS = 16


def read_ahead(read: Callable[[int], T], positions: range) -> Iterator[T]:
    """`map(read, positions)`, in order, with a few calls running ahead in parallel."""
    tf = backend.tensorflow_for_data()
    # Results pass beside the pipeline, so that arrays are not copied and errors keep their type.
    results: dict[int, Any] = {}

    def fetch(position: Any) -> Any:
        try:
            results[int(position)] = read(int(position))
        except Exception as error:
            results[int(position)] = error
        return position

    readers = min(os.cpu_count() or 1, _MAX_READERS)
    with tf.device("CPU"):
        pipeline = tf.data.Dataset.range(positions.start, positions.stop, positions.step).map(
            tf.autograph.experimental.do_not_convert(
                lambda position: tf.numpy_function(fetch, [position], tf.int64)
            ),
            num_parallel_calls=readers,
        )
    for position in pipeline.as_numpy_iterator():
        result = results.pop(int(position))
        if isinstance(result, Exception):
            raise result
        yield result
