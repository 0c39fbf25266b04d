"""The attractor that every minicolumn has, and how strongly each cell drives its element."""

import functools
import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from isocortex.columns import Attractors
from isocortex.models.v1.kernels.layout import AXES, DISPARITY, ELEMENTS, EXPECTATION, GROUPS, LATERAL
from isocortex.models.v1.kernels.minicolumns import Box

FIELDS = {
    "afferent": DISPARITY,
    "disparity": LATERAL - DISPARITY,
    "lateral": EXPECTATION - LATERAL,
    "expectation": ELEMENTS - EXPECTATION,
}
FEEDBACK, DECAY = 1.0, 0.8
TUNING_FILE = Path(__file__).with_name("tuning.json")
# The sum by which a minicolumn at rest falls short of seeing anything, and the share of it that expectation can make up.
REST, EXPECTED_SHARE = 0.6, 0.8


class Tuning(NamedTuple):
    """`afferent` and `lateral` are gains. A percept above `boundary` is most likely an object's outline."""

    afferent: list[float]
    lateral: list[float]
    boundary: float


@functools.cache
def trained_tuning() -> Tuning:
    return Tuning(**json.loads(TUNING_FILE.read_bytes()))


def axes() -> np.ndarray:
    """The elements that stand for an edge's presence, for its direction, and for its being near rather than far."""
    signs = np.zeros((AXES, ELEMENTS))
    signs[1, GROUPS:DISPARITY] = 1
    signs[2, LATERAL - 2 : LATERAL] = 1, -1
    signs[0] = ~signs.any(axis=0)
    return signs


def attractor() -> Attractors:
    """Trained on edges of both directions, near and far. The opposite corners mean that there is no edge."""
    corners = np.array([[1, direction, depth] for direction in (1, -1) for depth in (1, -1)]) @ axes()
    return Attractors(FIELDS, feedback=FEEDBACK, decay=DECAY, threads=1).train(corners, cycles=200)


def box(weights: np.ndarray, tuning: Tuning, steps: int) -> Box:
    signs, rests = axes(), np.zeros(ELEMENTS)
    rests[:GROUPS] = -REST / GROUPS
    expected = [EXPECTED_SHARE * REST / FIELDS["expectation"]] * FIELDS["expectation"]
    gains = [*tuning.afferent, 0.5, 0.5, 0.1, 0.1, 0.5, 0.5, *tuning.lateral, *expected]
    parts = FEEDBACK * weights @ signs.T, signs.T / np.square(signs).sum(axis=1), rests, gains
    arrays: Any = [np.ascontiguousarray(part, np.float32) for part in parts]
    return Box(arrays[0], arrays[1], DECAY, steps, arrays[2], arrays[3])
