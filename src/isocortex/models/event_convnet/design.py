"""What is to be trained."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from isocortex.events.arrays import Size


class Form(NamedTuple):
    """A hidden layer. A kernel of `side` None covers all of its input. `spikes` are per window and unit of activity."""

    maps: int
    side: int | None = None
    stride: int = 1
    pool: int = 1
    spikes: float = 2.0


@dataclass(frozen=True)
class Design:
    """A frame is the events of `window` microseconds. Training varies that by up to a factor of `stretch`, and moves
    the frame by up to `shift` pixels and `turn` degrees.

    A neuron's activity is its drive less `dead_zone`, up to `ceiling`. These become its leak and its refractory period.
    """

    size: Size
    hidden: tuple[Form, ...]
    window: int
    signed: bool = False
    reset: str = "subtract"
    dead_zone: float = 0.1
    ceiling: float = math.inf
    floor: float | None = None
    noise: float = 0.25
    votes: float = 2.0
    steps: int = 3000
    stretch: float = 1.6
    shift: float = 2.0
    turn: float = 10.0
    flips: bool = False


CARDS = Design(
    (35, 35),
    (Form(4, 8, 2), Form(8, 4, 2), Form(16, spikes=4)),
    window=2000,
    signed=True,
    reset="zero",
    dead_zone=0.2,
    ceiling=1.5,
    noise=0.15,
    votes=4,
    steps=6000,
    flips=True,
)
UNSIGNED_CARDS = replace(CARDS, signed=False, reset="subtract", window=4000, dead_zone=0.1, ceiling=4.0, steps=4000)
DIGITS = Design((34, 34), (Form(8, 6, 2, spikes=1), Form(16, 4, 2), Form(64)), window=100_000, dead_zone=0.03, steps=30_000)
