from abc import abstractmethod
from typing import TYPE_CHECKING, ClassVar

from kdrop.plugins._loader import Plugin

if TYPE_CHECKING:
    from kdrop.training import Engine


class Strategy(Plugin):
    """A strategy plugin: which backend to use, and on what hardware.

    Attributes:
        backend: The Keras backend that it needs.
        deterministic: Make a GPU repeat its results to the bit, at some cost in speed.
            A CPU always does.
    """

    backend: ClassVar[str] = "tensorflow"

    deterministic: bool = False

    @abstractmethod
    def connect(self) -> "Engine":
        """Claim the hardware, or raise `UsageError`. Keras is running on `backend` by now.

        Returns:
            An engine on that hardware.
        """
