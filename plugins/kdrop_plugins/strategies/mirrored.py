from typing import TYPE_CHECKING, final

from kdrop.errors import UsageError
from kdrop.training import Strategy
from kdrop_plugins.strategies import hardware

if TYPE_CHECKING:
    from kdrop.training import Engine


@final
class Mirrored(Strategy):
    """All of this machine's GPUs, or the listed devices, under TensorFlow."""

    devices: hardware.Devices | None = None

    def connect(self) -> "Engine":
        import tensorflow as tf

        from kdrop.training.tensorflow_engine import TensorFlowEngine

        gpus = [f"gpu:{n}" for n in range(len(tf.config.list_physical_devices("GPU")))]
        devices = self.devices or gpus
        if not devices:
            raise UsageError(
                "the mirrored strategy finds no GPU. Install the 'cuda' extra, or try it on "
                "virtual devices with 'strategy.devices=[cpu:0,cpu:1]'."
            )
        kind, numbers = hardware.parse(devices)
        if kind == "tpu":
            raise UsageError("the mirrored strategy is for GPUs; use strategy.name=tpu")
        if kind == "gpu":
            devices = hardware.choose_gpus(numbers)
        else:
            hardware.choose_kind("cpu")
            _split_cpu(max(numbers) + 1)
        # NCCL, the default, exists only for GPUs.
        reduction = tf.distribute.ReductionToOneDevice() if kind == "cpu" else None
        strategy = tf.distribute.MirroredStrategy(list(devices), reduction)
        return TensorFlowEngine(strategy, deterministic=self.deterministic)


def _split_cpu(count: int) -> None:
    import tensorflow as tf

    cpu = tf.config.list_physical_devices("CPU")[0]
    if len(tf.config.get_logical_device_configuration(cpu) or [cpu]) < count:
        try:
            parts = [tf.config.LogicalDeviceConfiguration() for _ in range(count)]
            tf.config.set_logical_device_configuration(cpu, parts)
        except RuntimeError:
            raise hardware.too_late("make virtual CPU devices") from None
