"""A machine with non-uniform memory access, and what happens when a trace's jobs are placed on it."""

import os
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from isocortex.checks import number, whole
from isocortex.engine.cpu.calls import Call
from isocortex.errors import OptionError
from isocortex.models.numa.kernels.queues import GIVEN, Jobs, Run, simulate
from isocortex.models.numa.traces import MOST_NODES, Trace, write_columns

MOST_CORES = 1024


class Schedule(NamedTuple):
    """Each job's node, and the time from its arrival to its end, in the order of the trace."""

    nodes: np.ndarray
    latencies: np.ndarray

    def summary(self, trace: Trace) -> dict[str, float]:
        """The worst, 99th-percentile and mean latency, and the share of jobs that ran away from home."""
        figures = {
            "worst": self.latencies.max(),
            "p99": np.percentile(self.latencies, 99),
            "mean": self.latencies.mean(),
        }
        return {name: float(each) for name, each in (figures | {"remote": np.mean(self.nodes != trace.homes)}).items()}

    def save(self, path: str | os.PathLike[str], first_node: int = 0) -> None:
        jobs = 1 + np.arange(len(self.nodes))
        write_columns(path, {"job": jobs, "node": first_node + self.nodes, "latency": self.latencies})


@dataclass(frozen=True)
class Machine:
    """Nodes of `cores` each, linked as a hypercube. Memory is `remote` times slower one link away, and each further
    link adds as much again.
    """

    nodes: int = 4
    cores: int = 4
    remote: float = 2.0

    def __post_init__(self) -> None:
        whole("The number of nodes", self.nodes, 1, MOST_NODES)
        whole("The number of cores", self.cores, 1, MOST_CORES)
        number("The slowdown of remote memory", self.remote, 1, 1000)

    def require_room(self, trace: Trace) -> None:
        if (highest := int(trace.homes.max())) >= self.nodes:
            raise OptionError(f"The trace has data on node {highest}, but the nodes are 0 to {self.nodes - 1}.")

    def load(self, trace: Trace) -> float:
        """The share of its time that the jobs would take at home. Infinite if they all arrive at once."""
        span = float(np.ptp(trace.arrivals)) * self.nodes * self.cores
        return float(trace.works.sum()) / span if span else float("inf")

    def run(self, trace: Trace, nodes: Any) -> Schedule:
        """With each job placed on the given node."""
        if np.shape(nodes) != (len(trace),) or not np.isin(nodes, np.arange(self.nodes)).all():
            raise OptionError(f"Each of the {len(trace):,} jobs needs a node from 0 to {self.nodes - 1}.")
        simulation = Simulation(self, trace)
        simulation.run.placed[:] = np.asarray(nodes)[simulation.order]
        return simulation.finished()


class Simulation:
    """The arrays of a run, with the jobs in order of arrival."""

    def __init__(self, machine: Machine, trace: Trace) -> None:
        machine.require_room(trace)
        each, self.order = np.arange(machine.nodes), np.argsort(trace.arrivals, kind="stable")
        columns: Any = trace.arrivals - trace.arrivals.min(), trace.works, trace.homes, trace.memory
        kinds = float, float, np.int32, float
        penalties: Any = (machine.remote - 1.0) * np.bitwise_count(each[:, None] ^ each)
        columns = [column[self.order].astype(kind) for column, kind in zip(columns, kinds, strict=True)]
        state: Any = np.zeros(machine.nodes * machine.cores), np.zeros(len(trace), np.int32), np.zeros(len(trace))
        self.run = Run(Jobs(machine.nodes, machine.cores, penalties, *columns), *state)

    def finished(self, policy: int = GIVEN) -> Schedule:
        Call(simulate, self.run)(len(self.order), policy)
        return self.schedule()

    def schedule(self) -> Schedule:
        places = np.empty_like(self.order)
        places[self.order] = np.arange(len(places))
        return Schedule(self.run.placed[places], self.run.latencies[places])
