import functools
import os
from typing import TYPE_CHECKING, Any, Literal, final

from pydantic import BaseModel, NonNegativeInt, PositiveInt, ValidationError

from kdrop.errors import RunError, UsageError, summarize
from kdrop.training import Strategy
from kdrop_plugins.strategies import hardware

if TYPE_CHECKING:
    from kdrop.training import Engine

_EXAMPLE = '{"cluster": {"worker": ["a:2222", "b:2222"]}, "task": {"type": "worker", "index": 0}}'

_Job = Literal["chief", "worker"]


class _Task(BaseModel):
    type: _Job
    index: NonNegativeInt


class _Config(BaseModel):
    cluster: dict[_Job, list[str]]
    task: _Task

    @property
    def worker(self) -> int:
        """This task's place, with the chief, if there is one, first."""
        ahead = len(self.cluster.get("chief", [])) if self.task.type == "worker" else 0
        return ahead + self.task.index


@final
class MultiWorker(Strategy):
    """Several machines under TensorFlow, as TF_CONFIG describes them.

    Attributes:
        start_seconds: How long to wait for the other workers to start.
        silence_seconds: How long a worker may be silent before the others stop.
    """

    device: hardware.Kind = "auto"
    start_seconds: PositiveInt = 300
    silence_seconds: PositiveInt = 30

    def connect(self) -> "Engine":
        from kdrop.training.tensorflow_engine import TensorFlowEngine

        config = _read_config()
        hardware.choose_kind(self.device)
        strategy = _join(min(config.cluster), self.start_seconds, self.silence_seconds)
        return TensorFlowEngine(strategy, worker=config.worker, deterministic=self.deterministic)


@functools.cache  # A process can join only once, but may train many times.
def _join(leading_job: str, start_seconds: int, silence_seconds: int) -> Any:
    import tensorflow as tf
    from tensorflow.python.eager import context

    try:
        # The strategy would start this service itself, but has no way to set its time limits.
        context.context().configure_coordination_service(
            service_type="standalone",
            service_leader=f"/job:{leading_job}/replica:0/task:0",
            cluster_register_timeout_in_ms=1000 * start_seconds,
            heartbeat_timeout_in_ms=1000 * silence_seconds,
        )
        return tf.distribute.MultiWorkerMirroredStrategy()
    except RuntimeError:
        raise hardware.too_late("join a cluster") from None
    except tf.errors.OpError as error:
        raise RunError(f"the workers could not connect: {summarize(error)}") from error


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
