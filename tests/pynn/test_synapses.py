"""Each synapse type against NEST, an ODE solver or a plain loop."""

import numpy as np
import pytest
from nest_peer import in_nest, on_pynn_nest
from pynn_traces import DT, fresh_nest, parrots, random_trains, sources, spike_steps, steps_of, trace, within
from scipy.integrate import solve_ivp
from scipy.linalg import expm

import isocortex.pynn as sim


def integrators(count):
    """Cells whose potential is the sum of all that they were sent."""
    cell = sim.IF_curr_delta(tau_m=1e30, v_rest=0.0, v_thresh=1e5)
    cells = sim.Population(count, cell, initial_values={"v": 0.0})
    cells.record("v")
    return cells


def connections(seed, count, sides, longest):
    rng = np.random.default_rng(seed)
    pairs = np.divmod(rng.choice(sides[0] * sides[1], count, replace=False), sides[1])
    delays = np.rint(longest ** rng.random(count)) / 10
    delays[:2] = DT, longest / 10
    return list(zip(pairs[0].tolist(), pairs[1].tolist(), rng.integers(1, 64, count) / 64, delays, strict=True))


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("longest", [3, 200, 30_000])
def test_each_weight_arrives_after_its_own_delay(longest, dtype):
    sim.setup(timestep=DT, dtype=dtype)
    trains, listed, cells = random_trains(0, 20, 10, 4000), connections(1, 200, (20, 19), longest), integrators(19)
    sim.Projection(sources(sim, trains), cells, sim.FromListConnector(listed), sim.StaticSynapse())
    sim.run(7000.0)
    expected = np.zeros((70_001, 19))
    for source, target, weight, delay in listed:
        expected[steps_of(trains[source] + delay), target] += weight
    within("mV", trace(cells) - expected.cumsum(axis=0), 1e-12)


def transmitted(backend, synapse, cell, receptor="excitatory", **options):
    backend.setup(timestep=DT, min_delay=DT, max_delay=300.0, **options)
    cells, pre = backend.Population(4, cell), sources(backend, random_trains(0, 3, 40, 500))
    backend.Projection(pre, cells, backend.AllToAllConnector(), synapse(), receptor_type=receptor)
    cells.record("v")
    backend.run(600.0)
    return trace(cells)


def against_nest(script, *arguments):
    theirs = on_pynn_nest(script, *arguments)
    assert np.ptp(theirs) > 0.5
    return script(sim, *arguments, dtype="float64") - theirs


def through_static(backend, **options):
    delays = np.geomspace(1, 3000, 12).round().reshape(3, 4) / 10
    return transmitted(
        backend, lambda: backend.StaticSynapse(weight=0.3, delay=delays), backend.IF_curr_exp(), **options
    )


def test_static_synapses_follow_nest():
    within("mV", against_nest(through_static), 1e-11)


def through_tsodyks_markram(backend, use, recovery, facilitation, receptor, **options):
    def synapse():
        return backend.TsodyksMarkramSynapse(weight=0.02, delay=1.5, U=use, tau_rec=recovery, tau_facil=facilitation)

    cell = backend.IF_cond_exp(tau_syn_E=3.0, tau_syn_I=7.0, e_rev_I=-90.0)
    return transmitted(backend, synapse, cell, receptor, **options)


@pytest.mark.parametrize("receptor", ["excitatory", "inhibitory"])
@pytest.mark.parametrize(("use", "recovery", "facilitation"), [(0.5, 200.0, 0.0), (0.05, 30.0, 400.0)])
def test_tsodyks_markram_follows_nest(use, recovery, facilitation, receptor):
    within("mV", against_nest(through_tsodyks_markram, use, recovery, facilitation, receptor), 1e-6)


@pytest.mark.parametrize("recovery", [5.0, 50.0])
def test_tsodyks_markram_follows_its_equations(recovery):
    """With 5 ms the two time constants are equal, which the usual closed form cannot take."""
    sim.setup(timestep=DT, dtype="float64")
    (train,), cell = random_trains(0, 1, 40, 300), sim.Population(1, sim.IF_curr_exp(tau_syn_E=5.0))
    synapse = sim.TsodyksMarkramSynapse(weight=1.0, delay=1.0, U=0.3, tau_rec=recovery, tau_facil=20.0)
    sim.Projection(sources(sim, [train]), cell, sim.OneToOneConnector(), synapse)
    cell.record("isyn_exc")
    sim.run(310.0)
    flow, shares, use, active = np.array([[-1 / 5, 0], [1 / 5, -1 / recovery]]), np.zeros(2), 0.0, []
    for gap in np.diff(train, prepend=0):
        shares, use = expm(flow * gap) @ shares, 0.3 + 0.7 * use * np.exp(-gap / 20)
        shares[0] += use * (1 - shares.sum())
        active.append(shares[0])
    within("nA", trace(cell, "isyn_exc")[steps_of(train + 1.0), 0] - active, 1e-6)


TRAIN = np.array([10.0, 15.0, 20.0, 30.0, 35.0, 100.0, 105.0, 300.0])


def releases(synapse, count=4000):
    sim.setup(timestep=DT, dtype="float64")
    cells = integrators(count)
    sim.Projection(sources(sim, [TRAIN]), cells, sim.AllToAllConnector(), synapse())
    sim.run(310.0)
    return np.diff(trace(cells), axis=0)[steps_of(TRAIN)].round(9)


def test_stochastic_synapses_pass_spikes_independently():
    passed = releases(lambda: sim.SimpleStochasticSynapse(weight=1.0, p=0.3, delay=DT))
    assert set(passed.ravel()) == {0, 1}
    within("standard errors", (passed.mean(axis=1) - 0.3) / np.sqrt(0.21 / 4000), 3.5)
    within("standard errors", (np.corrcoef(passed) - np.eye(len(TRAIN))) * np.sqrt(4000), 4)
    within("standard errors", np.corrcoef(passed[:, 1:].ravel(), passed[:, :-1].ravel())[0, 1] * passed.size**0.5, 3.5)


@pytest.mark.parametrize("facilitation", [0.0, 50.0])
@pytest.mark.parametrize("sites", [1, 5])
def test_quantal_release_is_binomial_with_the_models_mean(sites, facilitation):
    given = {"weight": 1.0, "delay": DT, "U": 0.3, "tau_rec": 80.0, "tau_facil": facilitation}
    passed = releases(
        lambda: sim.MultiQuantalSynapse(n=sites, **given) if sites > 1 else sim.StochasticTsodyksMarkramSynapse(**given)
    )
    use, ready, chances = 0.0, 1.0, []
    for gap in np.diff(TRAIN, prepend=0):
        use = 0.3 + 0.7 * use * (np.exp(-gap / facilitation) if facilitation else 0)
        ready = 1 - (1 - ready) * np.exp(-gap / 80)
        chances.append(use * ready)
        ready *= 1 - use
    mean, variance = sites * np.array(chances), sites * np.array(chances) * (1 - np.array(chances))
    within("standard errors", (passed.mean(axis=1) - mean) / np.sqrt(variance / 4000), 3.5)
    within("relative variance", passed.var(axis=1) / variance - 1, 0.15)


@in_nest
def releases_in_nest(facilitation, given):
    nest = fresh_nest()
    cells = nest.Create("iaf_psc_delta", 1000, {"tau_m": 1e12, "E_L": 0.0, "V_m": 0.0, "V_th": 1e5})
    model = {"synapse_model": "quantal_stp_synapse", "tau_fac": facilitation, "u": 0.3, "a": 5}
    nest.Connect(parrots(nest, [TRAIN]), cells, syn_spec=model | given)
    sums = [np.zeros(1000)]
    for gap in np.diff(TRAIN + 1, prepend=0):
        nest.Simulate(gap)
        sums.append(cells.V_m)
    return np.diff(sums, axis=0)


@pytest.mark.parametrize("facilitation", [0.0, 50.0])
def test_quantal_release_has_nests_mean(facilitation):
    given = {"weight": 1.0, "delay": DT, "U": 0.3, "tau_rec": 80.0, "n": 5}
    ours = releases(lambda: sim.MultiQuantalSynapse(tau_facil=facilitation, **given))
    theirs = releases_in_nest(facilitation, given)
    error = np.sqrt(ours.var(axis=1) / 4000 + theirs.var(axis=1) / 1000)
    within("standard errors", (ours.mean(axis=1) - theirs.mean(axis=1)) / error, 3.5)


def test_gap_junctions_converge_on_an_ode_solver():
    currents, listed = np.array([0.7, 0.0, -0.3]), [(0, 1, 0.05), (1, 2, 0.2)]

    def slopes(_, v):
        total = currents + 0.05 * (-65 - v)
        for one, other, weight in listed:
            total[[one, other]] += weight * (v[[other, one]] - v[[one, other]])
        return total

    for dt, bound in ((0.1, 0.02), (0.01, 0.002)):
        sim.setup(timestep=dt, dtype="float64")
        cells = sim.Population(3, sim.IF_cond_exp(i_offset=currents))
        sim.Projection(cells, cells, sim.FromListConnector(listed, ["weight"]), sim.ElectricalSynapse())
        cells.record("v")
        sim.run(100.0)
        times = np.linspace(0, 100, round(100 / dt) + 1)
        exact = solve_ivp(slopes, (0, 100), [-65.0] * 3, t_eval=times, rtol=1e-10).y.T
        within(f"mV at {dt} ms", trace(cells) - exact, bound)


# A last presynaptic spike makes NEST apply the potentiation that it holds back.
PRE = [np.append(train, 1100.0) for train in random_trains(3, 4, 50, 1000)]
POST = random_trains(4, 3, 50, 1000)
DELAYS = np.array([[0.1, 0.2, 1.0], [0.4, 2.0, 4.0], [8.0, 20.0, 1.2], [1.0, 1.0, 60.0]])
# Spikes that coincide at a synapse with a dendritic delay, with an axonal one, and at their sources.
POST[2] = np.union1d(POST[2], np.round([PRE[0][9] - 1.0, PRE[0][19] + 1.0, PRE[0][29]], 1))


def learned(synapse, dtype="float64", receptor="excitatory"):
    """Cells made to fire at POST, and the projection onto them from PRE."""
    sim.setup(timestep=DT, dtype=dtype)
    cells = sim.Population(len(POST), sim.IF_curr_delta(v_thresh=500.0, tau_refrac=0.0))
    force = sim.StaticSynapse(weight=1000.0, delay=1.0)
    sim.Projection(sources(sim, [train - 1 for train in POST]), cells, sim.OneToOneConnector(), force)
    projection = sim.Projection(sources(sim, PRE), cells, sim.AllToAllConnector(), synapse(), receptor_type=receptor)
    cells.record("spikes")
    sim.run(1300.0)
    assert spike_steps(cells) == [steps_of(train).tolist() for train in POST]
    return projection


def weights(projection):
    return projection.get("weight", format="array")


DEPENDENCES = {
    "AdditiveWeightDependence": (0, 0),
    "MultiplicativeWeightDependence": (1, 1),
    "AdditivePotentiationMultiplicativeDepression": (0, 1),
    "GutigWeightDependence": (0.5, 0.5),
}


def stdp(dependence, share=1.0, w_min=0.0, w_max=2.0, weight=1.0):
    timing = sim.SpikePairRule(tau_plus=15.0, tau_minus=25.0, A_plus=0.12, A_minus=0.08)
    bounds = getattr(sim, dependence)(w_min=w_min, w_max=w_max)
    return sim.STDPMechanism(timing, bounds, dendritic_delay_fraction=share, weight=weight, delay=DELAYS)


@in_nest
def learned_in_nest(model):
    nest = fresh_nest()
    pre, post = parrots(nest, PRE), parrots(nest, POST)
    post.tau_minus = 25.0
    nest.Connect(pre, post, "all_to_all", model | {"delay": DELAYS.T, "receptor_type": 1})
    nest.Simulate(1300.0)
    return np.array([[nest.GetConnections(one, other).weight for other in post] for one in pre])


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("dependence", DEPENDENCES)
def test_stdp_weights_equal_nests(dependence, dtype):
    plus, minus = DEPENDENCES[dependence]
    model = {"synapse_model": "stdp_synapse", "weight": 1.0, "Wmax": 2.0, "tau_plus": 15.0, "lambda": 0.12}
    theirs = learned_in_nest(model | {"alpha": 0.08 / 0.12, "mu_plus": float(plus), "mu_minus": float(minus)})
    assert np.ptp(theirs) > 0.2
    within("weight", weights(learned(lambda: stdp(dependence), dtype)) - theirs, 1e-12)


def test_an_stdp_delay_of_zero_is_refused():
    timing, bounds = sim.SpikePairRule(), sim.AdditiveWeightDependence()
    with pytest.raises(sim.errors.ConnectionError, match="delay"):
        learned(lambda: sim.STDPMechanism(timing, bounds, weight=0.5, delay=0.0))


def meetings(source, target, share):
    """Each spike as the synapse meets it: whether it is presynaptic, and the ms since each earlier one opposite."""
    delay = steps_of(DELAYS[source, target])
    dendritic = round(delay * share)
    pre, post = steps_of(PRE[source]) + delay - dendritic, steps_of(POST[target]) + dendritic
    # Without a dendritic delay, a spike that arrives in the step in which the cell fires has helped to fire it.
    order = sorted([(step, 0, True) for step in pre] + [(step, -1 if dendritic else 1, False) for step in post])
    for step, rank, is_pre in order:
        opposite = post if is_pre else pre
        yield is_pre, (step - opposite[opposite < step + (rank > 0)]) * DT


@pytest.mark.parametrize("share", [0.0, 0.25, 0.5, 1.0])
@pytest.mark.parametrize("dependence", DEPENDENCES)
def test_stdp_with_axonal_delay_and_a_lower_bound_follows_a_plain_loop(dependence, share):
    (plus, minus), expected = DEPENDENCES[dependence], np.ones(DELAYS.shape)
    for pair in np.ndindex(DELAYS.shape):
        for is_pre, gaps in meetings(*pair, share):
            if is_pre:
                change = -0.08 * 2 * ((expected[pair] - 0.5) / 2) ** minus * np.exp(-gaps / 25).sum()
            else:
                change = 0.12 * 2 * ((2 - expected[pair]) / 2) ** plus * np.exp(-gaps / 15).sum()
            expected[pair] = np.clip(expected[pair] + change, 0.5, 2)
    within("weight", weights(learned(lambda: stdp(dependence, share, w_min=0.5))) - expected, 1e-12)


@pytest.mark.parametrize("dependence", DEPENDENCES)
def test_negative_weights_learn_as_their_magnitudes(dependence):
    positive = weights(learned(lambda: stdp(dependence)))
    negative = weights(learned(lambda: stdp(dependence, w_max=-2.0, weight=-1.0), receptor="inhibitory"))
    within("weight", positive + negative, 1e-12)


def through_stdp(backend, **options):
    def synapse():
        timing = backend.SpikePairRule(tau_plus=15.0, tau_minus=25.0, A_plus=0.1, A_minus=0.08)
        return backend.STDPMechanism(timing, backend.MultiplicativeWeightDependence(w_max=1.0), weight=0.5, delay=1.5)

    return transmitted(backend, synapse, backend.IF_curr_exp(i_offset=np.linspace(0.5, 1.5, 4)), **options)


def test_spikes_through_stdp_carry_nests_weights():
    within("mV", against_nest(through_stdp), 1e-10)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("share", [0.0, 1.0])
def test_vogels_rule_follows_a_plain_loop(share, sign):
    def synapse():
        timing, bounds = sim.Vogels2011Rule(tau=20.0, eta=0.02, rho=45.0), sim.AdditiveWeightDependence(0.0, 2.0 * sign)
        return sim.STDPMechanism(timing, bounds, dendritic_delay_fraction=share, weight=sign * 1.0, delay=DELAYS)

    expected = np.ones(DELAYS.shape)
    for pair in np.ndindex(DELAYS.shape):
        for is_pre, gaps in meetings(*pair, share):
            change = np.exp(-gaps / 20).sum() - is_pre * 2 * 45 * 0.02
            expected[pair] = np.clip(expected[pair] + 0.02 * change, 0, 2)
    projection = learned(synapse, receptor="excitatory" if sign > 0 else "inhibitory")
    within("weight", weights(projection) - sign * expected, 1e-12)


def test_vogels_weights_equal_nests():
    def synapse():
        timing, bounds = sim.Vogels2011Rule(tau=25.0, eta=0.01, rho=45.0), sim.AdditiveWeightDependence(0.0, 2.0)
        return sim.STDPMechanism(timing, bounds, weight=1.0, delay=DELAYS)

    model = {"synapse_model": "vogels_sprekeler_synapse", "weight": 1.0, "Wmax": 2.0, "tau": 25.0, "eta": 0.01}
    within("weight", weights(learned(synapse)) - learned_in_nest(model | {"alpha": 2 * 45 * 0.025}), 1e-12)


def together(window):
    """Each presynaptic spike in order, and for each target whether it fired with it or under `window` ms before."""
    for step, source in sorted((step, source) for source, train in enumerate(PRE) for step in steps_of(train)):
        gaps = [step - steps_of(train) for train in POST]
        yield step * DT, source, np.array([((gap >= 0) & (gap < steps_of(window))).any() for gap in gaps])


@pytest.mark.parametrize("side", ["pre", "post"])
def test_compensatory_synapse_follows_a_plain_loop(side):
    shares = np.full(DELAYS.shape, 0.25)
    for _, source, fired in together(12.0):
        for target in range(len(POST)):
            share, total = shares[source, target], (shares[source] if side == "pre" else shares[:, target]).sum()
            if fired[target]:
                shares[source, target] += 0.05 * min(1, (1 - share) * 10 ** (1.5 - total))
            else:
                shares[source, target] -= 0.05 * min(1, share * 10 ** (total - 1.5))
    given = {"weight": 0.5, "w_max": 2.0, "delay": 2.0, "learning_rate": 0.05, "total_weight": 1.5, "window": 12.0}
    within("weight", weights(learned(lambda: sim.CompensatorySynapse(side, **given))) - 2 * shares, 1e-12)


def test_short_term_potentiation_follows_a_plain_loop():
    added, last = np.zeros(DELAYS.shape), np.zeros((len(PRE), 1))
    for time, source, fired in together(12.0):
        added[source] = np.minimum(added[source] * np.exp((last[source] - time) / 300) + 0.3 * fired, 1.5)
        last[source] = time
    given = {"weight": 0.5, "w_max": 2.0, "delay": DELAYS, "increment": 0.3, "tau": 300.0, "window": 12.0}
    projection = learned(lambda: sim.ShortTermPotentiationSynapse(**given))
    assert (weights(projection) == 0.5).all()
    within("added", projection.get("added", format="array") - added * np.exp((last - 1300) / 300), 1e-12)


def test_a_potentiated_synapse_passes_on_what_it_had_before_the_spike():
    sim.setup(timestep=DT, dtype="float64")
    cell = sim.Population(1, sim.IF_curr_exp(v_thresh=-50.0), initial_values={"v": 0.0})
    synapse = sim.ShortTermPotentiationSynapse(weight=0.2, increment=0.3, tau=100.0, delay=1.0)
    sim.Projection(sources(sim, [[5.0, 205.0]]), cell, sim.OneToOneConnector(), synapse)
    cell.record("isyn_exc")
    sim.run(210.0)
    within("nA", trace(cell, "isyn_exc")[[60, 2060], 0] - [0.2, 0.2 + 0.3 * np.exp(-2)], 1e-12)
