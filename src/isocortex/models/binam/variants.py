"""The sixteen networks: four codes, binary or analogue weights, with or without feedback."""

import itertools
from dataclasses import dataclass

from isocortex.errors import OptionError

# Spikes in a burst, and cells in the population, that stand for a one.
CODES = {"single": (1, 1), "burst": (4, 1), "population": (1, 4), "population-burst": (4, 4)}


@dataclass(frozen=True)
class Variant:
    code: str = "single"
    analogue: bool = False
    feedback: bool = False

    def __post_init__(self) -> None:
        if self.code not in CODES:
            raise OptionError(f"There is no code {self.code!r}. The codes are {', '.join(CODES)}.")

    @property
    def burst(self) -> int:
        return CODES[self.code][0]

    @property
    def population(self) -> int:
        return CODES[self.code][1]

    @property
    def name(self) -> str:
        return f"{self.code}, {'analogue' if self.analogue else 'binary'}{', feedback' * self.feedback}"


VARIANTS = tuple(Variant(*each) for each in itertools.product(CODES, (False, True), (False, True)))
