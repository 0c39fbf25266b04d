"""PyNN scripts whose results must not depend on the number of ranks."""

import pickle

import numpy as np
import pytest
from pyNN import errors
from pyNN.parameters import LazyArray
from pynn_parts import busy_network, outcome, sources, stdp, trace, trains

import isocortex.pynn as sim
from isocortex.engine.programs import network as layout
from isocortex.errors import FileError

SIZE = 600
# Even these small networks are then shared among threads.
layout.LEAST_NANOSECONDS_PER_LANE = 1


def uniform(low, high, seed=1):
    return sim.RandomDistribution("uniform", (low, high), rng=sim.NumpyRNG(seed))


def seeded(seed=2):
    return {"rng": sim.NumpyRNG(seed)}


def driven(size, kind=None, **options):
    cells = sim.Population(size, kind or sim.IF_cond_exp(i_offset=uniform(0.7, 1.2), tau_refrac=2.0), **options)
    cells.initialize(v=uniform(-65, -50, 5))
    cells.record("spikes")
    return cells


def connectors(folder):
    """Also shows that a rank holds only its share."""
    sim.setup()
    a, b = driven(1300), driven(90)
    rng = np.random.default_rng(0)
    kinds = [
        sim.AllToAllConnector(allow_self_connections=False),
        sim.OneToOneConnector(),
        sim.FixedProbabilityConnector(0.02, allow_self_connections=False, **seeded()),
        sim.DistanceDependentProbabilityConnector("exp(-d / 9)", **seeded()),
        sim.FixedNumberPreConnector(7, **seeded()),
        sim.FixedNumberPostConnector(7, **seeded()),
        sim.FixedTotalNumberConnector(5000, allow_self_connections=False, **seeded()),
        sim.FixedTotalNumberConnector(500, with_replacement=False, **seeded()),
        sim.SmallWorldConnector(3, 0.2, **seeded()),
        sim.FromListConnector(rng.integers(40, size=(30, 2))),
    ]
    listed = []
    for pre, post in ((a[:100], a), (a[::-7], a[::-1][::2] + b)):
        for kind in kinds:
            synapse = sim.StaticSynapse(weight=LazyArray(uniform(0, 1e-4)) * 2.0, delay=uniform(0.5, 3))
            projection = sim.Projection(pre, post, kind, synapse, receptor_type="excitatory")
            own = projection.get("weight", "list", gather=False)
            assert len(own) == len(projection) == projection.size(gather=False)
            owned = np.concatenate([piece.owned for piece in getattr(post, "populations", [post])])
            assert all(owned[target] for _, target, _ in own)
            listed.append((projection.size(), projection.get(["weight", "delay"], "list")))
    sim.run(30)
    return listed, trains(a), trains(b)


def balanced(folder):
    """Chaotic, so that one changed bit shows. It has dense rows, a folded drive and delays of many steps."""
    results = []
    for dtype, delay, threads in (("float32", 1.5, 2), ("float64", uniform(0.8, 2), 1)):
        sim.setup(dtype=dtype, threads=threads)
        cells = driven(1500, sim.IF_curr_delta(v_thresh=-50.0, tau_refrac=2.0))
        drive = sim.Population(1500, sim.SpikeSourcePoisson(rate=9000.0))
        sim.Projection(drive, cells, sim.OneToOneConnector(), sim.StaticSynapse(weight=uniform(0.1, 0.2), delay=0.3))
        for pre, weight, receptor in ((cells[:1200], 0.2, "excitatory"), (cells[1200:], -1.0, "inhibitory")):
            synapse = sim.StaticSynapse(weight=weight, delay=delay)
            sim.Projection(pre, cells, sim.FixedProbabilityConnector(0.1, **seeded()), synapse, receptor_type=receptor)
        cells[::97].record("v", sampling_interval=0.5)
        for duration in (0.7, 33.1, 700):
            sim.run(duration)
        results.append((trains(cells), trace(cells).tolist(), cells.get_spike_counts()))
    return results


def every_kind(folder):
    network = busy_network(SIZE, threads=2)
    cells = network["cells"]
    adaptive = driven(300, sim.EIF_cond_exp_isfa_ista(i_offset=uniform(0.5, 3), tau_refrac=0.0))
    maps, few = driven(392), driven(20)
    random = sim.FixedTotalNumberConnector(6000, **seeded())
    projections = [
        sim.Projection(cells, adaptive, random, sim.SimpleStochasticSynapse(weight=0.004, p=0.5)),
        sim.Projection(network["noise"], adaptive, random, sim.MultiQuantalSynapse(weight=0.002, n=3, delay=0.4)),
        sim.Projection(adaptive, cells, random, sim.CompensatorySynapse(weight=0.001, w_max=0.004, total_weight=3)),
        sim.Projection(adaptive, few, random, sim.CompensatorySynapse("pre", weight=1e-4, w_max=0.004)),
        sim.Projection(adaptive, cells[:9], random, stdp(weight=1e-5, delay=uniform(0.3, 1))),
        sim.Projection(
            cells, adaptive, sim.FixedNumberPreConnector(2, **seeded()), sim.ElectricalSynapse(weight=0.002)
        ),
    ]
    kernel = np.random.default_rng(1).normal(0, 0.01, (3, 3, 2, 2))
    sim.Projection(maps, maps, sim.ConvolutionConnector(kernel, (14, 14), padding="same"), sim.StaticSynapse(delay=0.5))
    (cells[100:500:9] + adaptive[::40]).record("v")
    (network["noise"] + network["regular"]).record("spikes")
    sim.run(60)
    recorded = [trains(each) for each in (adaptive, maps, few, network["noise"], network["regular"])]
    return outcome(network), recorded, trace(adaptive).tolist(), [each.get("weight", "list") for each in projections]


def changes(folder):
    network = busy_network(SIZE)
    cells, static, plastic = network["cells"], network["static"], network["plastic"]
    seen = []
    for _ in range(5):
        now = sim.get_current_time()
        sim.run(2.3)
        seen.append([each.tolist() for each in cells.get_spikes(after=now)])
        network["noise"].set(rate=100.0 + len(seen[-1][0]))
    static.set(weight=uniform(0, 0.03), delay=uniform(0.1, 9))
    plastic.set(weight=np.linspace(0, 0.01, plastic.size()), delay=2.0)
    for connection in static:
        connection.weight *= 1 + connection.postsynaptic_index % 2
    cells[300:].record("gsyn_exc")
    sim.run(20)
    sim.Projection(sources([[35.0]]), cells, sim.AllToAllConnector(), sim.StaticSynapse(weight=0.1))
    sim.run(20)
    first = outcome(network), static.get(["weight", "delay"], "list"), sim.get_min_delay(), sim.get_max_delay()
    conductances = np.nan_to_num(trace(cells, "gsyn_exc"), nan=-1).tolist()
    sim.reset()
    swept = [trial[cells].spiketrains.multiplexed[1].magnitude.tolist() for trial in sim.sweep(15, seeds=[1, 2])]
    sim.run(10)
    own = cells.get_data(gather=False).segments
    for segment in own:
        assert [train.annotations["source_index"] for train in segment.spiketrains] == list(np.flatnonzero(cells.owned))
    return seen, first, conductances, swept, outcome(network), trains(cells, 0)


def files(folder):
    """What rank 0 writes, every rank can read at once. A function of distance may draw random numbers."""
    sim.setup()
    np.random.seed(1)
    populations = [driven(size) for size in (1300, 5, 200, 9, 300)]
    cells, synapse = (
        populations[0],
        sim.StaticSynapse(weight=lambda d: 1e-3 * np.random.rand(len(d)), delay="1 + d / 500"),
    )
    sim.Projection(cells, cells, sim.FixedNumberPreConnector(20, **seeded()), synapse).save(
        "all", str(folder / "saved")
    )
    loaded = sim.Projection(cells, cells, sim.FromFileConnector(str(folder / "saved")))
    sim.run(40)
    sim.reset()
    found = [loaded.get("weight", "list"), np.random.rand()]
    sim.run(40)
    for each in (cells, sim.Assembly(*populations)):
        each.write_data(path := folder / f"{each.size}.pkl")
        found += [each.mean_spike_count(), len(pickle.loads(path.read_bytes()).segments[1].spiketrains)]
    return found


def refusals(folder):
    """A mistake that only one rank can see is raised on all, and the script goes on."""
    sim.setup()
    cells = driven(1300)
    weights = np.full((1, 1300), 0.1)
    weights[0, -1] = -1
    with pytest.raises(errors.ConnectionError, match="positive"):
        sim.Projection(cells[:1], cells, sim.AllToAllConnector(), sim.StaticSynapse(weight=weights), None, "excitatory")
    projection = sim.Projection(cells[:1], cells, sim.AllToAllConnector(), sim.StaticSynapse(weight=0.1))
    with pytest.raises(errors.ConnectionError, match="positive"):
        projection.set(weight=weights)
    with pytest.raises(FileError, match="missing"):
        sim.load_checkpoint(folder / "missing.npz")
    sim.run(20)
    return trains(cells)


def unseeded(folder):
    """Differs from job to job, but not from rank to rank."""
    sim.setup()
    cells = sim.Population(SIZE, sim.IF_cond_exp(i_offset=sim.RandomDistribution("uniform", (0.8, 2))))
    cells.initialize(v=np.random.uniform(-65, -50, SIZE))
    cells.sample(50).record("spikes")
    sim.run(50)
    return cells.get("i_offset").tolist(), trains(cells)


def _resumable():
    network = busy_network(SIZE)
    rule = sim.CompensatorySynapse(weight=0.001, w_max=0.004, total_weight=3)
    sim.Projection(network["cells"], network["cells"][:200], sim.FixedTotalNumberConnector(3000, **seeded()), rule)
    network["cells"][::50].record("v")
    return network


def save(folder):
    network = _resumable()
    sim.run(12)
    network["static"].set(weight=uniform(0, 0.03))
    sim.run(19.3)
    sim.save_checkpoint(folder.parent / f"saved-{sim.num_processes()}.npz")
    sim.run(30)
    return outcome(network)


def resume(folder):
    results = []
    for path in sorted(folder.parent.glob("saved-*.npz")):
        network = _resumable()
        sim.load_checkpoint(path)
        sim.run(30)
        results.append(outcome(network))
    return results
