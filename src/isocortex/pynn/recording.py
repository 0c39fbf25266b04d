"""What a population records, and its form as Neo data."""

import bisect
import datetime
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import neo
import numpy as np
import quantities as pq
from pyNN import errors, recording

from isocortex.engine.plan import Plan, Record, Variable
from isocortex.engine.spiking import Sample
from isocortex.files.growing import file_for
from isocortex.pynn.parameters import require
from isocortex.pynn.sharing import wait_for_file
from isocortex.pynn.simulator import GRID_TOLERANCE
from isocortex.pynn.trains import SortedTrains
from isocortex.ranks import world

Reader = Callable[[Any], np.ndarray]


@dataclass(eq=False)
class Channel:
    """One variable of some cells, sampled from step `first` on. The engine takes a sample as the next step begins."""

    name: str
    cells: np.ndarray
    first: int
    record: Record
    has_run: bool = False


class UnrecordableError(errors.RecordingError):
    def __init__(self, variable: str, population: Any) -> None:
        super().__init__(variable, population.celltype)
        self._title = population.title

    def __str__(self) -> str:
        return f"{self._title} cannot record {self.variable!r}, only {', '.join(self.cell_type.recordable)}."


class Recorder(recording.Recorder):
    def __init__(self, population: Any, file: Any = None) -> None:
        self._simulator = population._simulator
        super().__init__(population, file)
        self._state = self._simulator.state
        self._channels: list[Channel] = []
        self.start, self._period = self._state.steps, 1

    def record_cells(self, variables: str | Iterable[str], cells: np.ndarray, interval: float | None) -> None:
        population, state = self.population, self._state
        if isinstance(variables, str):
            variables = population.celltype.recordable if variables == "all" else [variables]
        names = list(variables)
        for name in names:
            if not population.can_record(name):
                raise UnrecordableError(name, population)
        if interval is not None and set(names) - {"spikes"}:
            period = round(interval / state.dt)
            whole = period >= 1 and abs(interval / state.dt - period) < 1e-6
            require(whole, population.title, f"sampling_interval must be a multiple of the {state.dt:g} ms time step")
            if self._channels and period != self._period:
                raise ValueError(f"{population.title}: all cells must be recorded with the same sampling interval.")
            self._period, self.sampling_interval = period, state.time_of(period)
        if set(names) - {"spikes"} and not self.is_recording():
            self.start = state.steps
        for name in names:
            if name == "spikes":
                self._record_spikes(cells)
            else:
                self._record_variable(name, cells)

    def _record_variable(self, name: str, cells: np.ndarray) -> None:
        """Calls between two runs share a channel, however many they are."""
        new, waiting, now = np.zeros(self.population.size, bool), None, self._state.steps
        new[cells] = True
        for channel in self._channels:
            if channel.name == name:
                new[channel.cells], waiting = not channel.has_run, waiting if channel.has_run else channel
        if waiting is not None:
            waiting.cells = np.flatnonzero(new)
            waiting.record.shape = self._own(waiting.cells).shape
        elif new.any():
            self._add_channel(name, np.flatnonzero(new), now + (self.start - now) % self._period)

    def _record_spikes(self, cells: np.ndarray) -> None:
        op = self.population.group.op
        if op.recorded is None:
            op.recorded, self._state.stale = np.zeros(op.size, bool), True
            self._stream(op, "spikes")
        op.recorded[cells] = True

    def _add_channel(self, name: str, cells: np.ndarray, first: int) -> Channel:
        record = Record(Variable(0).all, self._own(cells).shape, self._period, -(first + 1) % self._period)
        self._channels.append(Channel(name, cells, first, record))
        self._stream(record, name)
        self._state.stale = True
        return self._channels[-1]

    def _own(self, cells: np.ndarray) -> np.ndarray:
        return cells[self._own_range(cells)]

    def _own_range(self, cells: np.ndarray) -> slice:
        """Where this rank's are among cells that are in order."""
        owned = self.population.group.op.owned
        return slice(*np.searchsorted(cells, [owned.start, owned.stop]))

    def _stream(self, op: Any, name: str) -> None:
        if self._state.record_to is not None:
            self._state.files[op] = file_for(self._state.record_to, f"{self.population.label}-{name}")

    def is_recording(self) -> bool:
        return bool(self.names())

    def names(self) -> list[str]:
        spikes = [] if self.population.group.op.recorded is None else ["spikes"]
        return [*spikes, *dict.fromkeys(channel.name for channel in self._channels)]

    def add_to(self, plan: Plan) -> None:
        for channel in self._channels:
            cells, timing, channel.has_run = self._own(channel.cells), (self._period, channel.record.phase), True
            if size := len(cells):
                parts = [
                    Sample(v, cells, Variable(size), *timing) for v in self.population.group.variables[channel.name]
                ]
                channel.record.source = plan.sum(size, *((plan.output(part), 1.0) for part in parts))
                plan.ops.append(channel.record)

    def _held(self, op: Any) -> Any:
        return None if self._state.engine is None else self._state.engine.recordings.get(op)

    def _read(self, op: Any) -> np.ndarray:
        held = self._held(op)
        return np.empty((0, *getattr(op, "shape", (2,)))) if held is None else held.array()

    def _begin(self, step: int) -> None:
        self.start = step
        for channel in self._channels:
            channel.first, phase = step, -(step + 1) % self._period
            self._state.stale |= phase != channel.record.phase
            channel.record.phase = phase

    def restart(self) -> None:
        self._begin(0)

    def _clear_simulator(self) -> None:
        for op in (self.population.group.op, *(channel.record for channel in self._channels)):
            if (held := self._held(op)) is not None:
                held.clear()
        self._begin(self._state.steps)

    def clear(self) -> None:
        self.cache.clear()
        self._clear_simulator()

    def _reset(self) -> None:
        self._clear_simulator()
        self._channels, self.population.group.op.recorded, self._state.stale = [], None, True

    def store_to_cache(self, annotations: Mapping | None = None) -> None:
        if self._state.steps > self.start:
            segment = self._get_current_segment()
            segment.annotate(**annotations or {})
            self.cache.store(segment)

    def _gathered(self, values: np.ndarray, gather: bool) -> list[np.ndarray]:
        return world().gather(f"gathering the data of {self.population.group.name}", values) if gather else [values]

    def _all_spikes(self, own: np.ndarray, gather: bool = True) -> np.ndarray:
        if len(parts := self._gathered(own, gather)) == 1:
            return own
        spikes = np.concatenate(parts)
        return spikes[np.argsort(spikes[:, 0], kind="stable")]

    def _all_samples(self, own: np.ndarray, gather: bool = True) -> np.ndarray:
        """A rank with none of the cells may have no rows either."""
        parts = [part for part in self._gathered(own, gather) if part.shape[1]] or [own]
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def spikes(
        self, read: Reader | None = None, after: float | None = None, gather: bool = True
    ) -> tuple[np.ndarray, np.ndarray]:
        group = self.population.group
        own = np.asarray((read or self._read)(group.op))
        if after is not None:
            # NumPy's own search would first copy the whole column.
            own = own[bisect.bisect_right(own[:, 0], after + GRID_TOLERANCE * self._state.dt) :]
        times, cells = self._all_spikes(own, gather).T
        cells = cells.astype(np.int64)
        exact = self._state.off_grid and read is None and hasattr(group, "exact_times")
        return cells, group.exact_times(times, cells) if exact else times.copy()

    def _chosen(self, ids: Any, gather: bool = True) -> np.ndarray:
        chosen = np.full(self.population.size, ids is None)
        if ids is not None:
            chosen[np.asarray(ids, np.int64) - int(self.population.first_id)] = True
        return chosen if gather else chosen & self.population.owned

    def count(self, variable: Any, gather: bool = True, filter_ids: Any = None) -> dict[int, int]:
        if (recorded := self.population.group.op.recorded) is None:
            return {}
        cells = np.flatnonzero(recorded & self._chosen(filter_ids, gather))
        counts = np.bincount(self.spikes(gather=gather)[0], minlength=self.population.size)[cells]
        return dict(zip((cells + int(self.population.first_id)).tolist(), counts.tolist(), strict=True))

    def get(
        self,
        variables: Any,
        gather: bool = False,
        filter_ids: Any = None,
        clear: bool = False,
        annotations: Any = None,
        locations: Any = None,
    ) -> neo.Block:
        names = None if variables == "all" else {variables} if isinstance(variables, str) else set(variables)
        chosen = self._chosen(filter_ids, gather)
        segments = [self._selection(segment, names, chosen) for segment in self.cache]
        if self._state.running:
            segments.append(self.segment(names, chosen, self._state.steps, gather=gather))
        if not segments:
            raise errors.NothingToWriteError(f"{self.population.title} has no data yet: run the network first.")
        block = neo.Block(self.population.label, segments[-1].description, rec_datetime=segments[0].rec_datetime)
        block.segments.extend(segments)
        block.annotate(**self.metadata | (annotations or {}))
        if clear:
            self.clear()
        return block

    def write(self, variables: Any, file: Any = None, gather: bool = False, *arguments: Any, **options: Any) -> None:
        file = file or self.file
        super().write(
            variables, os.fspath(file) if isinstance(file, os.PathLike) else file, gather, *arguments, **options
        )
        wait_for_file(gather)

    def _selection(self, whole: neo.Segment, names: set[str] | None, chosen: np.ndarray) -> neo.Segment:
        """A copy, since assemblies and users change what they are given."""
        segment = neo.Segment(whole.name, whole.description, rec_datetime=whole.rec_datetime, **whole.annotations)
        trains = whole.spiketrains
        if isinstance(trains, SortedTrains) and (names is None or "spikes" in names):
            ids, times = trains.multiplexed
            recorded = self._chosen(trains.all_channel_ids)
            self._add_trains(
                segment,
                ids - int(self.population.first_id),
                times.magnitude,
                recorded & chosen,
                trains.t_start,
                trains.t_stop,
            )
        for signal in whole.analogsignals:
            if (names is None or signal.name in names) and (
                kept := chosen[signal.array_annotations["channel_index"]]
            ).any():
                cells = signal.array_annotations["channel_index"][kept]
                self._add_signal(
                    segment, signal.name, cells, signal.magnitude[:, kept], signal.t_start, signal.sampling_period
                )
        return segment

    def _get_current_segment(self, *_: Any, **__: Any) -> neo.Segment:
        return self.segment(None, self._chosen(None), self._state.steps)

    def segment(
        self, names: set[str] | None, chosen: np.ndarray, end: int, read: Reader | None = None, gather: bool = True
    ) -> neo.Segment:
        """The data up to step `end`. `read` gives an operation's samples, if they are not this simulation's own."""
        state, recorded = self._state, self.population.group.op.recorded
        description = f"{self.population.title}: {self.population.size} {type(self.population.celltype).__name__}"
        segment = neo.Segment(f"segment{state.segment_counter:03d}", description, rec_datetime=datetime.datetime.now())
        t_start, t_stop = (pq.Quantity(state.time_of(step), pq.ms) for step in (self.start, end))
        if recorded is not None and (names is None or "spikes" in names):
            cells, times = self.spikes(read, gather=gather)
            within = times <= float(t_stop) * (1 + 1e-12)
            times = times[within].clip(float(t_start), float(t_stop))
            self._add_trains(segment, cells[within], times, recorded & chosen, t_start, t_stop)
        for name in dict.fromkeys(c.name for c in self._channels if names is None or c.name in names):
            channels = [channel for channel in self._channels if channel.name == name]
            cells = np.concatenate([c.cells if gather else self._own(c.cells) for c in channels])
            order = np.argsort(cells)[chosen[np.sort(cells)]]
            if len(order):
                values = np.hstack([self._all_samples(self._samples(c, end, read), gather) for c in channels])[:, order]
                self._add_signal(segment, name, cells[order], values, t_start, self.sampling_interval * pq.ms)
        return segment

    def traces(self, name: str) -> np.ndarray:
        """This segment's samples. Streamed ones stay on disk if they need no assembling; the last is then missing."""
        channels, kind = [channel for channel in self._channels if channel.name == name], self.population.celltype
        converted = name in getattr(kind, "scales", {}) or name in getattr(kind, "offsets", {})
        in_one_file = self._state.record_to and len(channels) == 1 and world().size == 1
        if in_one_file and channels[0].first == self.start and not converted:
            return self._read(channels[0].record)
        return self.segment({name}, self._chosen(None), self._state.steps).analogsignals[0].magnitude

    def _samples(self, channel: Channel, end: int, read: Reader | None) -> np.ndarray:
        """Of this rank's cells. NaN stands for the time before they were recorded."""
        population, cells = self.population, self._own(channel.cells)
        values = np.full(((end - self.start) // self._period + 1, len(cells)), np.nan)
        if not len(cells):
            return values
        later = values[(channel.first - self.start) // self._period :]
        taken = (read or self._read)(channel.record)[: len(later)]
        later[: len(taken)] = taken
        if len(taken) < len(later):
            later[-1] = sum(self._state.current(v)[cells] for v in population.group.variables[channel.name])
        if scale := getattr(population.celltype, "scales", {}).get(channel.name):
            values *= scale
        if offset := getattr(population.celltype, "offsets", {}).get(channel.name):
            values += population.parameters[offset][cells]
        return values

    def _add_trains(
        self, segment: neo.Segment, cells: np.ndarray, times: np.ndarray, chosen: np.ndarray, t_start: Any, t_stop: Any
    ) -> None:
        first_id, indices, kept = int(self.population.first_id), np.flatnonzero(chosen), chosen[cells]
        if len(indices):
            segment.spiketrains = SortedTrains.from_spike_time_array(
                pq.Quantity(times[kept], pq.ms),
                cells[kept] + first_id,
                indices + first_id,
                t_start=t_start,
                t_stop=t_stop,
                source_population=self.population.label,
                source_index=indices,
            )
            segment.spiketrains.segment = segment

    def _add_signal(
        self, segment: neo.Segment, name: str, cells: np.ndarray, values: np.ndarray, t_start: Any, period: Any
    ) -> None:
        signal = neo.AnalogSignal(
            values,
            units=self.population.celltype.units[name],
            t_start=t_start,
            sampling_period=period,
            name=name,
            channel_ids=cells + int(self.population.first_id),
            source_population=self.population.label,
            array_annotations={"channel_index": cells.copy()},
        )
        segment.analogsignals.append(signal)

    def get_state(self, with_data: bool) -> dict[str, Any]:
        """What is being recorded and, if wanted, this segment's data so far."""
        now, op = self._state.steps, self.population.group.op
        start, kept = (self.start, slice(None)) if with_data else (now, slice(0))
        channels = [
            (c.name, c.cells, c.first if with_data else now, self._all_samples(self._read(c.record)[kept]))
            for c in self._channels
        ]
        spikes = self._all_spikes(self._read(op)[kept])
        return {"start": start, "period": self._period, "recorded": op.recorded, "spikes": spikes, "channels": channels}

    def set_state(self, saved: Mapping[str, Any]) -> Callable[[], None]:
        """Gives the function that puts the data back, once the engine has taken up the change."""
        self._reset()
        self.start, self._period = saved["start"], saved["period"]
        self.sampling_interval = self._state.time_of(self._period)
        data = [
            (self._add_channel(name, cells, first).record, samples[:, self._own_range(cells)])
            for name, cells, first, samples in saved["channels"]
        ]
        if saved["recorded"] is not None:
            self._record_spikes(np.flatnonzero(saved["recorded"]))
            spikes = saved["spikes"]
            data.append((self.population.group.op, spikes[self.population.owned[spikes[:, 1].astype(np.int64)]]))

        def restore() -> None:
            for op, samples in data:
                if (held := self._held(op)) is not None:
                    held.restore(samples)

        return restore
