"""Polychronous groups: patterns of spikes that a few cells set off when they fire with the right timing."""

import functools
import itertools
import math
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

from isocortex.checks import number, whole
from isocortex.columns.threads import in_order
from isocortex.errors import OptionError
from isocortex.models.column.cascades import TRIALS_AT_ONCE, Cascades, Group, wiring_of
from isocortex.models.column.circuit import Circuit
from isocortex.progress import Bar
from isocortex.ranges import spread, starts_of
from isocortex.settings import thread_count

MOST_TRIALS, MOST_GROUPS, MOST_LISTED = 2_000_000_000, 200_000, 1 << 18


def find_groups(
    circuit: Circuit,
    anchors: int = 3,
    path: int = 7,
    strong: float | None = None,
    mothers: Any = None,
    latency: float = 10.0,
    longest: float = 500.0,
    most_spikes: int = 1000,
    threads: int | None = None,
) -> list[Group]:
    """Try each set of `anchors` cells with strong synapses onto one cell, the mother, timed to reach it together.

    They make a group if the mother fires and a chain of `path` spikes follows. Groups that differ only in an idle
    anchor count as one. Only inhibitory synapses and those of at least `strong` mV take part: by default, 95% of the
    largest plastic weight. A spike is linked to those that arrived within `latency` ms before it. A trial ends after
    `longest` ms or `most_spikes`.
    """
    anchors, path, threads = whole("anchors", anchors, 1, 8), whole("path", path, 2), thread_count(threads)
    if strong is None:
        strong = 0.95 * circuit.weight[circuit.plastic if circuit.plastic.any() else ...].max(initial=0)
    is_strong = (circuit.weight >= number("strong", strong, 0)) & (circuit.weight > 0)
    limits = number("latency", latency, 0, 1e5), number("longest", longest, 0, 1e5, above=True)
    wiring = wiring_of(
        circuit, is_strong | (circuit.weight < 0), *limits, whole("most_spikes", most_spikes, path, 10**6)
    )
    excites, chosen = ~circuit.inhibitory, _mothers(circuit, mothers)
    inputs = np.flatnonzero(is_strong & (circuit.pre != circuit.post))
    inputs = inputs[np.lexsort((circuit.pre[inputs], circuit.post[inputs]))]
    starts = starts_of(np.bincount(circuit.post[inputs], minlength=circuit.size))
    total = sum(math.comb(count, anchors) for count in np.diff(starts)[chosen].tolist())
    if total > MOST_TRIALS:
        raise OptionError(
            f"There are {total:,} sets of anchors to try, and the limit is {MOST_TRIALS:,}. "
            "Let the network learn for longer, raise `strong`, or give fewer `mothers`."
        )
    own = threading.local()

    def trials() -> Iterator[tuple[int, np.ndarray]]:
        for mother in chosen.tolist():
            synapses = inputs[starts[mother] : starts[mother + 1]]
            yield from ((mother, synapses[sets]) for sets in _combinations(len(synapses), anchors))

    def search(batch: tuple[int, np.ndarray]) -> tuple[int, list[tuple[Any, Group]]]:
        mother, synapses = batch
        if not hasattr(own, "cascades"):
            own.cascades = Cascades(wiring, anchors)
        cells, delays = circuit.pre[synapses], circuit.delay[synapses]
        steps = np.rint((delays.max(axis=1, keepdims=True) - delays) / circuit.timestep)
        long = (own.cascades.paths(cells, steps) >= path) & np.diff(cells).all(axis=1)
        groups = (_group(own.cascades, mother, *row, excites) for row in zip(cells[long], steps[long], strict=True))
        return len(cells), [group for group in groups if group is not None]

    found, done = dict[Any, Group](), 0
    with Bar("Finding groups", total) as bar:
        for count, groups in in_order(search, trials(), threads):
            for key, group in groups:
                found[key] = max(found.get(key, group), group, key=lambda each: len(each.cells))
            if len(found) > MOST_GROUPS:
                raise OptionError(f"There are over {MOST_GROUPS:,} groups. Raise `path`, or give fewer `mothers`.")
            bar.reach(done := done + count)
    # Several mothers can share one set of anchors.
    return list({group.anchors: group for group in found.values()}.values())


def activations(group: Group, cells: Any, times: Any, jitter: float = 1.0, share: float = 0.5) -> np.ndarray:
    """When the group began in a recording: this `share` of its spikes, or more, came within `jitter` ms of when due."""
    cells, times = np.asarray(cells), np.asarray(times, float)
    if cells.ndim != 1 or cells.shape != times.shape or not np.isfinite(times).all():
        raise OptionError("A recording needs one cell and one finite time for each spike.")
    width, needed = 2 * number("jitter", jitter, 0) + 1e-6, number("share", share, 0, 1, above=True) * len(group.cells)
    members = np.flatnonzero(np.isin(cells, group.cells))
    members = members[np.lexsort((times[members], cells[members]))]
    first, end = (np.searchsorted(cells[members], group.cells, side) for side in ("left", "right"))
    roles = np.repeat(np.arange(len(first)), end - first)
    onsets = times[members[spread(first, end - first)]] - group.times[roles]
    # Each spike speaks for the windows that start up to a width before it, less those that its cell's last one did.
    opens = np.where(
        np.diff(roles, prepend=-1) == 0, np.maximum(onsets - width, np.roll(onsets, 1) + 1e-9), onsets - width
    )
    opens, onsets = np.sort(opens), np.sort(onsets)
    votes = np.searchsorted(opens, onsets, "right") - np.searchsorted(onsets, onsets, "left")
    hits = np.flatnonzero(votes >= needed)
    runs = np.split(hits, np.flatnonzero(np.diff(onsets[hits]) > width) + 1)
    best = [run[votes[run].argmax()] for run in runs if len(run)]
    return np.array([np.median(onsets[at : np.searchsorted(onsets, onsets[at] + width)]) for at in best])


def _mothers(circuit: Circuit, mothers: Any) -> np.ndarray:
    if mothers is None:
        return np.flatnonzero(~circuit.inhibitory)
    return np.unique([whole("A mother", each, 0, circuit.size - 1) for each in np.ravel(mothers).tolist()]).astype(int)


def _combinations(count: int, size: int) -> Iterator[np.ndarray]:
    """In batches. Making them takes Python about as long as trying them, so short lists are kept."""
    if math.comb(count, size) <= MOST_LISTED:
        sets = _listed(count, size)
        yield from (sets[first : first + TRIALS_AT_ONCE] for first in range(0, len(sets), TRIALS_AT_ONCE))
    else:
        yield from map(np.array, itertools.batched(itertools.combinations(range(count), size), TRIALS_AT_ONCE))


@functools.lru_cache(64)
def _listed(count: int, size: int) -> np.ndarray:
    return np.fromiter(itertools.chain(*itertools.combinations(range(count), size)), np.int32).reshape(-1, size)


def _group(
    cascades: Cascades, mother: int, cells: np.ndarray, steps: np.ndarray, excites: np.ndarray
) -> tuple[Any, Group] | None:
    """What identifies the group, and the group. An anchor is idle if it leads only to a mother that can do without."""
    group = cascades.group(cells, steps)
    causes, effects = group.links.T
    at_mother = effects[group.cells[effects] == mother]
    mothers_causes = causes[effects == at_mother[0]] if len(at_mother) else causes[:0]
    anchors = mothers_causes[group.is_anchor[mothers_causes]]
    if len(np.unique(anchors)) < len(cells):
        return None
    uses = np.bincount(causes[excites[group.cells[effects]]], minlength=len(group.cells))
    for anchor in anchors[uses[anchors] <= 1] if len(cells) > 1 else ():
        # Another anchor, given twice, takes its seat.
        seats = np.arange(len(cells))
        seats = np.where(cells == group.cells[anchor], seats - 1, seats)
        if mother in cascades.group(cells[seats], steps[seats]).cells:
            return (mother, *np.unique(cells[seats]).tolist()), group
    return group.anchors, group
