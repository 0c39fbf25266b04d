"""Keys as spikes."""

from dataclasses import dataclass

import numpy as np

from isocortex.checks import number
from isocortex.memory import require_memory
from isocortex.models.binam.variants import Variant

BURST_INTERVAL = 2.0
# A key is centred this far into its window.
LEAD = 0.2


@dataclass(frozen=True)
class Noise:
    """`jitter` is the deviation of each input spike in ms, and `mismatch` the relative one of weights and neurons.

    `lost` is the chance that a one's spike is left out, and `stray` the chance of each spike that a zero could send.
    """

    jitter: float = 2.0
    mismatch: float = 0.0
    lost: float = 0.0
    stray: float = 0.0

    def __post_init__(self) -> None:
        number("jitter", self.jitter, 0, 1000)
        for name in ("mismatch", "lost", "stray"):
            number(name, getattr(self, name), 0, 1)


def burst_times(burst: int, window: float) -> np.ndarray:
    return LEAD * window + BURST_INTERVAL * (np.arange(burst) - (burst - 1) / 2)


def encode(
    keys: np.ndarray, variant: Variant, noise: Noise, window: float, timestep: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The source and the step of each spike, in that order. Each key has a window of its own."""
    shape = (*keys.shape, variant.population, variant.burst)
    each = variant.population * variant.burst
    require_memory(80 * each * (np.count_nonzero(keys) + noise.stray * keys.size), "The input spikes")
    spikes = (np.flatnonzero(keys)[:, None] * each + np.arange(each)).ravel()
    spikes = spikes[rng.random(len(spikes)) >= noise.lost]
    strays = rng.choice(keys.size * each, rng.binomial(keys.size * each, noise.stray), replace=False)
    key, bit, cell, turn = np.unravel_index(np.append(spikes, strays[~keys.ravel()[strays // each]]), shape)
    times = key * window + burst_times(variant.burst, window)[turn] + rng.normal(0, noise.jitter, len(key))
    # NEST's sources miss the first steps.
    sources, steps = bit * variant.population + cell, np.rint(times.clip(min=2.0) / timestep).astype(np.int64)
    order = np.lexsort((steps, sources))
    sources, steps = sources[order], steps[order]
    # Some backends take one spike a step from a source, so a second waits for the next step.
    shift = sources * (steps.max(initial=0) + len(steps)) - np.arange(len(steps))
    return sources, np.maximum.accumulate(steps + shift) - shift
