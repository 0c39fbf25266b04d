"""Find a neuron that does its task: the weight for a given cell, or all of its parameters."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from isocortex.checks import number, whole
from isocortex.errors import OptionError
from isocortex.models.binam.cells import DEFAULTS, RECURRENT_SHARE, Bench, Neuron, Task, least_share
from isocortex.models.binam.fractional import respond
from isocortex.progress import Bar

TRIALS, TAIL = 64, 0.03
# The weights tried, as multiples of the usual one.
WEAKEST, STRONGEST = 0.2, 10.0
# `reset` is how far v_reset lies below v_thresh, and `strength` is the weight as a multiple of the usual one.
# Time constants are for a window of 100 ms.
LIF_BOUNDS = {
    **{"tau_m": (1.0, 100.0), "tau_syn_E": (1.0, 50.0), "tau_refrac": (0.1, 10.0)},
    **{"v_thresh": (-65.0, -45.0), "reset": (0.05, 25.0), "strength": (WEAKEST, STRONGEST)},
}
BOUNDS = {
    "lif": LIF_BOUNDS,
    "adex": LIF_BOUNDS | {"a": (0.1, 20.0), "b": (0.001, 0.5), "tau_w": (2.0, 200.0), "delta_T": (0.5, 3.0)},
}
# A burst needs a neuron that goes on from close to its threshold.
BURST_BOUNDS = {"reset": (0.01, 1.0), "tau_refrac": (0.1, 2.0), "tau_syn_E": (4.0, 50.0)}
CANDIDATES = 32


def published(task: Task) -> Neuron:
    if len(task.arrivals(1)) == 1:
        return Neuron()
    return Neuron("lif", {"v_thresh": -64.7}, 0.004 / len(task.arrivals(1)))


@functools.lru_cache(64)
def designed(task: Task) -> Neuron:
    """The published neuron with a slower synapse, whose flat peak makes jitter matter little."""
    if task.answer > 1:
        return search(task)
    tau = task.window / task.time_constants
    # Feedback clears the membrane, which can then be slower still.
    return calibrated(task, "lif", {"tau_m": tau * (4 if task.variant.feedback else 1), "tau_syn_E": 0.95 * tau})


def calibrated(task: Task, cell: str, parameters: Mapping[str, float]) -> Neuron:
    """With the weight midway between the least that answers nearly all keys, and the most that ignores one fewer."""
    neuron, rng = Neuron(cell, parameters), np.random.default_rng(0)
    means = [task.arrivals(ones) for ones in (task.ones, task.ones - 1)]
    trains = [rng.normal(mean, task.jitter) for mean in means for _ in range(TRIALS)]

    def weights_at(shares: np.ndarray) -> np.ndarray:
        return task.usual_weight(neuron.parameters) * WEAKEST * (STRONGEST / WEAKEST) ** shares

    def fires(cases: np.ndarray, shares: np.ndarray) -> np.ndarray:
        return (
            Bench(cell, neuron.parameters, weights_at(shares), trains, cases, task.window, task.timestep).counts() > 0
        )

    whole_key, one_fewer = weights_at(least_share(fires, len(trains), 3 + (task.ones > 20))).reshape(2, TRIALS)
    least, most = np.quantile(whole_key, 1 - TAIL) / task.weakest, np.quantile(one_fewer, TAIL)
    return dataclasses.replace(neuron, weight=float(np.sqrt(least * min(most, 2 * least))))


def search(
    task: Task,
    cell: str = "lif",
    bounds: Mapping[str, tuple[float, float]] | None = None,
    generations: int = 30,
    seed: int = 0,
    fractional: bool = True,
) -> Neuron:
    """The best neuron that differential evolution finds. Without `fractional` it sees only whole spike counts."""
    from scipy.optimize import differential_evolution
    from scipy.stats import qmc

    ranges = _ranges(task, Neuron(cell).cell, bounds or {})

    def candidates(points: np.ndarray) -> tuple[dict[str, Any], Any]:
        """Each range is covered by ratios, unless it reaches 0."""
        p: dict[str, Any] = dict(DEFAULTS[cell])
        for (name, (low, high)), share in zip(ranges.items(), points, strict=True):
            p[name] = low * (high / low) ** share if low * high > 0 else low + (high - low) * share
        p["v_reset"], strength = p["v_thresh"] - p.pop("reset"), p.pop("strength")
        return p, strength * task.usual_weight(p)

    with Bar("Searching", whole("generations", generations, 1, 10_000)) as bar:
        found = differential_evolution(
            lambda points: _loss(task, cell, *candidates(points), fractional),
            [(0, 1)] * len(ranges),
            maxiter=generations,
            init=qmc.LatinHypercube(len(ranges), rng=seed).random(CANDIDATES),
            callback=lambda intermediate_result: bar.reach(intermediate_result.nit),
            mutation=(0.4, 0.9),
            recombination=0.9,
            # A plateau is no reason to stop.
            atol=-np.inf,
            polish=False,
            vectorized=True,
            updating="deferred",
            rng=seed,
        )
    return Neuron(cell, *candidates(found.x))


def _ranges(task: Task, cell: str, bounds: Mapping[str, tuple[float, float]]) -> dict[str, tuple[float, float]]:
    ranges, stretch = BOUNDS[cell] | (BURST_BOUNDS if task.answer > 1 else {}), task.window / 100
    ranges |= {name: (low * stretch, high * stretch) for name, (low, high) in ranges.items() if name.startswith("tau")}
    for name, (low, high) in bounds.items():
        if name not in ranges:
            raise OptionError(f"The search does not vary {name!r}, only {', '.join(ranges)}.")
        ranges[name] = low, number(f"The upper bound of {name}", high, number(f"The lower bound of {name}", low))
        if name in ("reset", "strength"):
            number(name, low, 0, above=True)
        else:
            for end in (low, high):
                Neuron(cell, {name: end})
    return ranges


def _loss(task: Task, cell: str, parameters: dict[str, Any], weights: np.ndarray, fractional: bool) -> np.ndarray:
    """From three hard inputs: a scattered key through the weakest weights, a tight key, and a tight key less one."""
    from scipy.special import ndtri

    key, count = task.arrivals(task.ones), len(weights)
    # Of few spikes, some keys scatter much more than the average one.
    scatter = task.jitter * (1 + 2 / len(key) ** 0.5) * ndtri((np.arange(len(key)) + 0.5) / len(key))
    trains = [key + scatter, key, task.arrivals(task.ones - 1)]
    tripled = {name: np.tile(value, 3) if np.ndim(value) else value for name, value in parameters.items()}
    helped = 1 + task.variant.feedback * RECURRENT_SHARE * task.margin / max(task.ones - 1, 1)
    weights, heard = np.outer([task.weakest, 1, helped], weights).ravel(), np.repeat(np.arange(3), count)
    response = respond(Bench(cell, tripled, weights, trains, heard, task.window, task.timestep), 2 * fractional)
    weak, strong, short = (response.whole + (response.fraction if fractional else 0.5)).reshape(3, count)
    gap = task.margin / task.ones
    misses = [
        (task.answer + 0.3 - weak).clip(min=0),
        np.log1p((strong - task.answer - 0.9).clip(min=0) / task.answer),
        2 * np.log1p((short - 1 + gap / 2).clip(min=0) / gap),
        np.log1p(2 * np.abs(response.left).reshape(3, count).max(axis=0) / gap),
    ]
    return np.square(misses).sum(axis=0)
