"""Reading and setting synapses, and whether the engine runs the ones that are read."""

import numpy as np
import pytest
from pynn_parts import arrivals, counters, some_of, sources, stdp, trace
from scipy import sparse

import isocortex.pynn as sim


@pytest.fixture(autouse=True)
def _setup():
    sim.setup(timestep=1.0)


def always(**options):
    return sim.SimpleStochasticSynapse(p=1.0, **options)


@pytest.mark.parametrize("seed", range(16))
def test_spikes_take_the_listed_synapses_between_views_and_assemblies(seed):
    rng = np.random.default_rng(seed)
    times = [np.sort(rng.choice(np.arange(1, 20), 3, False)) for _ in range(15)]
    a, b, c, d = sources(times[:8]), sources(times[8:]), counters(9), counters(6)
    pre, post = some_of(b, rng) + some_of(a, rng), some_of(d, rng) + some_of(c, rng)
    listed = [(rng.integers(pre.size), rng.integers(post.size), rng.random(), rng.integers(1, 9)) for _ in range(40)]
    synapse = always() if seed % 2 else sim.StaticSynapse()
    projection = sim.Projection(pre, post, sim.FromListConnector(listed), synapse, receptor_type="excitatory")
    assert projection.get(["weight", "delay"], "list") == sorted(listed, key=lambda row: row[:2])
    sim.run(30)
    by_cell = [(int(pre[i]), int(post[j]) - 15, weight, delay) for i, j, weight, delay in listed]
    np.testing.assert_allclose(np.hstack([trace(c), trace(d)]), arrivals(by_cell, times, 15, 30), atol=1e-9)


@pytest.mark.parametrize("synapse", [sim.StaticSynapse, always])
@pytest.mark.parametrize("form", ["number", "list", "array", "sparse", "text", "function", "random", "each"])
def test_every_form_of_set_reaches_the_engine(synapse, form):
    pre, post = sources([[2.0, 12.0]] * 4), counters(3)
    projection = sim.Projection(pre[::-1], post, sim.AllToAllConnector(), synapse(weight=1.0))
    sim.run(10)
    distance = np.abs(np.arange(4.0)[::-1, None] - np.arange(3))
    values = np.arange(1.0, 13).reshape(4, 3)
    given, expected = {
        "number": (3, np.full((4, 3), 3.0)),
        "list": (values.ravel().tolist(), values),
        "array": (values, values),
        "sparse": (sparse.csr_array(values), values),
        "text": ("1 + 2 * d", 1 + 2 * distance),
        "function": (np.exp, np.exp(distance)),
        "random": (sim.RandomDistribution("uniform_int", (5, 6)), np.full((4, 3), 5.0)),
        "each": (None, values),
    }[form]
    if form == "each":
        for connection in projection.connections:
            connection.weight *= values[connection.presynaptic_index, connection.postsynaptic_index]
    else:
        projection.set(weight=given)
    np.testing.assert_allclose(projection.get("weight", "array"), expected)
    sim.run(10)
    np.testing.assert_allclose(trace(post)[-1], 4 + expected.sum(axis=0))


@pytest.mark.parametrize(("how", "value"), [("sum", 9), ("min", 1), ("max", 5), ("first", 3), ("last", 1)])
def test_synapses_of_one_pair_combine(how, value):
    cells = counters(2)
    projection = sim.Projection(cells, cells, sim.FromListConnector([(1, 0, w, 1.0) for w in (3.0, 5.0, 1.0)]))
    np.testing.assert_array_equal(
        projection.get("weight", "array", multiple_synapses=how), [[np.nan, np.nan], [value, np.nan]]
    )


def test_connections_are_indexed_in_the_order_of_get():
    a, b = counters(3), counters(2)
    projection = sim.Projection(a + b, b + a, sim.AllToAllConnector(), stdp(weight="0.001 * d", delay="1 + d"))
    projection[-1].delay, projection[3].tau_plus = 7.0, 9.0
    names = "presynaptic_index", "postsynaptic_index", "weight", "delay", "tau_plus"
    listed = projection.get(names[2:], "list")
    assert [connection.as_tuple(*names) for connection in projection] == listed
    assert [connection.as_tuple(*names) for connection in projection[2::5]] == listed[2::5]
    assert (listed[-1][3], listed[3][4], listed[4][4]) == (7.0, 9.0, 20.0)
    assert projection.get("delay", "list", with_address=False) == [row[3] for row in listed]
    with pytest.raises(IndexError):
        projection[25]


def test_an_empty_projection_runs():
    cells = counters(2)
    projection = sim.Projection(cells, cells, sim.FixedProbabilityConnector(0.0), stdp())
    projection.set(weight=0.01)
    sim.run(1)
    assert (len(projection), projection.get("weight", "list"), list(projection)) == (0, [], [])
    assert np.isnan(projection.get("weight", "array")).all()


def test_a_refused_change_changes_nothing():
    cells = counters(2)
    projection = sim.Projection(cells, cells, sim.AllToAllConnector(), stdp(weight=0.01))
    for change in ({"delay": 0.1}, {"w_max": 0.0}, {"wieght": 1.0}):
        with pytest.raises(Exception, match="projection"):
            projection.set(weight=0.02, **change)
    assert projection.get("weight", "list", with_address=False) == [0.01] * 4


def test_no_spike_is_dropped_when_every_cell_fires_at_every_step():
    pre, post = sim.Population(3000, sim.IF_curr_exp(i_offset=1e3, tau_refrac=0.0)), counters(2)
    pre.record("spikes")
    sim.Projection(pre, post, sim.AllToAllConnector(), sim.StaticSynapse(weight=1.0, delay=50.0))
    sim.run(100)
    assert len(pre.get_spikes()[0]) == 300_000
    np.testing.assert_allclose(trace(post)[-1], 150_000)


def test_release_sites_can_be_initialized():
    post, synapse = counters(1), sim.MultiQuantalSynapse(weight=1.0, U=1.0, n=5, tau_rec=1e12)
    projection = sim.Projection(sources([[2.0]]), post, sim.OneToOneConnector(), synapse)
    projection.initialize(a=3, u=synapse.parameter_space["U"])
    with pytest.raises(Exception, match="a must be from 0 to n"):
        projection.initialize(a=6)
    sim.run(5)
    assert (trace(post)[-1], projection[0].a) == (pytest.approx(3), 0)
    sim.reset()
    assert projection.get(["a", "u"], "list") == [(0, 0, 3, 1)]


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(("first", "end"), [(0, 5), (120, 390), (256, 384), (690, 700)])
def test_equal_dense_synapses_reach_only_their_view(every_thread, threads, first, end):
    sim.setup(timestep=1.0, threads=threads)
    cells, joined = counters(700), np.random.default_rng(0).random((9, end - first)) < 0.6
    joined[::2] = True
    sim.Projection(sources([[2.0]] * 9), cells[first:end], sim.ArrayConnector(joined), sim.StaticSynapse(weight=1.0))
    sim.run(6)
    assert np.allclose(trace(cells, "v")[-1], np.pad(joined.sum(axis=0), (first, 700 - end)))
