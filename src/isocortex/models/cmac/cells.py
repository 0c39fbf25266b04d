"""The STDP memory cell (Human Brain Project D11.4.4, section 4.2), in standard types for any PyNN backend.

A clock neuron excites itself once a millisecond, and charges an output neuron through the one synapse that learns. The
output stops the clock, but only after one last tick. The ticks before the output's spike strengthen the synapse and
those after it weaken it. The two balance where the spike meets a tick, so each whole millisecond is a stable state.

In a lesson the reference stops the clock instead. An early spike then has more ticks after it, and a late one has none.
"""

import math
from typing import Any

import numpy as np

# Times are in ms from the start signal, and potentials in mV from rest.
TIMESTEP, TICK, LAST_TICK = 0.25, 1.0, 1.5
EARLIEST, LATEST, STATES = 13, 20, 8
# The shortest trials that leave no trace in the next, without STDP and with it; and when the start signal comes.
FIXED_TRIAL, PLASTIC_TRIAL, LEAD = 48.0, 80.0, 1.0
THRESHOLD, STRONGEST = 15.0, 2.0
# Where NEST's neurons begin. pyNN.nest cannot give these types another initial potential.
REST = -70.0
# How long after the start the output would begin to charge, if its ramp were straight.
RAMP_BEGINS = 2.125
TAU_PLUS, TAU_MINUS, DEPRESSION, POTENTIATION = 3.0, 10.0, 0.021, 0.0094
TEACHER_LAG, NO_LEAK = 0.75, 1e6


def weight_for(time: Any) -> Any:
    """The weight, in nA, at which a cell answers at this time."""
    return THRESHOLD / (np.asarray(time, float) - RAMP_BEGINS)


def time_of(weight: Any) -> Any:
    return THRESHOLD / np.asarray(weight, float) + RAMP_BEGINS


def neurons(sim: Any, count: int, label: str, tau: float, threshold: float = 0.5, refractory: float = 0.0) -> Any:
    """Neurons whose potential jumps by the weight of each input."""
    kind = sim.IF_curr_delta(v_rest=REST, v_reset=REST, v_thresh=REST + threshold, tau_m=tau, tau_refrac=refractory)
    return sim.Population(count, kind, initial_values={"v": REST}, label=label)


def wire(sim: Any, pre: Any, post: Any, sources: Any, targets: Any, weight: float, delay: Any = TIMESTEP) -> None:
    pairs = np.column_stack(np.broadcast_arrays(sources, targets, weight, delay))
    receptor = "excitatory" if weight > 0 else "inhibitory"
    sim.Projection(pre, post, sim.FromListConnector(pairs), sim.StaticSynapse(), receptor_type=receptor)


def send(sim: Any, sources: Any, indices: np.ndarray, times: np.ndarray) -> None:
    """Make source `indices[i]` fire at `times[i]`, which must rise."""
    from pyNN.parameters import Sequence

    cuts = np.cumsum(np.bincount(indices, minlength=sources.size))[:-1]
    trains = [Sequence(train) for train in np.split(times[np.argsort(indices, kind="stable")], cuts)]
    sources.set(spike_times=trains if len(trains) > 1 else trains[0])


def run_trials(sim: Any, watched: Any, trials: int, length: float) -> np.ndarray:
    """When each watched neuron fires, by trial and neuron, from the trial's start signal. NaN if it is silent."""
    begin = sim.get_current_time()
    sim.run(trials * length)
    if hasattr(watched, "get_spikes"):
        indices, times = watched.get_spikes(clear=True)
    else:
        trains = watched.get_data("spikes", clear=True).segments[-1].spiketrains
        indices = np.repeat(np.arange(len(trains)), [len(train) for train in trains])
        times = np.concatenate([train.magnitude for train in trains])
    trial, offset = np.divmod(times - begin, length)
    answers = np.full((trials, watched.size), np.nan)
    np.fmin.at(answers, (trial.astype(int), indices), offset - LEAD)
    return answers


def starts_of(sim: Any, trials: int, length: float) -> np.ndarray:
    return sim.get_current_time() + LEAD + length * np.arange(trials)


class Cells:
    """Memory cells, of which several may share an output if only one of those is started in a trial.

    Clock i charges output `owners[i]`. It starts when `inputs` spikes of weight 1 reach it at once, one tick after the
    start signal. The cell's answer is the moment at which the output's spike arrives, one step after it is fired.
    `rate` scales STDP, for all synapses or for each. With None there is none.
    """

    def __init__(self, sim: Any, owners: np.ndarray, weights: np.ndarray, rate: Any = 1.0, inputs: int = 1) -> None:
        if sim.get_time_step() != TIMESTEP:
            raise ValueError(f"Memory cells need setup(timestep={TIMESTEP}), not {sim.get_time_step()}.")
        self._sim, self._owners, self._each = sim, owners, np.arange(owners.max() + 1)
        self._halt = -100.0 * (inputs + 1)
        self.clocks = neurons(sim, len(owners), "clocks", 0.5, inputs - 0.5)
        self.stoppers = neurons(sim, len(self._each), "stoppers", 4.0)
        integrator = sim.IF_curr_exp(
            v_rest=REST, v_reset=REST, v_thresh=REST + THRESHOLD, cm=1.0, tau_m=NO_LEAK, tau_syn_E=1.0, tau_refrac=24.0
        )
        self.outputs = sim.Population(len(self._each), integrator, initial_values={"v": REST}, label="outputs")
        clocks = np.arange(len(owners))
        wire(sim, self.clocks, self.clocks, clocks, clocks, inputs + 1.0, TICK)
        wire(sim, self.outputs, self.stoppers, self._each, self._each, 1.0)
        wire(sim, self.stoppers, self.clocks, owners, clocks, self._halt, LAST_TICK)
        columns, synapse = {"weight": weights}, sim.StaticSynapse(delay=TIMESTEP)
        if rate is not None:
            gains = {"A_plus": rate * POTENTIATION / STRONGEST, "A_minus": rate * DEPRESSION / STRONGEST}
            columns |= gains if np.ndim(rate) else {}
            pairs = sim.SpikePairRule(TAU_PLUS, TAU_MINUS, **{name: float(np.max(gains[name])) for name in gains})
            bounds = sim.AdditiveWeightDependence(w_min=0.0, w_max=STRONGEST)
            synapse = sim.STDPMechanism(pairs, bounds, dendritic_delay_fraction=1.0, delay=TIMESTEP)
        connector = sim.FromListConnector(np.column_stack([clocks, owners, *columns.values()]), list(columns))
        self.synapses = sim.Projection(self.clocks, self.outputs, connector, synapse, receptor_type="excitatory")

    def add_teachers(
        self, lessons: Any, references: Any, lines: Any, begins: Any = 0.0, shifts: Any = 0.0, span: float = STATES
    ) -> None:
        """Output j listens to source `lines[j]` of `lessons`, which fires with the start signal, and of `references`.

        Its cells start `begins[j]` after the signal, and it hears the reference `shifts[j]` late. References may lie
        anywhere in `span` ms. Those outside its own window teach it the first state, or the one beyond its last.
        """
        sim, each = self._sim, self._each
        # It fires at the second of its three inputs, and is deaf to the third.
        teachers = neurons(sim, len(each), "teachers", NO_LEAK, 1.5, span + STATES)
        wire(sim, references, teachers, lines, each, 1.0, TEACHER_LAG + shifts)
        for limit in (EARLIEST, LATEST + TICK):
            wire(sim, lessons, teachers, lines, each, 1.0, begins + limit + TEACHER_LAG)
        wire(sim, lessons, self.stoppers, lines, each, -2000.0, begins + TICK)
        wire(
            sim, teachers, self.clocks, self._owners, np.arange(len(self._owners)), self._halt, LAST_TICK - TEACHER_LAG
        )
        # An output that is still silent is made to fire, just after the last tick.
        wire(sim, teachers, self.outputs, each, each, 100.0, LAST_TICK - TEACHER_LAG - 2 * TIMESTEP)

    @property
    def weights(self) -> np.ndarray:
        clocks, _, weights = np.array(self.synapses.get("weight", "list")).T
        return weights[np.argsort(clocks)]

    @weights.setter
    def weights(self, weights: np.ndarray) -> None:
        self.synapses.set(weight=list(weights))


class Memory:
    """`count` independent memories, each of one spike time from 13 to 12 + 8 * `blocks` ms. Plasticity is never off.

    Each block is a cell that starts 8 ms after the one before. Its gate passes an answer only inside its own window,
    and then shuts the gates of the later blocks.
    """

    def __init__(self, sim: Any, count: int = 1, blocks: int = 1) -> None:
        if count < 1 or blocks < 1:
            raise ValueError(f"count and blocks must be at least 1, not {count} and {blocks}.")
        self._sim, self.count, self.blocks = sim, count, blocks
        self.latest, self.trial = EARLIEST + STATES * blocks - 1, 100.0 * math.ceil(blocks / 4)
        each = np.arange(count * blocks)
        memory, block = np.divmod(each, blocks)
        self._start = sim.Population(1, sim.SpikeSourceArray(), label="start")
        self._lessons = sim.Population(count, sim.SpikeSourceArray(), label="lessons")
        self._references = sim.Population(count, sim.SpikeSourceArray(), label="references")
        self.cells = Cells(sim, each, weight_for(np.full(len(each), 15.0)))
        self.cells.add_teachers(self._lessons, self._references, memory, STATES * block, span=STATES * blocks)
        wire(sim, self._start, self.cells.clocks, 0, each, 1.0, STATES * block + TICK)
        self.gates = neurons(sim, len(each), "gates", self.trial / 25)
        wire(sim, self.cells.outputs, self.gates, each, each, 1.0)
        if blocks > 1:
            inner, shut = each[block < blocks - 1], -2 * math.exp(10)
            wire(sim, self._start, self.gates, 0, inner, shut, STATES * block[inner] + LATEST + TICK - TIMESTEP)
            earlier, later = (np.add.outer(each[::blocks], part).ravel() for part in np.triu_indices(blocks, 1))
            wire(sim, self.gates, self.gates, earlier, later, shut)
        self.gates.record("spikes")

    def teach(self, times: Any, trials: int = 20) -> np.ndarray:
        """Give each memory its reference in every trial. Returns their answers meanwhile, by trial and memory."""
        times = np.broadcast_to(np.asarray(times, float), self.count)
        if not np.isin(times, np.arange(EARLIEST, self.latest + 1)).all():
            raise ValueError(f"With blocks={self.blocks}, times must be whole and from {EARLIEST} to {self.latest} ms.")
        starts, lines = starts_of(self._sim, trials, self.trial), np.tile(np.arange(self.count), trials)
        send(self._sim, self._lessons, lines, np.repeat(starts, self.count))
        send(self._sim, self._references, lines, np.add.outer(starts, times).ravel())
        return self.recall(trials)

    def recall(self, trials: int = 1) -> np.ndarray:
        """Spike times in ms from the start signal, by trial and memory."""
        send(self._sim, self._start, np.zeros(trials, int), starts_of(self._sim, trials, self.trial))
        answers = run_trials(self._sim, self.gates, trials, self.trial)
        return np.fmin.reduce(answers.reshape(trials, self.count, self.blocks), axis=2)
