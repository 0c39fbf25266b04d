"""What a run of Spaun leaves behind."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

DT = 0.001
# Seconds between samples of what the memories hold.
FRAME = 0.01
MEMORIES = "list being read", "last list", "second last list", "third last list"


def spike_label(area: str) -> str:
    return f"spikes in {area}"


class Sight(NamedTuple):
    """Something that the eye was shown, from `start` seconds on."""

    start: float
    name: str
    pixels: np.ndarray


class Stroke(NamedTuple):
    """What the pen drew from `start` seconds on, a point every step, and what that reads as."""

    start: float
    points: np.ndarray
    mark: str


class Spikes(NamedTuple):
    """The time and the neuron of each spike, among the `recorded` neurons."""

    times: np.ndarray
    neurons: np.ndarray
    recorded: int


@dataclass
class Result:
    """`replies` has the strokes that followed each request, and `joints` the arm's angles at every step.

    `readouts` has a row every 10 ms. A memory's row is its similarity to each digit at each position, and `names`
    says what the columns of the others stand for.
    """

    task: str
    neurons: int
    simulated_s: float
    build_s: float
    run_s: float
    replies: list[list[Stroke]] = field(repr=False)
    sights: list[Sight] = field(repr=False)
    joints: np.ndarray = field(repr=False)
    spikes: dict[str, Spikes] = field(repr=False)
    readouts: dict[str, np.ndarray] = field(repr=False)
    names: dict[str, list[str]] = field(repr=False)

    @property
    def answers(self) -> list[str]:
        return ["".join(stroke.mark for stroke in reply) for reply in self.replies]

    @property
    def answer(self) -> str:
        return " ".join(self.answers)
