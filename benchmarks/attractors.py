"""Brain-state-in-a-box recall beside a NumPy loop of matmul and clip, with the paper's numbers of steps.

Usage: python benchmarks/attractors.py [--states N]
"""

import argparse
import time

import numpy as np

from isocortex.columns import Attractors
from isocortex.columns.kernels.attractors import ONE

STEPS = {32: 5, 128: 10}
FEEDBACK, DECAY = 0.5, 0.9


def numpy_recall(weights, states, steps):
    """As lean as NumPy allows: the gains are folded into the matrix, and nothing is allocated in the loop."""
    matrix = (FEEDBACK * weights.T + DECAY * np.eye(len(weights))).astype(np.float32)
    now, sums = np.empty_like(states), np.empty_like(states)
    for step in range(steps):
        np.matmul(now if step else states, matrix, out=sums)
        np.clip(sums, -1, 1, out=now)
    return now


def plain_recall(weights, states, steps):
    for _ in range(steps):
        states = np.clip(FEEDBACK * (states @ weights.T) + DECAY * states, -1, 1)
    return states


def best_seconds(action, *arguments):
    time.sleep(0.3)  # BLAS threads spin for a while after their work
    times = []
    for _ in range(9):
        start = time.perf_counter()
        action(*arguments)
        times.append(time.perf_counter() - start)
    return min(times)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--states", type=int, default=65_536)
    count, rng = parser.parse_args().states, np.random.default_rng(0)
    print("GFLOP/s count 2K² + 4K operations for every step asked for, as the paper does.")
    for size, steps in STEPS.items():
        patterns = rng.choice([-1.0, 1.0], (round(0.15 * size), size))
        for kind in ("trained", "random"):
            memory = Attractors(size, feedback=FEEDBACK, decay=DECAY)
            if kind == "trained":
                memory.train(patterns)
                states = 0.5 * rng.choice(patterns, count) + rng.normal(0, 0.3, (count, size))
            else:
                # Full rank, and no state settles, so every operation is done.
                memory.weights, states = rng.normal(0, size**-0.5, (size, size)), rng.normal(0, 0.1, (count, size))
            states = states.clip(-1, 1).astype(np.float32)
            shorts, wanted = np.rint(ONE * states).astype(np.int16), numpy_recall(memory.weights, states, steps)
            peer, plain = (best_seconds(each, memory.weights, states, steps) for each in (numpy_recall, plain_recall))
            work = count * steps * (2 * size**2 + 4 * size) / 1e9
            print(f"{size} elements, {kind} weights: NumPy {work / peer:.0f} GFLOP/s, {work / plain:.0f} if plain")
            for name, given, unit in (("float32", states, 1), ("16 bits", shorts, ONE)):
                error = np.abs(memory.recall(given, steps).states / unit - wanted).max()
                ours = best_seconds(memory.recall, given, steps)
                ratios = f"{peer / ours:.1f}x, {plain / ours:.1f}x plain"
                print(f"  {name}: {work / ours:.0f} GFLOP/s, {ratios}, largest difference {error:.1g}")


if __name__ == "__main__":
    main()
