"""Whole networks: against NEST, across thread counts, and at the highest rate."""

import functools

import numpy as np
import pytest
from nest_peer import in_nest
from pynn_traces import DT, fresh_nest, random_trains, sources, spike_steps, steps_of, trace, within

import isocortex.pynn as sim

EXCITATORY, INHIBITORY, DURATION, SETTLED = 400, 100, 1100.0, 1000
JUMP, DRIVE, DELAY = 0.4, 2500.0, 1.5
CELL = {"tau_m": 20.0, "tau_refrac": 2.0, "v_rest": 0.0, "v_reset": 10.0, "v_thresh": 20.0}


def statistics(trains):
    """The mean rate, coefficient of variation of intervals, and correlation of counts in 5 ms."""
    trains = [train[train > SETTLED] for train in map(np.asarray, trains)]
    intervals = [np.diff(train) for train in trains if len(train) > 3]
    counts = np.array([np.histogram(train, np.arange(SETTLED, DURATION / DT + 1, 50))[0] for train in trains])
    correlations = np.corrcoef(counts[counts.any(axis=1)])
    return (
        counts.mean() * 200,
        np.mean([each.std() / each.mean() for each in intervals]),
        correlations[np.triu_indices_from(correlations, 1)].mean(),
    )


def balanced(seed, dtype):
    sim.setup(timestep=DT, dtype=dtype, rng_seed=seed)
    cells = sim.Population(EXCITATORY + INHIBITORY, sim.IF_curr_delta(**CELL), initial_values={"v": 0.0})
    drive, rng = sim.Population(cells.size, sim.SpikeSourcePoisson(rate=DRIVE)), sim.NumpyRNG(seed)
    sim.Projection(drive, cells, sim.OneToOneConnector(), sim.StaticSynapse(weight=JUMP, delay=DELAY))
    for pre, weight, receptor in (
        (cells[:EXCITATORY], JUMP, "excitatory"),
        (cells[EXCITATORY:], -5 * JUMP, "inhibitory"),
    ):
        connector = sim.FixedNumberPreConnector(pre.size // 10, with_replacement=True, rng=rng)
        sim.Projection(pre, cells, connector, sim.StaticSynapse(weight=weight, delay=DELAY), receptor_type=receptor)
    cells.record("spikes")
    sim.run(DURATION)
    return statistics(spike_steps(cells))


@functools.cache
@in_nest
def balanced_in_nest(seed):
    """In NEST's own terms, which build it many times faster than pyNN.nest."""
    nest = fresh_nest(seed)
    parameters = {"tau_m": 20.0, "t_ref": 2.0, "E_L": 0.0, "V_reset": 10.0, "V_th": 20.0, "V_m": 0.0}
    cells, recorder = nest.Create("iaf_psc_delta", EXCITATORY + INHIBITORY, parameters), nest.Create("spike_recorder")
    drive = nest.Create("poisson_generator", params={"rate": DRIVE})
    nest.Connect(drive, cells, syn_spec={"weight": JUMP, "delay": DELAY})
    for pre, weight in ((cells[:EXCITATORY], JUMP), (cells[EXCITATORY:], -5 * JUMP)):
        rule = {"rule": "fixed_indegree", "indegree": len(pre) // 10}
        nest.Connect(pre, cells, rule, {"weight": weight, "delay": DELAY})
    nest.Connect(cells, recorder)
    nest.Simulate(DURATION)
    steps, senders = steps_of(recorder.events["times"]), np.asarray(recorder.events["senders"])
    return statistics([steps[senders == cell] for cell in cells.tolist()])


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_a_balanced_network_lies_within_nests_spread(dtype):
    seeds = range(1, 9)
    ours, theirs = np.array([balanced(seed, dtype) for seed in seeds]), np.array(list(map(balanced_in_nest, seeds)))
    for name, each in (("ours", ours), ("NEST", theirs)):
        print(name, each.mean(axis=0).round(4), "±", each.std(axis=0, ddof=1).round(4))
    assert (theirs.min(axis=0) < ours.mean(axis=0)).all()
    assert (ours.mean(axis=0) < theirs.max(axis=0)).all()
    error = np.sqrt((ours.var(axis=0, ddof=1) + theirs.var(axis=0, ddof=1)) / len(seeds))
    within("standard errors", (ours.mean(axis=0) - theirs.mean(axis=0)) / error, 3)


def everything(threads, dtype):
    sim.setup(timestep=DT, dtype=dtype, threads=threads)
    rng = sim.NumpyRNG(1)

    def uniform(low, high):
        return sim.RandomDistribution("uniform", (low, high), rng=rng)

    def connect(pre, post, synapse, receptor="excitatory", count=10):
        connector = sim.FixedNumberPreConnector(count, rng=rng)
        return sim.Projection(pre, post, connector, synapse, receptor_type=receptor)

    def stdp(timing, share):
        bounds = (
            sim.MultiplicativeWeightDependence
            if isinstance(timing, sim.SpikePairRule)
            else sim.AdditiveWeightDependence
        )
        return sim.STDPMechanism(timing, bounds(0.0, 0.004), None, share, weight=0.002, delay=uniform(0.1, 3))

    main = sim.Population(1500, sim.IF_cond_exp(tau_refrac=2.0, i_offset=0.4), initial_values={"v": uniform(-65, -50)})
    others = [
        sim.Population(203, sim.EIF_cond_exp_isfa_ista(i_offset=uniform(0.4, 0.9))),
        sim.Population(101, sim.HH_cond_exp(i_offset=uniform(0, 0.2))),
        sim.Population(307, sim.GIF_cond_exp(i_offset=1.0)),
    ]
    inputs = [
        sources(sim, random_trains(0, 40, 10, 150)),
        sim.Population(500, sim.SpikeSourcePoisson(rate=40.0)),
        sim.Population(40, sim.SpikeSourcePoissonRefractory(rate=40.0, tau_refrac=5.0)),
        sim.Population(40, sim.SpikeSourceGamma(alpha=2.0, beta=80.0)),
        sim.Population(40, sim.SpikeSourceInhGamma(a=[2.0, 3.0], b=[0.02, 0.01], tbins=[0.0, 70.0])),
    ]
    drive = sim.Population(main.size, sim.SpikeSourcePoisson(rate=1000.0))
    sim.Projection(drive, main, sim.OneToOneConnector(), sim.StaticSynapse(weight=0.001, delay=0.5))
    for pre in inputs + others:
        connect(pre, main, sim.StaticSynapse(weight=uniform(0, 0.001), delay=uniform(0.1, 20)))
    for post in others:
        connect(main, post, sim.StaticSynapse(weight=0.001, delay=DT))
    connect(main, main, sim.StaticSynapse(weight=uniform(0, 0.01), delay=1.0), "inhibitory", 100)
    synapses = [
        sim.TsodyksMarkramSynapse(weight=0.002, delay=uniform(0.1, 3)),
        sim.SimpleStochasticSynapse(weight=0.002),
        sim.StochasticTsodyksMarkramSynapse(weight=0.002),
        sim.MultiQuantalSynapse(weight=0.001, n=3),
        *(stdp(sim.SpikePairRule(), share) for share in (0.0, 0.5, 1.0)),
        stdp(sim.Vogels2011Rule(eta=1e-4), 1.0),
        sim.CompensatorySynapse("post", weight=0.001, w_max=0.004),
        sim.ShortTermPotentiationSynapse(weight=0.001, increment=0.001, w_max=0.004),
    ]
    plastic = [connect(main, main, synapse) for synapse in synapses]
    plastic.append(connect(main, others[2], sim.CompensatorySynapse("pre", weight=0.001, w_max=0.004)))
    connect(main, main, sim.ElectricalSynapse(weight=0.002), count=2)
    main.inject(sim.NoisyCurrentSource(mean=0.0, stdev=0.5, dt=0.5))
    main[::3].inject(sim.ACSource(amplitude=0.2, frequency=30.0))
    for cells in (main, *others, *inputs):
        cells.record("spikes")
    for cells in (main, *others):
        cells.record("v", sampling_interval=10.0)
    sim.run(150.0)
    assert sim.simulator.state.engine.machine.team.size == threads
    values = [trace(cells) for cells in (main, *others)]
    values += [np.array(each.get("weight", format="list", with_address=False)) for each in plastic[4:]]
    return [spike_steps(cells) for cells in (main, *others, *inputs)], values


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_the_thread_count_changes_nothing(dtype, every_thread):
    spikes, values = everything(1, dtype)
    assert all(sum(map(len, trains)) > 100 for trains in spikes)
    for threads in (2, 3):
        other_spikes, other_values = everything(threads, dtype)
        assert other_spikes == spikes
        for one, other in zip(values, other_values, strict=True):
            np.testing.assert_array_equal(one, other)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("plastic", [False, True])
def test_no_spike_is_dropped_when_every_cell_fires_at_every_step(plastic, threads, every_thread):
    sim.setup(timestep=DT, dtype="float64", threads=threads)
    count, steps = 2001, 1200
    cells = sim.Population(count, sim.IF_curr_delta(i_offset=1000.0, tau_refrac=0.0))
    sums = sim.Population(5, sim.IF_curr_delta(tau_m=1e30, v_rest=0.0, v_thresh=1e5), initial_values={"v": 0.0})
    given = {"weight": 2.0**-10, "delay": np.tile([0.1, 0.2, 1.0, 7.0, 50.0], (count, 1))}
    synapse = sim.SimpleStochasticSynapse(p=1.0, **given) if plastic else sim.StaticSynapse(**given)
    sim.Projection(cells, sums, sim.AllToAllConnector(), synapse)
    cells.record("spikes")
    sums.record("v")
    sim.run(steps * DT)
    assert set(cells.get_spike_counts().values()) == {steps}
    expected = np.maximum(np.arange(steps + 1)[:, None] - [1, 2, 10, 70, 500], 0) * count * 2.0**-10
    within("mV", trace(sums) - expected, 1e-12)
