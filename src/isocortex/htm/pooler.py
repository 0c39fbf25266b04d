"""The spatial pooler: it learns to give similar inputs similar sets of a few active columns."""

import itertools
import math
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from isocortex.checks import number, whole
from isocortex.engine.alignment import aligned_zeros
from isocortex.engine.cpu.calls import Call, Member, run_together, team_of
from isocortex.engine.native.lanes import WIDTH
from isocortex.errors import OptionError
from isocortex.htm.dendrites import as_grid, random_synapses, synapses_of, tabulated
from isocortex.htm.kernels.inhibition import Grid
from isocortex.htm.kernels.pooling import BATCH, Dendrites, Homeostasis, Pooling, pool_records
from isocortex.htm.kernels.synapses import FULL
from isocortex.htm.parameters import Shape, permanence, shape_of
from isocortex.htm.saving import Model
from isocortex.htm.sdr import SDR, SDRs, bits_of
from isocortex.htm.shard import ints, longs
from isocortex.htm.sharing import MOST_COLUMNS, boundaries, chunks
from isocortex.settings import thread_count

TIE_BREAK = 0.01
REGULATED = "boosts", "active_duty", "overlap_duty", "floors"


@dataclass(eq=False)
class SpatialPooler(Model):
    """Shapes are a length, or (rows, width); the input may have channels as a third axis.

    radius: how far from its place a column reaches into the input. With None it reaches everywhere.
    inhibition_radius: how far, in columns, a column competes. With None all compete for `density` of the places.
    potential_share: of the inputs within reach, to which a column has synapses.
    stimulus_threshold: the least overlap with which a column can win.
    boost_strength: a column's overlap is multiplied by exp(this * how much less it wins than its neighbours).
    min_overlap_duty: a column that passes the threshold less than this share as often as its busiest neighbour has
        all its permanences raised.
    """

    input_shape: int | Shape
    column_shape: int | Shape = 2048
    _: KW_ONLY
    density: float = 0.02
    radius: int | None = None
    inhibition_radius: int | None = None
    potential_share: float = 0.5
    stimulus_threshold: int = 1
    connected: float = 0.2
    increment: float = 0.05
    decrement: float = 0.008
    boost_strength: float = 0.0
    duty_period: int = 1000
    min_overlap_duty: float = 0.001
    seed: int = 0
    threads: int | None = None

    def __post_init__(self) -> None:
        self._inputs = shape_of("input_shape", self.input_shape)
        self._shape = shape_of("column_shape", self.column_shape, 2, MOST_COLUMNS)
        self._input_count, self._columns = math.prod(self._inputs), math.prod(self._shape)
        number("density", self.density, 0, 1, above=True)
        number("potential_share", self.potential_share, 0, 1, above=True)
        for name in ("radius", "inhibition_radius"):
            if getattr(self, name) is not None:
                whole(name, getattr(self, name), 0)
        if self.radius is not None and min(len(self._inputs), 2) != len(self._shape):
            raise OptionError("With a radius, the input and the columns must both be lines, or both be grids.")
        whole("stimulus_threshold", self.stimulus_threshold, 1)
        self._connected = permanence("connected", self.connected, above_zero=True)
        self._changes = permanence("increment", self.increment), permanence("decrement", self.decrement)
        self._threads, self._clock = thread_count(self.threads), longs(1)
        period, strength = whole("duty_period", self.duty_period, 1), number("boost_strength", self.boost_strength, 0)
        least_share = number("min_overlap_duty", self.min_overlap_duty, 0, 1)
        arrays = [self._per_column(values) for values in (1, 0, 0, 0, 1 / self._neighbours())]
        self._homeostasis = Homeostasis(period, strength, self.density, least_share, *arrays)
        rng = np.random.default_rng([whole("seed", self.seed, 0), 0])
        self._tie_breaks = self._per_column(TIE_BREAK * rng.random(self._columns))

    def step(self, pattern: Any, learn: bool = True) -> SDR:
        """The active columns for one SDR, or one array of zeros and ones."""
        bits, (run, starts, inputs, ends, outputs) = bits_of(pattern, self._input_count), self._single
        starts[1] = count = len(bits)
        inputs[:count] = bits
        run(1, 1 if learn else 0)
        return SDR.trusted(self._shape, outputs[: ends[1]].copy())

    def run(self, patterns: Any, learn: bool = True) -> SDRs:
        """As `step` on each in turn. `patterns` is SDRs, or a dense or sparse array with a row for each."""
        rows = SDRs.of(patterns, self._input_count)
        return SDRs.chained(self._shape, (self._run(rows[part], learn) for part in chunks(len(rows), self._columns)))

    @property
    def boosts(self) -> np.ndarray:
        return self._homeostasis.boosts[: self._columns].reshape(self._shape).copy()

    @property
    def active_duty(self) -> np.ndarray:
        """The share of recent steps in which each column won."""
        return self._homeostasis.active_duty[: self._columns].reshape(self._shape).copy()

    def permanences(self, column: int) -> np.ndarray:
        """In the shape of the input, with NaN where the column has no synapse."""
        inputs, values = synapses_of(self._dendrites, whole("column", column, 0, self._columns - 1))
        table = np.full(self._input_count, np.nan)
        table[inputs] = values / FULL
        return table.reshape(self._inputs)

    def get_state(self) -> dict[str, Any]:
        inputs, values = zip(*(synapses_of(self._dendrites, column) for column in range(self._columns)), strict=True)
        state = {name: getattr(self._homeostasis, name)[: self._columns].copy() for name in REGULATED}
        state |= {"counts": np.array(list(map(len, inputs))), "inputs": np.hstack(inputs), "values": np.hstack(values)}
        return state | {"steps": int(self._clock[0]), "tie_breaks": self._tie_breaks[: self._columns].copy()}

    def set_state(self, state: dict[str, Any]) -> None:
        if len(state["counts"]) != self._columns or state["inputs"].min() < 0:
            raise ValueError("its synapses do not fit its columns")
        inputs, values = (np.split(state[name], np.cumsum(state["counts"])[:-1]) for name in ("inputs", "values"))
        self._dendrites = tabulated(inputs, values, self._input_count, self._connected)
        self._clock[0], self._tie_breaks[: self._columns] = state["steps"], state["tie_breaks"]
        for name in REGULATED:
            getattr(self._homeostasis, name)[: self._columns] = state[name]

    @cached_property
    def _dendrites(self) -> Dendrites:
        rng = np.random.default_rng([self.seed, 1])
        synapses = random_synapses(self._inputs, self._shape, self.radius, self.potential_share, self._connected, rng)
        return tabulated(*synapses, self._input_count, self._connected)

    @cached_property
    def _single(self) -> tuple:
        (member,), (first, end) = team_of(1), boundaries(self._columns, 1, BATCH)
        self._single_call = Call(pool_records, pool := self._share(member, first, end, self._per_column(0)))
        return self._single_call.run, pool.input_starts, pool.inputs, pool.output_starts, pool.outputs

    @cached_property
    def _team(self) -> list[Pooling]:
        unit = BATCH if self.inhibition_radius is None else math.lcm(BATCH, self._shape[-1])
        ends, scores = boundaries(self._columns, self._threads, unit, self.threads), self._per_column(0)
        ends[-1] = self._columns + -self._columns % BATCH
        shares = zip(team_of(len(ends) - 1), itertools.pairwise(ends), strict=True)
        return [self._share(member, first, end, scores) for member, (first, end) in shares]

    def _run(self, rows: SDRs, learn: bool) -> SDRs:
        calls: list[Call] = []
        for pool in self._team:
            most = pool.winner_count or pool.end - pool.first
            arrays: dict[str, Any] = {
                "input_starts": rows.starts,
                "inputs": np.ascontiguousarray(rows.active),
                "output_starts": np.zeros(len(rows) + 1, np.int64),
                "outputs": np.empty((len(rows) + 1) * most + WIDTH, np.int32),
                "clock": self._clock.copy() if calls else self._clock,
            }
            calls.append(Call(pool_records, pool._replace(**arrays)))
        run_together(calls, len(rows), int(learn))
        found = [call.record for call in calls]
        parts = [SDRs(self._shape, pool.output_starts, pool.outputs[: pool.output_starts[-1]].copy()) for pool in found]
        return parts[0] if len(parts) == 1 else SDRs.beside(self._shape, parts, itertools.repeat(0))

    def _per_column(self, values: Any, dtype: Any = np.float32) -> Any:
        array = aligned_zeros(self._columns + -self._columns % BATCH + WIDTH, dtype)
        array[: self._columns] = values
        return array

    def _neighbours(self) -> np.ndarray:
        """The size of each column's neighbourhood."""
        radius = self._columns if self.inhibition_radius is None else self.inhibition_radius
        places = [np.arange(length) for length in as_grid(self._shape)[:2]]
        return np.outer(*[1 + np.minimum(each, radius) + np.minimum(each[::-1], radius) for each in places]).ravel()

    def _share(self, member: Member, first: int, end: int, scores: Any) -> Pooling:
        (rows, width, _), quotas = (
            as_grid(self._shape),
            np.maximum(np.floor(0.5 + self.density * self._neighbours()), 1),
        )
        radius = min(self.inhibition_radius or 0, max(rows, width))
        stride = -(-(width + 2 * radius) // WIDTH) * WIDTH + WIDTH
        floats: list[Any] = [aligned_zeros(size, np.float32) for size in (rows * stride, stride + WIDTH)]
        tallies, bump = self._per_column(0, np.uint8), max(self._connected // 10, 1)
        changes: list[Any] = [np.full(self._input_count + WIDTH, each, np.int16) for each in (-self._changes[1], bump)]
        return Pooling(
            member=member,
            first=first,
            end=end,
            columns=self._columns,
            winner_count=int(quotas[0]) if self.inhibition_radius is None else 0,
            threshold=float(self.stimulus_threshold),
            increment=self._changes[0],
            decrement=self._changes[1],
            dendrites=self._dendrites,
            homeostasis=self._homeostasis,
            grid=Grid(rows, width, radius, stride, floats[0], floats[1], self._per_column(quotas)),
            tie_breaks=self._tie_breaks,
            scores=scores,
            clock=self._clock,
            tallies=tallies,
            tally_words=tallies.view(np.uint32),
            overlaps=self._per_column(0, np.int32),
            changes=changes[0],
            bumps=changes[1],
            nearby=self._per_column(0),
            input_starts=longs(2),
            inputs=ints(self._input_count),
            output_starts=longs(2),
            outputs=self._per_column(0, np.int32),
        )
