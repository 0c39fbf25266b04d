"""Ensembles that inhibition holds at rest are skipped, and nothing but the time may show it."""

import nengo
import numpy as np
import pytest

from isocortex.nengo import Simulator


def gated(seed, count, neurons, dimensions=1, lowest=0.0):
    """Inhibition of every strength comes and goes, sometimes in the middle of a refractory period."""
    rng = np.random.default_rng(seed)
    levels = np.repeat(rng.choice([0, 0, 0.5, 1.5, 3, 8], 60), rng.integers(1, 25, 60))
    with nengo.Network(seed=seed) as network:
        gate = nengo.Node(lambda t: levels[round(t * 1000) % len(levels)])
        signal = nengo.Node(nengo.processes.WhiteSignal(1, 20, rms=1.5, seed=seed), size_out=dimensions)
        output = nengo.Node(size_in=count)
        for index in range(count):
            ensemble = nengo.Ensemble(neurons, dimensions, neuron_type=nengo.LIF(tau_ref=0.002, min_voltage=lowest))
            nengo.Connection(signal, ensemble, synapse=None)
            nengo.Connection(gate, ensemble.neurons, transform=-np.ones((neurons, 1)), synapse=None)
            nengo.Connection(ensemble[0], output[index], synapse=None)
        network.probe, network.last = nengo.Probe(output), ensemble
    return network


@pytest.mark.parametrize(
    ("count", "neurons", "dimensions", "lowest"), [(40, 20, 1, 0), (3, 37, 3, 0), (1, 1100, 2, 0), (17, 9, 1, -1)]
)
def test_spikes_are_those_of_the_reference(count, neurons, dimensions, lowest):
    network = gated(count, count, neurons, dimensions, lowest)
    with nengo.Simulator(network) as reference, Simulator(network, dtype="float64") as ours:
        reference.run(0.6)
        ours.run(0.6)
    assert (reference.data[network.probe] == 0).all(axis=1).mean() > 0.1
    assert np.allclose(ours.data[network.probe], reference.data[network.probe], atol=1e-6)


def test_skipping_changes_no_bit(monkeypatch, every_thread):
    network, results = gated(1, 600, 10), []
    for threads, most in ((1, 16), (2, 16), (1, 0)):
        monkeypatch.setattr("isocortex.engine.cpu.tiles.MOST_RESTING_DIMENSIONS", most)
        with Simulator(network, threads=threads) as simulator:
            simulator.run(0.5)
            results.append(simulator.data[network.probe])
    assert np.array_equal(results[0], results[1])
    assert np.array_equal(results[0], results[2])


def test_a_resting_ensemble_is_skipped_until_its_state_is_looked_at():
    with nengo.Network(seed=0) as network:
        ensemble = nengo.Ensemble(32, 1)
        nengo.Connection(nengo.Node(lambda t: 5), ensemble.neurons, transform=-np.ones((32, 1)), synapse=None)
        nengo.Probe(ensemble)
    with Simulator(network) as simulator:
        simulator.run(0.2)
        state = simulator.model.sig[ensemble.neurons]
        assert simulator.signals[state["refractory_time"]].min() > -0.1
        simulator.signals[state["voltage"]] = np.full(32, 0.9)
        simulator.run(0.05)
        assert not simulator.signals[state["voltage"]].any()
