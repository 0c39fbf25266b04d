"""The schedulers that do not learn. Each takes a machine and a trace."""

from collections.abc import Callable
from typing import Any

import numpy as np

from isocortex.checks import whole
from isocortex.columns.threads import in_order
from isocortex.engine.cpu.calls import Call
from isocortex.errors import OptionError
from isocortex.memory import require_memory
from isocortex.models.numa.kernels.beam import FIELDS, FREE, Beam, search
from isocortex.models.numa.kernels.queues import GREEDY
from isocortex.models.numa.machine import Machine, Schedule, Simulation
from isocortex.models.numa.traces import Trace
from isocortex.progress import Bar
from isocortex.settings import thread_count

CAUTION, CORES_AT_ONCE = 100.0, 200_000
# A short trace can afford a wider search.
NARROWEST, WIDEST, EFFORT = 16, 1024, 30_000
MOST_SCHEDULES = 1 << 20
type Scheduler = Callable[[Machine, Trace], Schedule]


def round_robin(machine: Machine, trace: Trace) -> Schedule:
    """The nodes take jobs in turn."""
    simulation = Simulation(machine, trace)
    simulation.run.placed[:] = np.arange(len(trace)) % machine.nodes
    return simulation.finished()


def greedy(machine: Machine, trace: Trace) -> Schedule:
    """Each job goes where it would end soonest."""
    return Simulation(machine, trace).finished(GREEDY)


def at_home(machine: Machine, trace: Trace) -> Schedule:
    """Each job stays with its data."""
    return machine.run(trace, trace.homes)


def teacher(machine: Machine, trace: Trace, width: int | None = None) -> Schedule:
    """Knows the whole trace, and follows the `width` most promising schedules through it."""
    simulation, length, cores = Simulation(machine, trace), len(trace), machine.nodes * machine.cores
    width = min(max(EFFORT // length, NARROWEST), WIDEST) if width is None else whole("width", width, 1, 32_767)
    require_memory(width * (3 * length + 16 * cores), "The teacher")
    rows: Any = np.ones(1, np.int32), np.zeros(2 * width * (FREE + cores)), np.zeros(width * FIELDS)
    trail: Any = np.empty(length * width, np.int16), np.empty(length * width, np.uint8), simulation.run.placed
    call = Call(search, Beam(simulation.run.jobs, length, width, np.median(trace.works), CAUTION, *rows, *trail))
    with Bar("Looking ahead", length) as bar:
        for first in range(0, length, step := 1 + CORES_AT_ONCE // cores):
            call(min(step, length - first), first)
            bar.reach(first)
    return simulation.finished()


def exhaustive(machine: Machine, trace: Trace) -> Schedule:
    """The least worst latency of all schedules, for a handful of jobs. It shares no code with the teacher's search."""
    machine.require_room(trace)
    if len(trace) > 20 or machine.nodes ** len(trace) > MOST_SCHEDULES:
        raise OptionError(f"{len(trace):,} jobs are too many to try every schedule. The limit is {MOST_SCHEDULES:,}.")
    placed = np.indices([machine.nodes] * len(trace), np.uint8).reshape(len(trace), -1)
    each, worst = np.arange(placed.shape[1]), np.zeros(placed.shape[1])
    free = np.full((len(each), machine.nodes, min(machine.cores, len(trace))), -np.inf)
    for job in np.argsort(trace.arrivals, kind="stable"):
        nodes, arrival = placed[job], trace.arrivals[job]
        cores, links = free[each, nodes].argmin(axis=1), np.bitwise_count(nodes ^ int(trace.homes[job]))
        slowdown = 1 + trace.memory[job] * (machine.remote - 1) * links
        free[each, nodes, cores] = np.maximum(free[each, nodes, cores], arrival) + trace.works[job] * slowdown
        worst = np.maximum(worst, free[each, nodes, cores] - arrival)
    return machine.run(trace, placed[:, worst.argmin()])


def compared(machine: Machine, trace: Trace, classifier: Scheduler, threads: int | None = None) -> dict[str, Schedule]:
    """The schedule of each scheduler, by its name."""
    named = {
        "round-robin": round_robin,
        "home": at_home,
        "greedy": greedy,
        "classifier": classifier,
        "teacher": teacher,
    }
    schedules = in_order(lambda each: each(machine, trace), list[Scheduler](named.values()), thread_count(threads))
    return dict(zip(named, schedules, strict=True))
