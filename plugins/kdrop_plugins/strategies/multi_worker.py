import os
import socket
import time
from typing import TYPE_CHECKING, Any, Literal, final

from pydantic import BaseModel, NonNegativeInt, ValidationError

from kdrop.errors import RunError, UsageError, summarize
from kdrop.training.waiting import ending_process_after
from kdrop_plugins.strategies import hardware
from kdrop_plugins.strategies.cluster import Address, ClusterStrategy, host_and_port, listen

if TYPE_CHECKING:
    from kdrop.training import Engine

_EXAMPLE = '{"cluster": {"worker": ["a:2222", "b:2222"]}, "task": {"type": "worker", "index": 0}}'

_Job = Literal["chief", "worker"]

_joined: Any = None  # A process can join only once, but may train many times.


class _Task(BaseModel):
    type: _Job
    index: NonNegativeInt


class _Config(BaseModel):
    cluster: dict[_Job, list[Address]]
    task: _Task

    @property
    def addresses(self) -> list[str]:
        return [*self.cluster.get("chief", []), *self.cluster.get("worker", [])]

    @property
    def worker(self) -> int:
        """This task's place, with the chief, if there is one, first."""
        ahead = len(self.cluster.get("chief", [])) if self.task.type == "worker" else 0
        return ahead + self.task.index


@final
class MultiWorker(ClusterStrategy):
    """Several machines under TensorFlow, as TF_CONFIG describes them."""

    device: hardware.Kind = "auto"

    def connect(self) -> "Engine":
        from kdrop.training.tensorflow_engine import TensorFlowEngine

        global _joined
        config, kind = _read_config(), hardware.choose_kind(self.device)
        if _joined is None:
            self._wait_for_others(config)
            _joined = self._join(config, kind)
        return TensorFlowEngine(
            _joined,
            worker=config.worker,
            deterministic=self.deterministic,
            busy_seconds=self.busy_seconds,
        )

    def _wait_for_others(self, config: _Config) -> None:
        """TensorFlow's own wait has no limit and stops every thread, so it must find all there."""
        others = config.addresses
        # The others find this port open from now on: first here, then as TensorFlow's.
        with listen(others.pop(config.worker)):
            what = f"the other workers ({', '.join(others)}) to start"
            self.wait_for_start(lambda: _wait_until_open(others, self.native_start_seconds), what)

    def _join(self, config: _Config, kind: str) -> Any:
        import tensorflow as tf
        from tensorflow.python.eager import context

        # Left to choose, TensorFlow would send the gradients of GPUs through their hosts, by gRPC.
        ways = tf.distribute.experimental.CommunicationImplementation
        options = tf.distribute.experimental.CommunicationOptions(
            implementation=ways.NCCL if kind == "gpu" else ways.AUTO
        )
        try:
            # The strategy would start this service itself, but has no way to set its time limits.
            context.context().configure_coordination_service(
                service_type="standalone",
                service_leader=f"/job:{min(config.cluster)}/replica:0/task:0",
                cluster_register_timeout_in_ms=1000 * self.start_seconds,
                heartbeat_timeout_in_ms=1000 * self.silence_seconds,
            )
            with ending_process_after(self.native_start_seconds):
                return tf.distribute.MultiWorkerMirroredStrategy(communication_options=options)
        except RuntimeError:
            raise hardware.too_late("join a cluster") from None
        except tf.errors.OpError as error:
            raise RunError(f"the workers could not connect: {summarize(error)}") from error


def _wait_until_open(addresses: list[str], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while addresses and time.monotonic() < deadline:
        time.sleep(0.1)
        addresses = [address for address in addresses if not _is_open(address)]


def _is_open(address: str) -> bool:
    try:
        socket.create_connection(host_and_port(address), timeout=5).close()
    except OSError:
        return False
    return True


def _read_config() -> _Config:
    advice = f"the multi_worker strategy needs TF_CONFIG on each machine, such as {_EXAMPLE}"
    if not os.environ.get("TF_CONFIG"):
        raise UsageError(advice)
    try:
        config = _Config.model_validate_json(os.environ["TF_CONFIG"])
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(["TF_CONFIG", *map(str, problem["loc"])])
        raise UsageError(f"{place}: {problem['msg']}; {advice}") from None
    if config.task.index >= len(config.cluster.get(config.task.type, [])):
        raise UsageError(f"TF_CONFIG's cluster has no {config.task.type} {config.task.index}")
    return config
