"""Memory, build time and speed of a model of scalar ensembles, at growing sizes up to 2.5 million neurons.

Usage: python benchmarks/nengo_scale.py [NEURONS...]
"""

import resource
import subprocess
import sys
import time

import nengo
from nengo_models import median_seconds
from networks import gated_memories

from isocortex.nengo import Simulator

SIZES = 256_000, 1_024_000, 2_560_000
DIMENSIONS = 512
NEURONS_PER_MEMORY = 2 * 50 * DIMENSIONS


def measure(neurons):
    nengo.rc["decoder_cache"]["enabled"] = "False"
    start = time.perf_counter()
    network = gated_memories(round(neurons / NEURONS_PER_MEMORY), DIMENSIONS).network
    constructing = time.perf_counter() - start
    with Simulator(network, progress_bar=False) as sim:
        sim.run_steps(100)
        step = median_seconds(lambda: sim.run_steps(200)) / 200
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2 ** (30 if sys.platform == "darwin" else 20)
    neurons = network.n_neurons
    print(f"| {neurons:,} | {constructing:.1f} | {sim.build_seconds:.1f} | {peak:.2f} | {step / neurons * 1e9:.3f} |")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        measure(int(sys.argv[2]))
    else:
        print(
            "| Neurons | Nengo makes the network, s | Build, s | Peak GiB | ns per neuron-step |\n" + "|---" * 5 + "|"
        )
        sys.stdout.flush()
        for size in sys.argv[1:] or SIZES:
            subprocess.run([sys.executable, __file__, "--measure", str(size)], check=True)
