"""Starting Keras on a chosen backend, without the frameworks' start-up chatter."""

import gc
import importlib.util
import logging
import os
import platform
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import Any

from kdrop._base.native_output import quietly
from kdrop.errors import UsageError, require_extra

# XLA aborts on a flag that it does not know, so one is set only for releases known to have it.
_LAST_WITH_KNOWN_FLAGS = {"tensorflow": (2, 22), "jax": (0, 12)}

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


def in_use() -> str:
    """The backend that Keras runs on, or that `start` would choose."""
    if "keras" in sys.modules:
        return str(sys.modules["keras"].backend.backend())
    installed = "tensorflow" if importlib.util.find_spec("tensorflow") else "jax"
    return os.environ.get("KERAS_BACKEND") or installed


def start(backend: str | None = None) -> None:
    """Import Keras on `backend`, or on whichever is in use or installed if none is named."""
    # Both backends would take nearly all of a GPU's memory, and leave none for a second command.
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    if platform.machine() == "x86_64":
        # TensorFlow uses oneDNN only with the newest instructions, but it gains with AVX2 too.
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    if "keras" not in sys.modules:
        chosen = backend or in_use()
        if chosen != "tensorflow":
            require_extra(chosen, chosen, f"the {chosen} backend")
        elif not importlib.util.find_spec("tensorflow"):
            raise UsageError("TensorFlow is not installed: install it, or use strategy.name=jax")
        os.environ["KERAS_BACKEND"] = chosen
        # Only in a warning does TensorFlow say why it cannot use a GPU.
        os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "1" if shutil.which("nvidia-smi") else "2")
        needed = ("jax", "scipy", "scipy.signal") if chosen != "tensorflow" else ()
        with quietly(), _lean_import(needed) if _lean else nullcontext():
            import keras

            _avoid_copying_weights(chosen)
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
    if not _is_set(name):
        os.environ["XLA_FLAGS"] = f"{os.environ.get('XLA_FLAGS', '')} --{name}={value}".strip()


def usable_xla_flags(backend: str, flags: Mapping[str, Any]) -> dict[str, Any]:
    """Those that the user has not set, if the imported backend is known to have them."""
    if backend not in _LAST_WITH_KNOWN_FLAGS:
        return {}
    major, minor, *_ = sys.modules[backend].__version__.split(".")
    if (int(major), int(minor)) > _LAST_WITH_KNOWN_FLAGS[backend]:
        return {}
    return {name: value for name, value in flags.items() if not _is_set(name)}


def _is_set(flag: str) -> bool:
    return flag in os.environ.get("XLA_FLAGS", "")


def _avoid_copying_weights(backend: str) -> None:
    """Without this, XLA copies each weight matrix in every step of the loop on a CPU."""
    flag = "xla_cpu_copy_insertion_use_region_analysis"
    if usable_xla_flags(backend, {flag: "true"}):
        add_xla_flag(flag, "true")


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
