"""Brian2's C++ standalone mode. Variables are plain numbers in PyNN's units."""

import os
import re

import brian2 as b2
import numpy as np
from pynn_networks import DT, SEED, STDP_TIMING, STDP_W_MAX

from peers import common

LEAK = "(v_rest - v) / tau_m"
CONDUCTANCES = "ge * (e_rev_E - v) + gi * (e_rev_I - v)"
MEMBRANES = {
    "IF_curr_delta": LEAK,
    "IF_curr_exp": f"{LEAK} + (ge + gi + i_offset) / cm",
    "IF_cond_exp": f"{LEAK} + ({CONDUCTANCES} + i_offset) / cm",
}
# Poisson drive is the sum of this many sources, each of which fires at most once a step.
DRIVE_SOURCES = 1000


def decay(name, tau):
    return f"d{name}/dt = -{name} / ({tau} * ms) : 1"


def hodgkin_huxley_step():
    """Exponential Euler by hand: the compiler cannot vectorise Brian2's own."""
    lines = [
        "u = v - v_offset",
        "sodium = gbar_Na * m*m*m*h",
        "potassium = gbar_K * n*n*n*n",
        "total = g_leak + sodium + potassium + ge + gi",
        "pull = g_leak * e_rev_leak + sodium * e_rev_Na + potassium * e_rev_K + ge * e_rev_E + gi * e_rev_I",
        f"v += (pull / total - v) * (1 - exp(-{DT} * total / cm))",
        f"ge *= exp(-{DT} / tau_syn_E)",
        f"gi *= exp(-{DT} / tau_syn_I)",
    ]
    # ramp(x) = ramp(-|x|) - max(x, 0), which needs no branch to keep clear of 0 / 0.
    ramp = r"((abs(\1) + 1e-6) / (1 - exp(-abs(\1) - 1e-6)) - (\1 + abs(\1)) / 2)"
    for gate, rates in common.GATES.items():
        opening, closing = (re.sub(r"ramp\((.*)\)", ramp, rate) for rate in rates)
        lines += [f"open_{gate} = {opening}", f"both_{gate} = open_{gate} + {closing}"]
        lines.append(f"{gate} += (open_{gate} / both_{gate} - {gate}) * (1 - exp(-{DT} * both_{gate}))")
    return "\n".join(lines)


def hodgkin_huxley_cells(model):
    variables = "\n".join(f"{name} : 1" for name in ("v", "ge", "gi", *common.GATES))
    above = f"v > {common.HH_THRESHOLD}"
    cells = b2.NeuronGroup(model.size, variables, threshold=above, refractory=common.HH_DEAD_TIME * b2.ms)
    cells.run_regularly(common.with_constants(hodgkin_huxley_step(), model.cell), when="groups")
    cells.h = 1
    return cells


def integrate_and_fire_cells(model):
    constants, currents = model.cell | STDP_TIMING, common.per_cell(model, "i_offset")
    membrane, equations, on_spike = MEMBRANES[model.cell_type], [], ["v = v_reset"]
    if common.is_layered(model):
        membrane = membrane.replace("ge + gi", "ge")
        equations += [decay("ge", "tau_syn_E"), "i_offset : 1 (constant)"]
    else:
        constants["i_offset"] = currents
        if model.cell_type != "IF_curr_delta":
            equations += [decay("ge", "tau_syn_E"), decay("gi", "tau_syn_I")]
    if model.pathways[0].plastic:
        # Traces kept per cell spare each synaptic event two exponentials.
        equations += [decay("x", "tau_plus"), decay("y", "tau_minus")]
        on_spike += ["x += 1", "y += 1"]
    equations.append(f"dv/dt = ({membrane}) / ms : 1 (unless refractory)")
    cells = b2.NeuronGroup(
        model.size,
        # Written into the text, since Brian2 would take the name cm for centimetres.
        common.with_constants("\n".join(equations), constants),
        method="exact" if "_curr_" in model.cell_type else "exponential_euler",
        threshold="v > v_thresh",
        reset="\n".join(on_spike),
        refractory=model.cell["tau_refrac"] * b2.ms,
        namespace=constants,
    )
    if common.is_layered(model):
        cells.i_offset = currents
    return cells


def input_variable(model, receptor):
    return "v" if model.cell_type == "IF_curr_delta" else f"g{receptor[0]}"


def uniform_synapses(model, cells, pathway, rng):
    ends = cells[common.span(model, pathway.source)], cells
    variable, delay = input_variable(model, pathway.receptor), pathway.delay * b2.ms
    if pathway.plastic:
        synapses = b2.Synapses(
            *ends,
            "w : 1",
            on_pre=f"w -= A_minus * w * y_post\n{variable}_post += w",
            on_post="w += A_plus * (w_max - w) * x_pre",
            delay=delay,
            namespace={"w_max": STDP_W_MAX} | STDP_TIMING,
        )
    else:
        synapses = b2.Synapses(*ends, on_pre=f"{variable}_post += {pathway.weight}", delay=delay)
    if pathway.rule == "indegree":
        # Brian2's own sampling would store them by target, but spikes are delivered by source.
        sources = rng.integers(pathway.source.size, size=model.size * pathway.amount, dtype=np.uint16)
        order = np.argsort(sources, kind="stable")
        synapses.connect(i=sources[order].astype(np.int32), j=order // pathway.amount)
    else:
        synapses.connect(p=pathway.amount)
    if pathway.plastic:
        synapses.w = pathway.weight
    return synapses


def layered_synapses(model, cells, rng):
    sources, targets, weights, delays = common.draw_synapses(model, rng)
    order = np.lexsort((delays, sources))
    synapses = b2.Synapses(cells, cells, "w : 1 (constant)", on_pre="ge_post += w")
    synapses.connect(i=sources[order], j=targets[order])
    synapses.w, synapses.delay = weights[order], delays[order] * b2.ms
    return synapses


def drives(model, cells):
    rates = common.per_cell(model, "drive_rate")
    if np.isscalar(rates):
        parts = [(cells, rates)] if rates else []
    else:
        parts = [(cells[common.span(model, group)], group.drive_rate) for group in model.groups]
    variable = input_variable(model, "excitatory")
    return [
        b2.PoissonInput(part, variable, DRIVE_SOURCES, rate / DRIVE_SOURCES * b2.Hz, model.drive_weight)
        for part, rate in parts
    ]


def measure(model, duration, threads, dtype, folder):
    b2.set_device("cpp_standalone", build_on_run=False)
    b2.prefs.core.default_float_dtype = getattr(np, dtype)
    b2.prefs.codegen.cpp.extra_compile_args_gcc = ["-w", "-std=c++17", *common.COMPILER_FLAGS]
    b2.prefs.devices.cpp_standalone.openmp_threads = threads if threads > 1 else 0
    b2.prefs.devices.cpp_standalone.extra_make_args_unix = [f"-j{os.cpu_count()}"]
    b2.defaultclock.dt = DT * b2.ms
    b2.seed(SEED)
    rng = np.random.default_rng(SEED)

    cells = hodgkin_huxley_cells(model) if model.cell_type == "HH_cond_exp" else integrate_and_fire_cells(model)
    cells.v = common.initial_voltages(model, rng)
    if common.is_layered(model):
        synapses = [layered_synapses(model, cells, rng)]
    else:
        synapses = [uniform_synapses(model, cells, pathway, rng) for pathway in model.pathways]
    monitor = b2.SpikeMonitor(cells)
    # A second call of run would be compiled afresh, so the warm-up is timed with the rest.
    total = common.WARM_UP + duration
    b2.Network(cells, *synapses, *drives(model, cells), monitor).run(total * b2.ms, namespace={})
    b2.device.build(directory=str(folder), run=False)

    def loop_seconds():
        b2.device.run(with_output=False)
        return b2.device._last_run_time

    seconds, _ = common.repeated(loop_seconds)
    spikes = np.count_nonzero(monitor.t[:] >= common.WARM_UP * b2.ms)
    return 1000 * seconds / total, 1000 * spikes / (model.size * duration)
