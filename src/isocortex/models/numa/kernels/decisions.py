"""What the classifier sees of a job and the queues, and its decisions. It sees nothing of the jobs to come."""

import math
from typing import NamedTuple

from isocortex.engine.cpu.calls import RecordKernel
from isocortex.engine.native.lanes import Doubles, advance, inlined
from isocortex.models.cmac.kernels.tiles import Samples, respond
from isocortex.models.numa.kernels.queues import Run, duration, enqueue, wait

FEATURES = 6
# The usual size of a job is the mean of about this many.
REMEMBERED_JOBS = 2000


class Decisions(NamedTuple):
    """`samples.points` receives a row of FEATURES for each node: for every job in a replay, and else for the latest."""

    run: Run
    samples: Samples
    resolution: float


@inlined
def _usual_work(run: Run, job: int, before: float) -> float:
    return before + (run.jobs.works[job] - before) / min(job + 1, REMEMBERED_JOBS)


@inlined
def _describe(run: Run, job: int, usual: float, resolution: float, points: Doubles) -> None:
    """Each feature is a share from 0 to 1, so the unit of time does not matter."""
    jobs, mean, work, soonest = run.jobs, 0.0, run.jobs.works[job], math.inf
    for node in range(jobs.nodes):
        mean += wait(jobs, run.free, job, node) / jobs.nodes
        soonest = min(soonest, wait(jobs, run.free, job, node) + duration(jobs, job, node))
    at_home = wait(jobs, run.free, job, jobs.homes[job]) + usual
    for node in range(jobs.nodes):
        here, point = wait(jobs, run.free, job, node) + usual, advance(points, node * FEATURES)
        point[0] = resolution * (1.0 - work / duration(jobs, job, node))
        point[1] = resolution * here / (here + mean + usual)
        point[2] = resolution * here / (here + at_home)
        point[3] = resolution * mean / (mean + 4.0 * usual)
        point[4] = resolution * work / (work + mean + usual)
        point[5] = resolution * (soonest / (wait(jobs, run.free, job, node) + duration(jobs, job, node))) ** 2


@RecordKernel
def replay(count: int, unused: int, decisions: Decisions) -> None:
    run, usual = decisions.run, 0.0
    for job in range(count):
        usual = _usual_work(run, job, usual)
        points = advance(decisions.samples.points, job * run.jobs.nodes * FEATURES)
        _describe(run, job, usual, decisions.resolution, points)
        enqueue(run.jobs, run.free, job, run.placed[job])


@RecordKernel
def decide(count: int, unused: int, decisions: Decisions) -> None:
    run, usual = decisions.run, 0.0
    tiling, weights, _, points, _, addresses = decisions.samples
    for job in range(count):
        usual, highest = _usual_work(run, job, usual), -math.inf
        _describe(run, job, usual, decisions.resolution, points)
        for turn in range(run.jobs.nodes):
            node = (run.jobs.homes[job] + turn) % run.jobs.nodes
            score = respond(tiling, weights, advance(points, node * FEATURES), addresses)
            if score > highest:
                run.placed[job], highest = node, score
        run.latencies[job] = enqueue(run.jobs, run.free, job, run.placed[job])


decide.sources += ("../models/cmac/kernels/*.py",)
