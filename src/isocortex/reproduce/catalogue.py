"""The experiments by name. A family is a package here whose EXPERIMENTS maps the rest of each name to a function."""

import difflib
import importlib
from collections.abc import Callable, Sequence

from isocortex.errors import OptionError
from isocortex.reproduce.findings import Finding
from isocortex.reproduce.study import Study

FAMILIES = "spaun", "htm", "text", "events", "vision", "spiking", "agent"
Experiment = Callable[[Study], Finding]


def experiments(names: Sequence[str] = ()) -> dict[str, Experiment]:
    """Those with these names, or in these families. No names give all."""
    chosen: dict[str, Experiment] = {}
    for name in [name.strip().lower() for name in names] or FAMILIES:
        family = name.partition("-")[0]
        known = _family(family) if family in FAMILIES else {}
        if name not in (*FAMILIES, *known):
            near = difflib.get_close_matches(name, [*FAMILIES, *known], 1)
            close = f" Did you mean {near[0]}?" if near else ""
            raise OptionError(f"There is no experiment {name!r}.{close} `isocortex reproduce --list` names them all.")
        chosen |= known if name == family else {name: known[name]}
    return chosen


def _family(family: str) -> dict[str, Experiment]:
    module = importlib.import_module(f"isocortex.reproduce.{family}")
    return {f"{family}-{name}": experiment for name, experiment in module.EXPERIMENTS.items()}
