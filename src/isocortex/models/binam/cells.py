"""One output neuron: what it has to do, and a bench on which many are tried at once."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import isocortex.pynn as sim
from isocortex.checks import number, whole
from isocortex.errors import OptionError
from isocortex.models.binam.network import spike_sources
from isocortex.models.binam.pairs import MOST_ONES
from isocortex.models.binam.stimulus import burst_times
from isocortex.models.binam.variants import Variant

CELL_TYPES = {"lif": "IF_cond_exp", "adex": "EIF_cond_exp_isfa_ista"}
# The neuron of the published benchmark, whose leak is 20 nS.
PUBLISHED = {
    **{"cm": 0.2, "tau_m": 10.0, "tau_syn_E": 2.0, "tau_refrac": 0.0},
    **{"v_rest": -70.0, "v_reset": -80.0, "v_thresh": -57.0, "e_rev_E": 0.0},
}
DEFAULTS = {
    "lif": PUBLISHED,
    "adex": PUBLISHED | {"a": 0.0, "b": 0.0, "tau_w": 10.0, "delta_T": 1.0, "v_spike": -30.0},
}
NOMINAL_JITTER = 2.0
# Recurrent excitation brings a neuron at most about this share of the margin.
RECURRENT_SHARE = 0.25
# A reversal potential so far away that the inhibitory synapse gives a step of voltage, and next to no conductance.
KICK_POTENTIAL = 1e4
LEVELS = 16


@dataclass(frozen=True)
class Neuron:
    """`parameters` have PyNN's names and units. `weight` is that of a full synapse, in µS."""

    cell: str = "lif"
    parameters: Mapping[str, float] = field(default_factory=dict)
    weight: float = 0.01

    def __post_init__(self) -> None:
        if self.cell not in CELL_TYPES:
            raise OptionError(f"There is no cell {self.cell!r}. There are {' and '.join(CELL_TYPES)}.")
        known = DEFAULTS[self.cell]
        if unknown := sorted(self.parameters.keys() - known.keys()):
            raise OptionError(f"The {self.cell} cell has no parameter {unknown[0]!r}, only {', '.join(known)}.")
        values = known | {name: number(name, value, -1e4, 1e4) for name, value in self.parameters.items()}
        for name in values.keys() & {"cm", "tau_m", "tau_syn_E", "tau_w", "delta_T", "tau_refrac"}:
            number(name, values[name], 0, above=name != "tau_refrac")
        ceiling = "v_spike" if self.cell == "adex" else "v_thresh"
        for low, high in (("v_rest", "v_thresh"), ("v_thresh", "e_rev_E"), ("v_reset", ceiling)):
            if values[low] >= values[high]:
                raise OptionError(f"{low} must be below {high}.")
        object.__setattr__(self, "parameters", values)
        object.__setattr__(self, "weight", number("weight", self.weight, 0, 1e4, above=True))


@dataclass(frozen=True)
class Task:
    """To give `answer` spikes for all the `ones` of a key, none for one fewer, and be at rest when the window ends.

    Times are in ms. The `window` is by default 100 ms, or as much more as so many ones need.
    """

    ones: int = 4
    variant: Variant = field(default_factory=Variant)
    jitter: float = NOMINAL_JITTER
    answer: int = 1
    window: float = None  # type: ignore[assignment]
    timestep: float = 0.1

    def __post_init__(self) -> None:
        whole("ones", self.ones, 1, MOST_ONES)
        whole("answer", self.answer, 1, 8)
        number("jitter", self.jitter, 0, 1000)
        number("timestep", self.timestep, 0.001, 1)
        # Jitter lowers the peak by a share that varies between keys, and that must stay within the margin.
        shortest = NOMINAL_JITTER * (5 * self.ones**0.5 / self.margin) ** 0.5 * self.time_constants
        usual = max(100.0, 10.0 * math.ceil(shortest / 10))
        window = number("window", usual if self.window is None else self.window, 10, 10_000)
        object.__setattr__(self, "window", round(round(window / self.timestep) * self.timestep, 9))

    @property
    def weakest(self) -> float:
        """The share of a full weight that one stored pair gives. Weaker ones could be outdone by a key less one."""
        return 1 - 0.5 / self.ones if self.variant.analogue else 1.0

    @property
    def margin(self) -> float:
        """From the strongest input that must be ignored to the weakest that must be answered, in ones."""
        return self.ones * self.weakest - (self.ones - 1)

    @property
    def time_constants(self) -> float:
        """How many must pass in a window, so that what is left of a key is small beside the margin."""
        return max(10.0, 6 + math.log(self.ones / self.margin))

    def arrivals(self, ones: int) -> np.ndarray:
        """The times of the spikes of so many ones, without jitter."""
        return np.tile(burst_times(self.variant.burst, self.window), ones * self.variant.population)

    def usual_weight(self, parameters: Mapping[str, Any]) -> Any:
        """The order of magnitude at which a key reaches the threshold, in µS."""
        p = parameters
        needed = p["cm"] * (1 / p["tau_m"] + 1 / p["tau_syn_E"]) * (p["v_thresh"] - p["v_rest"])
        return needed / (p["e_rev_E"] - p["v_thresh"]) / len(self.arrivals(self.ones))


@dataclass(frozen=True)
class Bench:
    """Independent neurons. Each has its own parameters and weight, and hears the train that `heard` gives."""

    cell: str
    parameters: Mapping[str, Any]
    weights: np.ndarray
    trains: list[np.ndarray]
    heard: np.ndarray
    duration: float
    timestep: float

    def chosen(self, cells: np.ndarray) -> "Bench":
        parameters = {name: value[cells] if np.ndim(value) else value for name, value in self.parameters.items()}
        rest = self.trains, self.heard[cells], self.duration, self.timestep
        return Bench(self.cell, parameters, self.weights[cells], *rest)

    def run(self, kicks: tuple[np.ndarray, np.ndarray] | None = None, variables: Any = "spikes") -> Any:
        """Gives the population. `kicks` holds for each neuron a time, and the millivolts that it then gains."""
        p, dt, size = self.parameters, self.timestep, len(self.weights)
        sim.setup(timestep=dt, dtype="float64", threads=1, progress_bar=False)
        kind = getattr(sim, CELL_TYPES[self.cell])(**p, e_rev_I=KICK_POTENTIAL, tau_syn_I=dt / 2)
        cells = sim.Population(size, kind, initial_values={"v": p["v_rest"]})

        def feed(trains: Any, heard: np.ndarray, weights: np.ndarray, receptor: str) -> None:
            # A spike arrives one step after it is sent.
            steps = (np.rint(np.concatenate([np.sort(train) for train in trains]) / dt) - 1).clip(min=1)
            sources = spike_sources(sim, len(trains), np.repeat(np.arange(len(trains)), list(map(len, trains))), steps)
            rows = np.column_stack([heard, np.arange(size), weights, np.full(size, dt)])
            sim.Projection(sources, cells, sim.FromListConnector(rows), receptor_type=receptor)

        feed(self.trains, self.heard, self.weights, "excitatory")
        if kicks is not None:
            times, heard = np.unique(kicks[0], return_inverse=True)
            feed(times[:, None], heard, kicks[1] * p["cm"] / (dt / 2 * (KICK_POTENTIAL - p["v_thresh"])), "inhibitory")
        cells.record(variables)
        sim.run(self.duration)
        return cells

    def counts(self, kicks: tuple[np.ndarray, np.ndarray] | None = None) -> np.ndarray:
        return np.bincount(self.run(kicks).get_spikes()[0], minlength=len(self.weights))


def least_share(suffices: Callable[[np.ndarray, np.ndarray], np.ndarray], count: int, rounds: int) -> np.ndarray:
    """For each of `count` cases, the least number from 0 to 1 for which `suffices(cases, numbers)`, or else 1."""
    low, cases = np.zeros(count), np.repeat(np.arange(count), LEVELS - 1)
    for depth in range(1, rounds + 1):
        tried = low[:, None] + np.arange(1, LEVELS) / LEVELS**depth
        works = suffices(cases, tried.ravel()).reshape(tried.shape)
        low += np.where(works.any(axis=1), works.argmax(axis=1), LEVELS - 1) / LEVELS**depth
    return low + 1 / LEVELS**rounds
