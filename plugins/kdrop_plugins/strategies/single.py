from typing import TYPE_CHECKING, final

from kdrop.training import Strategy
from kdrop_plugins.strategies import hardware

if TYPE_CHECKING:
    from kdrop.training import Engine


@final
class Single(Strategy):
    """One device under TensorFlow: a GPU if there is one."""

    device: hardware.Kind = "auto"

    def connect(self) -> "Engine":
        from kdrop.training.tensorflow_engine import TensorFlowEngine

        hardware.choose_kind(self.device)
        return TensorFlowEngine(deterministic=self.deterministic)
