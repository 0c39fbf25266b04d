"""The teacher: a beam search over whole schedules, so that each job's place is settled by the jobs that come after."""

import math
from typing import NamedTuple

from isocortex.engine.cpu.calls import RecordKernel
from isocortex.engine.native.lanes import Bytes, Doubles, Ints, Shorts, advance, inlined
from isocortex.models.numa.kernels.queues import Jobs, duration, enqueue, wait

# A schedule's row begins with these, and goes on with the times at which the cores are free.
COST, WORST, FREE = range(3)
# A candidate's row.
RANK, BACKLOG, PEAK, ORIGIN, FIELDS = range(5)
# In units plus mean waits. Beyond this a core is simply out of use, and must not drown the others in rounding.
LONGEST_BACKLOG = 100.0


class Beam(NamedTuple):
    """`schedules` has two halves of `width` rows, used in turn. `parents` and `choices` are by job and schedule.

    A schedule's cost is the sum of the fourth powers of its latencies, in `unit`s. It is ranked by that plus `caution`
    times the same sum over the cores' backlogs, which stands for the jobs that are yet to wait.
    """

    jobs: Jobs
    length: int
    width: int
    unit: float
    caution: float
    alive: Ints
    schedules: Doubles
    candidates: Doubles
    parents: Shorts
    choices: Bytes
    placed: Ints


@inlined
def _cost(beam: Beam, time: float) -> float:
    square = (time * (1.0 / beam.unit)) ** 2
    return square * square


@inlined
def _schedule(beam: Beam, job: int, number: int) -> Doubles:
    return advance(beam.schedules, (job % 2 * beam.width + number) * (FREE + beam.jobs.nodes * beam.jobs.cores))


@inlined
def _offer(beam: Beam, kept: int, rank: float, backlog: float, worst: float, origin: int) -> int:
    """Keep the best in order. Equal backlogs mean equal futures, so one that is no better in any way goes."""
    rows, at = beam.candidates, min(kept, beam.width - 1)
    if kept == beam.width and rank >= rows[at * FIELDS + RANK]:
        return kept
    grown = min(kept + 1, beam.width)
    for other in range(kept):
        if abs(rows[other * FIELDS + BACKLOG] - backlog) <= 1e-12 * backlog:
            if rank >= rows[other * FIELDS + RANK] and worst >= rows[other * FIELDS + PEAK]:
                return kept
            if rank < rows[other * FIELDS + RANK] and worst <= rows[other * FIELDS + PEAK]:
                at, grown = other, kept
                break
    while at and rank < rows[(at - 1) * FIELDS + RANK]:
        for field in range(FIELDS):
            rows[at * FIELDS + field] = rows[(at - 1) * FIELDS + field]
        at -= 1
    row = advance(rows, at * FIELDS)
    row[RANK], row[BACKLOG], row[PEAK], row[ORIGIN] = rank, backlog, worst, origin
    return grown


@inlined
def _select(beam: Beam, job: int) -> int:
    jobs, kept, cores = beam.jobs, 0, beam.jobs.nodes * beam.jobs.cores
    caution = min(beam.caution, (beam.length - 1 - job) / cores)
    limit = beam.unit
    for node in range(jobs.nodes):
        limit += wait(jobs, advance(_schedule(beam, job, 0), FREE), job, node) / jobs.nodes
    limit *= LONGEST_BACKLOG
    for parent in range(beam.alive[0]):
        row, backlog = _schedule(beam, job, parent), 0.0
        for core in range(cores):
            left = _cost(beam, min(max(row[FREE + core] - jobs.arrivals[job], 0.0), limit))
            # Nodes count a little differently, so that mirror images are told apart.
            backlog += left * (1.0 + 1e-6 * core)
        for node in range(jobs.nodes):
            waited = wait(jobs, advance(row, FREE), job, node)
            latency = waited + duration(jobs, job, node)
            cost, added = _cost(beam, latency), _cost(beam, min(latency, limit)) - _cost(beam, min(waited, limit))
            after = backlog + added * (1.0 + 1e-6 * node * jobs.cores)
            rank = row[COST] + cost + caution * after
            kept = _offer(beam, kept, rank, after, max(row[WORST], latency), parent * jobs.nodes + node)
    return kept


@RecordKernel
def search(count: int, first: int, beam: Beam) -> None:
    jobs = beam.jobs
    for job in range(first, first + count):
        beam.alive[0] = _select(beam, job)
        for number in range(beam.alive[0]):
            parent, node = divmod(int(beam.candidates[number * FIELDS + ORIGIN]), jobs.nodes)
            before, after = _schedule(beam, job, parent), _schedule(beam, job + 1, number)
            for at in range(FREE + jobs.nodes * jobs.cores):
                after[at] = before[at]
            latency = enqueue(jobs, advance(after, FREE), job, node)
            after[COST] += _cost(beam, latency) - _schedule(beam, job, 0)[COST]
            after[WORST] = max(after[WORST], latency)
            beam.parents[job * beam.width + number], beam.choices[job * beam.width + number] = parent, node
    if first + count == beam.length:
        best, least = 0, math.inf
        for number in range(beam.alive[0]):
            if _schedule(beam, beam.length, number)[WORST] < least:
                best, least = number, _schedule(beam, beam.length, number)[WORST]
        for job in range(beam.length - 1, -1, -1):
            beam.placed[job], best = beam.choices[job * beam.width + best], beam.parents[job * beam.width + best]
