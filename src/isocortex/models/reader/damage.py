"""What a page's damage is like: how a blot's size follows from the letter under it, and how many letters are erased."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

FIRST_SPREADS, LEAST_SPREADS = np.array([0.28, 0.4, 0.35]), np.array([0.12, 0.09, 0.09])
FIRST_ERASED, LEAST_ERASED = 0.004, 0.012
FEWEST_BLOTS = 12
# The weight of a character's usual size against the size seen on the page, in glyphs.
PRIOR_GLYPHS = 0.5
# The chance of a blot over one particular letter that it suits, and how heavy the tails of its sizes are.
BLOTTED, TAIL = 0.37, 6.0


@dataclass(frozen=True)
class Damage:
    """`sizes` are each character's width, top and bottom. A blot's are those times `slopes`, plus `offsets`."""

    sizes: np.ndarray
    erased: float = FIRST_ERASED
    slopes: np.ndarray = field(default_factory=lambda: np.array([1.0, 0.7, 0.7]))
    offsets: np.ndarray = field(default_factory=lambda: np.array([0.1, 0.4, -0.08]))
    spreads: np.ndarray = field(default_factory=lambda: FIRST_SPREADS)

    def with_sizes(self, characters: np.ndarray, sizes: np.ndarray) -> Self:
        """From glyphs that were read. Characters that were not are as much wider than usual as the others."""
        usual = self.sizes.copy()
        if len(characters):
            usual[:, 0] *= np.median(sizes[:, 0] / usual[characters, 0])
        counts = np.bincount(characters, minlength=len(usual))[:, None]
        sums = np.column_stack([np.bincount(characters, column, len(usual)) for column in sizes.T])
        return replace(self, sizes=(sums + PRIOR_GLYPHS * usual) / (counts + PRIOR_GLYPHS))

    def with_blots(self, characters: np.ndarray, sizes: np.ndarray, erased: float) -> Self:
        """From the blots over letters that were inferred, and the share of letters that left no ink."""
        # A reading finds fewer than there are, while it expects few.
        damage = replace(self, erased=min(0.3, 1.6 * erased) if erased > LEAST_ERASED else 0.0)
        if len(characters) < FEWEST_BLOTS:
            return damage
        own = self.sizes[characters]
        slopes = (np.mean((own - own.mean(axis=0)) * sizes, axis=0) / (own.var(axis=0) + 1e-6)).clip(0, 1.3)
        offsets = np.median(sizes - slopes * own, axis=0)
        spreads = 1.4 * np.mean(np.abs(sizes - slopes * own - offsets), axis=0)
        return replace(damage, slopes=slopes, offsets=offsets, spreads=np.maximum(spreads, LEAST_SPREADS))

    def fits(self, sizes: np.ndarray, characters: np.ndarray) -> np.ndarray:
        """How well blots of these sizes suit each of the characters."""
        misses = (sizes[:, None] - self.slopes * self.sizes[characters] - self.offsets) / self.spreads
        sharpness = np.prod(FIRST_SPREADS / self.spreads) ** 0.5
        return BLOTTED * sharpness * np.prod(1 + misses**2 / (2 * TAIL), axis=2) ** -TAIL
