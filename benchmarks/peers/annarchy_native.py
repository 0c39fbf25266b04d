"""ANNarchy, with every constant written into the equations so that the compiler can fold it."""

import math
import os
import sys
from pathlib import Path

import ANNarchy as ann
import numpy as np
from pynn_networks import DT, SEED, STDP_TIMING, STDP_W_MAX
from scipy.stats import poisson

from peers import common

LEAK = "(v_rest - v) / tau_m"
CONDUCTANCES = "g_exc * (e_rev_E - v) + g_inh * (e_rev_I - v)"
CHANNELS = "g_leak * (e_rev_leak - v) + sodium * (e_rev_Na - v) + potassium * (e_rev_K - v)"
MEMBRANES = {
    "IF_curr_delta": f"{LEAK} + g_exc * jump",
    "IF_curr_exp": f"{LEAK} + (g_exc * mean_exc + g_inh * mean_inh + i_offset) / cm",
    "IF_cond_exp": f"{LEAK} + ({CONDUCTANCES} + i_offset) / cm",
    "HH_cond_exp": f"({CHANNELS} + {CONDUCTANCES}) / cm",
}
NEGLIGIBLE_PROBABILITY = 1e-6


def step_mean(tau):
    """The mean over one step of something that decays from 1."""
    return -math.expm1(-DT / tau) * tau / DT


def poisson_drive(model):
    """A term that draws a step's count from one uniform number, which beats ANNarchy's Binomial, and its bounds."""
    means = common.per_cell(model, "drive_rate") * DT / 1000
    counts = range(int(poisson.isf(NEGLIGIBLE_PROBABILITY, np.max(means))))
    bounds = {f"bound{count}": poisson.cdf(count, means) for count in counts}
    return f"{model.drive_weight} * ({' + '.join(f'ite(chance > {name}, 1.0, 0.0)' for name in bounds)})", bounds


def make_cells(model, network, rng):
    values = model.cell | {"i_offset": common.per_cell(model, "i_offset")}
    membrane, before, after, on_spike = MEMBRANES[model.cell_type], [], [], ["v = v_reset"]
    if model.drive_weight:
        term, bounds = poisson_drive(model)
        before += ["chance = Uniform(0.0, 1.0)", f"drive = {term}"]
        values |= bounds
    if model.cell_type == "IF_curr_delta":
        membrane = membrane.replace("g_exc", "(g_exc + drive)")
        values["jump"] = 1 / (DT * step_mean(model.cell["tau_m"]))
    elif common.is_layered(model):
        membrane = membrane.replace(" + g_inh * mean_inh", "")
        values["mean_exc"] = step_mean(values["tau_syn_E"])
        after.append(f"g_exc = g_exc * {math.exp(-DT / values['tau_syn_E'])} + drive")
    else:
        for target, tau in ("exc", values["tau_syn_E"]), ("inh", values["tau_syn_I"]):
            values[f"mean_{target}"] = step_mean(tau)
            after.append(f"g_{target} = g_{target} * {math.exp(-DT / tau)}")
    if model.pathways[0].plastic:
        # Traces kept per cell spare each synaptic event two exponentials. Named g_, they decay while refractory.
        for trace in "plus", "minus":
            after.append(f"g_{trace} = g_{trace} * {math.exp(-DT / STDP_TIMING[f'tau_{trace}'])}")
            on_spike.append(f"g_{trace} += 1.0")

    if model.cell_type == "HH_cond_exp":
        before += ["previous = v", "u = v - v_offset", "sodium = gbar_Na * m*m*m*h", "potassium = gbar_K * n*n*n*n"]
        for gate, (opening, closing) in common.GATES.items():
            before += [f"open_{gate} = {opening}", f"close_{gate} = {closing}"]
            after.append(f"d{gate}/dt = open_{gate} * (1 - {gate}) - close_{gate} * {gate} : exponential")
        firing = {
            "spike": f"(v > {common.HH_THRESHOLD}) and (previous <= {common.HH_THRESHOLD})",
            # In float32 the quotient would now and then be 0 / 0.
            "functions": "ramp(x) = ite(fabs(x) < 0.001, 1.0, x / (exp(x) - 1.0))",
        }
    else:
        firing = {"spike": "v > v_thresh", "reset": "\n".join(on_spike)}

    constants = {name: value for name, value in values.items() if np.isscalar(value)}
    arrays = {name: value for name, value in values.items() if name not in constants}
    equations = "\n".join([*before, f"dv/dt = {membrane} : exponential", *after])
    neuron = ann.Neuron(
        parameters="\n".join(f"{name} = 0.0" for name in arrays),
        equations=common.with_constants(equations, constants),
        refractory=model.cell.get("tau_refrac"),
        **{part: common.with_constants(text, constants) for part, text in firing.items()},
    )
    cells = network.create(model.size, neuron)
    cells.set(arrays | {"v": common.initial_voltages(model, rng)})
    if model.cell_type == "HH_cond_exp":
        cells.h = 1.0
    return cells


def connect_uniformly(model, network, cells, pathway, threads):
    target = "exc" if model.cell_type == "IF_curr_delta" else pathway.receptor[:3]
    # Rows by source suit delivery, but ANNarchy offers them with delays only on one thread.
    by_source = not pathway.plastic and (threads == 1 or pathway.delay == DT)
    layout = {"storage_format": "csr", "storage_order": "pre_to_post"} if by_source else {}
    synapse = None
    if pathway.plastic:
        synapse = ann.Synapse(
            pre_spike=f"w -= {STDP_TIMING['A_minus']} * w * post.g_minus\ng_target += w",
            post_spike=f"w += {STDP_TIMING['A_plus']} * ({STDP_W_MAX} - w) * pre.g_plus",
        )
    projection = network.connect(cells[common.span(model, pathway.source)], cells, target, synapse)
    connect = projection.fixed_number_pre if pathway.rule == "indegree" else projection.fixed_probability
    connect(pathway.amount, weights=pathway.weight, delays=pathway.delay, allow_self_connections=True, **layout)


def layered_connectivity(pre, post, dt, model, rng):
    sources, targets, weights, delays = common.draw_synapses(model, rng)
    # ANNarchy allows one synapse per pair of cells, so the few repeats are merged.
    pairs, first, pair = np.unique(targets.astype(np.int64) * pre.size + sources, True, True)
    sources, weights, delays = sources[first], np.bincount(pair, weights), delays[first]
    starts = np.searchsorted(pairs, np.arange(post.size + 1) * pre.size)
    rows = ann.LILConnectivity(dt=dt)
    for target in range(post.size):
        rows.add(
            target, *(column[starts[target] : starts[target + 1]].tolist() for column in (sources, weights, delays))
        )
    return rows


def measure(model, duration, threads, dtype, folder):
    # CMake takes the first Python on the path.
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    network = ann.Network(dt=DT, seed=SEED)
    network.config(num_threads=threads, dtype=getattr(ann, dtype), disable_parallel_rng=threads == 1)
    rng = np.random.default_rng(SEED)
    cells = make_cells(model, network, rng)
    if common.is_layered(model):
        network.connect(cells, cells, "exc").from_function(layered_connectivity, model=model, rng=rng)
    else:
        for pathway in model.pathways:
            connect_uniformly(model, network, cells, pathway, threads)
    monitor = network.monitor(cells, "spike")
    network.compile(directory=str(folder), compiler_flags=" ".join(common.COMPILER_FLAGS), silent=True)

    def count_spikes():
        return sum(map(len, monitor.get("spike", keep=True).values()))

    return common.time_stretches(network.simulate, count_spikes, model.size, duration)
