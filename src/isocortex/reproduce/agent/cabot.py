"""CABot3's thirteen commands, over random layouts and poses. The first four experiments share their trials."""

import functools
from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.figure import Figure

from isocortex.models.cabot.agent import Agent
from isocortex.models.cabot.commands import AREAS, COMPOUND, EXPLORE, FACE, FORMS, GO, OBJECTS, PRIMITIVE, commands
from isocortex.models.cabot.examination import examine, examine_lesions
from isocortex.models.cabot.session import Session
from isocortex.reproduce.findings import Finding, proportion
from isocortex.reproduce.plots import accuracy_by
from isocortex.reproduce.study import Study, Trial
from isocortex.reproduce.version import version

LAYOUTS = 100
FACING, GOING = tuple(map(FACE.format, FORMS)), tuple(map(GO.format, OBJECTS))
NEEDING = {"map": (EXPLORE, *GOING), "vision": (*FACING, EXPLORE, *GOING), "planner": commands()}
KINDS = {"primitive": PRIMITIVE, "compound": COMPOUND, "turn toward": FACING, "explore": (EXPLORE,), "map": GOING}
KIND_OF = {command: kind for kind, members in KINDS.items() for command in members}


def _trials(study: Study, name: str = "cabot", test: Callable = examine) -> list[Trial]:
    session = functools.cache(lambda: Session(Agent(threads=study.threads)))
    sources = version("agent", "models/cabot", "models/assemblies", "models/bridge")
    return study.trials(name, LAYOUTS, sources, lambda _, rng: test(session(), rng))


def _finding(study: Study, measure: str, published: float, target: float, tested: Sequence[str]) -> Finding:
    """A layout counts only if all the tested commands work in it."""
    trials = _trials(study)
    draw = accuracy_by("Command", [(KIND_OF[command], trial[command]) for trial in trials for command in tested])
    return Finding(measure, published, target, proportion(all(trial[c] for c in tested) for trial in trials), draw)


def simple(study: Study) -> Finding:
    """CABot's primitive, compound and turn-toward commands."""
    return _finding(study, "layouts in which all eight work", 1.0, 1.0, (*PRIMITIVE, *COMPOUND, *FACING))


def explore(study: Study) -> Finding:
    """CABot tours four rooms and learns their order."""
    return _finding(study, "layouts toured and mapped rightly", 0.9, 0.95, (EXPLORE,))


def map_commands(study: Study) -> Finding:
    """CABot goes to the room before a named one."""
    return _finding(study, "layouts in which all four work", 0.8, 0.95, GOING)


def whole(study: Study) -> Finding:
    """All thirteen of CABot's commands."""
    return _finding(study, "layouts in which all thirteen work", 0.75, 0.9, commands())


def lesions(study: Study) -> Finding:
    """CABot with its map, vision or planner silenced, after it has learned the map."""
    trials = _trials(study, "cabot-lesions", examine_lesions)
    exact = [all(t[area][c] == (c not in NEEDING[area]) for area in AREAS for c in commands()) for t in trials]
    shares = [[np.mean([trial[area][command] for trial in trials]) for area in AREAS] for command in commands()]

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        figure.colorbar(axes.imshow(shares, "Blues", vmin=0, vmax=1, aspect="auto"), label="Share that work")
        axes.set_xticks(range(len(AREAS)), [f"no {area}" for area in AREAS])
        axes.set_yticks(range(len(commands())), commands())

    return Finding("layouts in which just the commands that need each area break", None, 1.0, proportion(exact), draw)
