"""Run a circuit on our engine, or on another PyNN backend in a process of its own."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from isocortex.errors import IsocortexError, OptionError
from isocortex.models.binam import network
from isocortex.models.binam.network import Activity, Circuit
from isocortex.pynn.simulator import SHORTEST_STEP_IN_FLOAT32

OURS = "isocortex", "isocortex.pynn"


class BackendError(IsocortexError, RuntimeError):
    """Another simulator is absent, or has failed."""


@dataclass(frozen=True)
class Backend:
    """`name` is a backend such as "nest", or its module. `python` is an interpreter that has it, and NumPy.

    `options` go to its `setup`.
    """

    name: str | ModuleType = "isocortex"
    python: str | os.PathLike[str] | None = None
    options: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.python is not None and not isinstance(self.name, str):
            raise OptionError("A backend in another Python must be given by name.")
        if self.python is not None and not shutil.which(self.python):
            raise OptionError(f"{self.python} is not a Python that can be run.")
        if taken := sorted({"timestep", "min_delay", "max_delay"} & set(self.options)):
            raise OptionError(f"The memory sets {taken[0]} itself, so it cannot be among the backend's options.")

    def simulate(self, circuit: Circuit) -> Activity:
        if not isinstance(self.name, str):
            return network.simulate(self.name, circuit, dict(self.options))
        name = OURS[1] if self.name.lower() in OURS else self.name
        if name in OURS and self.python is None:
            # The margins are wide, so even a small memory can take the faster precision.
            options = {"dtype": "float32" if circuit.timestep >= SHORTEST_STEP_IN_FLOAT32 else None, **self.options}
            return network.simulate(_checked(network.load_backend(name), self.options), circuit, options)
        # Simulators print to the standard output, and some cannot be set up twice.
        with tempfile.TemporaryDirectory(prefix="isocortex-") as scratch:
            folder, python = Path(scratch), os.fspath(self.python or sys.executable)
            network.write_job(folder, circuit, dict(self.options))
            try:
                line = [python, network.__file__, name, scratch]
                done = subprocess.run(line, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
            except OSError as error:
                raise BackendError(f"Cannot run {python}: {error.strerror}.") from error
            if (folder / "activity.npz").exists() and not done.returncode:
                with np.load(folder / "activity.npz") as arrays:
                    return Activity(**arrays)
            failure, last_words = folder / "failure.txt", done.stderr.strip().rpartition("\n")[2]
            cause = failure.read_text("utf-8") if failure.exists() else last_words or f"exit status {done.returncode}"
        advice = " --python names a Python that has it." * cause.startswith(("ImportError", "ModuleNotFoundError"))
        raise BackendError(f"The backend {name} failed in {python}: {' '.join(cause.split()).rstrip('.')}.{advice}")


def _checked(sim: Any, options: Mapping[str, Any]) -> Any:
    try:
        sim.setup(**options)
    except IsocortexError:
        raise
    except Exception as error:
        raise OptionError(f"The backend refuses the options {dict(options)}: {error}.") from error
    return sim
