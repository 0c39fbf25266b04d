"""Start real MPI jobs, and other processes that need an environment of their own."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

from isocortex.cli.launch import find_mpiexec

HERE = Path(__file__).parent
MPIEXEC = find_mpiexec()
LIMIT_SECONDS = 400


def launch(ranks, *arguments, **environment):
    """Runs Python with these arguments, and gives the finished process. With no ranks, MPI is not used."""
    command = [*([MPIEXEC, "-n", str(ranks)] if ranks else []), sys.executable, *map(str, arguments)]
    environment = os.environ | {"PYTHONPATH": str(HERE), "MPIEXEC_TIMEOUT": str(LIMIT_SECONDS)} | environment
    return subprocess.run(command, env=environment, capture_output=True, text=True, stdin=subprocess.DEVNULL)


def outcomes(ranks, module, folder, *names):
    """What each named function of the module gives, for each rank. The functions take the folder."""
    done = launch(ranks, __file__, module, folder, *names)
    assert done.returncode == 0, done.stderr
    return [pickle.loads((folder / f"outcome-{rank}").read_bytes()) for rank in range(ranks)]


def outcomes_by_count(module, root, *names):
    """The outcomes of one, two and four ranks, in that order, each in a folder of `root` named by its count."""
    found = {}
    for ranks in (1, 2, 4):
        (folder := root / str(ranks)).mkdir()
        found[ranks] = outcomes(ranks, module, folder, *names)
    return found


if __name__ == "__main__":
    from isocortex.ranks import world

    models, folder = __import__(sys.argv[1]), Path(sys.argv[2])
    results = {name: getattr(models, name)(folder) for name in sys.argv[3:]}
    (folder / f"outcome-{world().rank}").write_bytes(pickle.dumps(results))
