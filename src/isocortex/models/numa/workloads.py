"""Generated traces of a database that serves short transactions and long analyses at once."""

import numpy as np

from isocortex.checks import number, whole
from isocortex.models.numa.machine import Machine
from isocortex.models.numa.traces import Trace

# A transaction is one job. An analysis is split into several, whose data lie on any of the nodes. Times are in ms.
ANALYSES, PARTS, TRANSACTION_WORK, PART_WORK, WORK_SPREAD = 0.02, (4, 25), 1.0, 5.0, 0.5
# The pace of arrivals changes after each spell of queries, and a hot spot lasts for several spells.
SPELL, SPELLS_PER_PHASE, PACE_SPREAD = 500, 8, 0.15
# The load and skew of the nine kinds of trace. As in the report, four cluster on single nodes.
WORKLOADS = (0.4, 0), (0.55, 0), (0.7, 0), (0.8, 0), (0.9, 0), (0.8, 0.9), (0.83, 0.7), (0.86, 0.5), (0.89, 0.3)


def generate(machine: Machine, jobs: int = 100_000, load: float = 0.7, skew: float = 0.0, seed: int = 0) -> Trace:
    """`load` is the share of the machine's time that the jobs would take at home.

    In every other phase one node is hot: `skew` is the share of queries that then use only its data. A seed gives
    the same queries under any load and skew.
    """
    jobs, load, skew = whole("jobs", jobs, 1), number("load", load, 0, 100, above=True), number("skew", skew, 0, 1)
    rng = np.random.default_rng(seed)
    is_analysis = rng.random(jobs) < ANALYSES
    queries = np.repeat(np.arange(jobs), np.where(is_analysis, rng.integers(*PARTS, jobs), 1))[:jobs]
    works = np.where(is_analysis[queries], PART_WORK, TRANSACTION_WORK)
    works *= rng.lognormal(-(WORK_SPREAD**2) / 2, WORK_SPREAD, jobs)
    spells = np.arange(queries[-1] + 1) // SPELL
    times = np.cumsum(rng.exponential(rng.lognormal(0, PACE_SPREAD, spells[-1] + 1)[spells]))
    times *= works.sum() / (load * machine.nodes * machine.cores) / times[-1]
    phases = spells // SPELLS_PER_PHASE
    is_hot = (phases % 2 == 0) & (rng.random(len(phases)) < skew)
    hot = rng.integers(machine.nodes, size=phases[-1] + 1)[phases]
    homes = np.where(is_hot[queries], hot[queries], rng.integers(machine.nodes, size=jobs))
    return Trace.of(times[queries], works, homes, rng.beta(1, 1, jobs))


def nine_traces(machine: Machine, jobs: int = 100_000, seed: int = 0) -> list[Trace]:
    return [
        generate(machine, jobs, load, skew, seed * len(WORKLOADS) + at) for at, (load, skew) in enumerate(WORKLOADS)
    ]
