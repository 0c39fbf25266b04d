"""A projection's synapses as users read and change them: in order of source and then target."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from pyNN import common, errors

from isocortex.memory import require_memory
from isocortex.pynn.bundles import ALL, Bundle
from isocortex.pynn.convolution import KernelBundle
from isocortex.pynn.parameters import per_synapse
from isocortex.pynn.sharing import wait_for_file
from isocortex.ranks import World, world

COMBINING: dict[str, np.ufunc] = {"sum": np.add, "min": np.minimum, "max": np.maximum}


def _pairs(bundle: Bundle, gather: bool) -> tuple[np.ndarray, ...]:
    return tuple(map(bundle.whole, bundle.pairs())) if gather else bundle.pairs()


class Connection(common.Connection):
    """One synapse, whose parameters are attributes."""

    _place: tuple["SynapseTable", Bundle, int]

    def __init__(self, projection: "SynapseTable", bundle: Bundle, index: int, source: int, target: int) -> None:
        self.__dict__.update(_place=(projection, bundle, index), presynaptic_index=source, postsynaptic_index=target)

    def __getattr__(self, name: str) -> float:
        if name.startswith("_") or name not in self._place[1].names():
            raise AttributeError(name)
        _, bundle, index = self._place
        return float(bundle.read(name, index))

    def __setattr__(self, name: str, value: float) -> None:
        projection, bundle, index = self._place
        projection.change({bundle: {name: float(value)}}, index)

    def as_tuple(self, *names: str) -> tuple:
        return tuple(getattr(self, name) for name in names)


class SynapseTable(common.Projection):
    """`signature` is set when the synapses first run, and `modified` says whether they have been set since."""

    title: str
    bundles: list[Bundle]
    signature: tuple[float, float] | None
    modified: bool

    def __len__(self) -> int:
        return sum(map(len, self.bundles))

    def size(self, gather: bool = True) -> int:
        return sum(bundle.total for bundle in self.bundles) if gather else len(self)

    @functools.cached_property
    def _orders(self) -> dict[bool, np.ndarray | slice]:
        return {}

    def _order(self, gather: bool) -> np.ndarray | slice:
        """From the bundles' order to that of source and then target. `gather` takes in other ranks' synapses."""
        gather = gather and world().size > 1
        if gather not in self._orders:
            keys = np.ravel_multi_index(self._stored_pairs(gather), self.shape)
            self._orders[gather] = slice(None) if (np.diff(keys) >= 0).all() else np.argsort(keys, kind="stable")
        return self._orders[gather]

    def _stored_pairs(self, gather: bool) -> tuple[np.ndarray, ...]:
        require_memory(40 * self.size(gather), f"Listing the synapses of {self.title}")
        none, pairs = np.empty(0, np.int64), [_pairs(bundle, gather) for bundle in self.bundles]
        return tuple(map(np.concatenate, zip((none, none), *pairs, strict=True)))

    def pairs(self, gather: bool = True) -> tuple[np.ndarray, np.ndarray]:
        (sources, targets), order = self._stored_pairs(gather), self._order(gather)
        return sources[order], targets[order]

    def _known(self, name: str) -> str:
        known = self.bundles[0].names() if self.bundles else self.synapse_type.get_parameter_names()
        if name not in known:
            raise errors.NonExistentParameterError(name, self.title, known)
        return name

    def _column(self, name: str, gather: bool) -> np.ndarray:
        self._known(name)
        parts = [
            np.broadcast_to(b.whole(b.read(name)), b.total) if gather else np.broadcast_to(b.read(name), len(b))
            for b in self.bundles
        ]
        return np.concatenate([np.empty(0), *parts])[self._order(gather)]

    def get(
        self,
        attribute_names: str | Sequence[str],
        format: str,
        gather: Any = True,
        with_address: bool = True,
        multiple_synapses: str = "sum",
    ) -> Any:
        single, gather = isinstance(attribute_names, str), bool(gather)
        columns = [
            self._column(name, gather)
            for name in ([attribute_names] if isinstance(attribute_names, str) else attribute_names)
        ]
        if format == "list":
            if single and not with_address:
                return columns[0].tolist()
            return list(
                zip(
                    *(column.tolist() for column in (*(self.pairs(gather) if with_address else ()), *columns)),
                    strict=True,
                )
            )
        if format != "array" or multiple_synapses not in self.MULTI_SYNAPSE_OPERATIONS:
            raise ValueError(
                f"format is 'list' or 'array', and multiple_synapses one of {list(self.MULTI_SYNAPSE_OPERATIONS)}."
            )
        require_memory(
            8.0 * len(columns) * self.pre.size * self.post.size, f"{self.title} as an array", "Use format='list'."
        )
        keys, firsts, counts = np.unique(
            np.ravel_multi_index(self.pairs(gather), self.shape), return_index=True, return_counts=True
        )
        arrays = [np.full(self.shape, np.nan) for _ in columns]
        for array, column in zip(arrays, columns, strict=True) if len(keys) else ():
            if multiple_synapses in COMBINING:
                array.flat[keys] = COMBINING[multiple_synapses].reduceat(column, firsts)
            else:
                array.flat[keys] = column[firsts if multiple_synapses == "first" else firsts + counts - 1]
        return arrays[0] if single else arrays

    def save(
        self, attribute_names: Any, file: Any, format: str = "list", gather: Any = True, with_address: bool = True
    ) -> None:
        if not gather and world().size > 1:
            raise errors.ConnectionError(f"{self.title}: on several ranks, save() needs gather=True.")
        super().save(attribute_names, file, format, gather, with_address)
        wait_for_file(gather)

    def set(self, **attributes: Any) -> None:
        """A list gives one value for each synapse, or for each connected pair, in the order of `get`."""
        if "kernel" in attributes and self.bundles and isinstance(self.bundles[0], KernelBundle):
            if len(attributes) > 1:
                raise errors.ConnectionError(f"{self.title}: only the kernel of a convolution can be set.")
            self.bundles[0].set_kernel(attributes.pop("kernel"))
            self.modified = True
        changes: dict[Bundle, dict[str, Any]] = {bundle: {} for bundle in self.bundles}
        for name, value in attributes.items():
            self._known(name)
            for columns, values in zip(changes.values(), self._by_bundle(value), strict=False):
                columns[name] = values
        self.change(changes)

    def _by_bundle(self, value: Any) -> list[Any]:
        if isinstance(value, int | float):
            return [float(value)] * len(self.bundles)
        if not (isinstance(value, list | tuple | np.ndarray) and np.ndim(value) == 1):
            # Random values are drawn for every rank's synapses, so that they do not depend on the number of ranks.
            return [bundle.part(per_synapse(value, self, *_pairs(bundle, True))) for bundle in self.bundles]
        values = np.asarray(value, float)
        gather = not all(world().gather("setting synapses", len(values) == len(self)))
        if len(values) != (size := self.size(gather)):
            keys, which = np.unique(np.ravel_multi_index(self.pairs(), self.shape), return_inverse=True)
            if len(values) != len(keys):
                raise errors.InvalidDimensionsError(f"{self.title} has {size} synapses, not {len(values)}.")
            values = values[which]
        stored = np.empty(size)
        stored[self._order(gather)] = values
        parts = np.split(stored, np.cumsum([bundle.total if gather else len(bundle) for bundle in self.bundles])[:-1])
        return [bundle.part(part) if gather else part for bundle, part in zip(self.bundles, parts, strict=False)]

    def change(self, changes: dict[Bundle, dict[str, Any]], where: Any = ALL) -> None:
        """All is checked before anything changes. One synapse is changed by the one rank that has it."""
        checked = {}

        def check() -> None:
            for bundle, columns in changes.items():
                if columns:
                    checked[bundle] = self._checked({self._known(name): v for name, v in columns.items()})
                    bundle.check(checked[bundle], where)

        (world() if where is ALL else World()).each("setting synapses", check)
        if where is not ALL and world().size > 1 and any("delay" in columns for columns in checked.values()):
            raise errors.ConnectionError(f"{self.title}: on several ranks, set delays with the projection's set().")
        for bundle, columns in checked.items():
            for name, values in columns.items():
                bundle.assign(name, values, where)
        self.modified = self.modified or self.signature is not None
        self._count_totals()

    def initialize(self, **initial_values: Any) -> None:
        self.set(**initial_values)
        self.initial_values.update(initial_values)

    @property
    def connections(self) -> "SynapseTable":
        return self

    def __iter__(self) -> Iterator[Connection]:
        return map(self._connection, range(len(self)))

    def __getitem__(self, index: int | slice) -> Any:
        chosen = range(len(self))[index]
        return list(map(self._connection, chosen)) if isinstance(chosen, range) else self._connection(chosen)

    @functools.cached_property
    def _addresses(self) -> np.ndarray:
        """Each synapse's bundle, place in it, source and target. Kept, so that going through them takes linear time."""
        sizes = list(map(len, self.bundles))
        owners, places = np.repeat(np.arange(len(sizes)), sizes), np.concatenate(list(map(np.arange, sizes)))
        return np.column_stack([owners, places, *self._stored_pairs(False)])[self._order(False)]

    def _connection(self, position: int) -> Connection:
        owner, *address = self._addresses[position].tolist()
        return Connection(self, self.bundles[owner], *address)
