"""Spaun's build, load and run at each size, from an empty cache; or the small one beside nengo.Simulator.

Usage: python benchmarks/spaun_speed.py [small] [full] [reference]
"""

import json
import os
import subprocess
import sys
import tempfile
import time

import nengo

from isocortex.models.spaun import Spaun

TASK = "A3[4275]?"
COMPARED = "A3[42]?", "A4[5][2]?"


def whole_command(size, cache):
    start, line = time.perf_counter(), [sys.executable, "-m", "isocortex", "spaun", TASK, "--size", size, "--json"]
    process = subprocess.Popen(line, stdout=subprocess.PIPE, env=os.environ | {"ISOCORTEX_CACHE": cache})
    result = json.loads(process.stdout.read())
    peak = os.wait4(process.pid, 0)[2].ru_maxrss / 2 ** (30 if sys.platform == "darwin" else 20)
    pace = result["run_s"] / result["simulated_s"]
    figures = f"{time.perf_counter() - start:.1f} | {result['build_s']:.1f} | {pace:.2f}"
    return f"{result['neurons']:,} | {figures} | {pace * 1e6 / result['neurons']:.2f} | {peak:.2f} | {result['answer']}"


def beside_reference():
    nengo.rc["decoder_cache"]["enabled"] = "False"
    print("| Simulator | Answers | s per simulated s |\n|---|---|---|")
    for name, simulator in (("Isocortex", None), ("nengo.Simulator", nengo.Simulator)):
        with Spaun(simulator=simulator) as spaun:
            results = [spaun.ask(task) for task in COMPARED]
        pace = sum(result.run_s for result in results) / sum(result.simulated_s for result in results)
        print(f"| {name} | {[result.answer for result in results]} | {pace:.2f} |", flush=True)


if __name__ == "__main__":
    for choice in sys.argv[1:] or ("small", "full", "reference"):
        if choice == "reference":
            beside_reference()
            continue
        print("| Run | Neurons | Command, s | Build or load, s | s per simulated s | ns per neuron | GiB | Answer |")
        with tempfile.TemporaryDirectory() as folder:
            for run in ("first", "later"):
                print(f"| {choice}, {run} | {whole_command(choice, folder)} |", flush=True)
