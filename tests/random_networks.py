"""Seeded random Nengo networks that mix every kind of object, sized to reach every kernel and layout."""

import nengo
import numpy as np
from scipy import sparse

RATE_TYPES = (nengo.LIFRate(), nengo.RectifiedLinear(), nengo.Sigmoid(), nengo.Tanh(), nengo.AdaptiveLIFRate())
SPIKING_TYPES = (
    nengo.LIF(),
    nengo.LIF(tau_rc=0.01, min_voltage=-1),
    nengo.SpikingRectifiedLinear(),
    nengo.AdaptiveLIF(),
    nengo.RegularSpiking(nengo.Tanh()),
    nengo.RegularSpiking(nengo.LIFRate()),
)
SYNAPSES = (
    *(0.005, 0.005, 0.02, 0.1, 0),
    nengo.Alpha(0.004),
    nengo.Triangle(0.006),
    nengo.LinearFilter([0.002, 1], [0.01, 1]),
    nengo.LinearFilter([0, 0, 0.5], [1, -0.5, 0.1], analog=False),
)


def pick(rng, options):
    return options[rng.integers(len(options))]


def some_of(rng, end, size):
    """The whole of a connection's end, or a slice or list of it."""
    count = rng.integers(1, size + 1)
    return pick(rng, (end, end, end[:count], end[:: -min(2, size)], end[rng.permutation(size)[:count].tolist()]))


def transform(rng, rows, columns, scale, allow_sparse):
    dense = rng.normal(0, scale / np.sqrt(columns), (rows, columns))
    options = [dense, np.outer(dense[:, 0], rng.normal(size=columns)), nengo.dists.Gaussian(0, scale / columns)]
    options += [(np.eye(rows, columns) - 1) * scale / columns, dense * (rng.random(dense.shape) < 0.04)]
    if rows == columns:
        options += [scale, rng.uniform(-scale, scale, rows)] + [None] * (scale == 1)
    if allow_sparse:
        options.append(nengo.Sparse(dense.shape, init=sparse.csr_matrix(options[4])))
    return pick(rng, options)


def inputs(rng):
    phases, seed = rng.uniform(0, 6, 3), int(rng.integers(1000))
    outputs = (
        rng.uniform(-1, 1, 40),
        lambda t: np.sin(20 * t + phases),
        nengo.processes.WhiteSignal(0.1, 50, seed=seed, default_size_out=2),
        nengo.processes.PresentInput(rng.uniform(-1, 1, (3, 5)), 0.013),
        nengo.processes.Piecewise({0.01: [1, 0], 0.03: [-1, 0.5], 0.2: [0, 0]}, pick(rng, ("zero", "linear"))),
        nengo.processes.FilteredNoise(nengo.Alpha(0.01), nengo.dists.Uniform(-0.1, 0.1), seed=seed),
    )
    return [nengo.Node(output) for output in outputs]


def connect(rng, pre, post, forward, scale=1.0):
    function = None
    if isinstance(pre, nengo.Ensemble):
        direct = isinstance(pre.neuron_type, nengo.Direct)
        if not direct and rng.random() < 0.25:
            pre, scale = pre.neurons, scale / 300
    if isinstance(post, nengo.Ensemble) and not isinstance(post.neuron_type, nengo.Direct) and rng.random() < 0.25:
        post, scale = post.neurons, scale / 3
    decoded = isinstance(pre, nengo.Ensemble)
    pre, post = some_of(rng, pre, pre.size_out), some_of(rng, post, post.size_in)
    columns = pre.size_out
    if decoded:
        function, columns = pick(rng, ((None, columns), (np.square, columns), (lambda x: [x[0] * x[-1], 0.3], 2)))
    synapse = None if forward and rng.random() < 0.4 else pick(rng, SYNAPSES)
    weights = transform(rng, post.size_in, columns, scale, not decoded)
    return nengo.Connection(pre, post, synapse, function, weights)


def add_learning(rng, source, neuron_type):
    pre, post = (nengo.Ensemble(size, 2, neuron_type=neuron_type) for size in (70, 45))
    nengo.Connection(source[:2], pre)
    weights = nengo.solvers.LstsqL2(weights=True)
    rules, solver = pick(
        rng,
        (
            ([nengo.PES(1e-3)], nengo.Default),
            ([nengo.PES(1e-3)], weights),
            ([nengo.RLS()], nengo.Default),
            ([nengo.BCM(1e-10)], weights),
            ([nengo.Oja(1e-8)], weights),
            ([nengo.Voja(1e-2)], nengo.Default),
            ([nengo.PES(1e-3), nengo.Oja(1e-8)], weights),
        ),
    )
    learned = nengo.Connection(pre, post, solver=solver, learning_rule_type=rules)
    if isinstance(rules[0], nengo.PES | nengo.RLS):
        nengo.Connection(post, learned.learning_rule[0])
        nengo.Connection(source[:2], learned.learning_rule[0], transform=0.5)
    nengo.Probe(post, synapse=0.02)
    nengo.Probe(learned, "weights", sample_every=0.01)
    if rng.random() < 0.3:
        nengo.Probe(learned.learning_rule[0], "delta", sample_every=0.007)


def random_network(seed, neuron_types, recurrent=True):
    rng = np.random.default_rng(seed)
    with nengo.Network(seed=seed) as network:
        sources = inputs(rng)
        parts = [nengo.Node(size_in=int(size)) for size in rng.choice([1, 3, 20, 70], 4)]
        parts.append(nengo.Node(lambda t, x: np.tanh(x[::-1]), size_in=2))
        parts.append(nengo.Ensemble(20, 2, neuron_type=nengo.Direct()))
        for _ in range(5):
            size, dimensions = pick(rng, ((7, 1), (50, 1), (64, 2), (90, 9), (130, 20), (1100, 2)))
            noise = nengo.processes.WhiteNoise(nengo.dists.Gaussian(0, 0.01), seed=1) if rng.random() < 0.15 else None
            parts.append(nengo.Ensemble(size, dimensions, neuron_type=pick(rng, neuron_types), noise=noise))
        array = nengo.networks.EnsembleArray(30, int(rng.integers(10, 40)), neuron_type=pick(rng, neuron_types))
        nengo.Connection(sources[1][0], array.add_neuron_input(), transform=np.full((array.n_ensembles * 30, 1), -0.2))
        connect(rng, sources[0], array.input, True)
        sources += [array.output, array.add_output("square", np.square)]
        rng.shuffle(parts)
        for index, part in enumerate(parts):
            for _ in range(2):
                connection = connect(rng, pick(rng, sources + parts[:index]), part, True)
            if rng.random() < 0.2:
                nengo.Probe(connection, "output")
            if recurrent and rng.random() < 0.4:
                connect(rng, pick(rng, parts[index:]), part, False, 0.3)
            nengo.Probe(part, synapse=pick(rng, (0.02, nengo.Alpha(0.01))), sample_every=pick(rng, (None, 0.0025)))
            has_neurons = isinstance(part, nengo.Ensemble) and not isinstance(part.neuron_type, nengo.Direct)
            if has_neurons and rng.random() < 0.3:
                nengo.Probe(part.neurons[1::2], pick(rng, (*part.neurons.probeable, "input")))
        add_learning(rng, sources[1], pick(rng, neuron_types))
    return network
