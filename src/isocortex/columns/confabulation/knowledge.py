"""Knowledge bases: raw counts of the symbols and phrases that were seen together. No sequence is kept.

Symbol 0 opens and closes every sequence. A phrase is two neighbouring symbols, and is numbered by its place in the
table `pairs`. Numbers keep their order when lexicons are joined, so merging never sorts.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from isocortex.columns.confabulation.kernels.by_distance import FAR_FURTHEST, FAR_NEAREST
from isocortex.columns.confabulation.kernels.by_position import PLACES, SPAN
from isocortex.columns.confabulation.kernels.tables import Linking, Pairing, Table, hash_pairs, list_links, name_phrases
from isocortex.columns.confabulation.tables import keys_of, merged, sources_of, table_of
from isocortex.columns.threads import in_order, in_parts
from isocortex.engine.cpu.calls import Call
from isocortex.memory import require_memory
from isocortex.ranges import spread, starts_of

BYTES_PER_KEY = 16


class Base(NamedTuple):
    """Links from an earlier symbol or phrase to a later one. Recall reads them in both directions."""

    source: str
    target: str
    nearest: int
    furthest: int
    skips_stops: bool = False


PAIRS = Base("symbol", "symbol", 1, 1)
WIRINGS = {
    "distance": {
        "far": Base("symbol", "symbol", FAR_NEAREST, FAR_FURTHEST, True),
        "fours": Base("phrase", "phrase", 2, 2),
        "triples": Base("phrase", "phrase", 1, 1),
        "pairs": PAIRS,
        "skips": Base("symbol", "symbol", 2, 2),
        "marks": Base("phrase", "mark", 0, 0),
    },
    "position": {
        "phrase_phrase": Base("phrase", "phrase", 1, PLACES),
        "symbol_phrase": Base("symbol", "phrase", 1, PLACES, True),
        "phrase_symbol": Base("phrase", "symbol", 2, PLACES, True),
        "symbol_symbol": Base("symbol", "symbol", 2, PLACES, True),
        "pairs": PAIRS,
    },
}


@dataclass(frozen=True)
class Knowledge:
    """With `links` by distance, the table `marks` counts what stood inside each phrase, such as a comma."""

    links: str
    is_stop: np.ndarray
    tables: dict[str, Table]

    @property
    def places(self) -> int:
        return PLACES if self.links == "position" else 1

    @property
    def link_count(self) -> int:
        return sum(len(table.targets) for table in self.tables.values())


def counted(
    links: str, symbols: np.ndarray, lengths: np.ndarray, is_stop: np.ndarray, marks: np.ndarray | None, threads: int
) -> Knowledge:
    """Count sequences that lie end to end in `symbols`. `marks` says what stands before each symbol."""
    if links == "position":
        lengths = pieces(lengths)
    starts: Any = starts_of(lengths + 2)
    inner = spread(starts[:-1] + 1, lengths)
    stream: Any = np.zeros(starts[-1], np.int32)
    stream[inner] = symbols
    skipped: Any = is_stop.astype(np.uint8)
    if links == "position":
        stream = stream * PLACES + spread(np.zeros_like(lengths), lengths + 2)
        skipped = np.repeat(skipped, PLACES)
    else:
        skipped[0] = 1
    levels = {"symbol": stream, "phrase": np.zeros_like(stream)}
    sizes = {"symbol": len(skipped)}

    def count(base: Base) -> Table:
        if base.target == "mark":
            return _marks_in_phrases(levels["phrase"], inner, marks, sizes["phrase"])
        masks = (-(base.skips_stops and level == "symbol") for level in (base.source, base.target))
        kept, total = np.zeros(lengths.max(initial=0) + 3, np.int64), np.zeros(1, np.int64)
        reach = base.nearest, base.furthest, int(base.target == "phrase")
        parts: Any = starts, levels[base.source], levels[base.target], skipped, *masks, *reach, kept, total, total
        Call(list_links, Linking(*parts))(len(lengths))
        require_memory(BYTES_PER_KEY * total[0], "Counting links")
        job = Linking(*parts)._replace(keys=np.empty(total[0], np.int64))  # type: ignore[arg-type]
        Call(list_links, job)(len(lengths), 1)
        return table_of(job.keys, sizes[base.source])

    def count_all(names: list[str]) -> dict[str, Table]:
        return dict(zip(names, in_order(count, map(bases.__getitem__, names), threads), strict=True))

    bases = WIRINGS[links]
    tables = count_all([name for name, base in bases.items() if base.source == base.target == "symbol"])
    sizes["phrase"] = len(tables["pairs"].targets)
    slots: Any = np.full(2 << sizes["phrase"].bit_length(), -1, np.int32)
    pairing = Pairing(tables["pairs"], len(slots) - 1, slots, stream, levels["phrase"])
    Call(hash_pairs, pairing)(sizes["symbol"])
    in_parts(Call(name_phrases, pairing), max(0, len(stream) - 1), threads, 1 << 16)
    tables |= count_all([name for name in bases if name not in tables])
    return Knowledge(links, is_stop, {name: tables[name] for name in bases})


def _marks_in_phrases(phrases: np.ndarray, inner: np.ndarray, marks: np.ndarray | None, rows: int) -> Table:
    marks = np.zeros(0, np.uint8) if marks is None else marks
    marked = np.flatnonzero(marks)
    return table_of(keys_of(phrases[inner[marked] - 1], marks[marked]), rows)


def pieces(lengths: np.ndarray) -> np.ndarray:
    """The lengths after cutting every sequence into pieces of SPAN and a remainder."""
    counts = -(-lengths // SPAN)
    return np.minimum(SPAN, np.repeat(lengths, counts) - SPAN * spread(np.zeros_like(counts), counts))


def joined(parts: list[Knowledge], numbers: list[np.ndarray], is_stop: np.ndarray, threads: int) -> Knowledge:
    """The sum of two. `numbers` gives each one's symbols their places in the joint lexicon, in rising order."""
    links, places = parts[0].links, parts[0].places
    require_memory(8 * sum(part.link_count for part in parts), "Merging links", "Train on less text.")
    units = [(each[:, None] * places + np.arange(places)).ravel() for each in numbers]
    old_pairs = [part.tables["pairs"] for part in parts]
    pairs = merged(old_pairs, units, units, len(is_stop) * places)
    keys = keys_of(sources_of(pairs), pairs.targets)
    phrases = [
        np.searchsorted(keys, keys_of(new[sources_of(old)], new[old.targets]))
        for old, new in zip(old_pairs, units, strict=True)
    ]
    levels = {"symbol": units, "phrase": phrases, "mark": [np.arange(256)] * 2}
    sizes = {"symbol": len(is_stop) * places, "phrase": len(keys)}

    def merge(name: str) -> Table:
        if (base := WIRINGS[links][name]) == PAIRS:
            return pairs
        tables = [part.tables[name] for part in parts]
        return merged(tables, levels[base.source], levels[base.target], sizes[base.source])

    return Knowledge(links, is_stop, dict(zip(WIRINGS[links], in_order(merge, WIRINGS[links], threads), strict=True)))
