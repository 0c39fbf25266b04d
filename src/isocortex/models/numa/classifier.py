"""A scheduler that has learned to choose as the teacher does: a CMAC scores each node, and the best one is taken."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from isocortex.columns.threads import in_order
from isocortex.engine.cpu.calls import Call
from isocortex.errors import OptionError
from isocortex.files.archive import opened, write_archive
from isocortex.memory import require_memory
from isocortex.models.cmac.kernels.tiles import Choices, learn_choices
from isocortex.models.cmac.tiling import Tiling
from isocortex.models.numa.kernels.decisions import FEATURES, Decisions, decide, replay
from isocortex.models.numa.machine import Machine, Schedule, Simulation
from isocortex.models.numa.schedulers import teacher
from isocortex.models.numa.traces import Trace
from isocortex.models.numa.workloads import generate
from isocortex.settings import thread_count

KIND, FORMAT = "scheduler", 1
LAYERS, RESOLUTION, RATES = 24, 8, (4.0, 2.0, 0.5)
# The load and skew of the traces that it is taught on, and the seeds from which they start.
LESSONS = (0.5, 0), (0.85, 0), (1.0, 0), (0.6, 0.9), (0.75, 0.9), (0.8, 0.6), (0.9, 0.3)
LESSON_JOBS, LESSON_SEEDS, LESSON_WIDTH = 8000, 1 << 40, 2
# A decision among many nodes teaches much, so fewer of them are kept.
NODES_PER_SKIP = 16


def _varied(trace: Trace, rng: np.random.RandomState) -> Trace:
    """With a few far longer jobs, and sometimes all bound by memory, so that other people's traces look familiar."""
    is_long = rng.uniform(size=len(trace)) < rng.uniform(0.005, 0.05)
    works = rng.permutation(trace.works) ** rng.uniform(0, 1.2) * np.exp(is_long * rng.uniform(1, 5, len(trace)))
    memory, stretch = (1.0, 1.15) if rng.uniform() < 0.6 else (trace.memory, 1.0)
    return Trace.of(stretch * trace.arrivals, works / works.mean() * trace.works.mean(), trace.homes, memory)


@dataclass(frozen=True)
class Classifier:
    machine: Machine
    tiling: Tiling
    weights: np.ndarray

    @classmethod
    def taught(cls, machine: Machine, traces: Sequence[Trace] = (), seed: int = 0, threads: int | None = None) -> Self:
        """On generated traces for this machine, and on any of your own."""
        first = LESSON_SEEDS + seed * len(LESSONS)
        generated = [generate(machine, LESSON_JOBS, *kind, own) for own, kind in enumerate(LESSONS, first)]
        rng = np.random.RandomState(seed)
        traces = [*generated, *(_varied(each, rng) for each in generated * 2), *traces]
        require_memory(24 * FEATURES * machine.nodes * max(map(len, traces)), "Teaching the classifier")
        tiling = Tiling.drawn(np.arange(FEATURES), 1 + np.arange(LAYERS) % 3, RESOLUTION, rng)
        pupil = cls(machine, tiling, np.zeros(tiling.size))
        lessons: Any = zip(*in_order(pupil._lesson, traces, thread_count(threads)), strict=True)
        chosen: Any
        points, chosen = map(np.concatenate, lessons)
        samples = tiling.samples(pupil.weights, points, np.zeros(machine.nodes), machine.nodes)
        for rate in RATES:
            order: Any = rng.permutation(len(chosen)).astype(np.int64)
            Call(learn_choices, Choices(samples, order, machine.nodes, chosen, rate))(len(chosen))
        return pupil

    def __call__(self, machine: Machine, trace: Trace) -> Schedule:
        if machine != self.machine:
            raise OptionError(f"This classifier was taught for {self.machine}, not {machine}.")
        simulation = Simulation(machine, trace)
        Call(decide, self._decisions(simulation, 1))(len(trace))
        return simulation.schedule()

    def _lesson(self, trace: Trace) -> tuple[np.ndarray, np.ndarray]:
        """What each of the teacher's decisions looked like, and what it was."""
        simulation = Simulation(self.machine, trace)
        simulation.run.placed[:] = teacher(self.machine, trace, LESSON_WIDTH).nodes[simulation.order]
        decisions = self._decisions(simulation, len(trace))
        Call(replay, decisions)(len(trace))
        kept = slice(None, None, 1 + self.machine.nodes // NODES_PER_SKIP)
        return decisions.samples.points[kept].copy(), simulation.run.placed[kept]

    def _decisions(self, simulation: Simulation, jobs: int) -> Decisions:
        samples = self.tiling.samples(self.weights, np.zeros((jobs, self.machine.nodes, FEATURES)), np.zeros(0))
        return Decisions(simulation.run, samples, self.tiling.resolution)

    def save(self, path: str | os.PathLike[str]) -> None:
        header = {"machine": asdict(self.machine), "resolution": self.tiling.resolution}
        arrays = {"inputs": self.tiling.inputs, "offsets": self.tiling.offsets, "weights": self.weights}
        write_archive(path, KIND, FORMAT, header, arrays)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        with opened(path, KIND, FORMAT) as (header, arrays):
            tiling = Tiling(header["resolution"], arrays["inputs"], arrays["offsets"])
            if not tiling.fits(FEATURES) or arrays["weights"].shape != (tiling.size,):
                raise ValueError("its tables do not fit together")
            return cls(Machine(**header["machine"]), tiling, arrays["weights"])
