"""The synapses from one population to another, stored once, in the form that the engine reads."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from isocortex.engine.spiking import padded

# Above this many synapses, weights that differ are kept in float32 unless float64 was asked for.
MOST_IN_FLOAT64 = 1_000_000


class Rows:
    """Rows by source cell, sorted by target. Indices are those of the whole populations.

    `columns` holds each parameter but the delay, as one number or one per synapse. Delays are part of `entries`.
    """

    entries: np.ndarray

    def __init__(self, source_size: int, target_size: int, narrow: bool) -> None:
        self._stride, self._narrow = padded(target_size), narrow
        self._counts = np.zeros(source_size, np.int64)
        self._chunks: list[tuple[np.ndarray, Any, dict[str, Any]]] = []
        self.size = 0

    def extend(self, sources: np.ndarray, targets: np.ndarray, delays: Any, columns: Mapping[str, Any]) -> None:
        """Synapses come in order. Delays are in steps."""
        if len(sources):
            self.size += len(sources)
            low = int(sources.min())
            counts = np.bincount(sources - low)
            self._counts[low : low + len(counts)] += counts
            columns = dict(columns)
            if self._narrow and self.size > MOST_IN_FLOAT64 and np.ndim(columns["weight"]):
                columns["weight"] = columns["weight"].astype(np.float32)
            delays = delays.astype(np.min_scalar_type(delays.max())) if np.ndim(delays) else delays
            self._chunks.append((targets.astype(np.int32), delays, columns))

    def finish(self, pre: np.ndarray, post: np.ndarray) -> None:
        """Synapses came in the order of these cells, which a view may have turned around."""
        used = np.flatnonzero(self._counts)
        self.first_source = int(used[0])
        self.starts = np.concatenate([[0], np.cumsum(self._counts[used[0] : used[-1] + 1])])
        lengths = [len(targets) for targets, _, _ in self._chunks]
        self.columns = {}
        for name in list(self._chunks[0][2]):
            parts = [columns.pop(name) for _, _, columns in self._chunks]
            if all(np.ndim(part) == 0 and part == parts[0] for part in parts):
                self.columns[name] = parts[0]
            else:
                dtype = getattr(parts[-1], "dtype", float)
                self.columns[name] = np.concatenate(list(map(np.broadcast_to, parts, lengths)), dtype=dtype)
        self._pack([(targets, delays) for targets, delays, _ in self._chunks])
        if (np.diff(pre) < 0).any() or (np.diff(post) < 0).any():
            order = np.lexsort((self.targets(), np.repeat(pre, self._counts[pre])))
            self.entries = self.entries[order]
            self.columns = {name: values[order] if np.ndim(values) else values for name, values in self.columns.items()}
        del self._chunks, self._counts

    def _pack(self, chunks: list[tuple[np.ndarray, Any]]) -> None:
        self.shortest = min(int(np.min(delays)) for _, delays in chunks)
        self.longest = max(int(np.max(delays)) for _, delays in chunks)
        dtype = np.int32 if (self.longest - self.shortest + 1) * self._stride < 2**31 else np.int64
        self.entries, first = np.empty(self.size, dtype), 0
        for targets, delays in chunks:
            self.entries[first : first + len(targets)] = (
                np.asarray(delays, dtype) - self.shortest
            ) * self._stride + targets
            first += len(targets)

    def sources(self) -> np.ndarray:
        return np.repeat(np.arange(self.first_source, self.first_source + len(self.starts) - 1), np.diff(self.starts))

    def targets(self) -> np.ndarray:
        return self.entries % self._stride

    def delays(self, where: Any = slice(None)) -> Any:
        return self.shortest if self.shortest == self.longest else self.entries[where] // self._stride + self.shortest

    def set_delays(self, delays: Any) -> None:
        self._pack([(self.targets(), delays)])
