"""NEST through its own interface, with its compact synapses. It has float64 only, and works in pA, pF and nS."""

import math

import nest
import numpy as np
from pynn_networks import DT, SEED, STDP_TIMING, STDP_W_MAX, weight_range

from peers import common

CELL_TYPES = {
    "IF_curr_delta": "iaf_psc_delta",
    "IF_curr_exp": "iaf_psc_exp",
    "IF_cond_exp": "iaf_cond_exp",
    "HH_cond_exp": "hh_cond_exp_traub",
}
RENAMED = {"tau_m": "tau_m", "tau_refrac": "t_ref", "tau_syn_E": "tau_syn_ex", "tau_syn_I": "tau_syn_in"}
RENAMED |= {"v_rest": "E_L", "v_thresh": "V_th", "v_reset": "V_reset", "v_offset": "V_T", "e_rev_leak": "E_L"}
RENAMED |= {"e_rev_E": "E_ex", "e_rev_I": "E_in", "e_rev_Na": "E_Na", "e_rev_K": "E_K"}
RESCALED = {"cm": "C_m", "gbar_Na": "g_Na", "gbar_K": "g_K", "g_leak": "g_L"}
RULES = {
    "probability": ("pairwise_bernoulli", "p"),
    "indegree": ("fixed_indegree", "indegree"),
    "total": ("fixed_total_number", "N"),
}


def cell_parameters(model):
    parameters = {RENAMED[name]: value for name, value in model.cell.items() if name in RENAMED}
    parameters |= {RESCALED[name]: 1000 * value for name, value in model.cell.items() if name in RESCALED}
    if model.cell_type == "IF_cond_exp":
        parameters["g_L"] = parameters["C_m"] / parameters.pop("tau_m")
    if model.cell_type == "HH_cond_exp":
        parameters |= {"Act_m": 0.0, "Act_n": 0.0, "Inact_h": 1.0}
    return parameters | {"tau_minus": STDP_TIMING["tau_minus"]}


def clipped(mean, spread, low, high):
    return nest.math.redraw(nest.random.normal(mean, abs(mean) * spread), low, high) if spread else mean


def synapse(pathway, unit):
    weight = unit * clipped(pathway.weight, pathway.weight_spread, *weight_range(pathway))
    if pathway.receptor == "inhibitory" and pathway.weight > 0:
        weight = -weight  # the sign chooses the conductance
    return {
        "synapse_model": "stdp_synapse_hom_hpc" if pathway.plastic else "static_synapse_hpc",
        "weight": weight,
        "delay": clipped(pathway.delay, pathway.delay_spread, DT, math.inf),
    }


def measure(model, duration, threads, dtype, folder):
    nest.verbosity = nest.VerbosityLevel.ERROR
    nest.set(resolution=DT, local_num_threads=threads, rng_seed=SEED)
    rule = {"lambda": STDP_TIMING["A_plus"], "alpha": STDP_TIMING["A_minus"] / STDP_TIMING["A_plus"]}
    rule |= {"tau_plus": STDP_TIMING["tau_plus"], "mu_plus": 1.0, "mu_minus": 1.0, "Wmax": 1000 * STDP_W_MAX}
    nest.SetDefaults("stdp_synapse_hom_hpc", rule)
    unit = 1.0 if model.cell_type == "IF_curr_delta" else 1000.0

    cells = nest.Create(CELL_TYPES[model.cell_type], model.size, cell_parameters(model))
    cells.V_m = common.initial_voltages(model, np.random.default_rng(SEED)).tolist()
    groups = {group: cells[common.span(model, group)] for group in model.groups}
    for group, members in groups.items():
        members.I_e = 1000 * group.i_offset
        if group.drive_rate:
            # One generator sends each target a train of its own.
            drive = nest.Create("poisson_generator", params={"rate": group.drive_rate})
            nest.Connect(drive, members, syn_spec={"weight": unit * model.drive_weight, "delay": model.drive_delay})
    for pathway in model.pathways:
        name, amount = RULES[pathway.rule]
        ends = groups[pathway.source], groups.get(pathway.target, cells)
        nest.Connect(*ends, {"rule": name, amount: pathway.amount}, synapse(pathway, unit))
    recorder = nest.Create("spike_recorder")
    nest.Connect(cells, recorder, syn_spec={"delay": model.min_delay})
    with nest.RunManager():
        return common.time_stretches(nest.Run, lambda: recorder.n_events, model.size, duration)
