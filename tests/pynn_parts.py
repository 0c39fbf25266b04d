"""Small networks whose behaviour can be worked out without the engine."""

import numpy as np

import isocortex.pynn as sim


def counters(size, **options):
    """Cells that never leak or fire, so that `v` is the sum of the weights that have arrived."""
    kind = sim.IF_curr_delta(v_rest=0.0, v_reset=0.0, v_thresh=1e12, tau_m=1e15)
    cells = sim.Population(size, kind, initial_values={"v": 0.0}, **options)
    cells.record("v")
    return cells


def sources(trains, **options):
    return sim.Population(len(trains), sim.SpikeSourceArray(spike_times=[list(t) for t in trains]), **options)


def trace(cells, name="v", segment=-1):
    return cells.get_data(name).segments[segment].analogsignals[0].magnitude


def trains(cells, segment=-1):
    return [train.magnitude.tolist() for train in cells.get_data("spikes").segments[segment].spiketrains]


def arrivals(synapses, spike_steps, size, steps):
    """What counters hold at each step, for (source, target, weight, delay in steps) and each source's spikes."""
    added = np.zeros((steps + 1, size))
    for source, target, weight, delay in synapses:
        for step in spike_steps[source]:
            if step + round(delay) <= steps:
                added[step + round(delay), target] += weight
    return added.cumsum(axis=0)


def some_of(cells, rng):
    """The population, or a view of it of a random kind."""
    size = cells.size
    return [
        lambda: cells,
        lambda: cells[1::2],
        lambda: cells[::-1],
        lambda: cells[::-1][1:][::2],
        lambda: cells[rng.permutation(size)[: size // 2]],
        lambda: cells[[-1, 0, 2]],
    ][rng.integers(6)]()


def stdp(**options):
    timing = sim.SpikePairRule(tau_plus=20.0, tau_minus=20.0, A_plus=0.05, A_minus=0.055)
    return sim.STDPMechanism(timing, sim.AdditiveWeightDependence(w_min=0.0, w_max=0.02), **options)


def busy_network(size=40, **options):
    """Has every kind of state: noise, delays, plasticity and each kind of spike source."""
    sim.setup(**options)
    rng = np.random.default_rng(0)

    def listed(rows, columns, weight, count):
        pairs = rng.integers(rows, size=count), rng.integers(columns, size=count)
        return sim.FromListConnector(np.column_stack([*pairs, weight * rng.random(count), rng.uniform(0.2, 6, count)]))

    cells = sim.Population(size, sim.IF_cond_exp(i_offset=0.6, tau_refrac=2.0), label="cells")
    cells.initialize(v=rng.uniform(-65, -50, size))
    noise = sim.Population(size, sim.SpikeSourcePoisson(rate=200.0), label="noise")
    regular = sim.Population(5, sim.SpikeSourceGamma(alpha=3, beta=300.0), label="regular")
    given = sources([[5.0, 29.5, 55.0], [12.0]], label="given")
    sim.Projection(noise, cells, sim.OneToOneConnector(), sim.StaticSynapse(weight=0.01, delay=1.0))
    static = sim.Projection(regular + given, cells, listed(7, size, 0.02, size), receptor_type="excitatory")
    plastic = sim.Projection(cells, cells, listed(size, size, 0.01, 5 * size), stdp(), receptor_type="excitatory")
    tsodyks = sim.TsodyksMarkramSynapse(tau_facil=20.0)
    sim.Projection(cells, cells, listed(size, size, 0.02, size), tsodyks, receptor_type="inhibitory")
    current = sim.NoisyCurrentSource(mean=0.1, stdev=0.3, dt=0.5)
    current.inject_into(cells[::2])
    cells.record("spikes")
    cells[:3].record("v")
    return {
        "cells": cells,
        "noise": noise,
        "regular": regular,
        "given": given,
        "static": static,
        "plastic": plastic,
        "current": current,
    }


def outcome(network):
    weights = network["plastic"].get("weight", "list")
    return trains(network["cells"]), trace(network["cells"]).tolist(), weights
