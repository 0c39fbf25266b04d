"""Join the ranks' state into that of the whole model, which any number of ranks can take theirs from."""

from collections.abc import Iterator, Mapping

import numpy as np

from isocortex.engine.plan import Plan, Saved, Variable
from isocortex.engine.spiking import Cells, Plastic
from isocortex.ranks import world


def _keys(plan: Plan) -> Iterator[tuple[Variable, np.ndarray]]:
    """For variables of which a rank has only some items: each one's key. The whole lists all in order of key."""
    for op in (op for op in plan.ops if isinstance(op, Plastic)):
        yield op.state, np.column_stack([op.sources, op.targets, op.duplicates()])
        for presynaptic, traces in zip((True, False), op.traces, strict=False):
            side = op.side(presynaptic)
            timings, cells = np.divmod(traces.rows, side.cell_count)
            yield traces.values, np.column_stack([side.timings[timings], cells + side.first_cell, traces.rates])


def _by_cell(plan: Plan) -> Iterator[tuple[Variable, range]]:
    """For variables that are valid only at this rank's cells."""
    for op in plan.ops:
        if isinstance(op, Cells):
            yield from ((variable, op.owned) for variable in op.state)
        elif isinstance(op, Plastic) and op.totals is not None and not op.by_source:
            yield op.totals, op.target.owned


class Division:
    """Where this rank's values lie in the whole model's. Every rank makes one at the same time."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._valid = plan, {v.name: slice(cells.start, cells.stop) for v, cells in _by_cell(plan)}
        self.sizes = {variable.name: variable.size for variable in plan.state()}
        self._places: dict[str, np.ndarray] = {}
        if world().size == 1:
            return
        gathered = world().gather("a checkpoint", (self.sizes, {v.name: keys for v, keys in _keys(plan)}))
        self.sizes = {name: size for sizes, _ in gathered for name, size in sizes.items()}
        for name in dict.fromkeys(name for _, keys in gathered for name in keys):
            parts = {rank: keys[name] for rank, (_, keys) in enumerate(gathered) if name in keys}
            width, items = self.sizes[name] // len(parts[max(parts)]), _ranking(np.concatenate(list(parts.values())))
            first = sum(len(part) for rank, part in parts.items() if rank < world().rank)
            own = items[first : first + len(parts.get(world().rank, ()))]
            self._places[name] = (own[:, None] * width + np.arange(width)).ravel()
            self.sizes[name] = int(items.max() + 1) * width

    def join(self, held: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """What no rank holds affects nothing, and stays as it began."""
        whole = {name: np.zeros(size) for name, size in self.sizes.items()}
        for variable in self._plan.state():
            if variable.initial is not None and variable.name not in self._places:
                whole[variable.name][...] = variable.initial
        own = {}
        for name, values in held.items():
            valid = self._valid.get(name, slice(None))
            own[name] = self._places.get(name, valid), values[valid]
        for each in world().gather("a checkpoint", own):
            for name, (places, values) in each.items():
                whole[name][places] = values
        return whole

    def own(self, name: str, whole: np.ndarray) -> np.ndarray:
        return whole[self._places.get(name, slice(None))]


def _ranking(keys: np.ndarray) -> np.ndarray:
    """Each row's place among the distinct rows."""
    order, ranks = np.lexsort(keys.T[::-1]), np.empty(len(keys), np.int64)
    ranks[order] = np.cumsum(np.append(False, np.diff(keys[order], axis=0).any(axis=1)))
    return ranks


def join_spikes(own: Mapping[str, Saved]) -> dict[str, Saved]:
    """Each rank has the spikes of its own cells, and the input that is due to them."""
    gathered, whole = world().gather("a checkpoint", dict(own)), dict[str, Saved]()
    for name in own:
        parts = [each[name] for each in gathered]
        steps, cells = (np.concatenate([part[key] for part in parts]) for key in ("steps", "cells"))
        order = np.lexsort((cells, steps))
        whole[name] = joined = {"steps": steps[order], "cells": cells[order]}
        if "due" in parts[0]:
            longest = max(part["due"].shape[1] for part in parts)
            padded = [np.pad(p["due"], ((0, 0), (0, longest - p["due"].shape[1]), (0, 0))) for p in parts]
            joined["due"] = np.concatenate(padded, axis=2)
    return whole
