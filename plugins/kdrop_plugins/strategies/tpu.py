from typing import TYPE_CHECKING, final

from kdrop.errors import UsageError, summarize
from kdrop.training import Strategy

if TYPE_CHECKING:
    from kdrop.training import Engine


@final
class Tpu(Strategy):
    """The cores of a TPU, under TensorFlow.

    Attributes:
        address: `local` for the TPU of this machine, a `grpc://` address, or a Cloud TPU's name.
        zone, project: Where a named TPU is. Both are needed, or TensorFlow would ask a cloud
            metadata server.
    """

    address: str = "local"
    zone: str | None = None
    project: str | None = None

    def connect(self) -> "Engine":
        import tensorflow as tf

        from kdrop.training.tensorflow_engine import TensorFlowEngine

        named = self.address != "local" and not self.address.startswith("grpc://")
        if named and not (self.address and self.zone and self.project):
            raise UsageError("a TPU given by name needs strategy.address, .zone and .project")
        try:
            resolver = tf.distribute.cluster_resolver.TPUClusterResolver(
                tpu=self.address, zone=self.zone, project=self.project
            )
            if self.address != "local":
                tf.config.experimental_connect_to_cluster(resolver)
            if not tf.config.list_logical_devices("TPU"):
                raise ValueError("TensorFlow finds no TPU cores there")
            tf.tpu.experimental.initialize_tpu_system(resolver)
            strategy = tf.distribute.TPUStrategy(resolver)
        except (ValueError, RuntimeError, ImportError, tf.errors.OpError) as error:
            raise UsageError(f"cannot use the TPU {self.address!r}: {summarize(error)}") from error
        return TensorFlowEngine(strategy, deterministic=self.deterministic)
