"""The files in `formats/` are in the format that their name gives. They must always open: never remake one."""

from pathlib import Path

import nengo
import numpy as np
import pytest

from isocortex.nengo import Simulator, load_model

FORMATS = Path(__file__).parent / "formats"


def every_kind_of_state():
    with nengo.Network(seed=0) as network:
        source = nengo.Node(nengo.processes.Piecewise({0: 0.5, 0.02: -0.5}), label="x")
        noise = nengo.processes.FilteredNoise(dist=nengo.dists.Gaussian(0, 0.01), seed=1)
        first = nengo.Ensemble(12, 1, noise=noise)
        second = nengo.Ensemble(9, 1, neuron_type=nengo.AdaptiveLIF(), noise=nengo.processes.WhiteNoise(scale=False))
        nengo.Connection(source, first, nengo.Alpha(0.003))
        learned = nengo.Connection(first, second, learning_rule_type=nengo.RLS())
        nengo.Connection(source, learned.learning_rule)
        nengo.Connection(
            first.neurons,
            second.neurons,
            transform=nengo.Convolution(3, (4, 3), (2,), (1,), init=np.full((2, 3, 3), 1e-4)),
        )
        network.probe = nengo.Probe(second, synapse=0.01, label="y")
    return network


@pytest.fixture(scope="module")
def expected():
    network = every_kind_of_state()
    with Simulator(network, dtype="float64") as sim:
        sim.run(0.06)
    return sim.data[network.probe]


def test_checkpoint_format_1(expected):
    network = every_kind_of_state()
    with Simulator.from_checkpoint(network, FORMATS / "checkpoint-1.npz") as sim:
        sim.run(0.03)
    assert sim.data[network.probe] == pytest.approx(expected, abs=1e-6)


def test_built_model_format_2():
    """It holds a constant 3, and a node labelled "f" that takes it."""
    with load_model(FORMATS / "built-model-2.npz", functions={"f": lambda t, x: x * t}) as model:
        model.run(0.002)
    assert model.data["y"].ravel() == pytest.approx([0.003, 0.006])


def test_built_model_format_1(expected):
    with load_model(FORMATS / "built-model-1.npz", dtype="float64") as model:
        model.run(0.06)
    assert model.data["y"] == pytest.approx(expected, abs=1e-6)
