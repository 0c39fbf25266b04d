"""Temporal memory: it learns sequences of active columns, and predicts what comes next."""

import itertools
import math
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

import numpy as np

from isocortex.checks import whole
from isocortex.engine.cpu.calls import Call, run_together, team_of
from isocortex.errors import OptionError
from isocortex.htm.kernels import region as fields
from isocortex.htm.kernels import sequences
from isocortex.htm.kernels.readout import Listing, list_cells
from isocortex.htm.kernels.region import CLOCK, DONE, Records, Rules
from isocortex.htm.kernels.sequences import ACTIVATE, PREDICT, TOGETHER, remember_records
from isocortex.htm.kernels.synapses import FULL, SEGMENTS, SLOT, SYNAPSES
from isocortex.htm.parameters import Shape, permanence, shape_of
from isocortex.htm.saving import Model
from isocortex.htm.sdr import SDR, SDRs, bits_of
from isocortex.htm.shard import Shard, ints, longs
from isocortex.htm.sharing import MOST_COLUMNS, boundaries, chunks
from isocortex.memory import require_memory
from isocortex.settings import thread_count

FORMS = "current", "three-phase"
SHOWN = {None: 0, "active": sequences.ACTIVE_CELLS, "predicted": sequences.PREDICTED_CELLS}
SHOWN["output"] = sequences.OUTPUT_CELLS
WHOLE_STEP = ACTIVATE | PREDICT | TOGETHER
# When there are too many segments, this share of the limit is kept.
KEPT = 0.9


class Trace(NamedTuple):
    """For each record: the share of its columns that were not predicted, and any cells that were asked for."""

    anomaly: np.ndarray
    cells: SDRs | None

    @classmethod
    def chained(cls, traces: list["Trace"]) -> "Trace":
        parts = [trace.cells for trace in traces if trace.cells is not None]
        return cls(
            np.hstack([trace.anomaly for trace in traces]), SDRs.chained(parts[0].shape, parts) if parts else None
        )


@dataclass(eq=False)
class TemporalMemory(Model):
    """`form` is "current" (Hawkins and Ahmad 2016) or "three-phase" (Price 2011), which queues its updates.

    activation_threshold: the active connected synapses with which a segment predicts.
    min_threshold: the active synapses, connected or not, with which it is taken for learning.
    new_synapses: how many active synapses a learning segment grows to have.
    punishment: lost by the active synapses of a wrong prediction. In three phases, `decrement` is by default.
    steps_ahead: in three phases, how many steps early a cell learns to predict.
    learning_radius: how far away, in columns, a new synapse's source may be.
    max_segments: past this many, those that learned longest ago are forgotten.
    """

    column_shape: int | Shape = 2048
    cells_per_column: int = 32
    _: KW_ONLY
    form: str = "current"
    activation_threshold: int = 13
    min_threshold: int = 10
    new_synapses: int = 20
    initial: float = 0.21
    connected: float = 0.5
    increment: float = 0.1
    decrement: float = 0.1
    punishment: float | None = None
    steps_ahead: int = 1
    learning_radius: int | None = None
    max_synapses: int = 64
    max_segments: int = 131_072
    seed: int = 0
    threads: int | None = None

    def __post_init__(self) -> None:
        self._shape = shape_of("column_shape", self.column_shape, 2, MOST_COLUMNS)
        self._rules = rules = self._checked_rules()
        self._cell_shape, connected = (*self._shape, rules.cells), permanence("connected", self.connected, True)
        ends = boundaries(rules.columns, thread_count(self.threads), 8, self.threads)
        ends[-1], count = rules.columns, len(ends) - 1
        require_memory(count * (rules.columns << rules.shift) * 40 * rules.steps_ahead, "This temporal memory")
        self._active, self._winners = longs(rules.depth, rules.columns), longs(rules.depth, rules.columns)
        self._predicted = longs(rules.steps_ahead, rules.columns)
        shared = {"active": self._active, "winners": self._winners, "predicted": self._predicted}
        shared["notices"] = longs(count, fields.NOTICE_FIELDS)
        spans = zip(team_of(count), itertools.pairwise(ends), strict=True)
        self._shards = [Shard(rules, self.max_synapses, connected, shared, member, span) for member, span in spans]

    def step(self, columns: Any, learn: bool = True) -> float:
        """Take one set of active columns, and give the share of them that were not predicted."""
        active, hits = bits_of(columns, self._rules.columns), 0
        count = len(active)
        for shard in self._shards:
            records = shard.region.records
            records.settings[0] = records.starts[1] = count
            records.columns[:count], records.learning[0], shard.region.counters[DONE] = active, learn, 0
        if len(self._shards) == 1:
            shard.single.run(1, WHOLE_STEP)
        if not shard.region.counters[DONE]:
            self._step_in_turn()
        for shard in self._shards:
            hits += shard.region.records.hits.item(0)
        if self.segment_count > self.max_segments:
            self._forget()
        return 1 - hits / count if count else 0.0

    def run(self, columns: Any, learn: bool = True, resets: Any = None, cells: str | None = None) -> Trace:
        """As `step` on each row in turn, with a `reset` before those for which `resets` is true.

        `cells` asks for each record's "active" cells, those "predicted" for the next, or the "output", which is both.
        """
        rows = SDRs.of(columns, self._rules.columns)
        if cells not in SHOWN:
            raise OptionError(f"cells must be 'active', 'predicted' or 'output', not {cells!r}.")
        breaks = checked_resets(resets, len(rows))
        parts = [self._run(rows[at], learn, breaks[at], SHOWN[cells]) for at in chunks(len(rows), self._rules.columns)]
        return Trace.chained([Trace(np.zeros(0), SDRs.chained(self._cell_shape, []) if cells else None), *parts])

    def reset(self) -> None:
        """End a sequence, so that the next record does not follow from the last."""
        self.step(SDR.trusted(self._shape, ints(0)), learn=False)

    @property
    def active_cells(self) -> SDR:
        return self._listed(self._active[[self._slot]])[0]

    @property
    def winner_cells(self) -> SDR:
        """Those that the next step's new synapses come from."""
        return self._listed(self._winners[[self._slot]])[0]

    @property
    def predictive_cells(self) -> SDR:
        """For the next step or a later one."""
        return self._listed(np.bitwise_or.reduce(self._predicted, keepdims=True))[0]

    def predicted_columns(self, steps: int = 1) -> SDR:
        words = self._predicted[whole("steps", steps, 1, self.steps_ahead) - 1]
        return SDR.trusted(self._shape, np.flatnonzero(words).astype(np.int32))

    @property
    def segment_count(self) -> int:
        return sum([shard.region.table.counters.item(SEGMENTS) for shard in self._shards])

    @property
    def synapse_count(self) -> int:
        return sum(shard.region.table.counters.item(SYNAPSES) for shard in self._shards)

    def permanences(self) -> np.ndarray:
        """Of every synapse, in no set order."""
        return np.hstack([shard.export()["permanences"] for shard in self._shards]) / FULL

    def get_state(self) -> dict[str, Any]:
        exports, region = [shard.export() for shard in self._shards], self._shards[0].region
        state: dict[str, Any] = {name: np.concatenate([export[name] for export in exports]) for name in exports[0]}
        state |= {"steps": int(region.counters[CLOCK]), "active": self._active.copy(), "winners": self._winners.copy()}
        return state | {"shuffled": [row[1 : row[0] + 1].copy() for row in region.past_winners]}

    def set_state(self, state: dict[str, Any]) -> None:
        self._check_state(state)
        self._active[...], self._winners[...] = state["active"], state["winners"]
        for shard in self._shards:
            region = shard.region
            region.counters[CLOCK] = state["steps"]
            for slot, winners in enumerate(state["shuffled"]):
                columns = np.flatnonzero(self._active[slot])
                region.past_columns[slot, : len(columns) + 1] = [len(columns), *columns]
                region.past_winners[slot, : len(winners) + 1] = [len(winners), *winners]
            shard.adopt(state)
            shard.recount()

    @property
    def _slot(self) -> int:
        return self._shards[0].region.counters[CLOCK] % self._rules.depth

    def _step_in_turn(self) -> None:
        for shard in self._shards:
            shard.make_room(shard.region.records)
        for part in (ACTIVATE, PREDICT):
            for shard in self._shards:
                shard.single(1, part)

    def _run(self, rows: SDRs, learn: bool, breaks: np.ndarray, shown: int) -> Trace:
        # A reset is an empty record without learning.
        before, counts = np.flatnonzero(breaks), rows.counts
        starts: Any = np.insert(rows.starts, before, rows.starts[before])
        real = np.insert(np.ones(len(rows), bool), before, False)
        settings, hits = longs(2) + np.array([counts.max(), shown]), ints(len(self._shards), len(real))
        columns: Any = np.ascontiguousarray(rows.active)
        sets, learning = longs(len(real) if shown else 0, self._rules.columns), ints(len(real)) + (real & bool(learn))
        records, done = [Records(settings, starts, columns, learning, row, sets) for row in hits], 0
        while done < len(real):
            for shard, own in zip(self._shards, records, strict=True):
                shard.make_room(own)
                shard.region.counters[DONE] = done
            regions = [shard.region._replace(records=own) for shard, own in zip(self._shards, records, strict=True)]
            try:
                run_together([Call(remember_records, region) for region in regions], len(real), WHOLE_STEP)
            finally:
                done = regions[0].counters[DONE]
                if self.segment_count > self.max_segments:
                    self._forget()
        anomaly = np.where(counts > 0, 1 - hits.sum(axis=0)[real] / np.maximum(counts, 1), 0.0)
        return Trace(anomaly, self._listed(sets[real] if len(before) else sets) if shown else None)

    def _forget(self) -> None:
        tables = [(shard.region.table, shard.segments()) for shard in self._shards]
        used, born = (np.hstack([getattr(table, name)[live] for table, live in tables]) for name in ("used", "born"))
        doomed = np.zeros(len(used), bool)
        doomed[np.lexsort((born, used))[: len(used) - int(KEPT * self.max_segments)]] = True
        for shard, (_, live) in zip(self._shards, tables, strict=True):
            shard.edit(live[doomed[: len(live)]].astype(np.int64), adding=False)
            shard.recount()
            doomed = doomed[len(live) :]

    def _listed(self, sets: Any) -> SDRs:
        counts = np.bitwise_count(sets.view(np.uint64)).sum(axis=1, dtype=np.int64)
        cells = ints(counts.sum())
        Call(list_cells, Listing(self._rules.columns, self._rules.cells, sets, cells))(len(sets))
        return SDRs.counted(self._cell_shape, counts, cells)

    def _checked_rules(self) -> Rules:
        if self.form not in FORMS:
            raise OptionError(f"form must be {' or '.join(map(repr, FORMS))}, not {self.form!r}.")
        three_phase, cells = self.form == "three-phase", whole("cells_per_column", self.cells_per_column, 1, 64)
        if whole("steps_ahead", self.steps_ahead, 1, 15) > 1 and not three_phase:
            raise OptionError("Only the three-phase form predicts several steps ahead. A Predictor does so for values.")
        width = whole("max_synapses", self.max_synapses, 1, SLOT)
        names = "activation_threshold", "min_threshold", "new_synapses"
        activation, matching, new = (whole(name, getattr(self, name), 1, width) for name in names)
        if new < min(activation, matching):
            raise OptionError("new_synapses is below both thresholds, so no segment could ever match.")
        punishment = self.decrement * three_phase if self.punishment is None else self.punishment
        return Rules(
            columns=math.prod(self._shape),
            grid_width=self._shape[-1],
            cells=cells,
            shift=(cells - 1).bit_length(),
            all_cells=-1 if cells == 64 else (1 << cells) - 1,
            three_phase=int(three_phase),
            steps_ahead=self.steps_ahead,
            depth=self.steps_ahead + 3,
            activation_threshold=activation,
            min_threshold=matching,
            new_synapses=new,
            initial=permanence("initial", self.initial, above_zero=True),
            increment=permanence("increment", self.increment),
            decrement=permanence("decrement", self.decrement),
            punishment=permanence("punishment", punishment),
            radius=-1 if self.learning_radius is None else whole("learning_radius", self.learning_radius, 1),
            max_segments=whole("max_segments", self.max_segments, 1, min(1 << 21, (1 << 28) // width)),
            seed=whole("seed", self.seed, 0),
        )

    def _check_state(self, state: dict[str, Any]) -> None:
        """The kernel trusts these."""
        cells, queue = self._rules.columns << self._rules.shift, state["queue"]
        ranges = [
            (state["cells"], 0, cells - 1),
            (state["sources"], 0, cells - 1),
            (np.hstack(state["shuffled"]), 0, cells - 1),
        ]
        ranges += [(state["sizes"], 0, self.max_synapses), (queue[:, fields.GROWS], -SLOT, self.new_synapses)]
        ranges += [(leads, 1, self.steps_ahead) for leads in (state["leads"], queue[:, fields.LEAD])]
        stray = (state["active"] | state["winners"]) & ~self._rules.all_cells
        if stray.any() or not all(((least <= values) & (values <= most)).all() for values, least, most in ranges):
            raise ValueError("its segments do not fit its cells")


def checked_resets(resets: Any, count: int) -> np.ndarray:
    breaks = np.zeros(count, bool) if resets is None else np.asarray(resets)
    if breaks.shape != (count,) or (count and breaks.dtype != bool):
        raise OptionError(f"resets must be true or false for each of the {count:,} records.")
    return breaks
