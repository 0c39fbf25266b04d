"""Which pairs each connector joins."""

from collections import Counter

import numpy as np
import pytest
from pyNN import connectors, mock
from pyNN.core import IndexBasedExpression
from pyNN.recording import files
from pynn_parts import counters, some_of, sources, trace

import isocortex.pynn as sim


@pytest.fixture(autouse=True)
def _setup():
    sim.setup(timestep=1.0)


def cells(size, backend=sim, **options):
    return backend.Population(size, backend.IF_curr_exp(), **options)


def pairs(pre, post, connector, backend=sim):
    projection = backend.Projection(pre, post, connector, backend.StaticSynapse(weight=1.0, delay=1.0))
    return sorted((int(i), int(j)) for i, j, _ in projection.get("weight", "list"))


def seeded(seed=1):
    return {"rng": sim.NumpyRNG(seed)}


class Banded(IndexBasedExpression):
    def __call__(self, i, j):
        return 1.0 * (np.abs(i - j) < 2)


class Chequered(connectors.MapConnector):
    def connect(self, projection):
        self._standard_connect(
            projection,
            lambda _=None: (np.arange(projection.pre.size) % 2 == j % 2 for j in range(projection.post.size)),
        )


@pytest.mark.parametrize(
    "make",
    [
        sim.AllToAllConnector,
        lambda: sim.AllToAllConnector(allow_self_connections=False),
        sim.OneToOneConnector,
        lambda: sim.FixedProbabilityConnector(1.0, allow_self_connections="NoMutual"),
        lambda: sim.FixedProbabilityConnector(0.0),
        lambda: sim.DistanceDependentProbabilityConnector("d < 2.5", allow_self_connections=False),
        lambda: sim.IndexBasedProbabilityConnector(Banded()),
        lambda: sim.DisplacementDependentProbabilityConnector(lambda d: 1.0 * (d[0] > 1)),
        lambda: sim.ArrayConnector(np.random.default_rng(0).random((7, 7)) < 0.3),
        lambda: sim.FromListConnector([(3, 1), (0, 6), (3, 1)]),
        lambda: sim.FromListConnector([]),
        Chequered,
    ],
)
def test_fixed_patterns_are_those_of_pynn(make):
    mock.setup(timestep=1.0)
    ours, theirs = cells(7), cells(7, mock)
    assert pairs(ours, ours, make()) == pairs(theirs, theirs, make(), mock)


@pytest.mark.parametrize("seed", range(12))
def test_no_cell_reaches_itself_through_views_and_assemblies(seed):
    rng, a, b = np.random.default_rng(seed), cells(12), cells(9)
    pre, post = some_of(a, rng) + some_of(b, rng), some_of(b, rng) + some_of(a, rng)
    options = {"allow_self_connections": False, **seeded(seed)}
    allowed = {(i, j) for i, x in enumerate(pre) for j, y in enumerate(post) if x != y}
    assert set(pairs(pre, post, sim.AllToAllConnector(allow_self_connections=False))) == allowed
    assert pairs(pre, post, sim.FixedTotalNumberConnector(len(allowed), with_replacement=False, **options)) == sorted(
        allowed
    )
    for connector in (
        sim.FixedProbabilityConnector(0.8, **options),
        sim.FixedNumberPreConnector(20, **options),
        sim.FixedNumberPostConnector(20, with_replacement=True, **options),
        sim.FixedTotalNumberConnector(300, **options),
        sim.SmallWorldConnector(3.0, 0.5, **options),
    ):
        assert set() < set(pairs(pre, post, connector)) <= allowed


@pytest.mark.parametrize("n", [0, 3, 10, 23])
def test_fixed_numbers_use_every_partner_before_any_twice(n):
    a, b = cells(10), cells(6)
    incoming = pairs(a, b, sim.FixedNumberPreConnector(n, **seeded()))
    outgoing = [(j, i) for i, j in pairs(b, a, sim.FixedNumberPostConnector(n, **seeded()))]
    for found in (Counter(incoming), Counter(outgoing)):
        counts = np.array([[found[i, j] for i in range(10)] for j in range(6)])
        assert (counts.sum(axis=1) == n).all()
        assert np.ptp(counts, axis=1).max() <= 1


@pytest.mark.parametrize(
    "make",
    [
        lambda **rng: sim.FixedProbabilityConnector(0.1, **rng),
        lambda **rng: sim.FixedTotalNumberConnector(6000, **rng),
        lambda **rng: sim.FixedTotalNumberConnector(6000, with_replacement=False, **rng),
        lambda **rng: sim.FixedNumberPreConnector(30, **rng),
        lambda **rng: sim.FixedNumberPostConnector(20, **rng),
        lambda **rng: sim.DistanceDependentProbabilityConnector("0.1 + 0 * d", **rng),
    ],
)
def test_random_connectors_are_uniform_and_seeded(make, monkeypatch):
    monkeypatch.setattr("isocortex.pynn.connectors.CHUNK", 500)
    a, b = cells(300), cells(200)
    found = pairs(a, b, make(**seeded()))
    blocks, _, _ = np.histogram2d(*np.transpose(found), bins=5, range=[(0, 300), (0, 200)])
    assert np.abs(blocks - 240).max() < 4 * 240**0.5
    assert found == pairs(a, b, make(**seeded())) != pairs(a, b, make(**seeded(2)))


def test_a_clone_has_the_same_pairs():
    a = cells(9)
    first = sim.Projection(a, a[2:], sim.FixedProbabilityConnector(0.4, **seeded()))
    assert pairs(a, a[2:], sim.CloneConnector(first)) == [(i, j) for i, j, _ in first.get("weight", "list")]


@pytest.mark.parametrize("connector", [sim.FixedProbabilityConnector, lambda p, **options: Chequered(**options)])
def test_progress_reaches_one(connector):
    heard = []
    pairs(cells(30), cells(3), connector(0.05, callback=heard.append))
    assert heard == sorted(heard)
    assert heard[-1] > 0.6


@pytest.mark.parametrize("kind", [str, files.StandardTextFile, files.PickleFile, files.NumpyBinaryFile])
def test_saved_connections_load(kind, tmp_path):
    a, path, names = cells(8), str(tmp_path / "saved"), ["weight", "delay", "U"]
    uniform = sim.RandomDistribution("uniform", (0.1, 0.9), **seeded())
    synapse = sim.TsodyksMarkramSynapse(weight=uniform, U=uniform, delay="1 + d")
    first = sim.Projection(a, a[::2], sim.FixedProbabilityConnector(0.5), synapse)
    mode = "" if kind is files.StandardTextFile else "b"
    first.save(names, path if kind is str else kind(path, "w" + mode))
    connector = sim.FromFileConnector(path if kind is str else kind(path, "r" + mode))
    second = sim.Projection(a, a[::2], connector, sim.TsodyksMarkramSynapse())
    np.testing.assert_allclose(second.get(names, "list"), first.get(names, "list"))


@pytest.mark.parametrize("seed", range(8))
def test_a_convolution_acts_as_its_list_of_synapses(seed):
    rng, padding = np.random.default_rng(seed), ("valid", "same")[seed % 2]
    shape, strides, kernel = rng.integers(4, 8, 2), rng.integers(1, 3, 2), rng.normal(size=rng.integers(1, 5, 4))
    connector = sim.ConvolutionConnector(kernel, shape, strides, padding)
    pre = sources([np.sort(rng.choice(np.arange(1.0, 9), 2, False)) for _ in range(shape.prod() * kernel.shape[2])])
    post = counters(int(np.prod(connector.post_shape)))
    shared = sim.Projection(pre, post, connector, sim.StaticSynapse(delay=2.0))
    before = np.maximum((np.array(connector.post_shape[:2]) - 1) * strides + kernel.shape[:2] - shape, 0) // 2
    expected = np.full((pre.size, post.size), np.nan)
    for target, (*place, out) in enumerate(np.ndindex(connector.post_shape)):
        for *tap, channel in np.ndindex(kernel.shape[:3]):
            y, x = place * strides + tap - before
            if 0 <= y < shape[0] and 0 <= x < shape[1]:
                expected[(y * shape[1] + x) * kernel.shape[2] + channel, target] = kernel[(*tap, channel, out)]
    np.testing.assert_array_equal(shared.get("weight", "array"), expected)
    listed = counters(post.size)
    connections = sim.FromListConnector(shared.get(["weight", "delay"], "list"), safe=False)
    sim.Projection(pre, listed, connections, receptor_type="excitatory")
    sim.run(12)
    np.testing.assert_allclose(trace(post), trace(listed), atol=1e-9)
    sim.reset()
    shared.set(kernel=2 * kernel)
    sim.run(12)
    np.testing.assert_allclose(trace(post), 2 * trace(listed), atol=1e-9)


def test_an_array_is_read_across_blocks(monkeypatch):
    monkeypatch.setattr("isocortex.pynn.connectors.CHUNK", 16)
    links, weights = np.random.default_rng(0).random((2, 9, 7))
    sim.setup()
    pre, post = (sim.Population(size, sim.IF_cond_exp()) for size in links.shape)
    projection = sim.Projection(pre, post, sim.ArrayConnector(links < 0.5), sim.StaticSynapse(weight=weights))
    assert np.array_equal(projection.get("weight", "array"), np.where(links < 0.5, weights, np.nan), equal_nan=True)
