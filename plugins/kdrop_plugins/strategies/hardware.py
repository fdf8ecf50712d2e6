"""What the strategies share: naming devices, and finding them under TensorFlow."""

import re
import shutil
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from kdrop.errors import UsageError


def _check_devices(names: tuple[str, ...]) -> tuple[str, ...]:
    names = tuple(name.lower().removeprefix("/") for name in names)
    for name in names:
        if not re.fullmatch(r"(cpu|gpu|tpu):\d{1,2}", name):
            raise ValueError(f"expected devices such as gpu:0 or cpu:1, not {name!r}")
    if len(set(names)) < len(names) or len({name[:3] for name in names}) > 1:
        raise ValueError("list each device once, and only one kind of device")
    return names


Devices = Annotated[tuple[str, ...], Field(min_length=1), AfterValidator(_check_devices)]
Kind = Literal["auto", "cpu", "gpu"]


def parse(devices: Sequence[str]) -> tuple[str, list[int]]:
    """The devices' one kind, and their numbers."""
    return devices[0][:3], [int(name[4:]) for name in devices]


def choose_kind(wanted: Kind) -> str:
    """`cpu` or `gpu`, with TensorFlow set up to use only that."""
    import tensorflow as tf

    if wanted == "cpu":
        try:
            tf.config.set_visible_devices([], "GPU")
        except RuntimeError:
            raise too_late("hide the GPUs") from None
    if wanted == "gpu":
        _require_gpus([0])
    if tf.config.get_visible_devices("GPU"):
        return "gpu"
    if wanted == "gpu":
        raise too_late("use a GPU that was hidden")
    if wanted == "auto" and not tf.config.list_physical_devices("GPU"):
        warn_of_unused_gpu("cuda")
    return "cpu"


def choose_gpus(numbers: Sequence[int]) -> list[str]:
    """Hide the other GPUs, where TensorFlow would take memory. Returns the new names of these."""
    import tensorflow as tf

    _require_gpus(numbers)
    gpus = tf.config.list_physical_devices("GPU")
    with suppress(RuntimeError):  # Once TensorFlow has started, those that it sees may still do.
        tf.config.set_visible_devices([gpus[n] for n in sorted(numbers)], "GPU")
    visible = tf.config.get_visible_devices("GPU")
    if any(gpus[n] not in visible for n in numbers):
        raise too_late("use a GPU that was hidden")
    return [f"gpu:{visible.index(gpus[n])}" for n in numbers]


def _require_gpus(numbers: Sequence[int]) -> None:
    import tensorflow as tf

    found = len(tf.config.list_physical_devices("GPU"))
    if max(numbers) >= found:
        raise UsageError(
            f"the strategy needs gpu:{max(numbers)}, but TensorFlow finds {found} GPUs. "
            "On a machine with NVIDIA GPUs, install the 'cuda' extra."
        )


def warn_of_unused_gpu(extra: str) -> None:
    if shutil.which("nvidia-smi"):
        message = f"training on the CPU; to use an NVIDIA GPU, install the {extra!r} extra"
        warnings.warn(message, stacklevel=1)


def too_late(action: str) -> UsageError:
    return UsageError(
        f"cannot {action} once the backend has started. Run this strategy in a new Python process."
    )
