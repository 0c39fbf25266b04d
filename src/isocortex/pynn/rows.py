"""The synapses from one population to another, stored once, in the form that the engine reads."""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from isocortex.engine.spiking import padded
from isocortex.ranges import spread
from isocortex.ranks import World

# Above this many synapses, weights that differ are kept in float32 unless float64 was asked for.
MOST_IN_FLOAT64 = 1_000_000


class Chunk(NamedTuple):
    """Runs of synapses: each run's source and length, then each synapse's target, delay and other parameters."""

    sources: np.ndarray
    lengths: np.ndarray
    targets: np.ndarray
    delays: Any
    columns: dict[str, Any]


class Rows:
    """Rows by source cell, sorted by target. Indices are those of the whole populations.

    `columns` holds each parameter but the delay, as one number or one per synapse. Delays are part of `entries`.
    Each of the `ranks` holds the synapses onto its own cells: `size` of the `total`.
    """

    entries: np.ndarray

    def __init__(self, source_size: int, target_size: int, narrow: bool, ranks: World) -> None:
        self._source_size, self._stride, self._narrow, self.ranks = source_size, padded(target_size), narrow, ranks
        self._chunks: list[Chunk] = []
        self.size = 0

    def extend(self, sources: np.ndarray, targets: np.ndarray, delays: Any, columns: Mapping[str, Any]) -> None:
        """A source's synapses are neighbours here, and come after those that it has so far. Delays are in steps."""
        if len(sources):
            self.size += len(sources)
            firsts = np.append(0, np.flatnonzero(sources[1:] != sources[:-1]) + 1)
            runs = sources[firsts].astype(np.int32), np.diff(firsts, append=len(sources)).astype(np.int32)
            columns = dict(columns)
            if self._narrow and self.size > MOST_IN_FLOAT64 and np.ndim(columns["weight"]):
                columns["weight"] = columns["weight"].astype(np.float32)
            delays = delays.astype(np.min_scalar_type(delays.max())) if np.ndim(delays) else delays
            self._chunks.append(Chunk(*runs, targets.astype(np.int32), delays, columns))

    def finish(self, post: np.ndarray) -> None:
        """Targets came in the order of these cells, which a view may have turned around."""
        chunks = self._chunks
        gathered = self.ranks.gather("making a projection", (self.size, list(chunks[0].columns) if chunks else []))
        self.total, names = sum(size for size, _ in gathered), max((names for _, names in gathered), key=len)
        if not self.total:
            return
        counts = np.zeros(self._source_size, np.int64)
        for chunk in chunks:
            counts[chunk.sources] += chunk.lengths
        used = np.flatnonzero(counts)
        self.first_source, end = (int(used[0]), used[-1] + 1) if len(used) else (0, 0)
        self.starts = np.append(0, np.cumsum(counts[self.first_source : end]))
        self._make_entries([chunk.delays for chunk in chunks])
        self.columns = {name: self._column([chunk.columns[name] for chunk in chunks]) for name in names}
        free = np.cumsum(counts) - counts
        chunks.reverse()
        while chunks:
            self._place(chunks.pop(), free)
        if (np.diff(post) < 0).any():
            order = np.lexsort((self.targets(), self.sources()))
            self.entries = self.entries[order]
            self.columns = {name: values[order] if np.ndim(values) else values for name, values in self.columns.items()}

    def _column(self, parts: list[Any]) -> Any:
        if parts and all(np.ndim(part) == 0 and part == parts[0] for part in parts):
            return parts[0]
        return np.empty(self.size, np.float32 if self._narrow and self.total > MOST_IN_FLOAT64 else float)

    def _place(self, chunk: Chunk, free: np.ndarray) -> None:
        firsts = free[chunk.sources]
        free[chunk.sources] += chunk.lengths
        in_order = (firsts[1:] == firsts[:-1] + chunk.lengths[:-1]).all()
        where = (
            slice(firsts[0], firsts[0] + len(chunk.targets)) if in_order else spread(firsts, chunk.lengths, np.int64)
        )
        self.entries[where] = self._entries_of(chunk.targets, chunk.delays)
        for name, column in self.columns.items():
            if np.ndim(column):
                column[where] = chunk.columns[name]

    def _make_entries(self, delays: list[Any]) -> None:
        own = [int(extreme(each)) for each in delays if np.size(each) for extreme in (np.min, np.max)]
        gathered = self.ranks.gather("finding the range of delays", [min(own), max(own)] if own else [])
        self.shortest, self.longest = (extreme(d for each in gathered for d in each) for extreme in (min, max))
        fits = (self.longest - self.shortest + 1) * self._stride < 2**31
        self.entries = np.empty(self.size, np.int32 if fits else np.int64)

    def _entries_of(self, targets: np.ndarray, delays: Any) -> np.ndarray:
        return (np.asarray(delays, self.entries.dtype) - self.shortest) * self._stride + targets

    def sources(self) -> np.ndarray:
        return np.repeat(np.arange(self.first_source, self.first_source + len(self.starts) - 1), np.diff(self.starts))

    def targets(self) -> np.ndarray:
        return self.entries % self._stride

    def delays(self, where: Any = slice(None)) -> Any:
        return self.shortest if self.shortest == self.longest else self.entries[where] // self._stride + self.shortest

    def set_delays(self, delays: Any) -> None:
        targets = self.targets()
        self._make_entries([delays] if self.size else [])
        self.entries[:] = self._entries_of(targets, delays)

    @functools.cached_property
    def _row_places(self) -> np.ndarray:
        """Where each row's first synapse is among those of all ranks."""
        counts, rows = np.zeros(self._source_size, np.int64), slice(self.first_source, None)
        counts[rows][: len(self.starts) - 1] = np.diff(self.starts)
        before, total = self.ranks.sums("counting synapses", counts)
        return (np.cumsum(total) - total + before)[rows][: len(self.starts) - 1]

    def whole(self, values: Any, every: int = 1) -> Any:
        """From a number, or one for each of this rank's synapses, the same for all synapses or for every nth."""
        if self.ranks.size == 1:
            return values[::every] if np.ndim(values) else values
        skipped = -self._row_places % every
        counts = -((skipped - np.diff(self.starts)) // every)
        if np.ndim(values):
            within = spread(np.zeros_like(counts), counts, np.int64)
            values = values[np.repeat(self.starts[:-1] + skipped, counts) + within * every]
        own = ((self._row_places + skipped) // every, counts, values) if self.size else None
        parts = [part for part in self.ranks.gather("listing synapses", own) if part is not None]
        if all(np.ndim(values) == 0 and values == parts[0][2] for _, _, values in parts):
            return parts[0][2]
        joined = np.empty(-(-self.total // every), np.result_type(*(values for _, _, values in parts)))
        for firsts, lengths, values in parts:
            joined[spread(firsts, lengths, np.int64)] = values
        return joined

    def part(self, values: Any) -> Any:
        """The inverse of `whole`."""
        if self.ranks.size == 1 or not np.ndim(values):
            return values
        return values[spread(self._row_places, np.diff(self.starts), np.int64)]
