"""Time Isocortex beside nengo and nengo-ocl, each in a process of its own, with no decoder cache.

Usage: python benchmarks/nengo_models.py [MODEL...] [--peers nengo,nengo-ocl] [--avx2]
"""

import argparse
import json
import os
import subprocess
import sys
import time
import warnings

import nengo
from networks import BENCHMARKS, small

AVX2_ONLY = {"NUMBA_CPU_NAME": "haswell"}
# Each simulator is timed on this many stretches of one simulated second, or until this much time has gone.
STRETCHES, PATIENCE_SECONDS = 9, 4.0


def simulator_class(name):
    if name == "nengo-ocl":
        import nengo_ocl

        return nengo_ocl.Simulator
    if name == "nengo":
        return nengo.Simulator
    from isocortex.nengo import Simulator

    return Simulator


def median_seconds(action):
    times = []
    while len(times) < STRETCHES and sum(times) < PATIENCE_SECONDS:
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return sorted(times)[(len(times) - 1) // 2]


def measure(model, simulator):
    nengo.rc["decoder_cache"]["enabled"] = "False"
    make = simulator_class(simulator)
    # Imports and compiled code are loaded by a model of another seed, so that the build alone is timed.
    make(small(seed=1).network, progress_bar=False).close()
    benchmark = BENCHMARKS[model]()
    start = time.perf_counter()
    with make(benchmark.network, progress_bar=False) as sim:
        result = {"build": time.perf_counter() - start, "neurons": benchmark.network.n_neurons}
        sim.run(1.0)
        result["error"] = benchmark.error(sim)
        result["step"] = median_seconds(lambda: sim.run(1.0)) / 1000
        if model == "small":
            result["single"] = median_seconds(lambda: [sim.step() for _ in range(1000)]) / 1000
    return result


def in_new_process(model, simulator, environment):
    command = [sys.executable, __file__, model, "--measure", simulator]
    done = subprocess.run(command, env=os.environ | {"PYOPENCL_CTX": "0"} | environment, capture_output=True, text=True)
    if done.returncode:
        print(f"{simulator} cannot run {model}: {done.stderr.strip().splitlines()[-1]}", file=sys.stderr)
        return None
    return json.loads(done.stdout.splitlines()[-1])


def row(name, ours, peers, key):
    def cells(field, scale, digits):
        return " / ".join(f"{r[field] * scale:,.{digits}f}" if r else "fails" for r in (ours, *peers))

    def ratio(field):
        return f"{min(peer[field] for peer in peers if peer) / ours[field]:.1f}" if any(peers) else "-"

    parts = name, f"{ours['neurons']:,}", cells(key, 1e6, 1), ratio(key), cells("build", 1, 2), ratio("build")
    return f"| {' | '.join(parts)} | {cells('error', 1, 3)} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", metavar="MODEL", help=", ".join(BENCHMARKS))
    parser.add_argument("--peers", default="nengo,nengo-ocl", help="may be empty")
    parser.add_argument("--avx2", action="store_true", help="compile Isocortex's kernels without AVX-512")
    parser.add_argument("--measure", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        warnings.simplefilter("ignore")
        print(json.dumps(measure(options.models[0], options.measure)))
        return
    peer_names = [name for name in options.peers.split(",") if name]
    print(f"Each cell is {' / '.join(['Isocortex', *peer_names])}. Ratios are against the faster peer.\n")
    print("| Model | Neurons | µs per step | Ratio | Build, s | Ratio | Decoding error |\n" + "|---" * 7 + "|")
    for model in options.models or BENCHMARKS:
        environment = AVX2_ONLY if options.avx2 else {}
        # The first process compiles any kernel that the cache lacks.
        ours = [in_new_process(model, "isocortex", environment) for _ in range(2)][-1]
        peers = [in_new_process(model, name, {}) for name in peer_names]
        print(row(model, ours, peers, "step"), flush=True)
        if "single" in ours:
            print(row(f"{model}, `step()` calls", ours, peers, "single"), flush=True)


if __name__ == "__main__":
    main()
