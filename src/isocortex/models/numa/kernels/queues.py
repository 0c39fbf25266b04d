"""The simulator. A job joins the queue of one node when it arrives, and runs on the first core there that is free."""

from typing import NamedTuple

from isocortex.engine.cpu.calls import RecordKernel
from isocortex.engine.native.lanes import Doubles, Ints, inlined

GIVEN, GREEDY = range(2)


class Jobs(NamedTuple):
    """A trace on a machine. `penalties` are by home node and node."""

    nodes: int
    cores: int
    penalties: Doubles
    arrivals: Doubles
    works: Doubles
    homes: Ints
    memory: Doubles


class Run(NamedTuple):
    """`free` holds, for each node, a heap of the times at which its cores will have done all that they were given."""

    jobs: Jobs
    free: Doubles
    placed: Ints
    latencies: Doubles


@inlined
def duration(jobs: Jobs, job: int, node: int) -> float:
    return jobs.works[job] * (1.0 + jobs.memory[job] * jobs.penalties[jobs.homes[job] * jobs.nodes + node])


@inlined
def wait(jobs: Jobs, free: Doubles, job: int, node: int) -> float:
    return max(free[node * jobs.cores] - jobs.arrivals[job], 0.0)


@inlined
def enqueue(jobs: Jobs, free: Doubles, job: int, node: int) -> float:
    """Gives the job's latency."""
    latency, first, at = wait(jobs, free, job, node) + duration(jobs, job, node), node * jobs.cores, 0
    end = jobs.arrivals[job] + latency
    while 2 * at + 1 < jobs.cores:
        child = 2 * at + 1
        child += child + 1 < jobs.cores and free[first + child + 1] < free[first + child]
        if free[first + child] >= end:
            break
        free[first + at], at = free[first + child], child
    free[first + at] = end
    return latency


@RecordKernel
def simulate(count: int, policy: int, run: Run) -> None:
    """The greedy policy takes the node where the job would end soonest. A tie goes to its home."""
    jobs = run.jobs
    for job in range(count):
        if policy == GREEDY:
            best = jobs.homes[job]
            soonest = wait(jobs, run.free, job, best) + duration(jobs, job, best)
            for node in range(jobs.nodes):
                latency = wait(jobs, run.free, job, node) + duration(jobs, job, node)
                if latency < soonest:
                    best, soonest = node, latency
            run.placed[job] = best
        run.latencies[job] = enqueue(jobs, run.free, job, run.placed[job])
