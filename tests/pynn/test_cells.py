"""Each cell type against NEST, an ODE solver or a plain loop."""

import functools

import numpy as np
import pytest
from nest_peer import in_nest, on_pynn_nest
from pynn_traces import DT, fresh_nest, parrots, random_trains, sources, spike_steps, steps_of, trace, within
from scipy.integrate import solve_ivp
from scipy.special import exprel

import isocortex.pynn as isocortex

DURATION, CELLS, DELAY = 300.0, 5, 1.0
EXCITATION, INHIBITION = random_trains(1, CELLS, 120, DURATION), random_trains(2, CELLS, 40, DURATION)
STEP_TIMES, STEP_SHARES = [50.0, 120.0, 200.0], np.array([1.0, -0.3, 0.6])
RECEPTORS = "excitatory", "inhibitory"


def spread(low, high):
    return np.linspace(low, high, CELLS)


def simulate(sim, cell, weights, current, **options):
    sim.setup(timestep=DT, min_delay=DT, **options)
    cells = sim.Population(CELLS, cell(sim))
    for trains, weight, receptor in zip((EXCITATION, INHIBITION), weights, RECEPTORS, strict=True):
        synapse = sim.StaticSynapse(weight=weight, delay=DELAY)
        sim.Projection(sources(sim, trains), cells, sim.OneToOneConnector(), synapse, receptor_type=receptor)
    cells.inject(sim.StepCurrentSource(times=STEP_TIMES, amplitudes=current * STEP_SHARES))
    cells.record(["spikes", "v"])
    sim.run(DURATION)
    return trace(cells), spike_steps(cells)


def compare(ours, theirs, bound):
    assert sum(map(len, theirs[1])) >= 3 * CELLS
    assert ours[1] == theirs[1]
    within("mV", ours[0] - theirs[0], bound)


# The last cell's excitatory time constant equals its membrane's, and the first's refractory period is off the grid.
LEAKY = {
    "cm": spread(0.8, 1.2),
    "tau_m": spread(20, 8),
    "tau_refrac": np.array([0.25, 0.0, 0.1, 2.0, 5.0]),
    "v_rest": spread(-66, -60),
    "v_reset": spread(-70, -60),
    "v_thresh": spread(-52, -50),
    "i_offset": spread(0.3, 0.7),
}
TAUS = {"tau_syn_E": spread(0.5, 8), "tau_syn_I": spread(10, 2)}
REVERSALS = {"e_rev_E": spread(-5, 5), "e_rev_I": spread(-85, -70)}
ADAPTIVE = {"a": spread(0, 8), "b": spread(0.02, 0.1), "tau_w": spread(30, 200), "i_offset": spread(0.6, 0.3)}
EIF = ADAPTIVE | TAUS | REVERSALS | {"tau_refrac": spread(0.1, 2.1)}
HH = {"tau_syn_E": spread(0.2, 5), "tau_syn_I": spread(10, 2), "i_offset": spread(0.1, 0), "cm": spread(0.15, 0.25)}
IZHIKEVICH = {"a": spread(0.02, 0.1), "b": spread(0.2, 0.25), "c": spread(-65, -50), "d": spread(8, 2)}
CURRENTS, CONDUCTANCES, SMALL = (0.4, -0.5), (0.008, 0.02), (0.003, 0.006)

# The type, its parameters, two weights, the injected current, and the bounds in mV in float64 and float32.
STANDARD = {
    "curr_exp": ("IF_curr_exp", LEAKY | TAUS, CURRENTS, 0.8, 1e-11, 5e-4),
    "curr_exp_shared": ("IF_curr_exp", {"tau_syn_E": 20.0, "tau_syn_I": 20.0000001}, CURRENTS, 0.8, 1e-11, 5e-4),
    "curr_alpha": ("IF_curr_alpha", LEAKY | TAUS, CURRENTS, 0.8, 1e-11, 5e-4),
    "curr_delta": ("IF_curr_delta", LEAKY, (2.0, -2.0), 0.8, 1e-11, 5e-4),
    "cond_exp": ("IF_cond_exp", LEAKY | TAUS | REVERSALS, CONDUCTANCES, 0.8, 1e-6, 5e-4),
    "cond_exp_strong": ("IF_cond_exp", LEAKY | TAUS | REVERSALS, (0.3, 3.0), 0.8, 1e-3, 1e-3),
    "cond_alpha": ("IF_cond_alpha", LEAKY | TAUS | REVERSALS, CONDUCTANCES, 0.8, 1e-5, 5e-4),
    "gsfa_grr": ("IF_cond_exp_gsfa_grr", LEAKY | TAUS | REVERSALS, CONDUCTANCES, 1.5, 1e-3, 1e-3),
    "facets": ("IF_facets_hardware1", {"g_leak": spread(20, 40)}, (0.001, 0.002), 0.3, 1e-6, 5e-4),
    "eif_exp": ("EIF_cond_exp_isfa_ista", EIF, SMALL, 0.5, 0.2, 0.2),
    "eif_alpha": ("EIF_cond_alpha_isfa_ista", EIF, SMALL, 0.5, 0.2, 0.2),
    "eif_hard_threshold": ("EIF_cond_exp_isfa_ista", EIF | {"delta_T": 0.0}, SMALL, 0.5),
    "eif_not_refractory": ("EIF_cond_exp_isfa_ista", EIF | {"tau_refrac": 0.0}, SMALL, 0.5),
    "eif_high_peak": ("EIF_cond_exp_isfa_ista", EIF | {"v_spike": 0.0}, SMALL, 0.5, 0.2, 0.2),
    "hh": ("HH_cond_exp", HH, (0.006, 0.03), 0.3, 2.0, 2.0),
    "izhikevich": ("Izhikevich", IZHIKEVICH | {"i_offset": 0.002}, (2.0, -2.0), 0.006, 1e-8, 0.5),
}


# NEST resets these only when its own substep ends, which can move later spikes; see the ODE solver below.
RESET_IN_A_STEP = ("eif_hard_threshold", "eif_not_refractory")


def standard(sim, case, **options):
    name, parameters, weights, current = STANDARD[case][:4]
    return simulate(sim, lambda sim: getattr(sim, name)(**parameters), weights, current, **options)


@functools.cache
@in_nest
def standard_in_nest(case):
    # pyNN.nest cannot build or record these two.
    if case in ("curr_delta", "gsfa_grr"):
        (weights, current), p = STANDARD[case][2:4], LEAKY
        given = {"C_m": 1e3 * p["cm"], "E_L": p["v_rest"], "V_reset": p["v_reset"], "V_th": p["v_thresh"], "V_m": -65.0}
        given |= {"t_ref": p["tau_refrac"], "I_e": 1e3 * p["i_offset"]}
        if case == "curr_delta":
            return native("iaf_psc_delta", given | {"tau_m": p["tau_m"]}, np.array(weights) / 1e3, current)
        given |= {"g_L": 1e3 * p["cm"] / p["tau_m"], "tau_syn_ex": TAUS["tau_syn_E"], "tau_syn_in": TAUS["tau_syn_I"]}
        given |= {"E_ex": REVERSALS["e_rev_E"], "E_in": REVERSALS["e_rev_I"], "E_sfa": -75.0, "E_rr": -75.0}
        given |= {"tau_sfa": 100.0, "q_sfa": 15.0, "tau_rr": 2.0, "q_rr": 3000.0}
        return native("iaf_cond_exp_sfa_rr", given, (weights[0], -weights[1]), current)
    return on_pynn_nest(standard, case)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("case", [case for case in STANDARD if case not in RESET_IN_A_STEP])
def test_standard_cell_follows_nest(case, dtype):
    compare(standard(isocortex, case, dtype=dtype), standard_in_nest(case), STANDARD[case][4 + (dtype == "float32")])


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("case", [*RESET_IN_A_STEP, "hh"])
def test_spikes_lie_within_a_step_of_nests(case, dtype):
    ours, theirs = standard(isocortex, case, dtype=dtype), standard_in_nest(case)
    assert list(map(len, ours[1])) == list(map(len, theirs[1]))
    shifts = np.concatenate(ours[1]) - np.concatenate(theirs[1])
    print(np.count_nonzero(shifts), "of", len(shifts), "spikes moved")
    within("steps", shifts, 1)
    within("median mV", np.median(np.abs(ours[0] - theirs[0])), 0.005)


@in_nest
def native(model, parameters, weights, current, ports=(0, 0)):
    """The same protocol in NEST's own terms, for the models that pyNN.nest cannot reach."""
    nest = fresh_nest()
    cells = nest.Create(model, CELLS, parameters)
    for trains, weight, port in zip((EXCITATION, INHIBITION), weights, ports, strict=True):
        nest.Connect(
            parrots(nest, trains), cells, "one_to_one", {"weight": 1e3 * weight, "delay": DELAY, "receptor_type": port}
        )
    steps = {"amplitude_times": np.array(STEP_TIMES) - DT, "amplitude_values": 1e3 * current * STEP_SHARES}
    nest.Connect(nest.Create("step_current_generator", params=steps), cells, syn_spec={"delay": DT})
    meter, spikes = nest.Create("voltmeter", params={"interval": DT}), nest.Create("spike_recorder", CELLS)
    nest.Connect(meter, cells, syn_spec={"delay": DT})
    nest.Connect(cells, spikes, "one_to_one")
    nest.Simulate(DURATION + 2 * DELAY)
    events, last = meter.events, round(DURATION / DT)
    v = np.asarray(events["V_m"])[np.lexsort((events["senders"], events["times"]))].reshape(-1, CELLS)
    trains = [[step for step in steps_of(recorder.events["times"]) if step <= last] for recorder in spikes]
    return np.vstack([np.full(CELLS, parameters["V_m"]), v[:last]]), trains


PASSIVE = {"C_m": 1000.0, "E_L": -65.0, "V_m": -65.0, "V_reset": -65.0, "V_th": -50.0, "t_ref": 0.1, "I_e": 500.0}
BRETTE = {
    "C_m": 281.0,
    "g_L": 281 / 9.3667,
    "V_m": -70.6,
    "V_reset": -70.6,
    "V_peak": -40.0,
    "t_ref": 0.1,
    "I_e": 500.0,
}
TIMES, ENDS = {"tau_syn_ex": 2.0, "tau_syn_in": 6.0}, {"E_ex": 0.0, "E_in": -80.0}
BETAS = {"tau_rise_ex": 0.5, "tau_decay_ex": 2.0, "tau_rise_in": 1.5, "tau_decay_in": 6.0}
POINT = {
    "LIF-CurrExp": ("iaf_psc_exp", PASSIVE | TIMES | {"tau_m": 20.0}, 1e-11),
    "LIF-CondExp": ("iaf_cond_exp", PASSIVE | TIMES | ENDS | {"g_L": 50.0}, 1e-6),
    "LIF-CondAlpha": ("iaf_cond_alpha", PASSIVE | TIMES | ENDS | {"g_L": 50.0}, 1e-6),
    "LIF-CondBeta": ("iaf_cond_beta", PASSIVE | BETAS | ENDS | {"g_L": 50.0}, 1e-6),
    "AdExp-CurrExp": ("aeif_psc_exp", BRETTE | TIMES, 0.2),
    "AdExp-CondExp": ("aeif_cond_exp", BRETTE | TIMES | ENDS, 0.2),
    "AdExp-CondAlpha": ("aeif_cond_alpha", BRETTE | TIMES | ENDS, 0.2),
    "AdExp-CondBeta": (
        "aeif_cond_beta_multisynapse",
        BRETTE | {"tau_rise": [0.5, 1.5], "tau_decay": [2.0, 6.0], "E_rev": [0.0, -80.0]},
        0.2,
    ),
}


@pytest.mark.parametrize("case", POINT)
def test_point_neuron_follows_nest(case):
    (body, kind), (model, parameters, bound) = case.split("-"), POINT[case]

    def receptor(tau, reversal):
        shape = {"tau_rise": tau / 4, "tau_decay": tau} if kind == "CondBeta" else {"tau_syn": tau}
        return getattr(isocortex, f"{kind}PostSynapticResponse")(**shape | ({"e_syn": reversal} if conducts else {}))

    def cell(sim):
        return sim.PointNeuron(getattr(sim, body)(i_offset=0.5), excitatory=receptor(2, 0), inhibitory=receptor(6, -80))

    conducts, ported = kind != "CurrExp", "multisynapse" in model
    weights = SMALL if conducts else (0.2, -0.2)
    signed = weights if ported else (weights[0], -abs(weights[1]))
    theirs = native(model, parameters, signed, 0.8, (1, 2) if ported else (0, 0))
    compare(simulate(isocortex, cell, weights, 0.8, dtype="float64"), theirs, bound)


def sharp_gif(sim, **options):
    def cell(sim):
        return sim.GIF_cond_exp(delta_v=1e-5, a_eta=[0.5, 0.1, 0.02], a_gamma=[3.0, 2.0, 0.5], i_offset=0.6, **TAUS)

    return simulate(sim, cell, CONDUCTANCES, 0.8, **options)


@pytest.mark.parametrize(("dtype", "bound"), [("float64", 1e-6), ("float32", 5e-4)])
def test_gif_follows_nest_when_its_threshold_is_sharp(dtype, bound):
    compare(sharp_gif(isocortex, dtype=dtype), on_pynn_nest(sharp_gif), bound)


def gif_statistics(sim, **options):
    sim.setup(timestep=DT, rng_seed=3, **options)
    cells = sim.Population(200, sim.GIF_cond_exp(i_offset=1.2, delta_v=2.0, lambda0=10.0, a_eta=[0.5, 0.1, 0.02]))
    cells.record("spikes")
    sim.run(1000.0)
    return np.array([(len(train), np.std(np.diff(train))) for train in spike_steps(cells)])


def test_gif_fires_with_nests_statistics():
    ours, theirs = gif_statistics(isocortex), on_pynn_nest(gif_statistics)
    error = np.sqrt((ours.var(axis=0) + theirs.var(axis=0)) / len(ours))
    within("standard errors", (ours.mean(axis=0) - theirs.mean(axis=0)) / error, 3)


def alone(sim, name, parameters, duration, **options):
    sim.setup(timestep=DT, **options)
    cells = sim.Population(1, getattr(sim, name)(**parameters))
    cells.record(["spikes", "v"])
    sim.run(duration)
    return trace(cells)[:, 0], np.array(spike_steps(cells)[0])


def traub_rates(v):
    """Of opening and of closing, for m, h and n."""
    u = v + 63
    opening = 1.28 / exprel((13 - u) / 4), 0.128 * np.exp((17 - u) / 18), 0.16 / exprel((15 - u) / 5)
    closing = 1.4 / exprel((u - 40) / 5), 4 / (1 + np.exp((40 - u) / 5)), 0.5 * np.exp((10 - u) / 40)
    return np.array(opening), np.array(closing)


@functools.cache
def traub_solution(current, duration):
    def slopes(_, state):
        v, m, h, n = state
        opening, closing = traub_rates(v)
        total = 20 * m**3 * h * (50 - v) + 6 * n**4 * (-90 - v) + 0.01 * (-65 - v) + current
        return [total / 0.2, *(a * (1 - x) - b * x for a, b, x in zip(opening, closing, (m, h, n), strict=True))]

    times = np.arange(round(duration / DT) + 1) * DT
    return solve_ivp(slopes, (0, times[-1]), [-65, 0, 1, 0], "LSODA", times, rtol=1e-10, atol=1e-12).y[0]


def judge(name, parameters, dtype, exact, fired, steps, median):
    """Against a solver's potentials and spikes. NEST's errors are shown beside ours."""
    duration = (len(exact) - 1) * DT
    v, spikes = on_pynn_nest(alone, name, parameters, duration)
    late = np.abs(spikes[: len(fired)] - fired[: len(spikes)]).max()
    print(f"{len(fired)} spikes; NEST: {late} steps, median mV {np.median(np.abs(v - exact)):.2g}")
    v, spikes = alone(isocortex, name, parameters, duration, dtype=dtype)
    within("steps", spikes - fired, steps)
    within("median mV", np.median(np.abs(v - exact)), median)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("current", [0.1, 1.0])
def test_hodgkin_huxley_follows_an_ode_solver(current, dtype):
    exact = traub_solution(current, 300)
    falls = np.flatnonzero((exact[1:-1] > 0) & (exact[1:-1] > exact[:-2]) & (exact[1:-1] > exact[2:])) + 2
    judge("HH_cond_exp", {"i_offset": current}, dtype, exact, falls, 0, 0.02)


def test_hodgkin_huxley_by_exponential_euler_follows_a_plain_loop():
    v, gates, expected = -65.0, np.array([0.0, 1.0, 0.0]), [-65.0]
    for _ in range(3000):
        (m, h, n), (opening, closing) = gates, traub_rates(v)
        conductances = np.array([20 * m**3 * h, 6 * n**4, 0.01])
        steady, rate = (conductances @ [50, -90, -65] + 1.0) / conductances.sum(), opening + closing
        v = steady + (v - steady) * np.exp(-DT * conductances.sum() / 0.2)
        gates = opening / rate + (gates - opening / rate) * np.exp(-DT * rate)
        expected.append(v)
    v, spikes = alone(isocortex, "HH_cond_exp", {"i_offset": 1.0}, 300.0, hh_integrator="exponential_euler")
    print(len(spikes), "spikes")
    within("mV", v - expected, 1e-6)


@functools.cache
def adaptive_solution(peak, softness):
    def slopes(_, state):
        v, w = state
        upswing = softness * np.exp(min(v + 50.4, 40) / softness) if softness else 0.0
        return (-70.6 - v + upswing) / 9.3667 + (1.0 - w) / 0.281, (0.004 * (v + 70.6) - w) / 144

    def spike(_, state):
        return state[0] - peak

    spike.terminal = True
    times, now, state, exact, fired = np.arange(5001) * DT, 0.0, [-70.6, 0.0], [], []
    while len(exact) < len(times):
        part = solve_ivp(
            slopes, (now, times[-1]), state, "DOP853", times[len(exact) :], events=spike, rtol=1e-11, atol=1e-12
        )
        exact.extend(part.y[0])
        if part.status == 1:
            now, state = part.t_events[0][0], [-70.6, part.y_events[0][0, 1] + 0.0805]
            fired.append(int(np.ceil(now / DT)))
    return np.array(exact), np.array(fired)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize(("peak", "softness"), [(-40.0, 2.0), (-20.0, 2.0), (-50.4, 0.0)])
def test_adaptive_exponential_follows_an_ode_solver(peak, softness, dtype):
    parameters = {"i_offset": 1.0, "tau_refrac": 0.0, "v_spike": peak, "delta_T": softness}
    judge("EIF_cond_exp_isfa_ista", parameters, dtype, *adaptive_solution(peak, softness), 1, 0.03)


@pytest.mark.parametrize("spontaneous", [0, 1])
def test_fatiguing_cell_follows_a_plain_loop(spontaneous):
    cycles = 600
    inputs = np.random.default_rng(0).poisson(1.5, cycles) * (np.arange(cycles) < 200)
    activation, fatigue, expected, fired = 0.0, 0.0, [], []
    for cycle, count in enumerate(inputs, 1):
        activation = activation / 1.12 + 0.7 * count
        if activation - fatigue >= 2.2:
            activation, fatigue = 0.0, fatigue / 2 if fatigue <= -0.25 else fatigue + 0.045
            fired.append(cycle * 100)
        elif spontaneous:
            fatigue -= (3 - fatigue) ** -4 if fatigue < 0 else 0.01
        else:
            fatigue = max(fatigue - 0.01, 0)
        expected.append((activation / 1.12, fatigue))

    isocortex.setup(timestep=DT, dtype="float64")
    cell = isocortex.Population(1, isocortex.FatiguingLIF(spontaneous=spontaneous))
    times = [10.0 * cycle + 1 + index for cycle, count in enumerate(inputs) for index in range(count)]
    isocortex.Projection(
        sources(isocortex, [times]), cell, isocortex.OneToOneConnector(), isocortex.StaticSynapse(weight=0.7, delay=DT)
    )
    cell.record(["spikes", "activation", "fatigue"])
    isocortex.run(10.0 * cycles)
    assert spike_steps(cell) == [fired]
    within("state", np.hstack([trace(cell, name)[100::100] for name in ("activation", "fatigue")]) - expected, 1e-12)


def test_a_rested_fatiguing_cell_fires_by_itself():
    isocortex.setup(timestep=10.0)
    cells = isocortex.Population(2, isocortex.FatiguingLIF(spontaneous=[0, 1]))
    cells.record(["spikes", "fatigue"])
    isocortex.run(20_000.0)
    (never, spikes), fatigue = spike_steps(cells), trace(cells, "fatigue")[:, 1]
    assert not never
    assert len(spikes) >= 2
    assert fatigue[spikes[0] // 100 - 1] <= -2.2
    assert fatigue[spikes[0] // 100] == fatigue[spikes[0] // 100 - 1] / 2
