import nengo
import numpy as np
import pytest
from random_networks import SPIKING_TYPES, random_network

from isocortex.errors import FileError, OptionError, StateError
from isocortex.nengo import Simulator, load_model


def squarer(source):
    with nengo.Network(seed=0) as network:
        network.input, ensemble, output = nengo.Node(source, label="x"), nengo.Ensemble(60, 1), nengo.Node(size_in=1)
        nengo.Connection(network.input, ensemble)
        nengo.Connection(ensemble, output, function=lambda x: x**2)
        network.probe = nengo.Probe(output, synapse=0.01, label="y")
    return network


def expected(source, seconds=0.1):
    network = squarer(source)
    with Simulator(network) as sim:
        sim.run(seconds)
    return sim.data[network.probe]


def saved(network, folder):
    with Simulator(network) as sim:
        sim.save_model(folder / "model.npz")
    return load_model(folder / "model.npz")


@pytest.mark.parametrize("seed", range(400, 404))
def test_random_networks_run_the_same_once_loaded(seed, tmp_path):
    network = random_network(seed, SPIKING_TYPES)
    functions = {}
    for node in network.all_nodes:
        if callable(node.output) and node.size_in:
            node.output = None
        elif callable(node.output):
            node.label, functions["wave"] = "wave", node.output
    for ensemble in network.all_ensembles:
        if isinstance(ensemble.neuron_type, nengo.Direct):
            ensemble.neuron_type = nengo.LIF()
    with Simulator(network, dtype="float64") as sim:
        sim.save_model(tmp_path / "model.npz")
        sim.run(0.05)
    with load_model(tmp_path / "model.npz", dtype="float64") as model:
        model.run(0.05, functions)
    for loaded, probe in zip(model.data.values(), sim.model.probes, strict=True):
        assert loaded == pytest.approx(sim.data[probe], rel=1e-9, abs=1e-9 * np.abs(loaded).max())


@pytest.mark.parametrize("original", [0.3, np.cos, nengo.processes.WhiteSignal(1, 5, seed=1)], ids=str)
def test_inputs_are_given_by_label(original, tmp_path):
    with saved(squarer(original), tmp_path) as model:
        assert model.inputs == {"x": 1}
        for given, source in ((0.8, 0.8), (np.sin, np.sin), (np.sin(np.arange(1, 101)[:, None] * 0.001), np.sin)):
            model.run(0.1, {"x": given})
            assert model.data["y"] == pytest.approx(expected(source))
            model.reset()
        if original is np.cos:
            with pytest.raises(OptionError, match="Give an input for 'x'"):
                model.run(0.1)
        else:
            model.run(0.1)
            assert model.data["y"] == pytest.approx(expected(original))


def test_stepping_in_a_closed_loop_and_sweeping(tmp_path):
    with saved(squarer(0.0), tmp_path) as model:
        for step in range(1, 101):
            model.step({"x": np.sin(step * 0.001)})
        assert model.data["y"] == pytest.approx(expected(np.sin))
        assert model.sweep(0.1, inputs={"x": [0.2, 0.7]})[1]["y"] == pytest.approx(expected(0.7))


@pytest.mark.parametrize(
    ("inputs", "message"),
    [({"z": 1}, "no input 'z'"), ({"x": [1, 2]}, "shape"), ({"x": np.nan}, "NaN"), ({"x": np.ones((5, 1))}, "run out")],
)
def test_bad_inputs(inputs, message, tmp_path):
    with saved(squarer(0.0), tmp_path) as model, pytest.raises(OptionError, match=message):
        model.run(0.1, inputs)


def test_learned_weights_are_kept(tmp_path):
    network = squarer(0.5)
    learned = network.connections[1]
    with network:
        learned.learning_rule_type = nengo.PES(1e-3)
        nengo.Connection(nengo.Node(1.0, label="error"), learned.learning_rule, synapse=None)
        probe = nengo.Probe(learned, "weights", label="weights")
    with Simulator(network) as sim:
        sim.run(0.1)
        sim.save_model(tmp_path / "model.npz")
    with load_model(tmp_path / "model.npz") as model:
        model.run(0.01, {"error": 0})
    assert not np.allclose(sim.data[probe][-1], sim.data[probe][0])
    assert np.array_equal(model.data["weights"][-1], sim.data[probe][-1])


def test_python_code_is_refused(tmp_path):
    network = squarer(0.0)
    with network:
        nengo.Node(lambda t, x: x, size_in=1)
    with pytest.raises(StateError, match="Python code, which runs in <Node"), Simulator(network) as sim:
        sim.save_model(tmp_path / "model.npz")


def test_a_checkpoint_is_not_a_model(tmp_path):
    with Simulator(squarer(0.0)) as sim:
        sim.save_checkpoint(tmp_path / "run.npz")
    with pytest.raises(FileError, match="holds a checkpoint"):
        load_model(tmp_path / "run.npz")


def test_a_labelled_node_in_a_loop_is_given_its_function_again(tmp_path):
    def plant(t, x):
        return 0.5 - x

    with nengo.Network(seed=0) as network:
        node, ensemble = nengo.Node(plant, size_in=1, label="plant"), nengo.Ensemble(60, 1)
        nengo.Connection(node, ensemble)
        nengo.Connection(ensemble, node, synapse=0.02)
        probe = nengo.Probe(node, label="y")
    with Simulator(network) as sim:
        sim.save_model(tmp_path / "model.npz")
        sim.run(0.1)
    with load_model(tmp_path / "model.npz", functions={"plant": plant}) as model:
        model.run(0.1)
    assert np.array_equal(model.data["y"], sim.data[probe])
    for functions in (None, {"plant": 1}, {"plant": plant, "other": plant}):
        with pytest.raises(OptionError, match="a function for each of \\['plant'\\]"):
            load_model(tmp_path / "model.npz", functions=functions)
