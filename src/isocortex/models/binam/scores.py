"""The benchmark's measures: information, errors, retrieval time, energy and robustness."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from isocortex.checks import whole
from isocortex.memory import require_memory
from isocortex.models.binam.backends import Backend
from isocortex.models.binam.spiking import SpikingMemory
from isocortex.models.binam.stimulus import Noise

LEVELS = {"jitter": (0.0, 2.0, 4.0, 6.0, 8.0, 12.0), "mismatch": (0.0, 0.01, 0.02, 0.05, 0.1, 0.2)}
USUAL_RECALLS = 1000


class Score(NamedTuple):
    """Information is in bits, for all stored pairs. Errors and events are means for one recall.

    `reference` marks the figures of the non-spiking memory, for the same keys. A figure that is undefined is None.
    """

    variant: str
    neurons: int
    synapses: int
    pairs: int
    recalls: int
    information: float
    reference_information: float
    relative_information: float | None
    false_positives: float
    reference_false_positives: float
    false_negatives: float
    retrieval_ms: float | None
    synaptic_events: float
    build_seconds: float
    run_seconds: float
    read_seconds: float


def benchmark(
    memory: SpikingMemory,
    recalls: int | None = None,
    noise: Noise | None = None,
    backend: Backend | None = None,
    seed: int = 0,
) -> Score:
    """Recall a random sample of the stored keys: by default 1,000, or all if they are fewer."""
    pairs, rng = memory.pairs, np.random.default_rng([seed, 1])
    recalls = min(pairs.count, USUAL_RECALLS if recalls is None else whole("recalls", recalls, 1))
    require_memory(20 * recalls * (pairs.inputs + pairs.outputs), f"Making {recalls:,} recalls")
    chosen, reference = rng.choice(pairs.count, recalls, replace=False), pairs.reference
    keys, values = pairs.keys[chosen].toarray(), pairs.values[chosen].toarray()
    found, ideal = memory.recall(keys, noise, backend, int(rng.integers(2**62))), reference.recall(keys)
    bits, most = (reference.information(values, each) * pairs.count / recalls for each in (found.bits, ideal))
    times = found.times[~np.isnan(found.times)]
    return Score(
        memory.variant.name,
        pairs.outputs * memory.variant.population + memory.variant.feedback,
        found.synapses,
        pairs.count,
        recalls,
        bits,
        most,
        bits / most if most > 0 else None,
        int(np.count_nonzero(found.bits & ~values)) / recalls,
        int(np.count_nonzero(ideal & ~values)) / recalls,
        int(np.count_nonzero(values & ~found.bits)) / recalls,
        float(times.mean()) if len(times) else None,
        float(found.events.mean()),
        *found.seconds.tolist(),
    )


def robustness(
    memory: SpikingMemory,
    recalls: int | None = None,
    noise: Noise | None = None,
    backend: Backend | None = None,
    seed: int = 0,
    levels: Mapping[str, Sequence[float]] = LEVELS,
) -> dict[str, dict[float, float | None]]:
    """The relative information as each kind of noise grows in turn. The neuron stays as it was tuned."""
    noise = noise or Noise(memory.task.jitter)

    def kept(kind: str, level: float) -> float | None:
        changed = dataclasses.replace(noise, **{kind: level})
        return benchmark(memory, recalls, changed, backend, seed).relative_information

    return {kind: {level: kept(kind, level) for level in each} for kind, each in levels.items()}
