"""A network of Izhikevich cells as plain arrays: what is simulated, saved, and searched for groups."""

import dataclasses
import os
from typing import Any, Self

import numpy as np

from isocortex.checks import number, whole
from isocortex.errors import OptionError
from isocortex.files.archive import opened, write_archive

KIND, VERSION = "circuit of Izhikevich cells", 1
MOST_CELLS, MOST_DELAY_STEPS = 10_000_000, 100_000
# Izhikevich's a, b, c and d.
REGULAR, BURSTING, CHATTERING, FAST = (0.02, 0.2, -65, 8), (0.02, 0.2, -55, 4), (0.02, 0.2, -50, 2), (0.1, 0.2, -65, 2)
SYNAPSE_FIELDS = "pre", "post", "weight", "delay", "plastic"


@dataclasses.dataclass(eq=False)
class Circuit:
    """Each synapse has two cells' indices, a weight in mV, which is negative if it inhibits, and a delay in ms.

    `cells` has a row of a, b, c and d for each cell. By default those that inhibit are fast spiking, and the rest
    regular. `plastic` marks the synapses that learn, by default all that excite; they grow up to `strongest`.
    `current` is each cell's constant input. With `half_steps`, cells are stepped as in Izhikevich's own program, and
    otherwise as PyNN's are.
    """

    pre: Any
    post: Any
    weight: Any
    delay: Any
    cells: Any = None
    plastic: Any = None
    current: Any = 0.0
    timestep: float = 0.5
    half_steps: bool = False
    strongest: float = 10.0

    def __post_init__(self) -> None:
        self.timestep = number("timestep", self.timestep, 0.01, 1)
        self.strongest = number("strongest", self.strongest, 0, above=True)
        count = np.size(self.pre)
        self.pre, self.post = (_indices(name, getattr(self, name), count) for name in ("pre", "post"))
        self.weight, self.delay = (_finite(name, getattr(self, name), (count,)) for name in ("weight", "delay"))
        steps = np.rint(self.delay / self.timestep)
        if not ((steps >= 1) & (steps <= MOST_DELAY_STEPS)).all():
            raise OptionError(f"Delays must be from {self.timestep:g} to {MOST_DELAY_STEPS * self.timestep:,g} ms.")
        self.delay, reach = steps * self.timestep, 1 + max(self.pre.max(initial=0), self.post.max(initial=0))
        if self.cells is None:
            self.cells = np.where(np.bincount(self.pre, self.weight < 0, reach)[:, None] > 0, FAST, REGULAR)
        if np.ndim(self.cells) != 2 or len(self.cells) < reach:
            raise OptionError(f"cells must have a row of a, b, c and d for each of at least {reach:,} cells.")
        self.cells = _finite("cells", self.cells, (len(self.cells), 4))
        self.current = _finite("current", self.current, (self.size,))
        self.plastic = _finite("plastic", self.weight >= 0 if self.plastic is None else self.plastic, (count,)) != 0
        if (self.weight[self.plastic] < 0).any():
            raise OptionError("Only synapses that excite can be plastic.")

    @property
    def size(self) -> int:
        return len(self.cells)

    @property
    def inhibitory(self) -> np.ndarray:
        """For each cell, whether it has a synapse that inhibits."""
        return np.bincount(self.pre[self.weight < 0], minlength=self.size) > 0

    def shuffled(self, seed: int = 0) -> Self:
        """Izhikevich's control: the weights of plastic synapses between excitatory cells are dealt out anew."""
        dealt, weight = self.plastic & ~self.inhibitory[self.post], self.weight.copy()
        weight[dealt] = np.random.default_rng(whole("seed", seed, 0)).permutation(weight[dealt])
        return dataclasses.replace(self, weight=weight)

    def save(self, path: str | os.PathLike[str]) -> None:
        header = {
            "options": {"timestep": self.timestep, "half_steps": bool(self.half_steps), "strongest": self.strongest}
        }
        arrays = {name: getattr(self, name) for name in (*SYNAPSE_FIELDS, "cells", "current")}
        write_archive(path, KIND, VERSION, header, arrays)

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> Self:
        with opened(path, KIND, VERSION) as (header, arrays):
            return cls(**(arrays | header["options"]))


def _finite(name: str, values: Any, shape: tuple[int, ...]) -> np.ndarray:
    try:
        array = np.broadcast_to(np.asarray(values, float), shape).copy()
    except (TypeError, ValueError):
        raise OptionError(f"{name} must be numbers of shape {shape}.") from None
    if not np.isfinite(array).all():
        raise OptionError(f"{name} has a value that is missing or infinite.")
    return array


def _indices(name: str, values: Any, count: int) -> np.ndarray:
    array = _finite(name, values, (count,))
    if not ((array >= 0) & (array < MOST_CELLS) & (array % 1 == 0)).all():
        raise OptionError(f"{name} must be whole numbers from 0 to {MOST_CELLS - 1:,}.")
    return array.astype(np.int32)
