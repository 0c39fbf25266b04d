"""End a job in which a rank has left before joining.

MPICH's launcher does not, and the others would wait for it for ever. They hold the GIL as they wait, so the lookout is
a process of its own.
"""

import contextlib
import os
import subprocess
import sys
import time
from collections.abc import Iterator

import psutil

LOCAL_RANKS = "MPI_LOCALNRANKS"
LOOK_SECONDS = 1.0


@contextlib.contextmanager
def lookout() -> Iterator[None]:
    if LOCAL_RANKS not in os.environ:
        yield
        return
    with subprocess.Popen([sys.executable, "-P", __file__, str(os.getpid())], stdin=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.kill()


def _watch(pid: int) -> None:
    time.sleep(LOOK_SECONDS)
    with contextlib.suppress(psutil.Error):
        rank = psutil.Process(pid)
        launcher = next((each for each in rank.parents() if "hydra" in each.name()), None)
        while launcher is not None and rank.is_running():
            if sum(map(_is_alive, launcher.children())) < int(os.environ[LOCAL_RANKS]):
                print(
                    "isocortex: ending the job, because a rank ended before it had joined.", file=sys.stderr, flush=True
                )
                rank.kill()
                return
            time.sleep(LOOK_SECONDS)


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


if __name__ == "__main__":
    _watch(int(sys.argv[1]))
