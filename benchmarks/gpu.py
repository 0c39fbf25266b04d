"""Check the GPU against the CPU, and time both on every engine benchmark. Ends with status 1 if they disagree.

Usage: python benchmarks/gpu.py [MODEL...] [--duration MS]
"""

import argparse
import sys
import time
import warnings

import nengo
import numpy as np
from networks import BENCHMARKS, gated_memories
from pynn_models import print_header, print_row
from pynn_networks import DT, LAYER_RATES, MODELS, build, microcircuit

import isocortex.pynn as pynn
from isocortex.engine.cuda.cards import card
from isocortex.errors import IsocortexError
from isocortex.nengo import Simulator

DEVICES = "cpu", "cuda"
NEF_MODELS = BENCHMARKS | {"2.5-million": lambda: gated_memories(50, 512)}
FULL = "full-microcircuit"
# Rounding moves spikes in the end, so values are compared early and in float64, and later only their statistics.
EXACT_STEPS, EXACT_TOLERANCE = 100, 1e-6
ERROR_TOLERANCE, RATE_TOLERANCE = 0.01, 0.2


def timed(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def verdict(agrees):
    return "yes" if agrees else "NO"


def compare_nef(name, steps):
    benchmark, model, runs = NEF_MODELS[name](), None, {}
    for device in DEVICES:
        # The largest is built and laid out as seldom as possible.
        for dtype in ("float32", "float64") if name in BENCHMARKS else ("float32",):
            network = None if model else benchmark.network
            with Simulator(network, seed=1, model=model, progress_bar=False, device=device, dtype=dtype) as sim:
                model = sim.model
                sim.run_steps(min(steps, EXACT_STEPS) if dtype == "float64" else steps)
                run = runs[device, dtype] = {"probe": sim.data[benchmark.probe], "error": benchmark.error(sim)}
                if dtype == "float32":
                    run["step"] = timed(lambda sim=sim: sim.run_steps(steps)) / steps
    cpu, gpu = (runs[device, "float32"] for device in DEVICES)
    agrees, difference = abs(cpu["error"] - gpu["error"]) < ERROR_TOLERANCE, "-"
    if name in BENCHMARKS:
        largest = np.abs(runs["cpu", "float64"]["probe"] - runs["cuda", "float64"]["probe"]).max()
        agrees, difference = agrees and largest < EXACT_TOLERANCE, f"{largest:.0e}"
    times = f"{1e6 * cpu['step']:.1f} / {1e6 * gpu['step']:.1f}", f"{1e-3 / gpu['step']:.1f}"
    errors = f"{cpu['error']:.3f} / {gpu['error']:.3f}"
    print_row(name, f"{benchmark.network.n_neurons:,}", *times, errors, difference, verdict(agrees))
    return agrees


def run_pynn(model, duration, **options):
    """Gives the seconds per simulated second, and each population's rate, over a second stretch."""
    populations = build(pynn, model, **options)
    pynn.run(duration)
    seconds = timed(lambda: pynn.run(duration))
    counts = np.array([len(cells.get_spikes(after=duration)[0]) for cells in populations])
    return 1000 * seconds / duration, 1000 * counts / duration / [cells.size for cells in populations]


def early_spikes(model, steps, device):
    populations = build(pynn, model, device=device, dtype="float64")
    pynn.run(steps * DT)
    return np.concatenate([np.column_stack(cells.get_spikes()) for cells in populations])


def compare_pynn(name, duration):
    model, steps = MODELS[name](), min(round(duration / DT), EXACT_STEPS)
    same = np.array_equal(*(early_spikes(model, steps, device) for device in DEVICES))
    seconds, rates = zip(*(run_pynn(model, duration, device=device) for device in DEVICES), strict=True)
    cpu, gpu = (np.average(each, weights=[group.size for group in model.groups]) for each in rates)
    agrees = same and abs(gpu - cpu) <= RATE_TOLERANCE * cpu
    times = " / ".join(f"{each:.3f}" for each in seconds)
    print_row(name, f"{model.size:,}", times, f"{cpu:.1f} / {gpu:.1f}", verdict(same), verdict(agrees))
    return agrees


def run_full_microcircuit(duration):
    model = microcircuit(1.0)
    seconds, rates = run_pynn(model, duration, device="cuda")
    agrees = np.allclose(rates, LAYER_RATES, rtol=RATE_TOLERANCE)
    listed = ", ".join(f"{rate:.1f}" for rate in rates)
    print_row(FULL, f"{model.size:,}", f"- / {seconds:.3f}", f"{listed} (against the published)", "-", verdict(agrees))
    return agrees


def main():
    every = [*NEF_MODELS, *MODELS, FULL]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", metavar="MODEL", help=", ".join(every))
    parser.add_argument("--duration", type=float, default=1000.0, metavar="MS", help="run once, then timed")
    options, start = parser.parse_args(), time.perf_counter()
    if unknown := set(options.models) - set(every):
        parser.error(f"{unknown.pop()} is not one of {', '.join(every)}")
    chosen = options.models or every
    warnings.simplefilter("ignore")
    nengo.rc["decoder_cache"]["enabled"] = "False"
    try:
        print(f"{card().name}. Pairs are CPU / GPU.\n")
    except IsocortexError as error:
        sys.exit(str(error))
    titles = "µs per step", "GPU, times real time", "Decoding error", "Difference in float64", "Agree"
    print_header("Model", "Neurons", *titles)
    results = [compare_nef(name, round(options.duration)) for name in chosen if name in NEF_MODELS]
    print()
    print_header("Model", "Neurons", "s per simulated s", "Rate, Hz", "Same spikes in float64", "Agree")
    results += [compare_pynn(name, options.duration) for name in chosen if name in MODELS]
    results += [run_full_microcircuit(options.duration)] if FULL in chosen else []
    print(f"\nThis took {time.perf_counter() - start:.0f} s.")
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
