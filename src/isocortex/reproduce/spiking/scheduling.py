"""The NUMA scheduler (D11.4.4, section 4.2.3)."""

from collections.abc import Callable

import numpy as np
from matplotlib.figure import Figure

from isocortex.models import numa
from isocortex.models.numa.workloads import WORKLOADS
from isocortex.reproduce.findings import Estimate, Finding, proportion
from isocortex.reproduce.plots import OTHER, OURS
from isocortex.reproduce.study import Study, Trial
from isocortex.reproduce.version import version

IS_SKEWED = np.array([skew > 0 for _, skew in WORKLOADS])
COLOURS = {"round-robin": "#c9c9c9", "home": "#8a8a8a", "greedy": OTHER, "classifier": OURS, "teacher": "#1b2433"}
SMALL_JOBS = 8


def _version() -> str:
    return version("spiking", "models/cmac", "models/numa")


def _worst(study: Study) -> tuple[dict[str, np.ndarray], Callable[[Figure], None]]:
    """Each scheduler's worst latency, by trial and trace."""

    def run(_: int, rng: np.random.Generator) -> Trial:
        machine, seed = numa.Machine(), int(rng.integers(2**31))
        classifier = numa.Classifier.taught(machine, seed=seed, threads=study.threads)
        runs = [
            numa.compared(machine, each, classifier, study.threads) for each in numa.nine_traces(machine, seed=seed)
        ]
        return {name: [each[name].latencies.max() for each in runs] for name in COLOURS}

    done = study.trials("spiking-numa", 1, _version(), run)
    worst = {name: np.array([each[name] for each in done]) for name in COLOURS}

    def draw(figure: Figure) -> None:
        axes, places = figure.subplots(), np.arange(len(WORKLOADS))
        for at, (name, colour) in enumerate(COLOURS.items()):
            axes.bar(places + 0.17 * (at - 2), worst[name][0], 0.17, color=colour, label=name)
        axes.set_xticks(places, [f"{load:.0%}\n{skew:.0%}" for load, skew in WORKLOADS])
        axes.set(xlabel="Load, and skew", ylabel="Worst latency, ms", yscale="log")
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))

    return worst, draw


def near_teacher(study: Study) -> Finding:
    """A CMAC schedules nine unseen traces of 100,000 jobs, beside the teacher that knows their future."""
    worst, draw = _worst(study)
    ratios = worst["classifier"] / worst["teacher"]
    ours = Estimate(float(ratios.max()), None, ratios.size)
    return Finding("worst latency over the teacher's, at its highest", 2.0, 2.0, ours, draw, at_most=True)


def skewed(study: Study) -> Finding:
    """The same CMAC beside round-robin and greedy, on the four traces with hot spots."""
    worst, draw = _worst(study)
    ratios = {name: (worst["classifier"] / worst[name])[:, IS_SKEWED] for name in ("greedy", "round-robin")}
    spans = " and ".join(f"{each.min():.2g} to {each.max():.2g} of {name}'s" for name, each in ratios.items())
    wins = np.maximum(*ratios.values()) < 1
    measure, ours = "share of skewed traces on which it beats both heuristics", Estimate(wins.mean(), None, wins.size)
    return Finding(measure, None, 1.0, ours, draw, f"Its worst latency is {spans}.")


def exhaustive(study: Study) -> Finding:
    """The teacher beside all 65,536 schedules of eight jobs."""
    machine = numa.Machine(cores=1)
    schedulers = {"teacher": numa.teacher, "teacher at its narrowest": _narrow_teacher, "greedy": numa.greedy}

    def run(_: int, rng: np.random.Generator) -> Trial:
        arrivals, works = np.cumsum(rng.exponential(0.2, SMALL_JOBS)), rng.lognormal(0, 0.5, SMALL_JOBS)
        homes = rng.integers(machine.nodes, size=SMALL_JOBS) * (rng.random(SMALL_JOBS) < 0.6)
        trace = numa.Trace.of(arrivals, works, homes, rng.random(SMALL_JOBS))
        least = numa.exhaustive(machine, trace).latencies.max()
        return {name: each(machine, trace).latencies.max() / least for name, each in schedulers.items()}

    done = study.trials("spiking-numa-teacher", 200, _version(), run)
    ratios = {name: np.sort([each[name] for each in done]) for name in schedulers}

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        for name, each in ratios.items():
            axes.plot(each, label=name)
        axes.set(xlabel="Traces, in order", ylabel="Worst latency over the least possible")
        axes.legend()

    note = "; ".join(f"{name} {each.mean():.3f}" for name, each in ratios.items())
    ours = proportion(ratios["teacher"] < 1 + 1e-9)
    return Finding("share with the least worst latency", None, 0.95, ours, draw, f"Mean over the least: {note}.")


def _narrow_teacher(machine: numa.Machine, trace: numa.Trace) -> numa.Schedule:
    return numa.teacher(machine, trace, numa.schedulers.NARROWEST)
