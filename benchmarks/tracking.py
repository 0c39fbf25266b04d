"""The speed of the eye's whole loop, and how well it holds targets that are harder than the usual one.

Usage: python benchmarks/tracking.py [speed] [limits]
"""

import sys
import time

import numpy as np

from isocortex.models.tracking import PanTiltWorld, Tracker, track

HARDER = {"speed": (60, 90), "texture": (0.15, 0.2), "contrast": (1.0, 0.5), "radius": (1, 5)}


def speed():
    print("Seconds per simulated second, with world, retina and network. The median of three episodes:")
    for size, grouping, duration in (24, False, 3), (48, False, 3), (128, False, 1), (48, True, 0.5):
        for threads in 1, 2:
            start, tracker = time.perf_counter(), Tracker(size, grouping, threads=threads)
            track(PanTiltWorld(size, 0.01), tracker, 0)
            built, costs = time.perf_counter() - start, []
            for seed in range(3):
                start = time.perf_counter()
                track(PanTiltWorld(size, duration), tracker, seed)
                costs.append((time.perf_counter() - start) / duration)
            name = f"{size} by {size}{', with grouping' * grouping}, {threads} threads"
            print(f"  {name}: {np.median(costs):.2f}, built in {built:.1f} s")


def limits():
    print("Share of the time within a tenth of the view, over eight paths of 5 s:")
    tracker = Tracker()
    for name, values in HARDER.items():
        for value in values:
            world = PanTiltWorld(duration=5, **{name: value})
            print(f"  {name} {value}: {np.mean([track(world, tracker, seed).held for seed in range(8)]):.2f}")


if __name__ == "__main__":
    for name in sys.argv[1:] or ["speed", "limits"]:
        {"speed": speed, "limits": limits}[name]()
