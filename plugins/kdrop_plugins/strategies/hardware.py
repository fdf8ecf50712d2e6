"""What the strategies share: naming devices, and finding them under TensorFlow."""

import re
import shutil
import warnings
from collections.abc import Sequence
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

    if wanted == "gpu":
        require_gpus([0])
    gpus = tf.config.list_physical_devices("GPU")
    if wanted == "cpu" and tf.config.get_visible_devices("GPU"):
        try:
            tf.config.set_visible_devices([], "GPU")
        except RuntimeError:
            raise too_late("hide the GPUs") from None
    if wanted == "auto" and not gpus:
        warn_of_unused_gpu("cuda")
    return "gpu" if gpus and wanted != "cpu" else "cpu"


def require_gpus(numbers: Sequence[int]) -> None:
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
