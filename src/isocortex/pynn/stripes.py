"""A projection's targets in stripes, each with random numbers of its own.

A rank draws only the stripes that hold its cells, and the network is the same for any number of ranks.
"""

import copy
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from lazyarray import larray
from pyNN.random import NumpyRNG, RandomDistribution

NARROWEST, MOST_STRIPES = 512, 256
FORMULA_NAMES = {name for name, value in vars(np).items() if isinstance(value, np.ufunc | float)}


class Stripe(NamedTuple):
    number: int
    first: int
    end: int

    @property
    def size(self) -> int:
        return self.end - self.first


class _Generator(np.random.Generator):
    """Faster than the RandomState that PyNN wraps, whose one other name it needs."""

    randint = np.random.Generator.integers


def seed_from(rng: Any) -> list[int]:
    return [int(word) for word in rng.next(4, "uniform_int", {"low": 0, "high": 2**31 - 1})]


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, larray):
        for part in (value.base_value, *(argument for _, argument in value.operations)):
            yield from _leaves(part)
    else:
        yield value


def _distributions(value: Any) -> list[RandomDistribution]:
    return [leaf for leaf in _leaves(value) if isinstance(leaf, RandomDistribution)]


def _is_divisible(leaf: Any) -> bool:
    """A user's function may draw random numbers, unless it is a formula that PyNN has made from a string."""
    if isinstance(leaf, RandomDistribution):
        return isinstance(leaf.rng, NumpyRNG)
    code = getattr(leaf, "__code__", None)
    return not callable(leaf) or (
        code is not None and code.co_filename == "<string>" and set(code.co_names) <= FORMULA_NAMES
    )


class Stripes:
    """`owned` says which targets are this rank's. A connector that is not `divisible` has one stripe."""

    def __init__(self, owned: np.ndarray, parameters: dict[str, Any], divisible: bool) -> None:
        rngs = [each.rng for value in parameters.values() for each in _distributions(value)]
        divisible = divisible and all(_is_divisible(leaf) for value in parameters.values() for leaf in _leaves(value))
        width = max(NARROWEST, -(-len(owned) // MOST_STRIPES)) if divisible else len(owned)
        firsts = range(0, len(owned), width)
        self.all = [Stripe(number, first, min(first + width, len(owned))) for number, first in enumerate(firsts)]
        # A lone stripe draws from the user's own generators, which must advance alike on every rank.
        self.drawn = [stripe for stripe in self.all if len(self.all) == 1 or owned[stripe.first : stripe.end].any()]
        self._parameters, self._seed = (
            parameters,
            [word for rng in rngs if len(self.all) > 1 for word in seed_from(rng)],
        )
        self._rng = NumpyRNG(0) if self._seed else None
        self._number = -1
        if self._seed:
            self._parameters = {name: self._with_own_rng(value) for name, value in parameters.items()}

    def _with_own_rng(self, value: Any) -> Any:
        if not _distributions(value):
            return value
        value = copy.copy(value)
        if isinstance(value, RandomDistribution):
            value.rng = self._rng
        else:
            value.base_value = self._with_own_rng(value.base_value)
            value.operations = [(function, self._with_own_rng(argument)) for function, argument in value.operations]
        return value

    def parameters(self, number: int) -> dict[str, Any]:
        """The synapses' lazy parameters. Stripes are taken one after another."""
        if self._rng is not None and number != self._number:
            self._rng.rng, self._number = _Generator(np.random.PCG64([*self._seed, number])), number
        return self._parameters
