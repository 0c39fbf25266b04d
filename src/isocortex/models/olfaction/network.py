"""The spiking network, as a PyNN script for any backend (HBP D11.4.4, 4.7; Schmuker, Pfeil and Nawrot, 2014).

Receptor neurons drive projection neurons, which inhibit each other and excite association neurons. Each layer is a
stack of sheets, with one cell in a sheet for each receptor or class, so a cluster is one place in every sheet.
"""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

STEP = 1.0
REST, THRESHOLD = -65.0, -50.0
# Weights are given in units of this jump.
SWING = THRESHOLD - REST
MEMBRANE = {"v_rest": REST, "v_reset": REST, "v_thresh": THRESHOLD, "cm": 1.0}
NO_LEAK = 1e6

RECEPTOR_WEIGHT = 1.5
# How far lateral inhibition would hold a projection neuron below rest, if all passed on every spike.
LATERAL_DEPTH = 0.5
# The most projection neurons that inhibit each other, unless one sheet has more.
PATCH = 1000
# Time constants, as shares of a row's duration.
PROJECTION_MEMORY, PAIRING = 0.1, 0.2

# A learned weight of 1 on every synapse makes an association neuron fire this often for a row.
SPIKES_IN_LEARNING, SPIKES_IN_RECALL = 4, 10
# A large cluster averages out the coarseness of its cells, which may then learn from half the spikes.
LARGE_CLUSTER = 8
TEACHER_SPIKES = 8
# Learned weights lie within this of zero: an excitatory synapse less a fixed inhibitory one beside it.
WEIGHT_RANGE = 8.0
LEARNING_RATES = 0.8, 0.5, 0.25, 0.08
# What a class's spikes take from each of its rivals, as a share of what caused them.
RIVALRY = 0.5

# A sniff makes every cell fire, which wipes out the row before. It takes these steps.
SNIFF_WEIGHT, SNIFF_STEPS = 1e3, 4
# Nothing is shown before this step, since some backends cannot.
FIRST_STEP = 2
SPIKES_AT_ONCE = 200_000
GOLDEN = (5**0.5 - 1) / 2


class Design(NamedTuple):
    """`spikes` is how many a sheet of receptor neurons fires for a row, and `duration` the steps that this takes."""

    receptors: int
    classes: int
    cluster_size: int
    duration: int
    spikes: int

    @property
    def sheets_heard(self) -> int:
        """An association neuron hears a third of each cluster of projection neurons."""
        return (self.cluster_size + 2) // 3

    @property
    def weight_shape(self) -> tuple[int, int, int]:
        """By sheet of association neurons, projection neuron and class."""
        return self.cluster_size, self.sheets_heard * self.receptors, self.classes


def vogels_synapse(sim: Any, weight: float, most: float, tau: float, eta: float, rho: float) -> Any:
    timing, bounds = sim.Vogels2011Rule(tau=tau, eta=eta, rho=rho), sim.AdditiveWeightDependence(0.0, most)
    return sim.STDPMechanism(timing, bounds, weight=weight, delay=STEP)


class Network:
    """What learning and recall share. `responses` are SciPy tables, by row and receptor."""

    def __init__(self, sim: Any, design: Design, gain: float, bias: float, options: dict[str, Any]) -> None:
        sim.setup(timestep=STEP, min_delay=STEP, **options)
        self.sim, self.design, self.projections = sim, design, list[Any]()
        receptors, classes, sheets, duration, spikes = design
        relay = sim.IF_curr_delta(**MEMBRANE, tau_m=PROJECTION_MEMORY * duration, tau_refrac=STEP)
        integrator = sim.IF_curr_delta(**MEMBRANE, tau_m=NO_LEAK, tau_refrac=0.0, i_offset=bias * SWING / duration)
        self.receptor = sim.Population(receptors * sheets, sim.SpikeSourceArray(), label="receptor")
        self.projection = sim.Population(receptors * sheets, relay, label="projection")
        self.association = sim.Population(classes * sheets, integrator, label="association")
        self.connect(self.receptor, self.projection, sim.OneToOneConnector(), RECEPTOR_WEIGHT)
        size = receptors * max(1, PATCH // receptors)
        for first in range(0, receptors * sheets if receptors > 1 else 0, size):
            patch = self.projection[first : min(first + size, self.projection.size)]
            depth = LATERAL_DEPTH / (PROJECTION_MEMORY * spikes * patch.size / receptors)
            self.connect(patch, patch, sim.AllToAllConnector(allow_self_connections=False), -depth)
        # The jump, in swings, that a learned weight of 1 stands for.
        self.unit = gain / (spikes * design.sheets_heard)
        firsts = [third * (sheets - design.sheets_heard) // 2 for third in range(3)]
        thirds = [self.projection[first * receptors : (first + design.sheets_heard) * receptors] for first in firsts]
        # A projection for each sheet keeps a cell's synapses close together in memory.
        self.onward = [
            (thirds[sheet % 3], self.association[sheet * classes : (sheet + 1) * classes], sim.AllToAllConnector())
            for sheet in range(sheets)
        ]
        for pre, post, connector in self.onward:
            self.connect(pre, post, connector, -WEIGHT_RANGE * self.unit)

    def connect(self, pre: Any, post: Any, connector: Any, weight: Any, steps: int = 1) -> None:
        synapse = self.sim.StaticSynapse(weight=weight * SWING, delay=steps * STEP)
        receptor = "inhibitory" if np.min(weight) < 0 else "excitatory"
        self.projections.append(self.sim.Projection(pre, post, connector, synapse, receptor_type=receptor))

    def parts(self, first: int, end: int) -> Iterator[tuple[int, int]]:
        rows = 1 + SPIKES_AT_ONCE // (self.design.spikes * self.design.cluster_size)
        return itertools.pairwise([*range(first, end, max(rows, 16)), end])

    def show(self, responses: Any, starts: np.ndarray) -> None:
        """Each receptor neuron fires regularly, with a phase of its own that also decides how its count is rounded."""
        table, (receptors, _, sheets, duration, spikes) = responses.tocsc(), self.design
        cells = np.arange(receptors).repeat(np.diff(table.indptr))
        rates, onsets, trains = np.minimum(table.data * np.float64(spikes), duration / 2), starts[table.indices], []
        for sheet in range(sheets):
            phases = ((cells + 1) * GOLDEN + sheet / sheets) % 1
            trains += _regular_trains(rates, phases, onsets, duration, table.indptr)
        self.receptor.set(spike_times=trains)


def _regular_trains(
    counts: np.ndarray, phases: np.ndarray, onsets: np.ndarray, duration: int, cuts: np.ndarray
) -> list[np.ndarray]:
    """A burst for each entry, in the steps after its onset. `cuts` says which entries make up each train."""
    whole = np.ceil(counts - phases).astype(np.int64)
    ends = np.append(0, np.cumsum(whole))
    times = np.arange(ends[-1], dtype=float) - ends[:-1].repeat(whole)
    times += phases.repeat(whole)
    times *= (duration / np.maximum(counts, 1e-9)).repeat(whole)
    np.floor(times, out=times)
    # Half a step early, which every backend rounds up.
    times += (onsets + 0.5).repeat(whole)
    return [times[first:end] for first, end in itertools.pairwise(ends[cuts].tolist())]


class Learner(Network):
    """The synapses onto an association neuron learn to hold it at a steady rate, by Vogels' rule turned anti-Hebbian.

    A teacher inhibits the cluster of the row's class. So its synapses grow until they make up for that, and those of
    other classes shrink until the row does not move them. Classes do not compete meanwhile.
    """

    def __init__(
        self, sim: Any, design: Design, responses: Any, synapse: Callable = vogels_synapse, **options: Any
    ) -> None:
        steady = SPIKES_IN_LEARNING / (2 if design.cluster_size >= LARGE_CLUSTER else 1)
        super().__init__(sim, design, steady, steady, options)
        self.responses, self.teacher = (
            responses,
            sim.Population(design.classes, sim.SpikeSourceArray(), label="teacher"),
        )
        clusters = sim.ArrayConnector(np.tile(np.eye(design.classes, dtype=bool), design.cluster_size))
        self.connect(self.teacher, self.association, clusters, -steady / TEACHER_SPIKES)
        # With this step, one showing of a usual row would undo the whole of its error.
        power = (responses.data.astype(float) ** 2).sum() / responses.shape[0] * design.spikes**2
        self._whole_step = -SWING / (2 * PAIRING * power * design.sheets_heard)
        middle, rate = WEIGHT_RANGE * self.unit * SWING, 1e3 * steady / design.duration
        rule = synapse(sim, middle, 2 * middle, PAIRING * design.duration, LEARNING_RATES[0] * self._whole_step, rate)
        self.plastic = [sim.Projection(*ends, rule, receptor_type="excitatory") for ends in self.onward]

    def learn(self, rows: np.ndarray, labels: np.ndarray, reach: Callable[[int], Any] = int) -> np.ndarray:
        """Show these rows of the responses in turn. Gives the weights."""
        duration, stages = self.design.duration, np.linspace(0, len(rows), len(LEARNING_RATES) + 1).astype(int)
        for stage, rate in enumerate(LEARNING_RATES):
            for projection in self.plastic if stage else ():
                projection.set(eta=rate * self._whole_step)
            for first, end in self.parts(stages[stage], stages[stage + 1]):
                starts = FIRST_STEP + duration * np.arange(first, end)
                self.show(self.responses[rows[first:end]], starts)
                self._teach(labels[first:end], starts)
                self.sim.run_until(FIRST_STEP + duration * end)
                reach(end)
        weights = np.array([projection.get("weight", "array") for projection in self.plastic])
        return (weights / (self.unit * SWING) - WEIGHT_RANGE).clip(-WEIGHT_RANGE, WEIGHT_RANGE).astype(np.float32)

    def _teach(self, labels: np.ndarray, starts: np.ndarray) -> None:
        order, cuts = np.argsort(labels, kind="stable"), np.bincount(labels, minlength=self.design.classes).cumsum()
        counts, phases = np.full(len(labels), TEACHER_SPIKES), np.full(len(labels), 0.5)
        trains = _regular_trains(counts, phases, starts[order], self.design.duration, np.append(0, cuts))
        self.teacher.set(spike_times=trains)


class Recaller(Network):
    """The weights are fixed, and the classes inhibit each other."""

    def __init__(self, sim: Any, design: Design, weights: np.ndarray, **options: Any) -> None:
        super().__init__(sim, design, SPIKES_IN_RECALL, 0.0, options)
        for (pre, post, connector), learned in zip(self.onward, weights.astype(float), strict=True):
            self.connect(pre, post, connector, (learned + WEIGHT_RANGE) * self.unit)
        classes, everyone = np.tile(np.arange(design.classes), design.cluster_size), sim.AllToAllConnector()
        self.sniff = sim.Population(1, sim.SpikeSourceArray(), label="sniff")
        self.connect(self.sniff, self.projection, everyone, SNIFF_WEIGHT)
        self.connect(self.sniff, self.association, everyone, SNIFF_WEIGHT, 2)
        if design.classes > 1:
            rivals = sim.ArrayConnector(classes[:, None] != classes)
            self.connect(self.association, self.association, rivals, -RIVALRY / design.cluster_size)
            # This cancels the inhibition that the sniff itself sets off.
            self.connect(self.sniff, self.association, everyone, RIVALRY * (design.classes - 1), 3)
        self._period, self._shown = design.duration + SNIFF_STEPS, 1
        self.association.record(["spikes", "v"], sampling_interval=self._period * STEP)

    def recall(self, responses: Any, reach: Callable[[int], Any] = int) -> np.ndarray:
        """For each row and class, the cluster's spikes. Its potential at the end adds under one, to break ties."""
        period, shape = self._period, (-1, self.design.cluster_size, self.design.classes)
        scores = np.zeros((responses.shape[0], self.design.classes))
        for first, end in self.parts(0, len(scores)):
            starts = period * (self._shown + np.arange(end - first))
            self._shown += end - first
            self.sniff.set(spike_times=[starts + 0.5])
            self.show(responses[first:end], starts + 2)
            self.sim.run_until(period * self._shown)
            segment = self.association.get_data(clear=True).segments[-1]
            edges = np.column_stack([starts + SNIFF_STEPS, starts + period]) + 0.5
            counts = np.hstack([np.diff(np.searchsorted(train.magnitude, edges)) for train in segment.spiketrains])
            potentials = segment.analogsignals[0].magnitude[first - end :].reshape(shape).mean(axis=1)
            scores[first:end] = counts.reshape(shape).sum(axis=1) + 1 / (
                1 + np.maximum(THRESHOLD - potentials, 0) / SWING
            )
            reach(end)
        return scores
