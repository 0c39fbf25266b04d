"""Belief propagation at the paper's table sizes, beside NumPy; and the recogniser of drawings.

Usage: python benchmarks/beliefs.py [--train]
"""

import argparse
import statistics
import time

import numpy as np
from scipy import sparse

from isocortex.columns.beliefs import Tree
from isocortex.models.drawings import NAMES, Recogniser, draw, redraw
from isocortex.models.drawings.recogniser import train_on_catalogue

STATES, ENTRIES, PASSES, FLOOR = (139, 1235, 76), 5572, 5, 1e-6


def paper_tree(rng, middle=64):
    """Four leaves under each middle node. Every node has a table of its own, with entries at random places."""
    parents = np.r_[4 * middle + np.arange(4 * middle) // 4, np.full(middle, 5 * middle), -1]
    shapes = [STATES[1::-1]] * 4 * middle + [STATES[:0:-1]] * middle
    tables = [
        sparse.csr_array(
            (rng.uniform(0.01, 1, ENTRIES), np.divmod(rng.choice(rows * columns, ENTRIES, False), columns)),
            (rows, columns),
        )
        for rows, columns in shapes
    ]
    return parents, [*tables, np.ones(STATES[2])], rng.normal(0, 1, (4 * middle, STATES[0])).astype(np.float32)


def numpy_sweep(tables):
    """Maxima by row for a whole level at once, from its tables laid along one diagonal."""
    matrix = sparse.block_diag(tables, "csr")
    logs, filled = np.log(matrix.data, dtype=np.float32), np.flatnonzero(np.diff(matrix.indptr))
    columns, starts = matrix.indices.astype(np.intp), matrix.indptr[filled]

    def sweep(values):
        result = np.full((len(tables), tables[0].shape[0]), -np.inf, np.float32)
        result.ravel()[filled] = np.maximum.reduceat(values.take(columns) + logs, starts)
        return np.maximum(result, values.max(axis=1, keepdims=True) + np.float32(np.log(FLOOR)))

    return sweep


def numpy_passes(tables, leaves):
    levels = tables[:leaves], tables[leaves:-1]
    ups, downs = [numpy_sweep(each) for each in levels], [numpy_sweep([table.T for table in each]) for each in levels]

    def passes(evidence):
        for _ in range(PASSES):
            low = ups[0](evidence)
            products = low.reshape(-1, 4, STATES[1]).sum(axis=1)
            high = ups[1](products)
            middle = products + downs[1](high.sum(axis=0) - high)
            beliefs = evidence + downs[0](np.repeat(middle, 4, axis=0) - low)
        return beliefs

    return passes


def milliseconds(action, *arguments, repeats=41):
    action(*arguments)
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        action(*arguments)
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--train", action="store_true", help="also time the learning of the 91 drawings")
    options, rng = parser.parse_args(), np.random.default_rng(0)
    print(f"Medians. Each of the {PASSES} passes goes through every table upwards and downwards.")
    for middle in (16, 64):
        parents, tables, evidence = paper_tree(rng, middle)
        peer = numpy_passes(tables, len(evidence))
        print(f"{len(parents)} nodes: NumPy {milliseconds(peer, evidence, repeats=5):.1f} ms")
        for threads in (1, 2):
            tree = Tree(parents, tables, FLOOR, threads)
            found = tree.infer(evidence, PASSES)
            error = np.abs([found.of(leaf) for leaf in tree.leaves] - peer(evidence)).max()
            times = [milliseconds(tree.infer, evidence, passes) for passes in (PASSES, 1)]
            print(f"  {threads} threads: {times[0]:.2f} ms; one pass {times[1]:.2f} ms; largest difference {error:.1g}")
    print(f"Opening the recogniser: {milliseconds(Recogniser, repeats=3):.0f} ms")
    recogniser, images = Recogniser(), np.array([redraw(name, rng) for name in NAMES * 11])
    seconds = milliseconds(recogniser.hierarchy.recognize, images, repeats=3) / 1000
    print(f"recognize: {len(images) / seconds:,.0f} images a second")
    print(f"perceive: {milliseconds(recogniser.hierarchy.perceive, images[0]):.1f} ms")
    for side in (64, 512):
        print(f"read, {side} pixels a side: {milliseconds(recogniser.read, draw('house', side), repeats=5):.0f} ms")
    if options.train:
        print(f"Learning: {milliseconds(train_on_catalogue, repeats=1) / 1000:.1f} s")


if __name__ == "__main__":
    main()
