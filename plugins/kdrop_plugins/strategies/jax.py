import os
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from pydantic import NonNegativeInt, PositiveInt, model_validator

from kdrop import backend
from kdrop.errors import UsageError, summarize
from kdrop_plugins.strategies import hardware
from kdrop_plugins.strategies.cluster import Address, ClusterStrategy, is_loopback, listen

if TYPE_CHECKING:
    from kdrop.training import Engine

_EXTRAS = {"gpu": "jax-cuda", "tpu": "jax-tpu"}


class Jax(ClusterStrategy):
    """All local GPUs or TPU cores under JAX, or those of several processes.

    Attributes:
        device: The kind of device to insist on.
        devices: Only these of this machine's. `cpu:1` and so on are virtual devices.
        coordinator, processes, process: Process 0's `host:port`, how many processes there are,
            and which this one is.
        detect_cluster: Let JAX work those three out, on a TPU pod or under Slurm or Open MPI.
    """

    backend: ClassVar[str] = "jax"

    device: Literal["auto", "cpu", "gpu", "tpu"] = "auto"
    devices: hardware.Devices | None = None
    coordinator: Address | None = None
    processes: PositiveInt = 1
    process: NonNegativeInt = 0
    detect_cluster: bool = False

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.processes > 1) != (self.coordinator is not None):
            raise ValueError("`coordinator` and `processes` (above 1) go together")
        if self.process >= self.processes:
            raise ValueError(f"`process` must be below `processes`, which is {self.processes}")
        kind, numbers = self._wanted
        if self.device not in ("auto", kind):
            raise ValueError(f"`devices` must be of the kind that `device` is, {self.device}")
        if numbers and self._in_cluster and kind != "gpu":
            raise ValueError("with several processes, `devices` can list only GPUs")
        return self

    @property
    def _wanted(self) -> tuple[str, list[int]]:
        return hardware.parse(self.devices) if self.devices else (self.device, [])

    @property
    def _in_cluster(self) -> bool:
        return self.detect_cluster or self.coordinator is not None

    def connect(self) -> "Engine":
        if self.deterministic:
            backend.add_xla_flag("xla_gpu_deterministic_ops", "true")
        self._configure_devices()
        # Even alone, one host of a TPU pod waits for the rest.
        what = "the other processes to start" if self._in_cluster else "the devices to start"
        return self.wait_for_start(self._start_engine, what)

    def _configure_devices(self) -> None:
        """JAX takes memory on every device that it can see, used or not."""
        import jax

        kind, numbers = self._wanted
        if kind == "gpu" and numbers:
            jax.config.update("jax_cuda_visible_devices", ",".join(map(str, numbers)))
        if kind != "cpu":
            return
        jax.config.update("jax_platforms", "cpu")
        if max(numbers, default=0) >= max(1, jax.config.values["jax_num_cpu_devices"]):
            try:
                jax.config.update("jax_num_cpu_devices", max(numbers) + 1)
            except RuntimeError:
                raise hardware.too_late("make virtual CPU devices") from None

    def _start_engine(self) -> "Engine":
        import jax

        from kdrop.training.jax_engine import JaxEngine

        if self._in_cluster and not jax.distributed.is_initialized():
            self._join_cluster()
        return JaxEngine(self._find_devices(), busy_seconds=self.busy_seconds)

    def _join_cluster(self) -> None:
        import jax

        place: dict[str, Any] = {}
        if self.coordinator:
            if self.process == 0:
                listen(self.coordinator).close()  # Only to see that the port is free.
            loopback = is_loopback(self.coordinator)
            place = {
                "coordinator_address": self.coordinator,
                "coordinator_bind_address": self.coordinator if loopback else None,
                "num_processes": self.processes,
                "process_id": self.process,
                "cluster_detection_method": "deactivate",  # Detection may ask a metadata server.
            }
        try:
            jax.distributed.initialize(
                local_device_ids=self._own_gpus(),
                initialization_timeout=self.native_start_seconds,
                heartbeat_timeout_seconds=self.silence_seconds,
                shutdown_timeout_seconds=self.silence_seconds,
                **place,
            )
        except (RuntimeError, ValueError, OSError) as error:
            raise UsageError(f"cannot join the other processes: {summarize(error)}") from error

    def _own_gpus(self) -> list[int] | None:
        """`[]` is all that the process can see. `None` has JAX give it one, by its local rank."""
        if self.devices:
            return self._wanted[1]
        if "JAX_LOCAL_DEVICE_IDS" not in os.environ and _has_its_gpus_to_itself():
            return []
        return None

    def _find_devices(self) -> list[Any]:
        import jax

        kind, numbers = self._wanted
        platform = None if kind == "auto" else kind
        try:
            found, local = jax.devices(platform), jax.local_devices(backend=platform)
        except RuntimeError as error:
            raise _missing(kind, min(numbers, default=0), 0, summarize(error)) from error
        if kind == "auto" and found[0].platform == "cpu":
            hardware.warn_of_unused_gpu(_EXTRAS["gpu"])
        # A GPU keeps its number when others are hidden.
        by_number = (
            {d.local_hardware_id: d for d in local} if kind == "gpu" else dict(enumerate(local))
        )
        if absent := set(numbers) - by_number.keys():
            cause = "a Python process keeps the devices that it first chose"
            raise _missing(kind, min(absent), len(local), cause)
        return [by_number[n] for n in numbers] if numbers and not self._in_cluster else found


def _has_its_gpus_to_itself() -> bool:
    """Whether the launcher put one process on each machine, or showed this one a single GPU."""
    tasks, nodes = os.environ.get("SLURM_NTASKS"), os.environ.get("SLURM_STEP_NUM_NODES")
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible and "," not in visible:
        return True
    if "OMPI_COMM_WORLD_LOCAL_SIZE" in os.environ:
        return os.environ["OMPI_COMM_WORLD_LOCAL_SIZE"] == "1"
    return tasks is not None and tasks == nodes


def _missing(kind: str, number: int, count: int, cause: str) -> UsageError:
    if kind == "auto":
        return UsageError(f"JAX cannot start: {cause}")
    cure = f" The {_EXTRAS[kind]!r} extra installs what they need." if kind in _EXTRAS else ""
    return UsageError(
        f"the strategy needs {kind}:{number}, but JAX finds {count} such devices ({cause}).{cure}"
    )
