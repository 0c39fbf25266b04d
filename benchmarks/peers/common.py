"""One way of timing, and the models as flat arrays for simulators that are fastest with all cells in one group."""

import math
import re
import statistics
import time

import numpy as np
from pynn_networks import DT, weight_range

WARM_UP = 100.0  # ms
# Each simulator is timed on this many stretches, or until this much time has gone.
STRETCHES, PATIENCE_SECONDS = 5, 2.0
# Without the last, GCC gives up vectorising a loop that writes more than a few arrays.
COMPILER_FLAGS = ["-O3", "-march=native", "-ffast-math", "--param=vect-max-version-for-alias-checks=100"]

# Traub and Miles's opening and closing rates per ms, of u = v - v_offset in mV. ramp(x) is x / (exp(x) - 1).
GATES = {
    "m": ("1.28 * ramp((13 - u) / 4)", "1.4 * ramp((u - 40) / 5)"),
    "n": ("0.16 * ramp((15 - u) / 5)", "0.5 * exp((10 - u) / 40)"),
    "h": ("0.128 * exp((17 - u) / 18)", "4 / (1 + exp((40 - u) / 5))"),
}
HH_THRESHOLD, HH_DEAD_TIME = -20.0, 3.0


def repeated(measurement):
    """The median of what `measurement` returns, and how often it was called."""
    start, results = time.perf_counter(), []
    while not results or (len(results) < STRETCHES and time.perf_counter() - start < PATIENCE_SECONDS):
        results.append(measurement())
    return statistics.median(results), len(results)


def time_stretches(run, count_spikes, size, duration):
    """Seconds per simulated second and the mean rate, after a warm-up."""

    def stretch():
        start = time.perf_counter()
        run(duration)
        return time.perf_counter() - start

    run(WARM_UP)
    before = count_spikes()
    seconds, stretches = repeated(stretch)
    return 1000 * seconds / duration, 1000 * (count_spikes() - before) / (size * stretches * duration)


def with_constants(text, constants):
    return re.sub(r"[A-Za-z_]\w*", lambda name: f"({constants[name[0]]})" if name[0] in constants else name[0], text)


def span(model, group):
    start = sum(other.size for other in model.groups[: model.groups.index(group)])
    return slice(start, start + group.size)


def per_cell(model, attribute):
    """A number if every cell has the same, otherwise an array."""
    values = [getattr(group, attribute) for group in model.groups]
    return values[0] if len(set(values)) == 1 else np.repeat(values, [group.size for group in model.groups])


def initial_voltages(model, rng):
    return np.concatenate([getattr(rng, group.v[0])(*group.v[1:], group.size) for group in model.groups])


def clipped_normal(rng, mean, spread, low, high, count):
    values = rng.normal(mean, abs(mean) * spread, count)
    while (outside := (values < low) | (values > high)).any():
        values[outside] = rng.normal(mean, abs(mean) * spread, outside.sum())
    return values


def draw_synapses(model, rng):
    """Sources, targets, weights and delays of all pathways, which must have a fixed total."""
    parts = []
    for pathway in model.pathways:
        ends = span(model, pathway.source), span(model, pathway.target)
        sources, targets = (rng.integers(end.start, end.stop, pathway.amount, np.int32) for end in ends)
        weights = clipped_normal(rng, pathway.weight, pathway.weight_spread, *weight_range(pathway), pathway.amount)
        delays = clipped_normal(rng, pathway.delay, pathway.delay_spread, DT, math.inf, pathway.amount)
        parts.append((sources, targets, weights, DT * np.rint(delays / DT)))
    return [np.concatenate(column) for column in zip(*parts, strict=True)]


def is_layered(model):
    """Whether synapses differ one by one. Such a model has one synaptic time constant, so one current serves."""
    return model.pathways[0].rule == "total"
