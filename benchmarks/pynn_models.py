"""Time Isocortex beside Brian2, ANNarchy, NEST and pyNN.nest, each measurement in a process of its own.

Usage: python benchmarks/pynn_models.py [MODEL...] [--peer-python PATH] [--peers LIST] [--duration MS] [--tune]
       python benchmarks/pynn_models.py --full-microcircuit
"""

import argparse
import importlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from peers.common import WARM_UP, time_stretches
from pynn_networks import DT, LAYER_RATES, MODELS, build, microcircuit

PRECISIONS = "float32", "float64"
NATIVE_PEERS = {"brian2": "brian2_standalone", "annarchy": "annarchy_native", "nest": "nest_native"}
SCRIPT_PEER = "pynn-nest"
TITLES = {"brian2": "Brian2", "annarchy": "ANNarchy", "nest": "NEST"}
THREAD_COUNTS = 1, 2
# Each peer's default threads and precision, chosen on two cores. --tune tries the other thread count.
FASTEST = {
    "brian2": {model: (2 if model in ("coba", "coba_hh", "brunel") else 1, "float32") for model in MODELS},
    "annarchy": {model: (2 if model == "coba_hh" else 1, "float32") for model in MODELS},
    "nest": dict.fromkeys(MODELS, (2, "float64")),
}
DURATION = 1000.0
# Stretches, in ms, for peers that would take many seconds over the usual one.
SHORT = {("nest", model): 300.0 for model in ("coba", "coba_hh", "brunel", "coba_stdp")}
FULL_WARM_UP = 500.0


def spike_counts(populations):
    return [int(sum(population.get_spike_counts().values())) for population in populations]


def isocortex_options(threads, dtype):
    return {"dtype": dtype} | ({"threads": threads} if threads else {})


def measure_simulation(simulator, model, duration, threads, dtype, cache, integrator="adaptive"):
    network = MODELS[model]()
    if simulator == "isocortex":
        import isocortex.pynn as sim

        populations = build(sim, network, hh_integrator=integrator, **isocortex_options(threads, dtype))
        seconds, rate = time_stretches(sim.run, lambda: sum(spike_counts(populations)), network.size, duration)
    else:
        peer = importlib.import_module(f"peers.{NATIVE_PEERS[simulator]}")
        folder = Path(cache, f"{simulator}-{model}-{threads}-{dtype}")
        seconds, rate = peer.measure(network, duration, threads, dtype, folder)
    return {"seconds": seconds, "rate": float(rate)}


def measure_script(simulator, model, duration, threads):
    if simulator == "isocortex":
        import isocortex.pynn as sim

        options = {"threads": threads} if threads else {}
    else:
        import pyNN.nest as sim

        options = {"threads": threads, "spike_precision": "on_grid"}
    network = MODELS[model]()
    populations = build(sim, network, **options)
    sim.run(duration)
    trains = [population.get_data().segments[0].spiketrains for population in populations]
    finished = time.time()
    spikes = sum(len(each.multiplexed[1]) for each in trains)
    return {"finished": finished, "rate": 1000 * spikes / (network.size * duration)}


def measure_full_microcircuit(scale, duration, threads):
    import resource

    import isocortex.pynn as sim

    network = microcircuit(scale)
    start = time.perf_counter()
    populations = build(sim, network, **isocortex_options(threads, "float32"))
    sim.run(DT)  # whatever is put off until the first run is part of the build
    built = time.perf_counter() - start
    sim.run(FULL_WARM_UP - DT)
    before = spike_counts(populations)
    start = time.perf_counter()
    sim.run(duration)
    seconds = time.perf_counter() - start
    counts = zip(network.groups, before, spike_counts(populations), strict=True)
    spikes_per_cell = {group: (after - before) / group.size for group, before, after in counts}
    return {
        "neurons": network.size,
        "synapses": sum(pathway.amount for pathway in network.pathways),
        "build": built,
        "seconds": seconds,
        "events": sum(pathway.amount * spikes_per_cell[pathway.source] for pathway in network.pathways),
        "rates": {group.name: 1000 * spikes / duration for group, spikes in spikes_per_cell.items()},
        "peak": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024),
    }


MEASUREMENTS = {each.__name__: each for each in (measure_simulation, measure_script, measure_full_microcircuit)}


def in_new_process(python, measurement, limit=None, **arguments):
    request = json.dumps([measurement.__name__, arguments])
    # With a fixed hash seed the peers generate the same code each time, and so reuse their builds.
    environment = os.environ | {"PYTHONHASHSEED": "0"}
    started = time.time()
    command = [python, __file__, "--measure", request]
    try:
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=limit)
    except subprocess.TimeoutExpired:
        return {"started": started, "finished": started + limit, "stopped": True}
    if done.returncode:
        cause = done.stderr.strip().splitlines()[-1:] or [f"exit status {done.returncode}"]
        print(f"Failed: {request}: {cause[0]}", file=sys.stderr)
        return None
    reply = next(line for line in reversed(done.stdout.splitlines()) if line.startswith("{"))
    return json.loads(reply) | {"started": started}


def print_row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def print_header(*titles):
    print_row(*titles)
    print("|---" * len(titles) + "|", flush=True)


def shown(result, key, style):
    if not result:
        return "fails"
    return format(result[key], style) if key in result else "-"


def ratio_cell(ratios):
    return " / ".join(f"{ratio:.1f}" if ratio else "-" for ratio in ratios)


def geometric_mean(ratios):
    return statistics.geometric_mean(ratios) if all(ratios) else None


def best_of_peer(peer, model, options):
    every = [(threads, FASTEST[peer][model][1]) for threads in THREAD_COUNTS]
    duration = options.duration or SHORT.get((peer, model), DURATION)
    results = []
    for threads, dtype in every if options.tune and peer != "nest" else [FASTEST[peer][model]]:
        job = {"simulator": peer, "model": model, "duration": duration, "threads": threads, "dtype": dtype}
        if result := in_new_process(options.peer_python, measure_simulation, cache=options.cache, **job):
            results.append(result | {"label": f"{result['seconds']:#.3g} ({threads}, {dtype})"})
            if options.tune:
                print(f"{peer}, {model}: {results[-1]['label']}, {result['rate']:.1f} Hz", file=sys.stderr)
    return min(results, key=lambda result: result["seconds"], default=None)


def compare_simulation(options):
    peers = [peer for peer in options.peers if peer in NATIVE_PEERS]
    print("Seconds per simulated second; in brackets, a peer's threads and precision. Rates follow the columns' order.")
    print("Ratios are the fastest peer's time over Isocortex's in float32 / float64.\n")
    titles = [f"Isocortex {dtype}" for dtype in PRECISIONS] + [TITLES[peer] for peer in peers]
    print_header("Model", *titles, "Rates, Hz", "Ratio")
    ratios = []
    for model in options.models:
        job = {"simulator": "isocortex", "model": model, "duration": options.duration or DURATION, "cache": None}
        theirs = [best_of_peer(peer, model, options) for peer in peers]
        fastest = min((result["seconds"] for result in theirs if result), default=None)
        # Brian2 and ANNarchy step Hodgkin-Huxley cells by exponential Euler, so that is the row at equal accuracy.
        rows = {model: "adaptive"}
        if MODELS[model]().cell_type == "HH_cond_exp":
            rows = {f"{model}, default integrator (not in the mean)": "adaptive", model: "exponential_euler"}
        for title, integrator in rows.items():
            job |= {"threads": options.threads, "integrator": integrator}
            ours = [in_new_process(sys.executable, measure_simulation, dtype=dtype, **job) for dtype in PRECISIONS]
            ratio = [fastest / result["seconds"] if fastest and result else None for result in ours]
            times = [shown(each, "seconds", "#.3g") for each in ours] + [shown(each, "label", "") for each in theirs]
            rates = " / ".join(shown(result, "rate", ".1f") for result in ours + theirs)
            print_row(title, *times, rates, ratio_cell(ratio))
        ratios.append(ratio)
    print_row("Geometric mean", *[""] * (len(titles) + 1), ratio_cell(map(geometric_mean, zip(*ratios, strict=True))))
    print()


def compare_scripts(options):
    duration = options.duration or DURATION

    def whole_script(python, simulator, model, threads, limit=None):
        job = {"simulator": simulator, "model": model, "duration": duration, "threads": threads}
        result = in_new_process(python, measure_script, limit, **job)
        return result and result | {"seconds": result["finished"] - result["started"]}

    print(f"Seconds from starting Python to holding Neo spike trains, with {duration:g} ms simulated.")
    print("> marks a lower bound: pyNN.nest was stopped at --script-limit.\n")
    print_header("Model", "Isocortex", "pyNN.nest", "Rates, Hz", "Ratio")
    ratios, bounds = [], []
    for model in options.models:
        # The first process compiles any kernel that the cache lacks.
        ours = [whole_script(sys.executable, "isocortex", model, options.threads) for _ in range(2)][-1]
        threads = FASTEST["nest"][model][0]
        theirs = whole_script(options.peer_python, SCRIPT_PEER, model, threads, options.script_limit or None)
        ratios.append(theirs["seconds"] / ours["seconds"] if ours and theirs else None)
        bounds.append("> " if theirs and "stopped" in theirs else "")
        times = shown(ours, "seconds", ".2f"), bounds[-1] + shown(theirs, "seconds", ".2f")
        rates = " / ".join(shown(result, "rate", ".1f") for result in (ours, theirs))
        print_row(model, *times, rates, bounds[-1] + ratio_cell(ratios[-1:]))
    print_row("Geometric mean", "", "", "", max(bounds) + ratio_cell([geometric_mean(ratios)]))


def report_full_microcircuit(options):
    duration = options.duration or DURATION
    job = {"scale": options.scale, "duration": duration, "threads": options.threads}
    if not (result := in_new_process(sys.executable, measure_full_microcircuit, **job)):
        sys.exit(1)
    print(
        f"{duration:g} ms after the first {FULL_WARM_UP:g}. The whole run's time is divided among recurrent events.\n"
    )
    print_header("Neurons", "Synapses", "Build, s", "Peak memory, GiB", "s per simulated s", "ns per synaptic event")
    print_row(
        f"{result['neurons']:,}",
        f"{result['synapses']:,}",
        f"{result['build']:.1f}",
        f"{result['peak'] / 2**30:.2f}",
        f"{1000 * result['seconds'] / duration:.2f}",
        f"{1e9 * result['seconds'] / result['events']:.2f}",
    )
    print()
    print_header("Rate, Hz", *result["rates"])
    print_row("Isocortex", *(f"{rate:.2f}" for rate in result["rates"].values()))
    print_row("Published", *(f"{rate:.2f}" for rate in LAYER_RATES))


def parse_options():
    every_peer = [*NATIVE_PEERS, SCRIPT_PEER]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", metavar="MODEL", help=", ".join(MODELS))
    parser.add_argument("--peer-python", default=sys.executable, metavar="PATH", help="an interpreter with the peers")
    parser.add_argument("--peers", default=",".join(every_peer), help="any of %(default)s; may be empty")
    parser.add_argument("--duration", type=float, metavar="MS", help=f"timed after the first {WARM_UP:g} ms")
    parser.add_argument("--threads", type=int, help="for Isocortex, in place of its default")
    parser.add_argument("--tune", action="store_true", help="try Brian2 and ANNarchy on one and two threads")
    parser.add_argument("--script-limit", type=float, default=60.0, metavar="S", help="for pyNN.nest; 0 is no limit")
    cache = str(Path(tempfile.gettempdir(), "isocortex-peer-builds"))
    parser.add_argument("--cache", default=cache, metavar="FOLDER", help="where the peers' builds are kept")
    parser.add_argument("--full-microcircuit", action="store_true", help="run all 77,169 neurons, on Isocortex only")
    parser.add_argument("--scale", type=float, default=1.0, help="of --full-microcircuit")
    parser.add_argument("--measure", help=argparse.SUPPRESS)
    options = parser.parse_args()
    options.models = options.models or list(MODELS)
    options.peers = [name for name in options.peers.split(",") if name]
    for chosen, known in (options.models, MODELS), (options.peers, every_peer):
        if unknown := [name for name in chosen if name not in known]:
            parser.error(f"{unknown[0]} is not one of {', '.join(known)}")
    return options


def main():
    options = parse_options()
    if options.measure:
        name, arguments = json.loads(options.measure)
        print("\n" + json.dumps(MEASUREMENTS[name](**arguments)))
    elif options.full_microcircuit:
        report_full_microcircuit(options)
    else:
        Path(options.cache).mkdir(mode=0o700, parents=True, exist_ok=True)
        if options.peers != [SCRIPT_PEER]:
            compare_simulation(options)
        if SCRIPT_PEER in options.peers:
            compare_scripts(options)


if __name__ == "__main__":
    main()
