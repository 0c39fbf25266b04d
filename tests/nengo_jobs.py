"""Nengo scripts whose results must not depend on the number of ranks, beyond rounding."""

import nengo
import nengo_spa as spa
import numpy as np
import pytest
from random_networks import RATE_TYPES, random_network

from isocortex.errors import StateError
from isocortex.nengo import Simulator, load_model
from isocortex.nengo.building.elsewhere import BuiltElsewhere
from isocortex.ranks import world

nengo.rc["progress"]["progress_bar"] = "False"
nengo.rc["decoder_cache"]["enabled"] = "False"
EXACT = {"dtype": "float64"}


def probed(sim):
    return [np.array(sim.data[probe]) for probe in sim.model.probes]


def random_networks(folder):
    results = []
    for seed in range(8):
        with Simulator(random_network(seed, RATE_TYPES), optimize=seed != 7, **EXACT) as sim:
            sim.run_steps(23)
            sim.step()
            sim.run_steps(16)
        results += probed(sim)
    return results


def cortex(seed=0, stimulus=None):
    """Arrays that no rank holds whole, with a loop, a gate, learning, and a transform on both sides of a sum."""
    rng = np.random.default_rng(0)
    with nengo.Network(seed=seed) as network:
        network.cue = nengo.Node(rng.uniform(-0.3, 0.3, 8), label="cue")
        wave = nengo.Node(stimulus or nengo.processes.WhiteSignal(1, 20, rms=0.3), size_out=8)
        binding = nengo.networks.CircularConvolution(40, 8)
        memory = nengo.networks.InputGatedMemory(30, 8)
        nengo.Connection(network.cue, binding.input_a)
        nengo.Connection(wave, binding.input_b, synapse=None)
        nengo.Connection(binding.output, memory.input, synapse=nengo.Alpha(0.004))
        nengo.Connection(nengo.Node([0.1] * 8), binding.output, synapse=None)
        gate, learner = nengo.Ensemble(40, 1), nengo.Ensemble(60, 2)
        nengo.Connection(memory.output[0], gate)
        nengo.Connection(gate, memory.gate, function=np.abs)
        nengo.Connection(gate, learner.neurons, transform=np.full((60, 1), -0.1))
        nengo.Connection(memory.output[:2], learner)
        learned = nengo.Connection(learner, memory.input[2:4], learning_rule_type=nengo.PES(1e-3))
        nengo.Connection(binding.output[:2], learned.learning_rule)
        nengo.Probe(memory.output, synapse=0.01, label="memory")
        nengo.Probe(binding.output, sample_every=0.0025)
        nengo.Probe(gate.neurons)
        nengo.Probe(learner.neurons, synapse=0.01)
        nengo.Probe(learned, "weights", sample_every=0.01)
    return network


def spiking(folder):
    network = cortex()
    with Simulator(network, threads=2, record_to=folder / "streamed", **EXACT) as sim:
        sim.run(0.15)
        results = probed(sim)
        sim.reset(seed=5)
        sim.run(0.02)
        trials = sim.sweep(0.03, seeds=[1, 2], inputs={network.cue: [0.1, -0.2]})
    results += probed(sim) + [values for trial in trials for values in trial.values()]
    built = [sim.data[each].encoders * sim.data[each].gain[:, None] for each in network.all_ensembles]
    decoded = [each for each in network.all_connections if isinstance(each.pre_obj, nengo.Ensemble)]
    return results + built + [sim.data[each].weights for each in decoded]


def node_effects(folder):
    """Every rank's nodes see the same values, with or without a synapse, and a sweep leaves them alone."""
    seen = [[], []]
    with cortex(stimulus=lambda t: np.full(8, np.sin(30 * t))) as network:
        for values, synapse in zip(seen, (None, 0.005), strict=True):
            node = nengo.Node(lambda t, x, values=values: values.append(x.copy()), size_in=2, size_out=0)
            nengo.Connection(network.ensembles[1], node, synapse=synapse)
    with Simulator(network, **EXACT) as sim:
        sim.run_steps(30)
        sim.sweep(0.005, seeds=[1])
    return [np.array(values) for values in seen]


def share_built(folder):
    """The share of the ensembles that this rank built."""
    with Simulator(network := cortex()) as sim:
        if world().size > 1:
            for refused in (lambda: sim.save_model(folder / "m.npz"), lambda: sim.signals[sim.model.time]):
                with pytest.raises(StateError, match="without MPI"):
                    refused()
    here = [each.n_neurons for each in network.all_ensembles if not isinstance(sim.model.params[each], BuiltElsewhere)]
    return sum(here) / network.n_neurons


def unseeded(folder):
    """Differs from job to job, but not from rank to rank."""
    results = []
    for _ in range(2):
        network = cortex(None, lambda t: np.random.uniform(-0.5, 0.5, 8))
        with network:
            nengo.Connection(network.cue, network.ensembles[0], transform=np.random.randn(1, 8))
        with Simulator(network) as sim:
            sim.run(0.05)
        results += probed(sim)
    with spa.Network() as network:
        state = spa.State(16)
        spa.Transcode(lambda t: "B" if t < 0.01 else "A", output_vocab=16) >> state
        nengo.Probe(state.output, synapse=0.01)
    with Simulator(network) as sim:
        sim.run(0.02)
    return [*results, *probed(sim), state.vocab.parse("A").v, np.random.default_rng().random(3)]


def save(folder):
    with Simulator(cortex(), **EXACT) as sim:
        if world().size == 1:
            sim.save_model(folder.parent / "model.npz")
        sim.run(0.04)
        sim.save_checkpoint(folder.parent / f"saved-{world().size}.npz")
        sim.run(0.04)
    return probed(sim)


def resume(folder):
    results = []
    for path in sorted(folder.parent.glob("saved-*.npz")):
        with Simulator.from_checkpoint(cortex(), path) as sim:
            sim.run(0.04)
        results.append(probed(sim))
    return results


def saved_model(folder):
    with load_model(folder.parent / "model.npz", **EXACT) as model:
        model.run(0.02)
        model.run(0.03, {"cue": 0.2})
    return list(model.data.values())
