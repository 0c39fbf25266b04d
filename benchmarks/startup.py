"""Seconds that a small script takes as a whole process: with no cached kernels, with them, and several at once.

Usage: python benchmarks/startup.py
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time

SCRIPT = """
import nengo, numpy as np
from isocortex.nengo import Simulator
with nengo.Network(seed=0) as network:
    first, second = nengo.Ensemble(100, 1), nengo.Ensemble(100, 1)
    nengo.Connection(nengo.Node(np.sin), first)
    nengo.Connection(first, second, function=np.square)
    nengo.Probe(second, synapse=0.02)
with Simulator(network, progress_bar=False) as sim:
    sim.run(1)
"""
BUSY_SCRIPT = """
import nengo
from isocortex.nengo import Simulator
with nengo.Network(seed=0) as network:
    nengo.networks.EnsembleArray(500, 200, eval_points=nengo.dists.Uniform(-1, 1), n_eval_points=500)
with Simulator(network, progress_bar=False) as sim:
    sim.run(200)
"""
AT_ONCE = 4


def seconds(code, cache, copies=1):
    start, environment = time.perf_counter(), os.environ | {"ISOCORTEX_CACHE": cache}
    command = [sys.executable, "-c", code]
    for process in [subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) for _ in range(copies)]:
        if process.wait():
            sys.exit("A script failed.")
    return time.perf_counter() - start


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        print(f"First run ever: {seconds(SCRIPT, folder):.2f}")
        for title, code in (("Later runs", SCRIPT), ("import nengo alone", "import nengo")):
            print(f"{title}: {statistics.median(seconds(code, folder) for _ in range(5)):.2f}")
        seconds(BUSY_SCRIPT.replace("run(200)", "run(1)"), folder)
        print(f"100,000 neurons for 200 s, alone: {seconds(BUSY_SCRIPT, folder):.2f}")
        print(f"The same, {AT_ONCE} processes at once: {seconds(BUSY_SCRIPT, folder, AT_ONCE):.2f}")
