"""The pairs of cells that each of PyNN's connectors joins, drawn in bulk.

Within each stripe of targets they come in order of source and then target.
A seed gives a network that is statistically the same as PyNN's own loop would give, but not the same one.
"""

import os
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from pyNN import connectors, errors
from pyNN.random import RandomDistribution
from scipy import sparse

from isocortex.errors import FileError
from isocortex.files.connections import read_connections
from isocortex.memory import require_memory
from isocortex.pynn.parameters import by_index, distances
from isocortex.pynn.stripes import Stripe, seed_from
from isocortex.ranks import world

CHUNK = 1 << 18
LEAST_BYTES_PER_SYNAPSE = 8


class Pairs(NamedTuple):
    """Indices into the projection's two sides, and any parameters that the connector itself gives."""

    sources: np.ndarray
    targets: np.ndarray
    columns: dict[str, np.ndarray]
    stripe: int = 0


class FromFileConnector(connectors.FromFileConnector):
    """Reads a text file of source, target and parameter columns when it is used."""

    def __init__(
        self,
        file: Any,
        distributed: bool = False,
        location_selector: Any = None,
        safe: bool = True,
        callback: Any = None,
    ) -> None:
        connectors.Connector.__init__(self, location_selector, safe=safe, callback=callback)
        self.file, self.distributed = file, distributed


def _refusal(projection: Any, problem: str) -> Exception:
    return errors.ConnectionError(f"{projection.title}: {problem}.")


def _generator(connector: Any) -> np.random.Generator:
    return np.random.default_rng(seed_from(connector.rng))


def _drawn(seed: list[int], projection: Any) -> Iterator[tuple[Stripe, np.random.Generator]]:
    return ((stripe, np.random.default_rng([*seed, stripe.number + 1])) for stripe in projection.stripes.drawn)


def _expect(projection: Any, count: float) -> None:
    require_memory(count * LEAST_BYTES_PER_SYNAPSE / world().size, f"The {count:,.0f} synapses of {projection.title}")


def _same_cell(of: Any, within: Any) -> np.ndarray:
    """For each cell of one side, its index in the other, or -1."""
    own, other = (np.asarray(side.all_cells, np.int64) for side in (of, within))
    order = np.argsort(other)
    found = order[np.minimum(np.searchsorted(other[order], own), len(other) - 1)]
    return np.where(other[found] == own, found, -1)


def _allowed(connector: Any, projection: Any, chunks: Iterator[Pairs]) -> Iterator[Pairs]:
    """Apply `allow_self_connections`."""
    if connector.allow_self_connections is True:
        yield from chunks
        return
    before, after = (np.asarray(side.all_cells, np.int64) for side in (projection.pre, projection.post))
    for sources, targets, _, stripe in chunks:
        if connector.allow_self_connections == "NoMutual":
            kept = before[sources] > after[targets]
        else:
            kept = before[sources] != after[targets]
        yield Pairs(sources[kept], targets[kept], {}, stripe)


def _from_keys(keys: np.ndarray, projection: Any, stripe: Stripe | None = None) -> Iterator[Pairs]:
    """A key is source * the stripe's size + the target's place in it."""
    stripe = stripe or projection.stripes.all[0]
    for first in range(0, len(keys), CHUNK):
        sources = keys[first : first + CHUNK] // stripe.size
        yield Pairs(sources, keys[first : first + CHUNK] - sources * stripe.size + stripe.first, {}, stripe.number)


def _every_pair(stripe: Stripe, projection: Any) -> Iterator[Pairs]:
    each, targets = max(1, CHUNK // stripe.size), np.arange(stripe.first, stripe.end)
    for first in range(0, projection.pre.size, each):
        sources = np.arange(first, min(first + each, projection.pre.size))
        yield Pairs(np.repeat(sources, stripe.size), np.tile(targets, len(sources)), {}, stripe.number)


def all_to_all(connector: Any, projection: Any) -> Iterator[Pairs]:
    _expect(projection, projection.pre.size * projection.post.size)
    chunks = (pairs for stripe in projection.stripes.drawn for pairs in _every_pair(stripe, projection))
    return _allowed(connector, projection, chunks)


def one_to_one(connector: Any, projection: Any) -> Iterator[Pairs]:
    for stripe in projection.stripes.drawn:
        cells = np.arange(stripe.first, min(stripe.end, projection.pre.size))
        yield Pairs(cells, cells, {}, stripe.number)


def fixed_probability(connector: Any, projection: Any) -> Iterator[Pairs]:
    def draw() -> Iterator[Pairs]:
        """The gaps between connections are geometric, so the work follows their number."""
        for stripe, rng in _drawn(seed_from(connector.rng), projection):
            total, last, rate = projection.pre.size * stripe.size, -1, -np.log1p(-connector.p_connect)
            while last < total:
                count = int(min(CHUNK, 1.1 * (total - last) * connector.p_connect + 16))
                keys = last + np.cumsum(np.minimum(rng.standard_exponential(count) / rate, total).astype(np.int64) + 1)
                yield from _from_keys(keys[: np.searchsorted(keys, total)], projection, stripe)
                last = keys[-1]

    if connector.p_connect >= 1:
        return all_to_all(connector, projection)
    _expect(projection, projection.pre.size * projection.post.size * connector.p_connect)
    return _allowed(connector, projection, draw() if connector.p_connect else iter(()))


def by_distance(connector: Any, projection: Any) -> Iterator[Pairs]:
    def draw() -> Iterator[Pairs]:
        for stripe, rng in _drawn(seed_from(connector.rng), projection):
            for sources, targets, *_ in _every_pair(stripe, projection):
                kept = rng.random(len(sources)) < connector.distance_function(distances(projection, sources, targets))
                yield Pairs(sources[kept], targets[kept], {}, stripe.number)

    return _allowed(connector, projection, draw())


def by_indices(connector: Any, projection: Any) -> Iterator[Pairs]:
    """PyNN gives such an expression all sources of one target at a time."""

    def draw(rows: int) -> Iterator[Pairs]:
        for stripe, rng in _drawn(seed_from(connector.rng), projection):
            found = []
            for target in range(stripe.first, stripe.end):
                chances = by_index(connector.index_expression, projection, np.arange(rows), np.full(rows, target))
                found.append(np.flatnonzero(rng.random(rows) < chances) * stripe.size + target - stripe.first)
            yield from _from_keys(np.sort(np.concatenate(found)), projection, stripe)

    return _allowed(connector, projection, draw(projection.pre.size))


def _partners(connector: Any, projection: Any, choosers: Any, chosen: Any) -> Callable[..., np.ndarray]:
    """A function that draws, for a cell of one side, its fixed number of partners on the other."""
    n = connector.n
    counts = np.asarray(
        n.next(choosers.size) if isinstance(n, RandomDistribution) else np.full(choosers.size, n), np.int64
    )
    if (counts < 0).any() or connector.allow_self_connections == "NoMutual":
        raise _refusal(projection, "a fixed number of connections cannot be negative, or 'NoMutual'")
    _expect(projection, counts.sum())
    size = chosen.size
    barred = np.full(choosers.size, -1) if connector.allow_self_connections else _same_cell(choosers, chosen)

    def draw(cell: int, rng: np.random.Generator) -> np.ndarray:
        count, own = counts.item(cell), barred.item(cell)
        choices = size - (own >= 0)
        if count and not choices:
            raise _refusal(projection, "a cell has no partner but itself")
        if connector.with_replacement or not count:
            picks = rng.integers(max(choices, 1), size=count)
        else:
            # Asked for more than there are, a cell takes them all before it takes any twice.
            picks = rng.choice(choices, count % choices, replace=False, shuffle=False)
            picks = (
                np.concatenate([np.tile(np.arange(choices), count // choices), picks]) if count >= choices else picks
            )
        return picks + (picks >= own) if own >= 0 else picks

    return draw


def fixed_number_pre(connector: Any, projection: Any) -> Iterator[Pairs]:
    partners = _partners(connector, projection, projection.post, projection.pre)
    for stripe, rng in _drawn(seed_from(connector.rng), projection):
        keys = [partners(stripe.first + place, rng) * stripe.size + place for place in range(stripe.size)]
        yield from _from_keys(np.sort(np.concatenate(keys)), projection, stripe)


def fixed_number_post(connector: Any, projection: Any) -> Iterator[Pairs]:
    partners, rng = _partners(connector, projection, projection.pre, projection.post), _generator(connector)
    (rows, columns), keys, count = projection.shape, [], 0
    for source in range(rows):
        keys.append(source * columns + np.sort(partners(source, rng)))
        count += len(keys[-1])
        if count >= CHUNK or source == rows - 1:
            yield from _from_keys(np.concatenate(keys), projection)
            keys, count = [], 0


def fixed_total(connector: Any, projection: Any) -> Iterator[Pairs]:
    seed, (rows, columns) = seed_from(connector.rng), projection.shape
    total = int(connector.n.next() if isinstance(connector.n, RandomDistribution) else connector.n)
    barred = np.full(rows, -1) if connector.allow_self_connections else _same_cell(projection.pre, projection.post)
    choices = columns - (barred >= 0)
    if connector.allow_self_connections == "NoMutual":
        raise _refusal(projection, "a fixed number of connections cannot be 'NoMutual'")
    if total > (choices.sum() if not (connector.with_replacement and choices.any()) else total):
        raise _refusal(projection, f"there are only {choices.sum():,} pairs for {total:,} connections")
    _expect(projection, total)
    if not total:
        return
    rng = np.random.default_rng(seed)
    if not connector.with_replacement:
        keys, ends = np.sort(rng.choice(choices.sum(), total, replace=False, shuffle=False)), np.cumsum(choices)
        sources = np.searchsorted(ends, keys, side="right")
        targets = keys - (ends - choices)[sources]
        yield Pairs(sources, targets + ((barred[sources] >= 0) & (targets >= barred[sources])), {})
        return
    edges = np.array([0, *(stripe.end for stripe in projection.stripes.all)])
    pair_counts = rows * np.diff(edges) - np.histogram(barred, edges)[0]
    counts = rng.multinomial(total, pair_counts / pair_counts.sum())
    for stripe, rng in _drawn(seed, projection):
        if counts[stripe.number]:
            yield from _at_random(projection, stripe, counts[stripe.number], barred, rng)


def _at_random(projection: Any, stripe: Stripe, count: int, barred: np.ndarray, rng: Any) -> Iterator[Pairs]:
    """This many of a stripe's pairs, with replacement, leaving out each source's barred target."""
    rows, gapped = projection.pre.size, np.flatnonzero((barred >= stripe.first) & (barred < stripe.end))
    # Pairs are numbered without the barred ones. These are the numbers at which one is skipped.
    skips = gapped * stripe.size + barred[gapped] - stripe.first - np.arange(len(gapped))
    allowed = rows * stripe.size - len(skips)
    edges = np.linspace(0, allowed, max(count // CHUNK, allowed >> 30) + 2).astype(np.int64)
    for first, width, share in zip(
        edges, np.diff(edges), rng.multinomial(count, np.diff(edges) / allowed), strict=False
    ):
        keys = first + np.sort(rng.integers(max(width, 1), size=share, dtype=np.int32))
        yield from _from_keys(
            keys + np.searchsorted(skips, keys, side="right") if len(skips) else keys, projection, stripe
        )


def small_world(connector: Any, projection: Any) -> Iterator[Pairs]:
    """Cells nearer than `degree` are joined; each connection then moves to a random target with chance `rewiring`."""
    rng, columns, found = _generator(connector), projection.post.size, [np.empty(0, np.int64)]
    reach = float(connector.d_expression.removeprefix("d < "))
    barred = (
        np.full(projection.pre.size, -1)
        if connector.allow_self_connections is True
        else _same_cell(projection.pre, projection.post)
    )
    for sources, targets, *_ in _allowed(connector, projection, _every_pair(projection.stripes.all[0], projection)):
        near = distances(projection, sources, targets) < reach
        sources, targets = sources[near], targets[near]
        if connector.n_connections is not None:
            order = np.lexsort((rng.random(len(sources)), sources))
            kept = order[np.arange(len(sources)) - np.searchsorted(sources, sources) < connector.n_connections]
            sources, targets = sources[kept], targets[kept]
        own = barred[sources]
        elsewhere = rng.integers(columns - (own >= 0))
        moved = rng.random(len(sources)) < connector.rewiring
        found.append(sources * columns + np.where(moved, elsewhere + ((own >= 0) & (elsewhere >= own)), targets))
    return _from_keys(np.sort(np.concatenate(found)), projection)


def from_array(connector: Any, projection: Any) -> Iterator[Pairs]:
    if np.shape(connector.array) != projection.shape:
        raise _refusal(projection, f"the array must have shape {projection.shape}, not {np.shape(connector.array)}")
    if sparse.issparse(connector.array):
        sources, targets = connector.array.nonzero()
        yield from _from_keys(np.sort(sources.astype(np.int64) * projection.post.size + targets), projection)
        return
    array, size = np.asarray(connector.array), projection.post.size
    _expect(projection, int(np.count_nonzero(array)))
    each = max(1, CHUNK // size)
    for first in range(0, len(array), each):
        yield from _from_keys(np.flatnonzero(array[first : first + each]) + first * size, projection)


def clone(connector: Any, projection: Any) -> Iterator[Pairs]:
    reference = connector.reference_projection
    if projection.pre != reference.pre or projection.post != reference.post:
        raise _refusal(projection, f"its two sides must be those of {reference.title}")
    sources, targets = reference.pairs()
    return _from_keys(np.unique(sources * projection.post.size + targets), projection)


def from_table(table: np.ndarray, names: Any, projection: Any) -> Iterator[Pairs]:
    if not table.size:
        return
    known = {name.lower(): name for name in projection.synapse_type.get_parameter_names()}
    if unknown := [name for name in names if name.lower() not in known]:
        raise ValueError(
            f"{projection.title}: {unknown[0]} is not a valid parameter; there are {list(known.values())}."
        )
    for column, side, size in zip(table.T, ("source", "target"), projection.shape, strict=False):
        if len(bad := np.flatnonzero(~((column >= 0) & (column < size) & (column == np.floor(column))))):
            raise _refusal(
                projection, f"connection {bad[0] + 1} has {side} index {column[bad[0]]:g}, out of range 0 to {size - 1}"
            )
    table = table[
        np.argsort(table[:, 0].astype(np.int64) * projection.post.size + table[:, 1].astype(np.int64), kind="stable")
    ]
    columns = {known[name.lower()]: column.copy() for name, column in zip(names, table.T[2:], strict=True)}
    yield Pairs(table[:, 0].astype(np.int64), table[:, 1].astype(np.int64), columns)


def from_list(connector: Any, projection: Any) -> Iterator[Pairs]:
    try:
        table = np.asarray(connector.conn_list, float)
    except (TypeError, ValueError) as error:
        raise _refusal(projection, f"the list of connections must hold only numbers: {error}") from None
    return from_table(table, connector.column_names, projection)


def _read_each_ranks(path: str) -> tuple[np.ndarray, Any]:
    """Another simulator shared its cells out in its own way, so every rank needs every file."""
    parts = [read_connections(f"{path}.{rank}") for rank in range(world().size)]
    tables, names = zip(*([part for part in parts if part[0].size] or parts[:1]), strict=True)
    if any(
        each != names[0] or table.shape[1:] != tables[0].shape[1:] for table, each in zip(tables, names, strict=True)
    ):
        raise FileError(f"the files {path}.0 and on have different columns.")
    return np.concatenate(tables), names[0]


def from_file(connector: Any, projection: Any) -> Iterator[Pairs]:
    file = connector.file
    names: Any
    if isinstance(file, str | os.PathLike) or type(file).__name__ == "StandardTextFile":
        path = os.fspath(file) if isinstance(file, str | os.PathLike) else file.name
        try:
            table, names = _read_each_ranks(path) if connector.distributed else read_connections(path)
        except FileError as error:
            raise FileError(f"{projection.title}: {error}") from None
    else:
        table, names = np.atleast_2d(np.asarray(file.read(), float)), file.get_metadata().get("columns")
        names = names and [name for name in names if name not in ("i", "j")]
    if names is None:
        if table.size and table.shape[1] not in (2, 4):
            raise FileError(f"{projection.title}: a file with no header needs 2 columns, or 4 with weight and delay.")
        names = ("weight", "delay")[: table.shape[1] - 2]
    return from_table(table, names, projection)


def by_its_own_loop(connector: Any, projection: Any) -> Iterator[Pairs]:
    """Any other connector calls `_convergent_connect`, as on every backend."""
    projection.collected = []
    connector.connect(projection)
    collected, projection.collected = projection.collected, None
    names = [name for name in (collected[0][2] if collected else ()) if projection.synapse_type.has_parameter(name)]
    rows = [np.column_stack(np.broadcast_arrays(s, t, *(given[name] for name in names))) for s, t, given in collected]
    return from_table(np.vstack(rows).astype(float) if rows else np.empty(0), names, projection)


METHODS: dict[Callable, Callable[[Any, Any], Iterator[Pairs]]] = {
    connectors.AllToAllConnector.connect: all_to_all,
    connectors.OneToOneConnector.connect: one_to_one,
    connectors.FixedProbabilityConnector.connect: fixed_probability,
    connectors.DistanceDependentProbabilityConnector.connect: by_distance,
    connectors.IndexBasedProbabilityConnector.connect: by_indices,
    connectors.FixedNumberPreConnector.connect: fixed_number_pre,
    connectors.FixedNumberPostConnector.connect: fixed_number_post,
    connectors.FixedTotalNumberConnector.connect: fixed_total,
    connectors.SmallWorldConnector.connect: small_world,
    connectors.ArrayConnector.connect: from_array,
    connectors.CloneConnector.connect: clone,
    connectors.FromListConnector.connect: from_list,
    connectors.FromFileConnector.connect: from_file,
}


def is_standard(connector: Any) -> bool:
    return type(connector).connect in METHODS


def is_divisible(connector: Any) -> bool:
    """Whether each stripe of targets can be drawn alone."""
    method = METHODS.get(type(connector).connect)
    striped = all_to_all, one_to_one, fixed_probability, by_distance, by_indices, fixed_number_pre
    return method in striped or (method is fixed_total and connector.with_replacement)


def pairs_of(connector: Any, projection: Any) -> Iterator[Pairs]:
    return METHODS.get(type(connector).connect, by_its_own_loop)(connector, projection)
