import functools
from pathlib import Path

_CPU_INFO = Path("/proc/cpuinfo")


@functools.cache
def usable_cores() -> int:
    """Those that this process may use, within a job's affinity and a container's CPU quota."""
    import joblib

    return int(joblib.cpu_count())


def has_bfloat16() -> bool | None:
    """Whether the CPU has instructions for it; `None` where the system does not say."""
    return "bf16" in _CPU_INFO.read_text() if _CPU_INFO.exists() else None
