from abc import abstractmethod
from typing import TYPE_CHECKING, ClassVar

from kdrop.plugins._loader import Plugin

if TYPE_CHECKING:
    from kdrop.training._engine import Engine


class Strategy(Plugin):
    """A strategy plugin: which backend to use, and on what hardware.

    Attributes:
        deterministic: Make a GPU repeat its results to the bit, at some cost in speed.
            A CPU always does.
    """

    backend: ClassVar[str] = "tensorflow"

    deterministic: bool = False

    @abstractmethod
    def connect(self) -> "Engine":
        """Claim the hardware, or raise `UsageError`. Keras is running on `backend` by now."""
