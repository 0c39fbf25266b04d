"""The engine's side of populations of spike sources."""

import functools
import zlib
from typing import Any, NamedTuple, Self

import numpy as np
from pyNN.parameters import simplify

from isocortex.engine.kernels.cells import TAILS_AT_ONCE
from isocortex.engine.kernels.spike_log import CELL_BITS
from isocortex.engine.plan import Saved, Variable
from isocortex.engine.sources import Stateless
from isocortex.engine.spiking import Poisson, Scheduled, pack_rows
from isocortex.pynn.groups import Group, Values
from isocortex.pynn.parameters import require
from isocortex.pynn.simulator import GRID_TOLERANCE

BLOCK_STEPS = 1024
MOST_SPIKES_PER_STEP = 500
NO_CELLS = np.empty(0, np.int64)


class PoissonGroup(Group):
    op: Poisson

    def __init__(self, population: Any, parameters: Values) -> None:
        super().__init__(population)
        tails, window = (
            Variable(len(values), values) for values in (pack_rows([], self.size), pack_rows([], self.size))
        )
        self.op = Poisson(self.size, self.name, self.title, None, tails, window)
        self.apply(parameters)

    def settings(self, parameters: Values) -> list[tuple[Variable, np.ndarray]]:
        mean = np.atleast_1d(simplify(parameters["rate"])) * self.state.dt * 1e-3
        require(mean <= MOST_SPIKES_PER_STEP, self.title, f"rate gives over {MOST_SPIKES_PER_STEP} spikes per step")
        # Enough rows that a larger count has a chance of under one in a billion. The last row is zero.
        rows = int(np.ceil((mean.max() + 7 * mean.max() ** 0.5 + 6) / TAILS_AT_ONCE)) * TAILS_AT_ONCE
        chances = np.exp(-mean) * np.cumprod(mean / np.arange(1, rows + 1)[:, None], axis=0)
        tails = np.cumsum(chances[::-1], axis=0)[::-1]
        start, stop = parameters["start"], parameters["start"] + parameters["duration"]
        first, last = (np.floor(times / self.state.dt + GRID_TOLERANCE) for times in (start, stop))
        return [self._table("tails", [*tails, 0.0]), self._table("window", [first + 1, last])]


def _in_order(steps: np.ndarray, cells: np.ndarray, times: np.ndarray) -> Any:
    """An index that sorts by step, cell and time. The cheaper ones are tried first."""

    def sorts(order: Any) -> bool:
        later, further, after = (np.diff(key[order]) for key in (steps, cells, times))
        return bool((np.where(later, later, np.where(further, further, after)) >= 0).all())

    if sorts(slice(None)):
        return slice(None)
    since = steps - steps.min()
    # NumPy sorts 16-bit numbers by their digits, several times faster.
    order = np.lexsort((cells, since.astype(np.uint16) if since.max() < 1 << 16 else steps))
    return order if sorts(order) else np.lexsort((times, cells, steps))


class Timetable(Stateless):
    """Spikes in order of step and then cell."""

    def __init__(self, steps: np.ndarray, cells: np.ndarray, times: np.ndarray) -> None:
        order = _in_order(steps, cells, times)
        self.steps, self.cells, self.times = steps[order].astype(np.int64), cells[order], times[order]

    def __call__(self, seed: int) -> Self:
        return self

    def block(self, step: int, count: int = BLOCK_STEPS) -> tuple[np.ndarray, np.ndarray]:
        edges = np.searchsorted(self.steps, np.arange(step, step + count + 1))
        return self.cells[edges[0] : edges[-1]], edges[1:] - edges[0]

    def overdue(self, step: int) -> np.ndarray:
        return self.block(step, 1)[0]


class ScheduledGroup(Group):
    op: Scheduled

    def __init__(self, population: Any, parameters: Values) -> None:
        super().__init__(population)
        self.op = Scheduled(self.size, self.name, self.title, None, self.start(parameters))

    def apply(self, parameters: Values) -> None:
        self.play(self.start(parameters))

    def play(self, start: Any) -> None:
        self.op.start, engine = start, self.state.engine
        if engine is not None and self.op in engine.helpers:
            engine.feed(self.op, self._successor(engine.helpers[self.op], self.op.start(engine.seed)))

    def _successor(self, old: Any, new: Any) -> Any:
        return new


class ArrayGroup(ScheduledGroup):
    def __init__(self, population: Any, parameters: Values) -> None:
        super().__init__(population, parameters)
        self._played: list[tuple[np.ndarray, np.ndarray]] = []

    def start(self, parameters: Values) -> Timetable:
        trains = [train.value for train in parameters["spike_times"]]
        return self.timetable(np.repeat(np.arange(self.size), list(map(len, trains))), np.concatenate(trains))

    def timetable(self, cells: np.ndarray, times: np.ndarray) -> Timetable:
        return Timetable(np.minimum(self.state.steps_up_to(times), 2.0**62), cells, times)

    def _successor(self, old: Timetable, new: Timetable) -> Timetable:
        if self.state.off_grid and self.op.recorded is not None:
            self._played.append(self._so_far(old))
        return new

    def _so_far(self, table: Any) -> tuple[np.ndarray, np.ndarray]:
        past = table.steps <= self.state.steps
        return table.steps[past] << CELL_BITS | table.cells[past], table.times[past]

    def restart(self) -> None:
        self._played = []

    def exact_times(self, times: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """The times that were given for these recorded spikes."""
        keys, given = map(np.concatenate, zip(self._so_far(self.op.start), *self._played, strict=True))
        order, wanted = (
            np.argsort(keys, kind="stable"),
            np.rint(times / self.state.dt).astype(np.int64) << CELL_BITS | cells,
        )
        # A cell may spike more than once in a step; such spikes are neighbours.
        repeats = np.arange(len(wanted)) - np.maximum.accumulate(
            np.arange(len(wanted)) * (np.diff(wanted, prepend=-1) != 0)
        )
        found = (
            order[np.minimum(np.searchsorted(keys[order], wanted) + repeats, len(keys) - 1)] if len(keys) else NO_CELLS
        )
        return np.where(keys[found] == wanted, given[found], times) if len(keys) else times


class Intervals(NamedTuple):
    """Each interval is a dead time plus a gamma variate. Tables are by cell and epoch; times are in ms."""

    edges: np.ndarray  # when each epoch begins, then infinity
    shapes: np.ndarray
    scales: np.ndarray
    dead: np.ndarray
    start: np.ndarray
    stop: np.ndarray


class Renewal:
    """All that the future depends on is each cell's last spike, so each block is drawn afresh from that."""

    def __init__(self, intervals: Intervals, state: Any, name: str, seed: int) -> None:
        self._intervals, self._state, self._key = intervals, state, [seed, zlib.crc32(name.encode())]
        self.set_state({"step": 1, "last": np.full(len(intervals.dead), np.nan)})

    def get_state(self) -> Saved:
        return {"step": self._first, "last": self._last}

    def set_state(self, state: Saved) -> None:
        self._first, self._last = state["step"], state["last"]
        self._table: Timetable | None = None

    def state_after(self, step: int) -> Saved:
        last = self._last.copy()
        if self._table is not None:
            past = self._table.steps <= step
            np.fmax.at(last, self._table.cells[past], self._table.times[past])
        return {"step": step + 1, "last": last}

    def overdue(self, step: int) -> np.ndarray:
        return NO_CELLS

    def block(self, step: int) -> tuple[np.ndarray, np.ndarray]:
        if step >= self._first + BLOCK_STEPS:
            self._table = self._table or self._draw() if step == self._first + BLOCK_STEPS else None
            self.set_state(self.state_after(step - 1))
        self._table = self._table or self._draw()
        return self._table.block(step, self._first + BLOCK_STEPS - step)

    def _draw(self) -> Timetable:
        from scipy.special import gammaincc, gammainccinv

        edges, shapes, scales, dead, start, stop = self._intervals
        rng, last, dt = np.random.default_rng([*self._key, self._first]), self._last.copy(), self._state.dt
        now, end = np.maximum((self._first - 1) * dt, start), np.minimum((self._first - 1 + BLOCK_STEPS) * dt, stop)
        found = [(NO_CELLS, np.empty(0))]
        while len(cells := np.flatnonzero(now < end)):
            epoch = (edges[cells] <= now[cells, None]).sum(axis=1) - 1
            shape, scale, wait = shapes[cells, epoch], scales[cells, epoch], dead[cells]
            with np.errstate(invalid="ignore", divide="ignore"):
                if (new := np.isnan(last[cells]) & (scale < np.inf)).any():
                    # A source begins in its steady state: at a random point of an interval chosen by length.
                    longer = rng.random(len(cells)) * (wait + shape * scale) > wait
                    age = rng.random(len(cells)) * (wait + scale * rng.standard_gamma(shape + longer))
                    last[cells[new]] = (now[cells] - age)[new]
                variate, age = rng.standard_gamma(shape), (now[cells] - last[cells] - wait) / scale
                if (old := age > 0).any():
                    chance = rng.random(old.sum()) * gammaincc(shape[old], age[old])
                    variate[old] = np.maximum(gammainccinv(shape[old], np.maximum(chance, 1e-300)), age[old])
                times, limit = last[cells] + wait + variate * scale, np.minimum(edges[cells, epoch + 1], end[cells])
            fired = times <= limit
            found.append((cells[fired], times[fired]))
            last[cells[fired]], now[cells] = times[fired], np.where(fired, times, limit)
        cells, times = map(np.concatenate, zip(*found, strict=True))
        return Timetable(np.clip(np.ceil(times / dt), self._first, self._first + BLOCK_STEPS - 1), cells, times)


class RenewalGroup(ScheduledGroup):
    def start(self, parameters: Values) -> Any:
        with np.errstate(divide="ignore"):
            intervals = self._intervals(parameters)
        shortest = (intervals.dead[:, None] + intervals.shapes * intervals.scales).min()
        require(shortest * MOST_SPIKES_PER_STEP >= self.state.dt, self.title, "its rate is too high for the time step")
        return functools.partial(Renewal, intervals, self.state, self.name)

    def _successor(self, old: Renewal, new: Renewal) -> Renewal:
        new.set_state(old.state_after(self.state.steps))
        return new

    def _intervals(self, p: Values) -> Intervals:
        window, none = (p["start"], p["start"] + p["duration"]), np.zeros(self.size)
        always = np.tile([-np.inf, np.inf], (self.size, 1))
        if "tau_refrac" in p:
            require(p["rate"] * p["tau_refrac"] <= 1e3, self.title, "tau_refrac must not exceed the mean interval")
            free = (1e3 / p["rate"] - p["tau_refrac"]).clip(1e-12)
            return Intervals(always, np.ones((self.size, 1)), free[:, None], p["tau_refrac"], *window)
        if "alpha" in p:
            return Intervals(always, p["alpha"][:, None], 1e3 / p["beta"][:, None], none, *window)
        # The source is silent in an epoch before its first bin.
        count = max(bins.value.size for bins in p["tbins"]) + 2
        edges, shapes, scales = (np.full((self.size, count), fill) for fill in (np.inf, 1.0, np.inf))
        edges[:, 0] = -np.inf
        for cell, (bins, a, b) in enumerate(zip(p["tbins"], p["a"], p["b"], strict=True)):
            require(bins.value.size == a.value.size == b.value.size, self.title, "tbins, a and b need one length")
            require((a.value > 0) & (b.value > 0), self.title, "a and b must be above 0")
            epochs = cell, slice(1, 1 + bins.value.size)
            edges[epochs], shapes[epochs], scales[epochs] = bins.value, a.value, b.value * 1e3
        return Intervals(edges, shapes, scales, none, *window)
