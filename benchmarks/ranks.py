"""Time large models on one MPI rank and on several, each with one thread, and measure what a rank holds.

Usage: python benchmarks/ranks.py [MODEL...] [--ranks N]
"""

import argparse
import ctypes
import gc
import json
import os
import subprocess
import sys
import time
from dataclasses import replace

import psutil
from networks import ensemble_arrays, gated_memories
from pynn_models import print_header, print_row

from isocortex.cli.launch import find_mpiexec

NEF_MODELS = {"arrays": (ensemble_arrays, 20, 512), "memories": (gated_memories, 20, 512)}
MODELS = "microcircuit", "brunel", "unconnected", *NEF_MODELS
STRETCHES = 3


def resident_mib():
    """What the allocator has kept from freed arrays is given back first."""
    gc.collect()
    getattr(ctypes.CDLL(None), "malloc_trim", int)(0)
    return psutil.Process().memory_info().rss / 2**20


def pynn_model(name):
    """Gives functions that make a model ready to run, and that run it for some milliseconds."""
    from pynn_networks import DT, brunel, build, microcircuit

    import isocortex.pynn as sim

    # Modules and kernels are loaded by small models, so that they do not count as the large one's memory.
    for small in (microcircuit(0.05), brunel()):
        build(sim, small, threads=1)
        sim.run(DT)
    sim.setup()
    model = microcircuit(1.0) if name == "microcircuit" else brunel()
    if name != "microcircuit":
        groups = [replace(group, size=group.size * (8 if name == "brunel" else 40)) for group in model.groups]
        pathways = [replace(pathway, source=group) for pathway, group in zip(model.pathways, groups, strict=True)]
        model = replace(model, groups=groups, pathways=pathways if name == "brunel" else [])
    return model.size, lambda: (build(sim, model, threads=1), sim.run(DT)), lambda _, duration: sim.run(duration)


def nef_model(name):
    """The script's own Nengo objects, which every rank has, are made before anything is measured."""
    import nengo

    from isocortex.nengo import Simulator

    nengo.rc["decoder_cache"]["enabled"] = "False"
    make, *sizes = NEF_MODELS[name]
    Simulator(make(2, 32).network, progress_bar=False).close()
    network = make(*sizes).network
    return network.n_neurons, lambda: Simulator(network, progress_bar=False, threads=1), Simulator.run_steps


def measure(name):
    from isocortex.ranks import world

    neurons, build, run = (nef_model if name in NEF_MODELS else pynn_model)(name)
    duration, before, start = 1000 if name in NEF_MODELS else 100, resident_mib(), time.perf_counter()
    built = build()
    result = {"neurons": neurons, "build": time.perf_counter() - start, "held": resident_mib() - before, "base": before}
    run(built, duration)
    times = []
    for _ in range(STRETCHES):
        start = time.perf_counter()
        run(built, duration)
        times.append(1000 * (time.perf_counter() - start) / duration)
    results = world().gather("the results", result | {"run": sorted(times)[STRETCHES // 2]})
    if not world().rank:
        print(json.dumps({key: max(each[key] for each in results) for key in results[0]}))


def on_ranks(count, name):
    command = [find_mpiexec(), "-n", str(count), sys.executable, __file__, name, "--measure"]
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    return json.loads(
        subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout.splitlines()[-1]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", metavar="MODEL", help=", ".join(MODELS))
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--measure", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        return measure(options.models[0])
    print(f"Pairs are one rank / the slowest or largest of {options.ranks}.\n")
    titles = "s per simulated s", "Speed-up", "Build, s", "Model, MiB", "Share", "Before building, MiB"
    print_header("Model", "Neurons", *titles)
    for name in options.models or MODELS:
        one, many = on_ranks(1, name), on_ranks(options.ranks, name)
        run, build, held = (
            f"{one[key]:{style}} / {many[key]:{style}}"
            for key, style in (("run", ".2f"), ("build", ".1f"), ("held", ",.0f"))
        )
        speed_up, share = f"{one['run'] / many['run']:.2f}", f"{many['held'] / one['held']:.0%}"
        print_row(name, f"{one['neurons']:,}", run, speed_up, build, held, share, f"{many['base']:,.0f}")
    return None


if __name__ == "__main__":
    main()
