"""The spiking associative memory benchmark (D11.4.4, 4.5)."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from isocortex.models import binam
from isocortex.models.binam.scores import LEVELS
from isocortex.reproduce.findings import Estimate, Finding, resampled
from isocortex.reproduce.plots import OTHER, OURS
from isocortex.reproduce.study import Study, Trial
from isocortex.reproduce.version import version

SIZES = 100, 500, 800, 1600, 4000, 10_000
SHARE = "share of the non-spiking memory's information"
TARGET = 0.99


def trials(study: Study, name: str, count: int, run: Callable[[int], Trial]) -> list[Trial]:
    """`run` takes a seed."""
    code = version("spiking", "models/binam")
    return study.trials(f"spiking-{name}", count, code, lambda _, rng: run(int(rng.integers(2**31))))


def backend(study: Study) -> binam.Backend:
    return binam.Backend(options={"threads": study.threads})


def _column(done: list[Trial], name: str) -> np.ndarray:
    """By trial and case."""
    return np.array([[score[name] for score in each["scores"]] for each in done], float)


def _worst(done: list[Trial]) -> Estimate:
    return Estimate(float(_column(done, "relative_information").min()), None, len(done))


def variants(study: Study) -> Finding:
    """The sixteen spiking associative memories, filled to capacity."""

    def run(seed: int) -> Trial:
        pairs = binam.Pairs.generate(seed=seed)
        memories = [binam.SpikingMemory(pairs, variant) for variant in binam.VARIANTS]
        return {"scores": [binam.benchmark(each, None, None, backend(study), seed)._asdict() for each in memories]}

    done = trials(study, "memory", 3, run)

    def draw(figure: Figure) -> None:
        labels = {"relative_information": "Information kept", "retrieval_ms": "Retrieval, ms"}
        labels["synaptic_events"] = "Synaptic events a recall"
        panels = figure.subplots(1, 3, sharey=True)
        for axes, (name, label) in zip(panels, labels.items(), strict=True):
            axes.barh([variant.name for variant in binam.VARIANTS], _column(done, name).mean(axis=0), color=OURS)
            axes.set(xlabel=label)
        panels[0].axvline(TARGET, color=OTHER)
        panels[0].set(xlim=(0.9, 1.01))
        panels[0].tick_params(axis="y", labelsize=8)
        panels[0].invert_yaxis()
        panels[2].set(xscale="log", xlim=(100, None))

    bits, false = (_column(done, f"reference_{name}").mean() for name in ("information", "false_positives"))
    note = f"The non-spiking memory holds {bits:,.0f} bits, with {false:.1f} false ones in a recall."
    return Finding(f"{SHARE}, in the worst variant", None, TARGET, _worst(done), draw, note)


def sizes(study: Study) -> Finding:
    """The spiking associative memory from 100 to 10,000 neurons, filled to capacity."""

    def run(seed: int) -> Trial:
        memories = (binam.SpikingMemory(binam.Pairs.generate(size, size, seed=seed)) for size in SIZES)
        return {"scores": [binam.benchmark(each, None, None, backend(study), seed)._asdict() for each in memories]}

    done = trials(study, "memory-sizes", 1, run)

    def draw(figure: Figure) -> None:
        bits, events = figure.subplots(1, 2)
        bits.loglog(SIZES, _column(done, "reference_information").mean(axis=0), color=OTHER, label="non-spiking")
        bits.loglog(SIZES, _column(done, "information").mean(axis=0), "o", color=OURS, label="spiking")
        bits.set(xlabel="Neurons", ylabel="Information, bits")
        bits.legend()
        events.loglog(SIZES, _column(done, "synaptic_events").mean(axis=0), "o-", color=OURS)
        events.set(xlabel="Neurons", ylabel="Synaptic events a recall")

    largest = done[0]["scores"][-1]
    note = "The largest holds {information:,.0f} bits of {pairs:,} pairs, in {synapses:,} synapses.".format(**largest)
    return Finding(f"{SHARE}, at the worst size", None, TARGET, _worst(done), draw, note)


def robustness(study: Study) -> Finding:
    """The spiking associative memory under jitter and mismatch."""
    cases: dict[str, tuple[Any, ...]] = {
        "published neuron": (binam.Variant(), "published"),
        "single": (binam.Variant(),),
        "single, feedback": (binam.Variant(feedback=True),),
        "population-burst, feedback": (binam.Variant("population-burst", feedback=True),),
    }

    def run(seed: int) -> Trial:
        pairs = binam.Pairs.generate(seed=seed)
        found = [
            binam.robustness(binam.SpikingMemory(pairs, *case), 150, None, backend(study), seed)
            for case in cases.values()
        ]
        return {kind: [list(each[kind].values()) for each in found] for kind in LEVELS}

    done = trials(study, "memory-robustness", 3, run)
    kept = {kind: np.array([each[kind] for each in done]) for kind in LEVELS}

    def draw(figure: Figure) -> None:
        panels = figure.subplots(1, 2, sharey=True)
        for axes, kind, label in zip(panels, LEVELS, ("Jitter, ms", "Mismatch, at 2 ms of jitter"), strict=True):
            axes.plot(LEVELS[kind], kept[kind].mean(axis=0).T, "o-", label=list(cases))
            axes.set(xlabel=label, ylim=(0, 1.05))
        panels[0].set(ylabel="Information kept")
        panels[0].legend(fontsize=8)

    doubled, mismatched = (
        kept["jitter"][..., LEVELS["jitter"].index(4)],
        kept["mismatch"][..., LEVELS["mismatch"].index(0.05)],
    )
    rows = zip(cases, doubled.mean(axis=0), mismatched.mean(axis=0), strict=True)
    note = "At 4 ms, and at 5% mismatch: " + "; ".join("{} {:.1%}, {:.1%}".format(*row) for row in rows) + "."
    return Finding(
        f"{SHARE}, with feedback at 4 ms of jitter", None, TARGET, resampled(np.mean, doubled[:, 2]), draw, note
    )
