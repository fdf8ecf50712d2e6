import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_lock = threading.Lock()
# For each attribute, its original value and then its replacements, by who asked for them.
_values: dict[tuple[int, str], dict[object, Any]] = {}


@contextmanager
def replaced(owner: Any, name: str, value: Any) -> Iterator[None]:
    """Give a library's attribute another value for a while, where it has no setting for it.

    The original comes back when the last thread has left, in whatever order they leave.
    """
    attribute, request = (id(owner), name), object()
    with _lock:
        values = _values.setdefault(attribute, {None: getattr(owner, name)})
        values[request] = value
        setattr(owner, name, value)
    try:
        yield
    finally:
        with _lock:
            del values[request]
            setattr(owner, name, [*values.values()][-1])
            if len(values) == 1:
                del _values[attribute]
