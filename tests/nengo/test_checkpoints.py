import contextlib
import itertools
import os
import subprocess
import sys
from pathlib import Path

import nengo
import numpy as np
import pytest
from custom_parts import custom_network
from random_networks import SPIKING_TYPES, random_network

from isocortex.errors import FileError, StateError
from isocortex.nengo import Simulator

pytestmark = pytest.mark.filterwarnings("ignore::isocortex.nengo.PythonFallbackWarning")
TYPES = (*SPIKING_TYPES, nengo.PoissonSpiking(nengo.LIFRate()))


def channel(seed=0, source=np.sin, neurons=30, function=None, synapse=0.005):
    with nengo.Network(seed=seed) as network:
        ensemble = nengo.Ensemble(neurons, 1, noise=nengo.processes.WhiteNoise(nengo.dists.Gaussian(0, 0.02)))
        output = nengo.Node(size_in=1)
        nengo.Connection(nengo.Node(source, size_out=1, label="source"), ensemble)
        nengo.Connection(ensemble, output, synapse, function)
        nengo.Probe(output)
    return network


def results(sim, network):
    return [sim.data[probe] for probe in network.all_probes]


def assert_resumes_exactly(make, path, steps=(37, 60)):
    network = make()
    with Simulator(network) as sim:
        sim.run_steps(steps[0])
        sim.save_checkpoint(path)
        sim.run_steps(steps[1])
    again = make()
    with Simulator.from_checkpoint(again, path, threads=1) as resumed:
        assert resumed.n_steps == steps[0]
        resumed.run_steps(steps[1])
    assert np.array_equal(resumed.trange(), sim.trange())
    assert all(map(np.array_equal, results(resumed, again), results(sim, network)))


@pytest.mark.parametrize("seed", range(300, 306))
def test_random_networks_resume_bit_for_bit(seed, tmp_path):
    assert_resumes_exactly(lambda: random_network(seed, TYPES), tmp_path / "run.npz")


def test_users_own_parts_resume(tmp_path):
    assert_resumes_exactly(custom_network, tmp_path / "run.npz")


def test_an_unseeded_network_resumes(tmp_path):
    assert_resumes_exactly(lambda: channel(seed=None), tmp_path / "run.npz")


def test_seeded_noise_resumes_across_blocks(tmp_path):
    noise = nengo.processes.WhiteNoise(nengo.dists.Exponential(0.01), seed=4)
    assert_resumes_exactly(lambda: channel(source=noise), tmp_path / "run.npz", (1500, 1500))


@pytest.mark.parametrize("make_generator", [np.random.default_rng, np.random.RandomState, lambda seed: np.random])
def test_random_generators_need_no_hook(make_generator, tmp_path):
    def make():
        generator = make_generator(5)
        if generator is np.random:
            return channel(source=lambda t: np.random.normal())
        return channel(source=lambda t: generator.normal())

    assert_resumes_exactly(make, tmp_path / "run.npz")


@pytest.mark.parametrize("stateful", [False, True])
def test_semantic_pointer_models(stateful, tmp_path):
    import nengo_spa as spa

    def make():
        times = []
        vocabulary = spa.Vocabulary(16, pointer_gen=np.random.RandomState(0))
        vocabulary.populate("A; B")
        with spa.Network(seed=0) as network:
            given = (lambda t: times.append(t) or "A") if stateful else (lambda t: "A" if t < 0.05 else "A * B")
            state = spa.State(vocabulary, feedback=0.5)
            spa.Transcode(given, output_vocab=vocabulary) >> state
            nengo.Probe(state.output)
        return network

    with pytest.raises(StateError, match="get_state") if stateful else contextlib.nullcontext():
        assert_resumes_exactly(make, tmp_path / "run.npz")


def test_resuming_in_a_new_process(tmp_path):
    network = random_network(306, TYPES)
    with Simulator(network) as sim:
        sim.run(0.03)
        sim.save_checkpoint(tmp_path / "run.npz")
        sim.run(0.03)
    code = """
import nengo, numpy as np
from random_networks import SPIKING_TYPES, random_network
from isocortex.nengo import Simulator
network = random_network(306, (*SPIKING_TYPES, nengo.PoissonSpiking(nengo.LIFRate())))
nengo.rc["decoder_cache"]["enabled"] = "False"
with Simulator.from_checkpoint(network, "run.npz") as sim:
    sim.run(0.03)
np.savez("resumed.npz", *[sim.data[probe] for probe in network.all_probes])
"""
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=environment, check=True)
    with np.load(tmp_path / "resumed.npz") as resumed:
        assert all(itertools.starmap(np.array_equal, zip(resumed.values(), results(sim, network), strict=True)))


def test_without_probe_data_time_starts_at_the_checkpoint(tmp_path):
    network = channel()
    with Simulator(network) as sim:
        sim.run_steps(20)
        sim.save_checkpoint(tmp_path / "run.npz", probe_data=False)
        sim.run_steps(5)
        (expected,) = results(sim, network)
        sim.load_checkpoint(tmp_path / "run.npz")
        sim.run_steps(5)
    assert sim.trange() == pytest.approx(np.arange(21, 26) * 0.001)
    assert np.array_equal(results(sim, network)[0], expected[20:])


class Counting:
    calls = 0

    def __call__(self, t):
        self.calls += 1
        return 0.0


class CountingInItsClass:
    calls = 0

    def __call__(self, t):
        CountingInItsClass.calls += 1
        return 0.0


class CountingProcess(nengo.Process):
    def make_step(self, shape_in, shape_out, dt, rng, state):
        count = np.zeros(1)
        return lambda t: np.add(count, 1, out=count)


class CountingNetwork(nengo.Network):
    def __init__(self):
        super().__init__()
        self.calls = 0

    def count(self, t):
        self.calls += 1
        return 0.0


HISTORY = []


@pytest.mark.parametrize(
    "source",
    [
        Counting(),
        Counting().__call__,
        CountingInItsClass(),
        CountingProcess(),
        CountingNetwork().count,
        lambda t: HISTORY.append(t) or 0.0,
        lambda t, values=iter(range(1000)): next(values),  # noqa: B008
        lambda t, values=(0.0 for _ in itertools.count()): next(values),  # noqa: B008
    ],
)
def test_state_without_a_hook_is_refused(source, tmp_path):
    with Simulator(channel(source=source)) as sim:
        sim.run_steps(5)
        with pytest.raises(StateError, match=r"'source'.*get_state"):
            sim.save_checkpoint(tmp_path / "run.npz")
    assert not list(tmp_path.iterdir())


def test_a_hook_that_gives_an_unsavable_value_leaves_the_old_file(tmp_path):
    source = Counting()
    with Simulator(channel()) as sim:
        sim.save_checkpoint(tmp_path / "run.npz")
    before = (tmp_path / "run.npz").read_bytes()

    def function(t):
        return source(t)

    function.get_state, function.set_state = lambda: source, lambda state: None
    with Simulator(channel(source=function)) as sim, pytest.raises(StateError, match="Counting cannot be saved"):
        sim.save_checkpoint(tmp_path / "run.npz")
    assert (tmp_path / "run.npz").read_bytes() == before


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"seed": 1}, {}, "ensemble 0 has other weights"),
        ({"neurons": 31}, {}, "ensemble 0 is defined differently"),
        ({"function": np.square}, {}, "connection 1 has other weights"),
        ({"synapse": 0.01}, {}, "connection 1 is defined differently"),
        ({}, {"dt": 0.002}, "time step"),
        ({}, {"dtype": "float64"}, "dtype"),
    ],
)
def test_a_checkpoint_of_another_model_is_refused(change, options, message, tmp_path):
    with Simulator(channel()) as sim:
        sim.run_steps(5)
        sim.save_checkpoint(tmp_path / "run.npz")
    with Simulator(channel(**change), **options) as other:
        other.run_steps(2)
        with pytest.raises(FileError, match=message):
            other.load_checkpoint(tmp_path / "run.npz")
        assert other.n_steps == 2


def test_damaged_checkpoints_are_refused_or_read_whole(tmp_path):
    rng, network, path = np.random.default_rng(0), channel(), tmp_path / "run.npz"
    with Simulator(network) as sim:
        sim.run_steps(10)
        sim.save_checkpoint(path)
        sim.run_steps(10)
        (expected,), whole = results(sim, network), path.read_bytes()
        for length in range(0, len(whole), 97):
            path.write_bytes(whole[:length])
            with pytest.raises(FileError, match="truncated"):
                sim.load_checkpoint(path)
        for _ in range(300):
            damaged = bytearray(whole)
            damaged[rng.integers(len(whole))] ^= 1 << rng.integers(8)
            path.write_bytes(damaged)
            try:
                sim.load_checkpoint(path)
            except (FileError, MemoryError):
                continue
            sim.run_steps(10)
            assert np.array_equal(results(sim, network)[0], expected)


def test_no_checkpoint_after_a_failed_step(tmp_path):
    with Simulator(channel(source=lambda t: 1 / (round(t * 1000) - 3))) as sim:
        with pytest.raises(ZeroDivisionError):
            sim.run_steps(5)
        with pytest.raises(StateError, match="error"):
            sim.save_checkpoint(tmp_path / "run.npz")
