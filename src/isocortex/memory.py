"""Refuse a job that cannot fit, before the operating system kills the process for trying."""

from pathlib import Path

import psutil

from isocortex.errors import TooLargeError

ALWAYS_FITS = 32 << 20
CONTROL_GROUP_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


def free_bytes() -> int:
    """Memory this process can still take, within any container or address-space limit."""
    process = psutil.Process()
    used = process.memory_info()
    room = [psutil.virtual_memory().available + psutil.swap_memory().free]
    for path in CONTROL_GROUP_LIMITS:
        if path.exists() and (limit := path.read_text().strip()).isdigit():
            room.append(int(limit) - used.rss)
    if hasattr(psutil, "RLIMIT_AS") and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
        room.append(cap - used.vms)
    return max(0, min(room))


def require_memory(size: float, purpose: str, advice: str = "") -> None:
    """Raise TooLargeError unless `size` more bytes are free."""
    if size > ALWAYS_FITS and size > (free := free_bytes()):
        message = f"{purpose} needs about {size / 2**30:,.1f} GiB of memory, but only {free / 2**30:,.1f} GiB is free."
        raise TooLargeError(f"{message} {advice}".strip())
