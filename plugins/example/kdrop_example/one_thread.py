from typing import Any

from kdrop.training import Strategy


class OneThread(Strategy):
    """TensorFlow on one thread, for sharing a machine."""

    def connect(self) -> Any:
        import tensorflow as tf

        from kdrop.training.tensorflow_engine import TensorFlowEngine

        tf.config.threading.set_intra_op_parallelism_threads(1)
        return TensorFlowEngine(deterministic=self.deterministic)
