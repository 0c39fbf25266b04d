import nengo
import numpy as np
import pytest
from random_networks import RATE_TYPES, SPIKING_TYPES, random_network
from scipy import stats

from isocortex.nengo import Simulator

pytestmark = pytest.mark.filterwarnings("error::isocortex.nengo.PythonFallbackWarning", "ignore:overflow encountered")


def run(simulator, network, seconds=0.08, **options):
    with simulator(network, **options) as sim:
        sim.run(seconds)
    return sim


def assert_close(sim, reference, network, tolerance):
    for probe in network.all_probes:
        expected = reference.data[probe]
        assert sim.data[probe].shape == expected.shape
        assert sim.data[probe].dtype == np.float64
        assert np.abs(sim.data[probe] - expected).max() <= tolerance * np.abs(expected).max() + 1e-15, probe


@pytest.mark.parametrize("seed", range(12))
def test_rate_networks(seed):
    network = random_network(seed, RATE_TYPES)
    reference = run(nengo.Simulator, network, optimize=False)
    assert_close(run(Simulator, network, dtype=np.float64), reference, network, 1e-9)
    single = run(Simulator, network)
    for probe in network.all_probes:
        assert np.linalg.norm(single.data[probe] - reference.data[probe]) <= 1e-4 * np.linalg.norm(
            reference.data[probe]
        )


@pytest.mark.parametrize("seed", range(100, 108))
def test_spiking_networks_give_the_same_spikes_in_float64(seed):
    network = random_network(seed, SPIKING_TYPES)
    reference = run(nengo.Simulator, network, optimize=False)
    assert_close(run(Simulator, network, dtype=np.float64), reference, network, 1e-8)
    assert_close(run(Simulator, network, dtype=np.float64, optimize=False), reference, network, 1e-8)


@pytest.mark.parametrize(
    "neuron_type",
    [
        *SPIKING_TYPES,
        nengo.Izhikevich(),
        nengo.StochasticSpiking(nengo.Tanh()),
        nengo.PoissonSpiking(nengo.RectifiedLinear()),
    ],
    ids=str,
)
def test_spiking_rates_and_decoded_values(neuron_type):
    with nengo.Network(seed=3) as network:
        tuning = {"max_rates": nengo.dists.Uniform(60, 120)} if isinstance(neuron_type, nengo.Izhikevich) else {}
        first, second = (nengo.Ensemble(120, 2, neuron_type=neuron_type, n_eval_points=240, **tuning) for _ in "ab")
        nengo.Connection(nengo.Node([0.5, -0.3]), first)
        nengo.Connection(first, second, function=np.square, synapse=0.02)
        spikes, value = nengo.Probe(first.neurons), nengo.Probe(second)
    reference, sim = run(nengo.Simulator, network, 2.0), run(Simulator, network, 2.0)
    rates, expected = sim.data[spikes].mean(axis=0), reference.data[spikes].mean(axis=0)
    random = isinstance(neuron_type, nengo.StochasticSpiking | nengo.PoissonSpiking)
    assert np.abs(expected).mean() > 15
    assert (np.abs(rates - expected) <= (4.5 * np.sqrt(np.abs(expected)) + 2 if random else 0.5)).all()
    # Two independent runs differ by about sqrt(2) standard errors, estimated here from 20 stretches of one.
    error = reference.data[value].reshape(20, -1, 2).mean(axis=1).std(axis=0) / np.sqrt(20)
    difference = sim.data[value].mean(axis=0) - reference.data[value].mean(axis=0)
    assert (np.abs(difference) < (4 * np.sqrt(2) * error if random else 2e-3)).all()


@pytest.mark.parametrize("seed", range(200, 206))
def test_thread_counts_give_identical_bits(seed, every_thread):
    network = random_network(seed, (*SPIKING_TYPES, nengo.PoissonSpiking(nengo.LIFRate())))
    for ensemble in network.all_ensembles[1::3]:
        ensemble.noise = nengo.processes.WhiteNoise(nengo.dists.Gaussian(0, 0.02))
    alone = run(Simulator, network, threads=1)
    for threads in (2, 3):
        with Simulator(network, threads=threads) as sim:
            sim.run(0.08)
            assert sim._engine.machine.team.size == threads
        assert all(np.array_equal(sim.data[probe], alone.data[probe]) for probe in network.all_probes)


@pytest.mark.parametrize("seed", range(30))
def test_convolutions(seed):
    rng = np.random.default_rng(seed)
    dimensions, last, transposed = rng.integers(1, 3), bool(rng.integers(2)), seed % 3 == 0
    groups = 1 if transposed else int(rng.choice([1, 1, 2, 10]))
    channels, filters = groups * int(rng.integers(1, 5)), groups * int(rng.choice([1, 3, 16, 70]))
    sides = [int(side) for side in rng.integers(5, 12, dimensions)]
    options = {
        "kernel_size": tuple(rng.integers(1, 5, dimensions).tolist()),
        "strides": tuple(rng.integers(1, 4, dimensions).tolist()),
        "padding": str(rng.choice(["same", "valid"])),
        "channels_last": last,
    }
    shape = (*sides, channels) if last else (channels, *sides)
    if transposed:
        convolution = nengo.ConvolutionTranspose(filters, shape, **options)
    else:
        convolution = nengo.Convolution(filters, shape, groups=groups, **options)
    frames = rng.normal(size=(3, convolution.size_in)) * (rng.random((3, convolution.size_in)) < [[1], [0.1], [0.5]])
    with nengo.Network(seed=seed) as network:
        output = nengo.Node(size_in=convolution.size_out)
        nengo.Connection(nengo.Node(nengo.processes.PresentInput(frames, 0.002)), output, None, transform=convolution)
        nengo.Probe(output)
    assert_close(run(Simulator, network, 0.006), run(nengo.Simulator, network, 0.006), network, 1e-12)


@pytest.mark.parametrize("seed", range(3))
def test_builder_gives_nengos_parameters(seed, monkeypatch):
    if seed == 0:
        monkeypatch.setattr("isocortex.nengo.building.parts.MOST_ENSEMBLES_WITH_POINTS", 0)
    network = random_network(seed, RATE_TYPES + SPIKING_TYPES)
    reference, sim = run(nengo.Simulator, network, 0.001), run(Simulator, network, 0.001)
    for ensemble in network.all_ensembles:
        for name, expected in reference.data[ensemble]._asdict().items():
            assert np.array_equal(getattr(sim.data[ensemble], name), expected)
    for connection in network.all_connections:
        built, expected = sim.data[connection], reference.data[connection]
        assert np.array_equal(built.eval_points, expected.eval_points)
        if isinstance(expected.weights, np.ndarray):
            assert built.weights == pytest.approx(expected.weights, abs=1e-9 * np.abs(expected.weights).max())
        if expected.solver_info:
            assert built.solver_info["rmses"] == pytest.approx(expected.solver_info["rmses"], rel=1e-6)


def test_slow_filters_and_tiny_learning_rates_do_not_stall_in_float32():
    with nengo.Network(seed=0) as network:
        source, ensemble, output = nengo.Node(1.0), nengo.Ensemble(50, 1), nengo.Node(size_in=1)
        nengo.Connection(source, ensemble)
        learned = nengo.Connection(ensemble, output, learning_rule_type=nengo.PES(1e-12))
        nengo.Connection(source, learned.learning_rule)
        slow, weights = nengo.Probe(source, synapse=1e5), nengo.Probe(learned, "weights", sample_every=0.1)
    reference, sim = run(nengo.Simulator, network, 0.5), run(Simulator, network, 0.5)
    assert sim.data[slow][-1] == pytest.approx(-np.expm1(-0.499 / 1e5), rel=1e-6)
    assert np.diff(sim.data[weights], axis=0) == pytest.approx(
        np.diff(reference.data[weights], axis=0), rel=0.05, abs=1e-18
    )


@pytest.mark.parametrize("distribution", [nengo.dists.Gaussian(0.5, 2), nengo.dists.Uniform(-1, 3)], ids=str)
def test_unseeded_noise_has_its_distribution(distribution):
    with nengo.Network(seed=0) as network:
        process = nengo.processes.WhiteNoise(distribution, scale=False)
        first, second = (nengo.Probe(nengo.Node(process, size_out=50)) for _ in "ab")
    sim = run(Simulator, network, 2.0)
    noise = sim.data[first]
    assert stats.ks_2samp(noise.ravel(), distribution.sample(noise.size, rng=np.random.RandomState(0))).pvalue > 1e-3
    for other in (np.roll(noise, 1, axis=0), np.roll(noise, 1, axis=1), sim.data[second]):
        assert abs(np.corrcoef(noise.ravel(), other.ravel())[0, 1]) < 0.015
