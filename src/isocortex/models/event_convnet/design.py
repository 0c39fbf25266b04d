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
    spikes: float = 4.0


@dataclass(frozen=True)
class Design:
    """A sample is `window` microseconds of a recording, as so many `slices`, each of which is a frame.

    With `polarities`, OFF and ON events are two channels.
    A neuron's activity is its drive over a window less `dead_zone`, up to `ceiling`. These become its leak and its
    refractory period. `floor`, in thresholds, and `noise`, the spread of first states, are of its state.
    Samples vary in length by up to a factor of `stretch`, and move by up to `shift` pixels and `turn` degrees.
    """

    size: Size
    hidden: tuple[Form, ...]
    window: int
    slices: int = 3
    polarities: bool = False
    signed: bool = False
    reset: str = "subtract"
    dead_zone: float = 0.1
    ceiling: float = math.inf
    floor: float | None = -1.0
    noise: float = 0.5
    votes: float = 8.0
    steps: int = 4000
    stretch: float = 1.6
    shift: float = 2.0
    turn: float = 10.0
    flips: bool = False


_CARD_LAYERS = Form(4, 8, 2), Form(8, 4, 2), Form(16, spikes=6)
UNSIGNED_CARDS = Design((35, 35), _CARD_LAYERS, window=6000, ceiling=4.0, flips=True)
CARDS = replace(UNSIGNED_CARDS, signed=True, reset="zero", dead_zone=0.3, ceiling=2.0, floor=None)
_DIGIT_LAYERS = Form(8, 6, 2, spikes=3), Form(32, 4, 2, spikes=3), Form(128, spikes=3)
DIGITS = Design(
    (34, 34), _DIGIT_LAYERS, window=220_000, slices=8, polarities=True, steps=12_000, stretch=1.3, shift=1.5, turn=8.0
)
