"""Small models that reach every GPU kernel. Each takes a device and a precision, and gives arrays to compare.

Run as a script with some of their names, it compares the GPU with the CPU.
"""

import signal
import sys
import tempfile
import warnings
from pathlib import Path

import nengo
import numpy as np
import pytest
from pynn_parts import busy_network, sources, stdp, trace
from random_networks import RATE_TYPES, SPIKING_TYPES
from scipy import sparse

import isocortex.pynn as sim
from isocortex.engine.cuda.machine import CudaMachine
from isocortex.errors import DivergedError
from isocortex.nengo import Simulator

RANDOM_TYPES = nengo.PoissonSpiking(nengo.LIFRate()), nengo.StochasticSpiking(nengo.Tanh())


def run_nengo(network, steps, **options):
    with Simulator(network, **options) as simulator:
        simulator.run_steps(steps - 1)
        simulator.step()
    return [simulator.data[probe] for probe in network.all_probes]


def neuron_types(**options):
    with nengo.Network(seed=0) as network:
        stimulus = nengo.Node(nengo.processes.WhiteSignal(0.1, 50, seed=1, default_size_out=2))
        for kind in (*RATE_TYPES, *SPIKING_TYPES, *RANDOM_TYPES, nengo.Izhikevich()):
            ensemble = nengo.Ensemble(6, 2, neuron_type=kind)
            nengo.Connection(stimulus, ensemble, synapse=None)
            nengo.Probe(ensemble, synapse=0.01)
            nengo.Probe(ensemble.neurons)
    return run_nengo(network, 12, **options)


def transforms(**options):
    rng = np.random.default_rng(0)
    with nengo.Network(seed=0) as network:
        image = nengo.Node(nengo.processes.PresentInput(rng.uniform(-1, 1, (400, 72)), 0.002))
        array, large = nengo.networks.EnsembleArray(9, 35), nengo.Ensemble(1030, 1, n_eval_points=1100)
        layer = nengo.Ensemble(48, 1, noise=nengo.processes.WhiteNoise(nengo.dists.Gaussian(0, 0.01)))
        nengo.Connection(image, array.input, transform=rng.normal(0, 0.2, (35, 72)), synapse=None)
        nengo.Connection(image, layer.neurons, transform=nengo.Convolution(3, (6, 6, 2)), synapse=nengo.Alpha(0.002))
        nengo.Connection(image[0], large, synapse=None)
        nengo.Connection(image[1], array.add_neuron_input(), transform=np.full((315, 1), -0.3))
        scattered = nengo.Node(size_in=40)
        matrix = sparse.random(40, 1030, 0.02, "csr", rng=rng)
        nengo.Connection(large.neurons, scattered, transform=nengo.Sparse(matrix.shape, init=matrix), synapse=None)
        for target in (array.output, scattered, large):
            nengo.Probe(target, synapse=0.005, sample_every=0.0015)
        nengo.Probe(layer.neurons, "voltage")
    return run_nengo(network, 5, **options)


def learning(**options):
    results = []
    for rule in (nengo.PES(1e-2), nengo.RLS(), nengo.Oja(1e-7), nengo.Voja(0.1)):
        with nengo.Network(seed=0) as network:
            pre, post = (nengo.Ensemble(size, 2, neuron_type=nengo.LIFRate()) for size in (9, 5))
            nengo.Connection(nengo.Node([0.5, -0.3]), pre)
            solver = nengo.solvers.LstsqL2(weights=isinstance(rule, nengo.Oja))
            learned = nengo.Connection(pre, post, solver=solver, learning_rule_type=rule)
            if isinstance(rule, nengo.PES | nengo.RLS):
                nengo.Connection(post, learned.learning_rule)
            nengo.Probe(post)
            nengo.Probe(learned, "weights", sample_every=0.002)
        results += run_nengo(network, 8, **options)
    return results


def _looped(function):
    with nengo.Network(seed=0) as network:
        network.cue, network.ensemble = nengo.Node([0.3]), nengo.Ensemble(10, 1, neuron_type=nengo.LIFRate())
        node, after = nengo.Node(function, size_in=1, size_out=1), nengo.Node(lambda t, x: x + t, size_in=1)
        nengo.Connection(network.cue, network.ensemble)
        nengo.Connection(network.ensemble, node, synapse=None)
        nengo.Connection(node, after, synapse=None)
        nengo.Connection(after, network.ensemble)
        network.probe = nengo.Probe(after)
    return network


def python_nodes(**options):
    results = run_nengo(_looped(lambda t, x: np.sin(x)), 6, **options)
    stops = {
        ZeroDivisionError: lambda t, x: 1 / (t < 0.0035),
        nengo.exceptions.SimulationError: lambda t, x: x if t < 0.0035 else np.nan,
        KeyboardInterrupt: lambda t, x: (t > 0.0025 and signal.raise_signal(signal.SIGINT)) or 0.1,
    }
    for error, function in stops.items():
        network = _looped(function)
        with Simulator(network, **options) as simulator, pytest.raises(error):
            simulator.run_steps(7)
        assert simulator.n_steps == 3
        results.append(simulator.data[network.probe])
    return results


def nengo_state(**options):
    """Checkpoints pass between devices, and signals can be read and written between steps."""
    network = _looped(lambda t, x: 0.5 * x)
    with network:
        spiking = nengo.Ensemble(8, 1)
        nengo.Connection(network.cue, spiking)
        probe = nengo.Probe(spiking, synapse=0.01)
    with tempfile.TemporaryDirectory() as folder, Simulator(network, **options) as simulator:
        voltage = simulator.signals[simulator.model.sig[spiking.neurons]["voltage"]]
        simulator.run_steps(3)
        voltage[:4] = 0.95
        simulator.run_steps(2)
        results = [voltage.copy(), simulator.sweep(0.003, inputs={network.cue: [0.1, 0.9]})[1][probe]]
        simulator.save_checkpoint(path := Path(folder, "saved.npz"))
        simulator.reset()
        simulator.load_checkpoint(path)
        simulator.run_steps(3)
        with Simulator.from_checkpoint(network, path) as on_the_cpu:
            on_the_cpu.run_steps(3)
        return [*results, simulator.data[probe], on_the_cpu.data[probe]]


def overflow(**options):
    with nengo.Network() as network:
        node = nengo.Node(size_in=1)
        nengo.Connection(nengo.Node([1.0]), node)
        nengo.Connection(node, node, transform=1e100)
        probe = nengo.Probe(node)
    with Simulator(network, **options) as simulator, pytest.raises(nengo.exceptions.SimulationError, match=r"0\.005 s"):
        simulator.run_steps(7)
    return [np.log1p(simulator.data[probe])]


def spikes(cells):
    return np.column_stack(cells.get_spikes())


CELL_TYPES = (
    *(sim.IF_curr_exp, sim.IF_curr_alpha, sim.IF_curr_delta, sim.IF_cond_exp, sim.IF_cond_alpha),
    *(sim.IF_cond_exp_gsfa_grr, sim.EIF_cond_exp_isfa_ista, sim.HH_cond_exp, sim.GIF_cond_exp, sim.Izhikevich),
)


def cell_types(**options):
    sim.setup(**options)
    given, populations = sources([[0.1, 0.1, 0.9], [0.3]]), []
    for kind in CELL_TYPES:
        cells = sim.Population(2, kind(i_offset=np.array([20.0, 30.0]) / (100 if kind is sim.Izhikevich else 1)))
        sim.Projection(given, cells, sim.OneToOneConnector(), sim.StaticSynapse(weight=0.05))
        cells.record(["spikes", "v"])
        populations.append(cells)
    sim.run(1.6)
    assert all(len(spikes(cells)) for cells in populations)
    return [each(cells) for cells in populations for each in (spikes, trace)]


def synapse_types(**options):
    sim.setup(**options)
    rng = np.random.default_rng(0)
    drive = sim.Population(8, sim.SpikeSourcePoisson(rate=np.linspace(2e3, 2e4, 8), start=np.arange(8) * 0.1))
    cells = sim.Population(8, sim.IF_curr_exp(i_offset=np.linspace(25, 60, 8)))
    pairs = np.column_stack([rng.integers(8, size=(14, 2)), rng.uniform(0.005, 0.02, 14), rng.integers(1, 4, 14) * 0.1])
    vogels = sim.STDPMechanism(sim.Vogels2011Rule(eta=1e-3), sim.AdditiveWeightDependence(w_min=0.0, w_max=0.05))
    kinds = [
        *(sim.StaticSynapse(), stdp(), vogels, sim.TsodyksMarkramSynapse(), sim.SimpleStochasticSynapse(p=0.5)),
        *(sim.MultiQuantalSynapse(n=3, tau_rec=1.0), sim.ShortTermPotentiationSynapse()),
        *(sim.CompensatorySynapse(side, w_max=0.02) for side in ("pre", "post")),
    ]
    connector = sim.FromListConnector(np.vstack([pairs, pairs[:2]]))
    projections = [sim.Projection(drive, cells, connector, kind, receptor_type="excitatory") for kind in kinds]
    sim.Projection(drive, cells, sim.OneToOneConnector(), sim.StaticSynapse(weight=0.1, delay=0.3))
    sim.Projection(cells, cells, sim.ConvolutionConnector(rng.normal(size=(2, 2, 2, 2)), (2, 2), padding="same"))
    sim.Projection(cells[:4], cells[4:], sim.OneToOneConnector(), sim.ElectricalSynapse(weight=0.1))
    cells.record(["spikes", "v"])
    drive.record("spikes")
    sim.run(1.5)
    return [spikes(cells), spikes(drive), trace(cells), *(np.array(p.get("weight", "list")) for p in projections)]


def quadratic(cell, dt, t):
    if cell.v > 50:
        raise ValueError
    cell.v += dt * (cell.v**2 + cell.bias + cell.current + np.sin(t)) + cell.excitatory
    if cell.v < 3.0:
        return False
    cell.v = -1.0
    return True


def on_pre(synapse, t):
    synapse.last = t
    return 2 * synapse.weight


def on_post(synapse, t):
    synapse.weight += 0.01 * np.exp(synapse.last - t)


def own_types(**options):
    sim.setup(**options)
    cells = sim.Population(3, sim.cell_type(quadratic, {"bias": 1.0}, {"v": 0.0})(bias=[8.0, 12.0, 20.0]))
    rule = sim.synapse_type(on_pre, on_post, state={"last": -1e9})
    projection = sim.Projection(cells, cells, sim.AllToAllConnector(), rule(weight=0.1))
    cells.record(["spikes", "v"])
    sim.run(1.0)
    results = [spikes(cells), trace(cells), projection.get("weight", "array")]
    cells[1:2].initialize(v=60.0)
    with pytest.raises(DivergedError, match=r"0\.0011 s"):
        sim.run(1.0)
    return results


def pynn_state(**options):
    """Changes between runs, a rebuild, and checkpoints that pass between devices."""

    def build(**others):
        network = busy_network(6, **options | others)
        network["cells"].set(i_offset=np.linspace(10, 20, 6), tau_refrac=0.1)
        network["noise"].set(rate=5000.0)
        network["given"].set(spike_times=[[0.2, 1.2], [0.5]])
        return network

    network = build()
    sim.run(0.8)
    network["static"].set(weight=0.5)
    network["cells"][:2].initialize(v=-52.0)
    sim.run(0.4)
    network["cells"][3:].record("v")
    sim.run(0.4)
    results = []
    with tempfile.TemporaryDirectory() as folder:
        sim.save_checkpoint(path := Path(folder, "saved.npz"))
        for device in (options["device"], "cpu"):
            network = build(device=device)
            sim.load_checkpoint(path)
            sim.run(1.0)
            results += [spikes(network["cells"]), np.nan_to_num(trace(network["cells"]))]
    return results


MODELS = neuron_types, transforms, learning, python_nodes, nengo_state, overflow
MODELS += cell_types, synapse_types, own_types, pynn_state
# Relative to each array's largest value.
TOLERANCES = {"float64": 1e-10, "float32": 2e-4}


def compare(model, dtype):
    found, expected = (model(device=device, dtype=dtype) for device in ("cuda", "cpu"))
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=TOLERANCES[dtype] * np.abs(theirs).max())
    assert sum(np.ptp(values) > 0 for values in expected) > 0.8 * len(expected)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    nengo.rc["progress"]["progress_bar"] = nengo.rc["decoder_cache"]["enabled"] = "False"
    # Logs then fill, so that runs must pause for them.
    CudaMachine.log_room = 8
    for name in sys.argv[1:]:
        for dtype in TOLERANCES:
            compare(globals()[name], dtype)
