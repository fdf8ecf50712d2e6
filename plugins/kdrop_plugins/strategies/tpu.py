from typing import TYPE_CHECKING, Literal, final

from kdrop.errors import UsageError
from kdrop_plugins.strategies.jax import Jax

if TYPE_CHECKING:
    from kdrop.training import Engine


@final
class Tpu(Jax):
    """The cores of this machine's TPU, or of a pod's, under JAX.

    Attributes:
        address, zone, project: Stored recipes list these, so they are read; but only the
            defaults can be used, since JAX cannot drive another machine's TPU.
    """

    device: Literal["tpu"] = "tpu"
    address: str = "local"
    zone: str | None = None
    project: str | None = None

    def connect(self) -> "Engine":
        if self.address != "local" or self.zone or self.project:
            raise UsageError(
                "kdrop cannot drive another machine's TPU. Run it on the TPU's own machine, with "
                "strategy.address=local strategy.zone=null strategy.project=null; on a pod, run it "
                "on every host, and add strategy.detect_cluster=true."
            )
        return super().connect()
