import functools
from pathlib import Path

_CPU_INFO = Path("/proc/cpuinfo")


@functools.cache
def usable_cores() -> int:
    """Those that this process may use, within a job's affinity and a container's CPU quota."""
    import joblib

    return int(joblib.cpu_count())


def lacks_bfloat16() -> bool:
    """Whether the CPU is known to have no instructions for it."""
    return _CPU_INFO.exists() and "bf16" not in _CPU_INFO.read_text()
