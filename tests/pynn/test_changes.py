"""Changing a network between runs, resetting it, sweeping it and interrupting it."""

import signal

import numpy as np
import pytest
from pynn_parts import arrivals, busy_network, counters, outcome, sources, stdp, trace, trains

import isocortex.pynn as sim
from isocortex.errors import OptionError, StateError


def machine():
    return sim.simulator.state.engine.machine


def test_a_closed_loop_never_recompiles_and_loses_no_input():
    sim.setup()
    rng, given, post = np.random.default_rng(0), sources([[]] * 3), counters(3)
    noise, current = sim.Population(3, sim.SpikeSourcePoisson(rate=100.0)), sim.DCSource(amplitude=0.0)
    cells = sim.Population(3, sim.IF_curr_exp())
    cells.inject(current)
    (given + noise + cells).record("spikes")
    projection = sim.Projection(given, post, sim.OneToOneConnector(), sim.StaticSynapse(weight=1.0, delay=1.5))
    sim.run(1)
    first, steps = machine(), []
    for now in range(10, 400, 10):
        steps.append(now + rng.integers(1, 11, 3))
        given.set(spike_times=[[step / 10] for step in steps[-1]])
        noise.set(rate=rng.uniform(0, 100, 3))
        cells[1:].set(i_offset=rng.random(2), tau_m=rng.uniform(10, 20))
        current.amplitude = rng.random()
        projection.set(weight=1.0)
        sim.run(1)
        found, times = given.get_spikes(clear=True)
        assert times[np.argsort(found)].tolist() == (steps[-1] / 10).tolist()
    assert machine() is first
    expected = arrivals([(i, i, 1.0, 15) for i in range(3)], np.transpose(steps), 3, 400)
    np.testing.assert_allclose(trace(post), expected, atol=1e-9)


def test_parameters_and_currents_change_at_the_next_step():
    sim.setup()
    stepped, offset, injected = (sim.Population(2, sim.IF_curr_exp()) for _ in range(3))
    stepped.inject(sim.StepCurrentSource(times=[3.0, 7.0], amplitudes=[0.5, -0.2]))
    injected.inject(current := sim.DCSource(amplitude=0.0))
    (stepped + offset + injected).record("v")
    for end, amplitude in ((3, 0.0), (7, 0.5), (9, -0.2)):
        offset[0].i_offset = offset[1].i_offset = current.amplitude = amplitude
        sim.run_until(end)
    np.testing.assert_allclose(trace(offset), trace(stepped))
    np.testing.assert_allclose(trace(injected), trace(stepped))


@pytest.mark.parametrize("plastic", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_a_spike_keeps_the_delay_that_it_left_with(seed, plastic):
    sim.setup(timestep=1.0)
    rng = np.random.default_rng(seed)
    times = [np.flatnonzero(rng.random(60) < 0.5) + 1 for _ in range(3)]
    pre, post, projections, expected = sources(times), counters(4), [], np.zeros((201, 4))
    for start in range(0, 60, 6):
        if not projections or rng.random() < 0.3:
            synapse = sim.SimpleStochasticSynapse(p=1.0, weight=1.0) if plastic else sim.StaticSynapse(weight=1.0)
            projections.append(sim.Projection(pre, post, sim.AllToAllConnector(), synapse))
        for _ in range(rng.integers(3)):
            delays = rng.integers(1, rng.choice([4, 30, 130]), (3, 4)) if rng.random() < 0.7 else rng.integers(1, 20)
            projections[rng.integers(len(projections))].set(weight=np.ones((3, 4)), delay=delays)
        sim.run(6)
        emitted = [own[(own > start) & (own <= start + 6)] for own in times]
        expected += sum(arrivals(p.get(["weight", "delay"], "list"), emitted, 4, 200) for p in projections)
    sim.run_until(200)
    np.testing.assert_allclose(trace(post), expected, atol=1e-7)
    sim.reset()
    sim.run(200)
    expected = sum(arrivals(p.get(["weight", "delay"], "list"), times, 4, 200) for p in projections)
    np.testing.assert_allclose(trace(post), expected, atol=1e-7)


def test_additions_leave_the_rest_of_a_network_as_it_would_be():
    network = busy_network()
    sim.run(60)
    expected, network = outcome(network), busy_network()
    sim.run(20)
    extra = counters(2)
    sim.Projection(network["noise"], extra, sim.AllToAllConnector(), sim.StaticSynapse(weight=1.0, delay=30.0))
    sim.run(20)
    network["noise"].record("spikes")
    sim.run(20)
    assert outcome(network) == expected


def test_reset_restores_weights_and_forgets_spikes_under_way():
    sim.setup()
    pre, post = sources([[2.0, 11.0, 29.0]]), sim.Population(1, sim.IF_cond_exp(i_offset=2.0))
    projection = sim.Projection(pre, post, sim.OneToOneConnector(), stdp(weight=0.01, delay=2.0))
    post.record("v")
    learned = []
    for _ in range(2):
        sim.run(30)
        learned.append(projection[0].weight)
        sim.reset()
        assert (projection[0].weight, sim.get_current_time()) == (0.01, 0.0)
    assert learned[0] == learned[1] != 0.01
    np.testing.assert_array_equal(trace(post, "v", 0), trace(post, "v", 1))


def test_each_trial_of_a_sweep_is_the_run_that_it_stands_for():
    network, seeds, offsets, rates = busy_network(), [3, 4, 5], [0.2, 0.9, 0.5], [100.0, 9000.0, 0.0]
    cells, spike_times = network["cells"], [[1.0], [2.0, 3.0], [4.0]]
    parameters = {
        cells[:20]: {"i_offset": offsets},
        network["noise"]: {"rate": rates},
        network["given"]: {"spike_times": spike_times},
    }
    results = sim.sweep(30, seeds, parameters)
    sim.run(30)
    after_sweep, network = outcome(network), busy_network()
    sim.run(30)
    assert after_sweep == outcome(network)
    for result, seed, offset, rate, times in zip(results, seeds, offsets, rates, spike_times, strict=True):
        network = busy_network(rng_seed=seed)
        network["cells"][:20].set(i_offset=offset)
        network["noise"].set(rate=rate)
        network["given"].set(spike_times=times)
        sim.run(30)
        assert [train.magnitude.tolist() for train in result[cells].spiketrains] == trains(network["cells"])
        np.testing.assert_array_equal(result[cells].analogsignals[0].magnitude, trace(network["cells"]))


def test_impossible_sweeps_are_refused():
    cells = busy_network()["cells"]
    for arguments in ((10,), (-1, [1]), (10, [1], {cells: {"cm": [1, 2]}}), (10, None, {cells: {"cm": 1}})):
        with pytest.raises(OptionError):
            sim.sweep(*arguments)
    sim.run(1)
    with pytest.raises(StateError, match="reset"):
        sim.sweep(10, [1])


def test_a_run_goes_on_after_ctrl_c(monkeypatch):
    network = busy_network()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("isocortex.progress.Bar.reach", lambda *_: signal.raise_signal(signal.SIGINT))
        sim.run(300)
    assert 0 < sim.get_current_time() < 300
    sim.run_until(300)
    interrupted, network = outcome(network), busy_network()
    sim.run(300)
    assert interrupted == outcome(network)


def test_setting_cells_one_by_one_equals_setting_all():
    sim.setup()
    each, whole = (sim.Population(1000, sim.IF_curr_exp()) for _ in range(2))
    (each + whole).record("v")
    for scale in (1.0, 2.0):
        offsets = scale * np.linspace(0, 1, 1000)
        whole.set(i_offset=offsets, cm=scale)
        each[0].cm = 5.0
        each.set(cm=scale)
        for cell, offset in zip(each, offsets, strict=True):
            cell.i_offset = offset
        with pytest.raises(Exception, match="v_reset must be below"):
            each[3].v_reset = 0.0
        sim.run(2)
    np.testing.assert_array_equal(trace(each), trace(whole))


def test_many_equal_cells_can_be_made_to_differ(monkeypatch):
    def spikes():
        sim.setup(dtype="float64")
        drive, cells = sim.Population(300, sim.SpikeSourcePoisson(rate=900.0)), sim.Population(300, sim.IF_cond_exp())
        sim.Projection(drive, cells, sim.OneToOneConnector(), sim.StaticSynapse(weight=0.01))
        cells.record("spikes")
        swept = sim.sweep(20, parameters={cells: {"i_offset": [0.5, np.linspace(0, 2, 300)]}})
        found = [trial[cells].spiketrains.multiplexed[1].magnitude.tolist() for trial in swept]
        for changes in ({"rate": 30_000.0}, {"rate": np.linspace(0, 500, 300)}, {"duration": np.arange(300.0)}, {}):
            sim.run(20)
            drive.set(**changes)
        return [*found, *(each.tolist() for each in cells.get_spikes())]

    expected = spikes()
    monkeypatch.setattr("isocortex.engine.spiking.MOST_IN_WIDE_ROWS", 0)
    assert spikes() == expected
    assert min(map(len, expected)) > 100
