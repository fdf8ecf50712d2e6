import os


def usable_cores() -> int:
    """Those that this process may run on, which a job's limits can make fewer than there are."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
