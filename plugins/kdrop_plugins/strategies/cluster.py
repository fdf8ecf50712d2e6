"""What the strategies with several processes share: their addresses, and how long they wait."""

import socket
from collections.abc import Callable
from typing import Annotated

from pydantic import AfterValidator, PositiveInt

from kdrop.errors import UsageError
from kdrop.training import Strategy
from kdrop.training.waiting import BUSY_SECONDS, wait_for


def _check_address(address: str) -> str:
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and 0 < int(port) < 2**16):
        raise ValueError(f"expected host:port, not {address!r}")
    return address


Address = Annotated[str, AfterValidator(_check_address)]


class ClusterStrategy(Strategy):
    """A strategy that may span several processes.

    Attributes:
        start_seconds: How long to wait for the others to start.
        silence_seconds: How long one may be silent before the others stop.
        busy_seconds: How long to wait for one that is alive, but reading its data or saving.
    """

    start_seconds: PositiveInt = 300
    silence_seconds: PositiveInt = 30
    busy_seconds: PositiveInt = BUSY_SECONDS

    @property
    def native_start_seconds(self) -> int:
        """The backend's own limit, which it may enforce by aborting, and so must come second."""
        return self.start_seconds + 10

    def wait_for_start[T](self, join: Callable[[], T], what: str) -> T:
        advice = "Check that all are running and reachable, or raise strategy.start_seconds."
        return wait_for(join, what=what, seconds=self.start_seconds, advice=advice)


def host_and_port(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    return host.strip("[]"), int(port)


def is_loopback(address: str) -> bool:
    return address.startswith(("localhost:", "127."))


def listen(address: str) -> socket.socket:
    """Open this process's own port. A backend that finds it taken may crash."""
    host, port = host_and_port(address)
    both = socket.has_dualstack_ipv6() and not is_loopback(address)
    try:
        return socket.create_server(
            (host if is_loopback(address) else "", port),
            family=socket.AF_INET6 if both else socket.AF_INET,
            dualstack_ipv6=both,
            backlog=socket.SOMAXCONN,
        )
    except OSError as error:
        raise UsageError(f"cannot listen at {address}: {error.strerror}") from error
