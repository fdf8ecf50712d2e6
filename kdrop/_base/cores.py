import functools


@functools.cache
def usable_cores() -> int:
    """Those that this process may use, within a job's affinity and a container's CPU quota."""
    import joblib

    return int(joblib.cpu_count())
