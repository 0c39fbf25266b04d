"""Frames a second of the full-scale V1, and its arithmetic as a share of this machine's matrix-multiply rate.

Usage: python benchmarks/v1.py [--side PIXELS] [--threads N], also under mpiexec.
"""

import argparse
import time

import numpy as np
from threadpoolctl import threadpool_limits

from isocortex.models.v1 import FULL_SCALE, V1, stimuli
from isocortex.models.v1.kernels import layout
from isocortex.ranks import world
from isocortex.settings import thread_count

STEPS, MATRIX_SIDE = 5, 2048


def operations():
    """For each minicolumn: the multiplications and additions of synapses that are done, and the report's count.

    The report computes each of 56 simple cells, and a dense recall. We compute antiphase cells once for both, and use
    the weights' rank of three. Eyes, lateral pools, rectifying and dividing are not counted.
    """
    simple, size = 2 * layout.PAIRS * layout.SYNAPSES, layout.ELEMENTS
    steep_share = (layout.LAST_STEEP - layout.FIRST_STEEP + 1) / layout.ANGLES
    binocular = 2 * layout.FINE_PAIRS * (layout.DISPARITIES + 2 * layout.SYNAPSES) * steep_share
    recall = 2 * size * layout.AXES + STEPS * size * (4 * layout.AXES + 1)
    return simple + binocular + recall, 2 * simple + STEPS * (2 * size**2 + 4 * size)


def median_seconds(action, repeats):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def stereo_pair(side):
    """Coloured dots at several depths, so that every channel has work."""
    depths, rng = np.indices((side, side)).sum(axis=0) * 10 // side - 10, np.random.default_rng(0)
    return np.stack([stimuli.stereogram(depths, rng, dot) for dot in (1, 2, 3)], axis=-1)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--side", type=int, default=FULL_SCALE[0])
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    pair, threads, start = stereo_pair(options.side), thread_count(options.threads), time.perf_counter()
    v1 = V1((options.side, options.side), threads, STEPS)
    v1.see(*pair)
    first = time.perf_counter() - start

    def with_maps():
        percepts = v1.see(*pair)
        return percepts.orientation, percepts.disparity, percepts.colour

    frame, traced = median_seconds(with_maps, 21), median_seconds(lambda: v1.see(*pair).boundaries, 7)
    if world().rank:
        return
    print(f"{v1.subfields} subfields, {v1.minicolumns:,} minicolumns, {world().size} ranks of {threads} threads")
    print(f"Built, with the first frame, in {first:.2f} s")
    print(f"{1 / frame:.1f} frames a second with orientation, disparity and colour; {1 / traced:.1f} with boundaries")
    if world().size == 1:
        matrix = np.random.default_rng(0).random((MATRIX_SIDE, MATRIX_SIDE), np.float32)
        with threadpool_limits(threads):
            peak = 2 * MATRIX_SIDE**3 / min(median_seconds(lambda: matrix @ matrix, 1) for _ in range(7)) / 1e9
        print(f"A float32 matrix product: {peak:.0f} GFLOP/s")
        for name, count in zip(("done", "as the report counts"), operations(), strict=True):
            rate = count * v1.minicolumns / frame / 1e9
            print(f"Operations {name}: {count:,.0f} a minicolumn, {rate:.0f} GFLOP/s, {rate / peak:.0%} of that")


if __name__ == "__main__":
    main()
