"""Starting Keras on a chosen backend, without the frameworks' start-up chatter."""

import gc
import importlib.util
import logging
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from kdrop.errors import UsageError, require_extra

# Notes and warnings from the C++ libraries, and their complaint that a CPU has no CUDA driver.
_CHATTER = re.compile(
    r"^(WARNING: All log messages before|[IW]\d{4} |To enable the following instructions"
    r"|E\d{4} .*cuInit: (UNKNOWN ERROR \(303\)|CUDA_ERROR_NO_DEVICE)"
    r"|=== Source Location Trace|\S*cuda_status\.cc:|\[Gloo\] Rank|$)"
)


# Keras and TensorFlow import these if they can, for features that the command line never uses.
_UNUSED = ("jax", "matplotlib", "pandas", "scipy", "scipy.signal", "sklearn", "IPython")
_lean = False


def prefer_lean_start() -> None:
    """Save two seconds and 300 MB. Only for a process that is kdrop's alone."""
    global _lean
    _lean = True
    ignore_retracing_of("")


def ignore_retracing_of(name: str) -> None:
    """TensorFlow mistakes compiling one function for several models for a fault."""

    def keep(record: logging.LogRecord) -> bool:
        return "tf.function retracing" not in record.getMessage() or name not in record.getMessage()

    logging.getLogger("tensorflow").addFilter(keep)


def start(backend: str | None = None) -> None:
    """Import Keras on `backend`, or on whichever is in use or installed if none is named."""
    if "keras" not in sys.modules:
        installed = "tensorflow" if importlib.util.find_spec("tensorflow") else "jax"
        chosen = backend or os.environ.get("KERAS_BACKEND") or installed
        if chosen != "tensorflow":
            require_extra(chosen, chosen, f"the {chosen} backend")
        elif installed != chosen:
            raise UsageError("TensorFlow is not installed: install it, or use strategy.name=jax")
        os.environ["KERAS_BACKEND"] = chosen
        os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
        # Without this, XLA copies each weight matrix in every step of the loop.
        add_xla_flag("xla_cpu_copy_insertion_use_region_analysis", "true")
        needed = ("jax", "scipy", "scipy.signal") if chosen != "tensorflow" else ()
        with quietly(), _lean_import(needed) if _lean else nullcontext():
            import keras

            if chosen == "tensorflow":
                import tensorflow as tf

                tf.config.list_physical_devices()  # The search for CUDA is the noisy part.

    import keras

    if backend not in (None, running := keras.backend.backend()):
        raise UsageError(
            f"this strategy runs on {backend}, but Keras was already imported on {running}. "
            f"Restart Python and set KERAS_BACKEND={backend} before importing Keras."
        )


def tensorflow_for_data() -> Any:
    """TensorFlow, for reading data. It is kept off the GPUs if another backend is to use them."""
    start()
    if "tensorflow" not in sys.modules:
        with quietly():
            import tensorflow as tf

            tf.config.set_visible_devices([], "GPU")
    return sys.modules["tensorflow"]


def add_xla_flag(name: str, value: str) -> None:
    """Set a flag for XLA, which reads them as it starts, unless the user has set it."""
    flags = os.environ.get("XLA_FLAGS", "")
    if name not in flags:
        os.environ["XLA_FLAGS"] = f"{flags} --{name}={value}".strip()


@contextmanager
def quietly() -> Iterator[None]:
    """Hold back what native code prints, then pass on to stderr all that is not chatter."""
    sys.stdout.flush()
    sys.stderr.flush()
    with tempfile.TemporaryFile("w+", errors="replace") as held:
        originals = {stream: os.dup(stream) for stream in (1, 2)}
        for stream in originals:
            os.dup2(held.fileno(), stream)
        try:
            yield
        finally:
            for stream, original in originals.items():
                os.dup2(original, stream)
                os.close(original)
            held.seek(0)
            sys.stderr.writelines(line for line in held if not _CHATTER.match(line))


@contextmanager
def _lean_import(needed: tuple[str, ...]) -> Iterator[None]:
    hidden = set(_UNUSED) - {*needed, *sys.modules}
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    # A framework's objects all live to the end, so the collector need not search them, even then.
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        for name in hidden:
            del sys.modules[name]
