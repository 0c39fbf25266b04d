"""How a network is shared among MPI ranks. Every rank knows all cells' parameters, and steps only its own cells."""

import functools
import zlib
from typing import Any

import numpy as np
from pyNN.random import WrappedRNG

from isocortex.engine.spiking import GROUP
from isocortex.ranks import world


def divide(size: int, loads: np.ndarray) -> tuple[int, ...]:
    """Where each rank's cells begin. Odd groups go to the ranks with the fewest cells, which `loads` counts."""
    if len(loads) == 1:
        return ()
    each, left_over = divmod(-(-size // GROUP), len(loads))
    groups = np.full(len(loads), each)
    groups[np.argsort(loads, kind="stable")[:left_over]] += 1
    cuts = np.minimum(np.append(0, np.cumsum(groups)) * GROUP, size)
    loads += np.diff(cuts)
    return tuple(cuts.tolist())


def digest(*parts: Any) -> int:
    total = 0
    for part in parts:
        total = zlib.crc32(
            np.ascontiguousarray(part).data if isinstance(part, np.ndarray) else repr(part).encode(), total
        )
    return total


def require_same_cells(state: Any) -> None:
    if world().size == 1:
        return
    parts: list[Any] = [state.dt, state.rng_seed]
    for population in state.populations:
        for values in population.parameters.values():
            parts += [each.value for each in values] if values.dtype == object else [values]
        parts += [v.initial for variables in population.group.variables.values() for v in variables]
    for source in state.electrodes.sources if state.electrodes else ():
        parts += [*source.values.values(), *(cells for _, cells in source.targets)]
    problem = "The ranks have different cells or inputs. Seed any random numbers that the script draws."
    world().require_same("comparing networks", digest(*parts), problem)


def share_seeds() -> None:
    """Give PyNN's generators the same numbers on every rank, even those that are not `parallel_safe`."""
    if world().size == 1:
        return
    begin = WrappedRNG.__init__

    @functools.wraps(begin)
    def begin_alike(rng: WrappedRNG, seed: int | None = None, parallel_safe: bool = True) -> None:
        begin(rng, seed, True)

    WrappedRNG.__init__ = begin_alike


def wait_for_file(gather: Any) -> None:
    """Rank 0 writes what was gathered, and the others may be about to read it."""
    if gather:
        world().gather("writing a file")
