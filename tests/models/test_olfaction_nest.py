"""The classifier's network, learning and answering, here and on NEST."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from nest_peer import on_pynn_nest
from scipy import sparse

import isocortex.pynn as sim

NETWORK = Path(__file__).parents[2] / "src/isocortex/models/olfaction/network.py"


def nests_vogels_synapse(backend, weight, most, tau, eta, rho):
    """pyNN.nest reaches this rule only under NEST's own name. Its target's `tau_minus` is 20 ms, as `tau` is here."""
    kind = backend.native_synapse_type("vogels_sprekeler_synapse")
    return kind(weight=1e3 * weight, delay=1.0, Wmax=most, tau=tau, eta=eta, alpha=2e-3 * rho * tau)


def learned_and_recalled(backend, **options):
    network, rng = SimpleNamespace(**runpy.run_path(NETWORK)), np.random.default_rng(0)
    labels, design = np.arange(120) % 3, network.Design(9, 3, 2, 100, 60)
    strengths = rng.random((120, 9)) + (np.arange(9) // 3 == labels[:, None])
    responses = sparse.csr_array(strengths / strengths.sum(axis=1, keepdims=True))
    synapse = network.vogels_synapse
    if backend.__name__ == "pyNN.nest":
        # pyNN.nest lacks the name of this cell's potential.
        synapse, backend.IF_curr_delta.variable_map = nests_vogels_synapse, {"v": "V_m"}
    learner = network.Learner(backend, design, responses, synapse, **options)
    weights = learner.learn(np.arange(90), labels[:90])
    if synapse is nests_vogels_synapse:
        # pyNN.nest takes such weights, and gives them back, as if they were currents.
        jumps = 1e3 * np.array([projection.get("weight", "array") for projection in learner.plastic])
        weights = jumps / (learner.unit * network.SWING) - network.WEIGHT_RANGE
    fixed = np.random.default_rng(1).normal(0.4, 1.0, design.weight_shape)
    return weights, *(network.Recaller(backend, design, w, **options).recall(responses[90:]) for w in (weights, fixed))


def test_the_network_learns_and_answers_as_on_nest():
    (weights, scores, fixed), theirs = learned_and_recalled(sim), on_pynn_nest(learned_and_recalled)
    # NEST holds a synapse's change back until its next spike.
    assert np.abs(weights - theirs[0]).max() < 0.25 * weights.std()
    assert scores.argmax(axis=1).tolist() == theirs[1].argmax(axis=1).tolist() == [0, 1, 2] * 10
    assert fixed.max() > 5 and np.allclose(fixed, theirs[2], atol=1e-6)
