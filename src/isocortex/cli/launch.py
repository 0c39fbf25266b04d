"""Start the running command again as an MPI job."""

import importlib.util
import os
import shutil
import sys
import sysconfig

from isocortex.errors import OptionError
from isocortex.ranks import INSTALL_ADVICE, SWITCH, world

LAUNCHED = "ISOCORTEX_LAUNCHED"


def find_mpiexec() -> str | None:
    """The one beside this Python belongs to mpi4py's library, whether or not its environment is active."""
    return shutil.which("mpiexec", path=sysconfig.get_path("scripts")) or shutil.which("mpiexec")


def become_job(ranks: int) -> None:
    """Returns only in a process that is one of this many ranks."""
    launched = os.environ.pop(LAUNCHED, None)
    if world().size == ranks:
        return
    if launched or world().size > 1:
        raise OptionError(f"--ranks is {ranks}, but this process is one of {world().size} that MPI has started.")
    mpiexec = find_mpiexec()
    if mpiexec is None or importlib.util.find_spec("mpi4py") is None:
        raise OptionError(f"--ranks needs mpi4py and mpiexec. {INSTALL_ADVICE}")
    # mpiexec takes a lone colon as the start of another program.
    if ":" in sys.argv:
        raise OptionError("With --ranks, no argument may be a lone colon.")
    command = [mpiexec, "-n", str(ranks), sys.executable, "-P", "-m", "isocortex", *sys.argv[1:]]
    os.execve(mpiexec, command, os.environ | {LAUNCHED: "1", SWITCH: "1"})
