"""Category learning: the six types of Shepard, Hovland and Jenkins, and the agent taught a new word."""

import functools
import itertools

import numpy as np
from matplotlib.figure import Figure

from isocortex.models.cabot.commands import OBJECTS
from isocortex.models.cabot.session import Session
from isocortex.models.categories.pupil import Pupil
from isocortex.models.categories.schooling import picks, teach
from isocortex.models.categories.shepard import HUMAN_RANKS, TYPES, learning_curve
from isocortex.reproduce.findings import Finding, proportion, resampled
from isocortex.reproduce.plots import accuracy_by
from isocortex.reproduce.study import Study, Trial
from isocortex.reproduce.version import version

BLOCKS, BLOCK = 16, 16
ROUNDS, WORD = 3, "dax"
# Every way to choose some of the four objects but not all. Objects 0 and 3, like 1 and 2, have nothing in common.
CATEGORIES = [members for size in (1, 2, 3) for members in itertools.combinations(range(len(OBJECTS)), size)]


def six_types(study: Study) -> Finding:
    """Learning curves for the six types of category, against the human order."""

    def run(_: int, rng: np.random.Generator) -> Trial:
        return {kind: learning_curve(kind, BLOCKS, int(rng.integers(2**32))).tolist() for kind in TYPES}

    trials = study.trials("agent-categories", 100, version("agent", "models/categories"), run)
    curves = np.array([[trial[kind] for kind in TYPES] for trial in trials])
    errors = BLOCK * curves.sum(axis=2)
    means = dict(zip(TYPES, errors.mean(axis=0), strict=True))

    def extremes(rows: np.ndarray) -> float:
        first, *middle, last = rows.mean(axis=0)
        return float(np.mean([*(first < np.array([*middle, last])), *(np.array(middle) < last)]))

    def draw(figure: Figure) -> None:
        left, right = figure.subplots(1, 2)
        for index, kind in enumerate(TYPES):
            left.plot(np.arange(1, BLOCKS + 1), curves[:, index].mean(axis=0), marker=".", label=kind)
            value, interval, _ = resampled(np.mean, errors[:, index])
            right.bar(kind, value, yerr=np.abs(np.subtract(interval or (value, value), value))[:, None], capsize=3)
        left.set(xlabel=f"Block of {BLOCK} trials", ylabel="Share of errors", xticks=range(1, BLOCKS + 1, 3))
        left.legend(title="Type", frameon=False)
        right.set(xlabel="People: I < II < III ≈ IV ≈ V < VI", ylabel="Errors in all")

    pairs = itertools.permutations(TYPES, 2)
    wrong = [f"{b} than {a}" for a, b in pairs if HUMAN_RANKS[a] < HUMAN_RANKS[b] and means[a] >= means[b]]
    note = "Errors: " + ", ".join(f"{kind} {means[kind]:.1f}" for kind in sorted(means, key=means.__getitem__)) + "."
    note += f" Unlike people, it makes no more on {', or on '.join(wrong)}." if wrong else ""
    measure = "share of comparisons that put I easiest and VI hardest"
    return Finding(measure, None, 1.0, resampled(extremes, errors), draw, note)


def new_category(study: Study) -> Finding:
    """CABot is shown twelve examples of a new word, and must then pick out its objects in new layouts."""
    pupil = functools.cache(lambda: Session(Pupil([WORD], threads=study.threads)))

    def run(number: int, rng: np.random.Generator) -> Trial:
        session, members = pupil(), CATEGORIES[number % len(CATEGORIES)]
        session.reset(0)
        teach(session, WORD, [OBJECTS[member] for member in members], ROUNDS, rng)
        right = [picks(session, WORD, name, rng) is (index in members) for index, name in enumerate(OBJECTS)]
        return {"kind": _kind(members), "right": all(right)}

    sources = version("agent", "models/categories", "models/cabot", "models/assemblies", "models/bridge")
    trials = study.trials("agent-new-category", 100, sources, run)
    draw = accuracy_by("Category", [(trial["kind"], trial["right"]) for trial in trials])
    return Finding("pupils right on all four objects", None, 0.95, proportion(t["right"] for t in trials), draw)


def _kind(members: tuple[int, ...]) -> str:
    if len(members) == 2:
        return "two unlike objects" if sum(members) == 3 else "a colour or a form"
    return "one object" if len(members) == 1 else "all but one"
