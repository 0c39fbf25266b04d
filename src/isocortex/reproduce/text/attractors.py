"""The report's experiments on the brain-state-in-a-box (its section 4.1.3)."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from isocortex.columns import Attractors
from isocortex.reproduce.findings import Estimate, Finding, proportion
from isocortex.reproduce.plots import OTHER, OURS
from isocortex.reproduce.study import Study, Trial
from isocortex.reproduce.version import version

TAGS = {"vertical": (-1, -1, 1), "horizontal": (1, -1, -1), "slash": (-1, 1, 1), "backslash": (-1, 1, -1)}
STEPS, WEAK = 6, 0.25
# The report gives no gains. These are among those under which all its statements hold.
GAINS = {"feedback": 0.3, "decay": 1.0, "persistence": 0.5}
SIZES, FLIPPED, RULES = (32, 64, 128), 0.1, ("delta rule", "outer products")
LOADS = 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9


def bars() -> dict[str, np.ndarray]:
    rows, columns = np.divmod(np.arange(16), 4)
    places = dict(zip(TAGS, (columns, rows, rows + columns, rows - columns + 3), strict=True))
    return {name: np.where(place == np.unique(place)[:, None], 1.0, -1.0) for name, place in places.items()}


def tag_cases(gains: dict[str, Any] = GAINS) -> dict[str, tuple[bool, np.ndarray]]:
    """For each of the report's statements: whether it says that the vertical tag is reached, and the tags reached."""
    memory, images, vertical = Attractors({"tag": 3, "pixels": 16}, None, **gains), bars(), TAGS["vertical"]
    memory.train(memory.compose(tag=vertical, pixels=images["vertical"][0]), cycles=100)

    def tags(pixels: np.ndarray, tag: tuple, strength: float) -> np.ndarray:
        states = memory.compose(pixels=np.atleast_2d(pixels), tag=strength * np.array(tag))
        return memory.field(memory.recall(states, STEPS).states, "tag")

    trained, others = images["vertical"][0], images["vertical"][1:]
    cases = {
        "trained bar, no tag": (True, tags(trained, vertical, 0)),
        "trained bar at ¼, no tag": (True, tags(WEAK * trained, vertical, 0)),
        "other verticals, no tag": (False, tags(others, vertical, 0)),
        "all verticals, ¼ tag": (True, tags(images["vertical"], vertical, WEAK)),
        "all verticals, full tag": (True, tags(images["vertical"], vertical, 1)),
    }
    for name in list(TAGS)[1:]:
        for label, strength in (("¼", WEAK), ("full", 1)):
            cases[f"{name}, own {label} tag"] = False, tags(images[name], TAGS[name], strength)
    return cases


def tags(study: Study) -> Finding:
    """One trained bar, recalled with and without a tag of expectation."""
    cases, vertical = tag_cases(), np.array(TAGS["vertical"])
    agreed = [bool(each) for matches, found in cases.values() for each in (found == vertical).all(axis=1) == matches]

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        for row, (matches, found) in enumerate(cases.values()):
            distances = np.abs(found - vertical).max(axis=1)
            axes.plot(distances, [row] * len(found), "o", color=OURS if matches else OTHER, alpha=0.6)
        axes.set_yticks(range(len(cases)), list(cases))
        axes.set(xlabel="Distance from the vertical tag after six steps (blue: reported as a match; red: as none)")
        axes.invert_yaxis()

    return Finding(
        "share of recalls that end as reported", 1.0, 1.0, Estimate(sum(agreed) / len(agreed), None, len(agreed)), draw
    )


def _recalled(size: int, load: float, rule: str, rng: np.random.Generator) -> list[float]:
    """How many patterns come back exactly, how many there are, and the steps that the former took."""
    patterns = rng.choice([-1.0, 1.0], (round(load * size), size))
    flips = rng.permuted(np.arange(size) < round(FLIPPED * size) + 0 * patterns, axis=1)
    memory = Attractors(size, feedback=1.0, decay=0.3, threads=1)
    if rule == "delta rule":
        memory.train(patterns)
    else:
        # Strong enough to saturate, as in Hopfield's network, whose capacity is about 14%.
        memory.weights = 8 * (patterns.T @ patterns - len(patterns) * np.eye(size)) / size
    states, steps = memory.recall(WEAK * np.where(flips, -patterns, patterns), 100)
    is_right = (states == patterns).all(axis=1)
    return [int(is_right.sum()), len(patterns), float(steps[is_right].sum())]


def capacity(study: Study) -> Finding:
    """Basins that an attractor separates, and the work of a recall."""

    def run(_: int, rng: np.random.Generator) -> Trial:
        return {rule: [[_recalled(size, load, rule, rng) for load in LOADS] for size in SIZES] for rule in RULES}

    done, at = study.trials("text-capacity", 40, version("text", "columns"), run), LOADS.index(0.15)
    right, count, steps = np.moveaxis(np.sum([[each[rule] for rule in RULES] for each in done], axis=0), -1, 0)

    def draw(figure: Figure) -> None:
        recalled, work = figure.subplots(1, 2)
        for rule, row in np.ndindex(right.shape[:2]):
            shares, label = right[rule, row] / count[rule, row], f"{SIZES[row]}, {RULES[rule]}"
            recalled.plot(LOADS, shares, "--" if rule else "-", color=f"C{row}", label=label)
        recalled.axvline(0.15, color=OTHER, linestyle=":")
        recalled.set(xlabel="Patterns per element", ylabel="Recalled exactly from 10% flipped")
        recalled.legend(fontsize=7, loc="center")
        sizes, own = np.arange(8, 129), np.array(SIZES)
        for cycles in (2, 5, 10, 20):
            work.plot(0.15 * sizes, cycles * (2 * sizes**2 + 4 * sizes), color="grey", linewidth=0.7)
            work.annotate(f"{cycles} steps", (19.8, cycles * 33_280), fontsize=8)
        work.plot(0.15 * own, steps[0, :, at] / right[0, :, at] * (2 * own**2 + 4 * own), "o", color=OURS)
        work.set(xlabel="Basins, at 15% of the elements", ylabel="Operations per recall", yscale="log", xlim=(0, 25))

    limits = (np.array(LOADS)[(right / count)[rule].mean(axis=0) >= 0.5].max(initial=0) for rule in range(len(RULES)))
    note = "The most patterns per element of which half are recalled: {} by the delta rule, {} by outer products."
    ours = proportion(np.arange(count[0, :, at].sum()) < right[0, :, at].sum())
    return Finding("patterns recalled exactly, at 15% of the elements", None, 0.95, ours, draw, note.format(*limits))
