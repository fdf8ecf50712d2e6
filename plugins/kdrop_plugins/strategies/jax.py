from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, final

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from kdrop import backend
from kdrop.errors import UsageError, summarize
from kdrop.training import Strategy
from kdrop_plugins.strategies import hardware

if TYPE_CHECKING:
    from kdrop.training import Engine


@final
class Jax(Strategy):
    """All local GPUs or TPU cores under JAX, or those of several processes.

    Attributes:
        device: The kind of device to insist on.
        devices: Only these, in a single process. `cpu:1` and so on are virtual devices.
        coordinator, processes, process: Process 0's `host:port`, how many processes there are,
            and which this one is.
        detect_cluster: Let JAX work those three out, on a TPU pod or under Slurm or Open MPI.
        start_seconds: How long to wait for the other processes to start.
        silence_seconds: How long a process may be silent before the others stop.
    """

    backend: ClassVar[str] = "jax"

    device: Literal["auto", "cpu", "gpu", "tpu"] = "auto"
    devices: hardware.Devices | None = None
    coordinator: str | None = Field(default=None, pattern=r"^.+:\d+$")
    processes: PositiveInt = 1
    process: NonNegativeInt = 0
    detect_cluster: bool = False
    start_seconds: PositiveInt = 300
    silence_seconds: PositiveInt = 30

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.processes > 1) != (self.coordinator is not None):
            raise ValueError("`coordinator` and `processes` (above 1) go together")
        if self.process >= self.processes:
            raise ValueError(f"`process` must be below `processes`, which is {self.processes}")
        if self.devices and (self.device != "auto" or self.coordinator or self.detect_cluster):
            raise ValueError("`devices` is for a single process, and instead of `device`")
        return self

    def connect(self) -> "Engine":
        from kdrop.training.jax_engine import JaxEngine

        if self.deterministic:
            backend.add_xla_flag("xla_gpu_deterministic_ops", "true")
        if self.coordinator or self.detect_cluster:
            self._join_cluster()
        return JaxEngine(self._find_devices())

    def _join_cluster(self) -> None:
        import jax

        if jax.distributed.is_initialized():
            return
        place: dict[str, Any] = {}
        if self.coordinator:
            loopback = self.coordinator.startswith(("localhost:", "127."))
            place = {
                "coordinator_address": self.coordinator,
                "coordinator_bind_address": self.coordinator if loopback else None,
                "num_processes": self.processes,
                "process_id": self.process,
                "cluster_detection_method": "deactivate",  # Detection may ask a metadata server.
            }
        try:
            jax.distributed.initialize(
                initialization_timeout=self.start_seconds,
                heartbeat_timeout_seconds=self.silence_seconds,
                shutdown_timeout_seconds=self.silence_seconds,
                **place,
            )
        except (RuntimeError, ValueError) as error:
            raise UsageError(f"cannot join the other processes: {summarize(error)}") from error

    def _find_devices(self) -> list[Any]:
        import jax

        kind, numbers = hardware.parse(self.devices) if self.devices else (self.device, [])
        if kind == "cpu" and max(numbers, default=0) >= max(
            1, jax.config.values["jax_num_cpu_devices"]
        ):
            try:
                jax.config.update("jax_num_cpu_devices", max(numbers) + 1)
            except RuntimeError:
                raise hardware.too_late("make virtual CPU devices") from None
        try:
            found = jax.devices(None if kind == "auto" else kind)
        except RuntimeError:
            found = []
        if max(numbers, default=0) >= len(found):
            raise UsageError(
                f"the strategy needs {kind}:{max(numbers, default=0)}, but JAX finds {len(found)} "
                "such devices. The 'jax-cuda' and 'jax-tpu' extras install what they need."
            )
        if kind == "auto" and found[0].platform == "cpu":
            hardware.warn_of_unused_gpu("jax-cuda")
        return [found[number] for number in numbers] or found
