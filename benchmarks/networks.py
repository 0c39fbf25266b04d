"""The benchmark models: plain Nengo networks, each with the ideal value of its probe."""

from collections.abc import Callable
from dataclasses import dataclass

import nengo
import numpy as np
from nengo.networks.circularconvolution import circconv
from scipy.signal import correlate


@dataclass
class Benchmark:
    network: nengo.Network
    probe: nengo.Probe
    ideal: Callable[[np.ndarray], np.ndarray]

    def error(self, sim) -> float:
        """RMS decoding error over the second half of the run, relative to the ideal's RMS."""
        late = sim.trange() > sim.trange()[-1] / 2
        ideal = self.ideal(sim.trange()[late])
        return float(np.sqrt(np.mean((sim.data[self.probe][late] - ideal) ** 2) / np.mean(ideal**2)))


def unit_vector(rng, dimensions):
    vector = rng.standard_normal(dimensions)
    return vector / np.linalg.norm(vector)


def swell(t):
    """Inputs vary at every step, so that no simulator can skip work on a constant."""
    return 0.9 + 0.1 * np.cos(2 * np.pi * t)


def varying(values):
    """A node that plays values * swell(t), with no Python function to call."""
    times = np.arange(1, 1001)[:, None] * 0.001
    return nengo.Node(nengo.processes.PresentInput(swell(times) * np.ravel(values), 0.001))


def circular_convolution(dimensions=256, seed=0):
    rng = np.random.default_rng(seed)
    a, b = unit_vector(rng, dimensions), unit_vector(rng, dimensions)
    with nengo.Network(seed=seed) as network:
        binding = nengo.networks.CircularConvolution(200, dimensions)
        nengo.Connection(varying(a), binding.input_a)
        nengo.Connection(varying(b), binding.input_b)
        probe = nengo.Probe(binding.output, synapse=0.02)
    return Benchmark(network, probe, lambda t: swell(t[:, None] - 0.025) ** 2 * circconv(a, b))


def gated_memories(memories=4, dimensions=256, seed=0):
    """A chain of memories that load a vector; every second gate then shuts."""
    value = np.random.default_rng(seed).uniform(-0.7, 0.7, dimensions)
    with nengo.Network(seed=seed) as network:
        source = varying(value)
        shut = nengo.Node(nengo.processes.Piecewise({0: 0, 0.4: 1}))
        for index in range(memories):
            memory = nengo.networks.InputGatedMemory(50, dimensions, difference_gain=3)
            nengo.Connection(source, memory.input)
            if index % 2:
                nengo.Connection(shut, memory.gate)
            source = memory.output
        probe = nengo.Probe(source, synapse=0.02)
    return Benchmark(network, probe, lambda t: swell(0.25) * value)


def ensemble_arrays(stages=4, dimensions=512, seed=0):
    """A chain of arrays of 16-dimensional ensembles, as in nengo-spa's State."""
    value = unit_vector(np.random.default_rng(seed), dimensions)
    with nengo.Network(seed=seed) as network:
        source = varying(value)
        for _ in range(stages):
            radius = 1.5 * np.sqrt(16 / dimensions)
            array = nengo.networks.EnsembleArray(800, dimensions // 16, ens_dimensions=16, radius=radius)
            nengo.Connection(source, array.input)
            source = array.output
        probe = nengo.Probe(source, synapse=0.02)
    return Benchmark(network, probe, lambda t: swell(t[:, None] - 0.04) * value)


def basal_ganglia(actions=200, seed=0):
    utilities = np.random.default_rng(seed).uniform(0, 0.3, actions)
    utilities[actions // 3] = 0.9
    with nengo.Network(seed=seed) as network:
        ganglia = nengo.networks.BasalGanglia(actions)
        thalamus = nengo.networks.Thalamus(actions)
        nengo.Connection(varying(utilities), ganglia.input)
        nengo.Connection(ganglia.output, thalamus.input)
        probe = nengo.Probe(thalamus.output, synapse=0.02)
    return Benchmark(network, probe, lambda t: np.eye(actions)[actions // 3])


def pes_learning(neurons=2000, dimensions=16, seed=0):
    """A communication channel learned from zero, driven by a Python function."""
    phases = np.random.default_rng(seed).uniform(0, 2 * np.pi, dimensions)
    scale = 1 / np.sqrt(dimensions)

    def signal(t):
        return scale * np.sin(2 * t + phases)

    with nengo.Network(seed=seed) as network:
        source = nengo.Node(signal)
        pre, post, error = (nengo.Ensemble(neurons, dimensions) for _ in range(3))
        nengo.Connection(source, pre)
        learned = nengo.Connection(
            pre, post, function=lambda x: np.zeros(dimensions), learning_rule_type=nengo.PES(1e-3)
        )
        nengo.Connection(post, error)
        nengo.Connection(source, error, transform=-1)
        nengo.Connection(error, learned.learning_rule)
        probe = nengo.Probe(post, synapse=0.02)
    return Benchmark(network, probe, lambda t: signal(t[:, None] - 0.02))


def convolutional(size=32, filters=(32, 64, 64), seed=0):
    """Three layers of spiking rectifiers; the ideal is the same network in rates."""
    rng = np.random.default_rng(seed)
    rates = rng.uniform(0, 100, (size, size, 3))
    with nengo.Network(seed=seed) as network:
        source = varying(rates)
        for count, stride in zip(filters, (1, 2, 1), strict=True):
            kernel = rng.normal(0, np.sqrt(2 / (9 * rates.shape[2])), (3, 3, rates.shape[2], count))
            transform = nengo.Convolution(count, rates.shape, strides=(stride, stride), init=kernel)
            layer = nengo.Ensemble(
                transform.size_out,
                1,
                neuron_type=nengo.SpikingRectifiedLinear(),
                gain=nengo.dists.Choice([1]),
                bias=nengo.dists.Choice([0]),
            )
            nengo.Connection(source, layer.neurons, transform=transform)
            source = layer.neurons
            maps = [correlate(rates, kernel[..., f], "valid")[::stride, ::stride, 0] for f in range(count)]
            rates = np.maximum(np.stack(maps, axis=-1), 0)
        readout = rng.normal(0, 1 / rates.size, (10, rates.size))
        output = nengo.Node(size_in=10)
        nengo.Connection(source, output, transform=readout, synapse=None)
        probe = nengo.Probe(output, synapse=0.02)
    return Benchmark(network, probe, lambda t: swell(t[:, None] - 0.035) * (readout @ rates.ravel()))


def small(seed=0):
    """200 neurons that square a sine given by a Python function."""
    with nengo.Network(seed=seed) as network:
        first, second = nengo.Ensemble(100, 1), nengo.Ensemble(100, 1)
        nengo.Connection(nengo.Node(np.sin), first)
        nengo.Connection(first, second, function=np.square)
        probe = nengo.Probe(second, synapse=0.02)
    return Benchmark(network, probe, lambda t: np.sin(t[:, None] - 0.03) ** 2)


BENCHMARKS = {
    "convolution": circular_convolution,
    "memories": gated_memories,
    "arrays": ensemble_arrays,
    "basal-ganglia": basal_ganglia,
    "pes": pes_learning,
    "convnet": convolutional,
    "small": small,
}
