"""Cells and synapses from a user's functions, against the same functions run by Python."""

from types import SimpleNamespace

import numpy as np
import pytest
from pynn_parts import counters, sources, trace, trains

import isocortex.pynn as sim
from isocortex.errors import DivergedError, OptionError


def leaky(cell, dt):
    cell.v += dt * (cell.current - cell.v) / cell.tau + cell.excitatory + cell.inhibitory
    if cell.v < 1.0:
        return False
    cell.v = 0.0
    return True


def on_pre(synapse, t):
    synapse.last = t
    return 2 * synapse.weight


def on_post(synapse, t):
    synapse.weight += synapse.rate * np.exp(synapse.last - t)


@pytest.fixture(scope="module")
def Leaky():
    sim.setup(timestep=0.5)
    return sim.cell_type(leaky, {"tau": 10.0}, {"v": 0.0})


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_cell_follows_its_function_through_changes_and_checkpoints(Leaky, dtype, tmp_path):
    def build():
        sim.setup(timestep=0.5, dtype=dtype)
        cells = sim.Population(2, Leaky(tau=[5.0, 8.0]))
        cells.inject(sim.DCSource(amplitude=1.5))
        sim.Projection(sources([[3.0]]), cells, sim.AllToAllConnector(), sim.StaticSynapse(weight=0.25, delay=1.0))
        cells.record(["spikes", "v"])
        return cells

    cells = build()
    sim.run(10)
    cells[1:].set(tau=3.0)
    sim.save_checkpoint(tmp_path / "saved.npz")
    cells = build()
    sim.load_checkpoint(tmp_path / "saved.npz")
    sim.run(10)
    for index, taus in enumerate([(5.0, 5.0), (8.0, 3.0)]):
        cell, values, times = SimpleNamespace(v=0.0, current=1.5, inhibitory=0.0), [0.0], []
        for step in range(1, 41):
            cell.tau, cell.excitatory = taus[step > 20], 0.25 * (step == 8)
            times += [step / 2] * leaky(cell, 0.5)
            values.append(cell.v)
        assert trains(cells)[index] == times != []
        np.testing.assert_allclose(trace(cells)[:, index], values, atol=1e-5)


def test_a_rule_sees_both_cells_spikes():
    sim.setup(timestep=0.5)
    Rule = sim.synapse_type(on_pre, on_post, {"rate": 0.1}, {"last": -1e9})
    pre, post, counter = sources([[2.0]]), sim.Population(1, sim.IF_curr_delta()), counters(1)
    sim.Projection(sources([[4.0]]), post, sim.AllToAllConnector(), sim.StaticSynapse(weight=100.0))
    post.record("spikes")
    projection = sim.Projection(pre, post + counter, sim.AllToAllConnector(), Rule(weight=0.5, delay=1.0))
    projection.set(rate=0.2)
    sim.run(10)
    ((fired,),) = trains(post)
    expected = [(0, 0, 0.5 + 0.2 * np.exp(2.0 - fired), 2.0), (0, 1, 0.5, 2.0)]
    np.testing.assert_allclose(projection.get(["weight", "last"], "list"), expected)
    assert trace(counter)[-1] == pytest.approx(1.0)
    sim.reset()
    assert projection.get(["weight", "last", "rate"], "list")[0][2:] == (0.5, -1e9, 0.2)


def test_a_cell_that_diverges_is_named(Leaky):
    sim.setup(timestep=0.5)
    sim.Population(1, Leaky(tau=0.0), initial_values={"v": 0.5}, label="mine")
    with pytest.raises(DivergedError, match="'mine'"):
        sim.run(5)


def test_mistakes_are_refused_at_once():
    with pytest.raises(OptionError, match="leaky cannot be compiled"):
        sim.cell_type(leaky, {"tua": 1.0}, {"v": 0.0})
    with pytest.raises(OptionError, match="used twice"):
        sim.cell_type(leaky, {"v": 1.0}, {"v": 0.0})
    with pytest.raises(OptionError, match="True for a spike"):
        sim.cell_type(lambda cell, dt: None, state={"v": 0.0})
