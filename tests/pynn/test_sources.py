"""Spike sources against their laws, and current sources against NEST and closed forms."""

import numpy as np
import pytest
from nest_peer import on_pynn_nest
from pynn_traces import DT, sources, spike_steps, trace, within
from scipy import stats

import isocortex.pynn as sim


def emitted(cell, count, duration, dtype="float64"):
    sim.setup(timestep=DT, dtype=dtype)
    cells = sim.Population(count, cell)
    cells.record("spikes")
    sim.run(duration)
    return [np.array(train, int) for train in spike_steps(cells)]


def test_given_spikes_move_up_to_the_grid_and_none_is_lost():
    times = [[0.1, 0.3, 0.31, 0.39, 0.4, 102.4, 102.5, 204.8], [], [0.01, 299.99, 300.01]]
    trains = emitted(sim.SpikeSourceArray(spike_times=times), 3, 300.0)
    assert [train.tolist() for train in trains] == [[1, 3, 4, 4, 4, 1024, 1025, 2048], [], [1, 3000]]


def test_spikes_in_one_step_each_deliver_their_weight():
    sim.setup(timestep=DT)
    cell = sim.Population(1, sim.IF_curr_delta())
    synapse = sim.StaticSynapse(weight=1.0, delay=DT)
    sim.Projection(sources(sim, [[1.01, 1.02, 1.1]]), cell, sim.OneToOneConnector(), synapse)
    cell.record("v")
    sim.run(2.0)
    assert trace(cell)[11:13, 0].tolist() == [-65, -62]


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize(("rate", "duration"), [(20.0, 5000.0), (8000.0, 200.0), (1e6, 20.0)])
def test_poisson_counts_in_a_step_are_poisson(rate, duration, dtype):
    steps, mean = round(duration / DT), rate * DT * 1e-3
    trains = emitted(sim.SpikeSourcePoisson(rate=rate), 50, duration, dtype)
    counts = np.array([np.bincount(train - 1, minlength=steps) for train in trains])
    within("standard errors of the rate", (counts.mean() - mean) / np.sqrt(mean / counts.size), 3.5)
    values = np.arange(counts.max() + 1)
    observed = np.bincount(counts.ravel()).cumsum() / counts.size
    within("Kolmogorov statistic", (observed - stats.poisson.cdf(values, mean)) * np.sqrt(counts.size), 1.7)
    for one, other in ((counts[1:], counts[:-1]), (counts[:, 1:], counts[:, :-1])):
        within("standard errors of correlation", np.corrcoef(one.ravel(), other.ravel())[0, 1] * one.size**0.5, 3.5)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_each_poisson_source_has_its_own_rate(dtype):
    rates = np.append(np.geomspace(1, 20_000, 36), 0)
    counts = np.array(list(map(len, emitted(sim.SpikeSourcePoisson(rate=rates), 37, 4000.0, dtype))))
    assert counts[-1] == 0
    within("standard errors", (counts - 4 * rates)[:-1] / np.sqrt(4 * rates[:-1]), 3.5)


def test_a_rare_poisson_source_keeps_its_rate_in_float32():
    count = sum(map(len, emitted(sim.SpikeSourcePoisson(rate=0.05), 2000, 20_000.0, "float32")))
    within("standard errors", (count - 2000) / np.sqrt(2000), 3.5)


LAWS = {
    "poisson": (sim.SpikeSourcePoisson(rate=50.0), stats.expon(scale=20)),
    "refractory": (sim.SpikeSourcePoissonRefractory(rate=50.0, tau_refrac=8.0), stats.expon(8, 12)),
    "gamma": (sim.SpikeSourceGamma(alpha=4.0, beta=200.0), stats.gamma(4, scale=5)),
    "bursty": (sim.SpikeSourceGamma(alpha=0.5, beta=25.0), stats.gamma(0.5, scale=40)),
    "inhomogeneous": (sim.SpikeSourceInhGamma(a=[3.0], b=[0.01], tbins=[0.0]), stats.gamma(3, scale=10)),
}


@pytest.mark.parametrize("law", LAWS)
def test_intervals_follow_their_law(law):
    cell, expected = LAWS[law]
    # A fixed number from each train, since a fixed time would favour short intervals.
    intervals = np.sort([np.diff(train)[:100] for train in emitted(cell, 100, 5000.0)], axis=None)
    steps = np.arange(1000)
    # Rounding both ends to the grid averages the law over one step.
    rounded = expected.cdf((steps[:, None] + np.linspace(0.005, 0.995, 100)) * DT).mean(axis=1)
    within("Kolmogorov statistic", (np.searchsorted(intervals, steps, "right") / 10_000 - rounded) * 100, 1.7)


@pytest.mark.parametrize("law", LAWS)
def test_sources_begin_at_their_steady_rate(law):
    cell, expected = LAWS[law]
    counts = np.histogram(np.concatenate(emitted(cell, 4000, 20.0)), np.arange(0.5, 201, 50))[0]
    mean = 4000 * 5 / expected.mean()
    within("relative rate", counts / mean - 1, 0.15)


def test_an_inhomogeneous_gamma_source_follows_its_hazard():
    a, b = np.array([2.0, 5.0, 1.0]), np.array([0.02, 0.002, 0.05])
    trains = emitted(sim.SpikeSourceInhGamma(a=list(a), b=list(b), tbins=[0.0, 400.0, 800.0]), 1000, 1200.0)
    # The share of cells at each age, in steps, carried through the three epochs.
    ages, shares, rates = np.arange(4001) * DT, None, []
    for shape, scale in zip(a, 1e3 * b, strict=True):
        law = stats.gamma(shape, scale=scale)
        stays = np.exp(np.diff(law.logsf(ages)))
        shares = law.sf(ages[:-1]) / law.sf(ages[:-1]).sum() if shares is None else shares
        for _ in range(4000):
            rates.append(shares @ (1 - stays))
            shares = np.append(rates[-1], (shares * stays)[:-1])
    edges = np.array([0, 1000, 4000, 4100, 5000, 8000, 8500, 12_000])
    counts = np.array([np.histogram(train, edges + 0.5)[0] for train in trains])
    error = counts.mean(axis=0) - np.add.reduceat(rates, edges[:-1])
    within("standard errors", error / counts.std(axis=0) * np.sqrt(1000), 3.5)


@pytest.mark.parametrize("start", [10.0, np.linspace(0, 190, 20)], ids=["shared", "own"])
@pytest.mark.parametrize(
    ("kind", "fast"),
    [
        (sim.SpikeSourcePoisson, {"rate": 2e5}),
        (sim.SpikeSourcePoissonRefractory, {"rate": 2e4, "tau_refrac": 0.045}),
        (sim.SpikeSourceGamma, {"alpha": 50.0, "beta": 1e6}),
        (sim.SpikeSourceInhGamma, {"a": [50.0], "b": [1e-6], "tbins": [0.0]}),
    ],
)
def test_sources_fire_after_start_and_for_their_duration(kind, fast, start):
    trains = emitted(kind(start=start, duration=5.0, **fast), 20, 200.0)
    for train, first in zip(trains, np.broadcast_to(start, 20), strict=True):
        assert set(train) == set(range(round(first / DT) + 1, round(first / DT) + 51))


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize(
    "weight",
    [
        pytest.param(1 / 64, id="shared"),
        pytest.param(np.diag(np.arange(20, 57) / 4096), id="own"),
        pytest.param(0.01, id="inexact"),
    ],
)
def test_recording_a_poisson_drive_does_not_change_it(weight, dtype):
    def driven(recorded):
        sim.setup(timestep=DT, dtype=dtype)
        drive = sim.Population(37, sim.SpikeSourcePoisson(rate=np.linspace(5000, 40_000, 37), start=5.0, duration=80.0))
        cells = sim.Population(37, sim.IF_curr_exp())
        sim.Projection(drive, cells, sim.OneToOneConnector(), sim.StaticSynapse(weight=weight, delay=1.5))
        cells.record(["spikes", "v"])
        if recorded:
            drive.record("spikes")
        sim.run(100.0)
        return trace(cells), spike_steps(cells)

    plain, recorded = driven(False), driven(True)
    assert any(plain[1])
    assert plain[1] == recorded[1]
    within("mV", plain[0] - recorded[0], 0)


def injected(backend, source, count=1, **options):
    backend.setup(timestep=DT, min_delay=DT, **options)
    cells = backend.Population(count, backend.IF_curr_exp(v_thresh=1000.0))
    cells.inject(source(backend))
    cells.record("v")
    backend.run(250.0)
    return trace(cells)


def currents_behind(v):
    """The current in each step, from the closed form of a leaky membrane."""
    decay = np.exp(-DT / 20)
    return ((v[1:] + 65) - (v[:-1] + 65) * decay) / (20 * (1 - decay))


TIMES = np.arange(2500) / 10
ON = (TIMES >= 20) & (TIMES < 220)
CURRENTS = {
    "DCSource": ({"amplitude": 0.5, "start": 20.0, "stop": 220.0}, 0.5 * ON),
    "ACSource": (
        {"amplitude": 0.5, "offset": 0.1, "frequency": 35.0, "phase": 30.0, "start": 20.0, "stop": 220.0},
        (0.1 + 0.5 * np.sin(2 * np.pi * 0.035 * (TIMES - 20) + np.pi / 6)) * ON,
    ),
    "StepCurrentSource": (
        {"times": [20.0, 102.4, 220.0], "amplitudes": [0.5, -0.2, 0.0]},
        np.where(TIMES < 102.4, 0.5, -0.2) * ON,
    ),
}


def injected_by(backend, name, **options):
    return injected(backend, lambda backend: getattr(backend, name)(**CURRENTS[name][0]), **options)


@pytest.mark.parametrize("name", CURRENTS)
def test_current_source_follows_its_formula_and_nest(name):
    ours, expected = injected_by(sim, name, dtype="float64"), CURRENTS[name][1]
    within("nA from the formula", currents_behind(ours)[:, 0] - expected, 1e-11)
    within("mV from NEST", ours - on_pynn_nest(injected_by, name), 1e-10)


@pytest.mark.parametrize("hold", [1, 10])
def test_noisy_current_is_gaussian_held_and_independent(hold):
    def source(backend):
        return backend.NoisyCurrentSource(mean=0.3, stdev=0.2, start=20.0, stop=220.0, dt=hold * DT)

    currents = currents_behind(injected(sim, source, 50, dtype="float64"))
    within("nA while off", currents[~ON], 1e-11)
    held = currents[ON].reshape(-1, hold, 50)
    within("nA while held", held - held[:, :1], 1e-11)
    draws = held[:, 0]
    within(
        "Kolmogorov statistic", stats.kstest(draws.ravel(), stats.norm(0.3, 0.2).cdf).statistic * draws.size**0.5, 1.7
    )
    for one, other in ((draws[1:], draws[:-1]), (draws[:, 1:], draws[:, :-1])):
        within("standard errors of correlation", np.corrcoef(one.ravel(), other.ravel())[0, 1] * one.size**0.5, 3.5)


def test_set_spikes_acts_as_setting_each_train():
    def played(give):
        rng = np.random.default_rng(0)
        sim.setup(timestep=DT)
        cells = sim.Population(7, sim.SpikeSourceArray())
        cells.record("spikes")
        for turn, count in enumerate((20, 0, 30, 5)):
            give(cells, rng.integers(0, 6, count), 5 * turn + rng.uniform(0.01, 8, count))
            sim.run(5.0)
        return [each.tolist() for each in cells.get_spikes()], [
            each.value.tolist() for each in cells.get("spike_times")
        ]

    wanted = played(
        lambda cells, indices, times: cells.set(spike_times=[np.sort(times[indices == i]) for i in range(7)])
    )
    assert played(sim.Population.set_spikes) == wanted and len(wanted[0][0]) > 20


@pytest.mark.parametrize(("indices", "times"), [([3], [1]), ([-1], [1]), ([0.5], [1]), ([0], [np.nan]), ([0], [1, 2])])
def test_set_spikes_refuses_what_cannot_be(indices, times):
    sim.setup()
    with pytest.raises(sim.errors.InvalidParameterValueError):
        sim.Population(3, sim.SpikeSourceArray()).set_spikes(indices, times)
