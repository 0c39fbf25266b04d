"""The attractor that every minicolumn has, and how strongly each cell drives its element."""

import functools
import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from isocortex.columns import Attractors
from isocortex.errors import OptionError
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
# How far a minicolumn at rest falls short of seeing anything, and the share of that which expectation can make up.
REST, EXPECTED_SHARE = 0.6, 0.8
# Parvo and magno; then the tuned, tuned-zero, near and far cells.
DIRECTION_GAINS, DISPARITY_GAINS = (0.5, 0.5), (0.1, 0.1, 0.5, 0.5)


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


def inputs(tuning: Tuning) -> tuple[np.ndarray, np.ndarray]:
    """Each element starts at the first of these, plus the second times its cell."""
    if (len(tuning.afferent), len(tuning.lateral)) != (GROUPS, FIELDS["lateral"]):
        raise OptionError(f"A tuning needs {GROUPS} afferent gains and {FIELDS['lateral']} lateral gains.")
    rests = np.where(np.arange(ELEMENTS) < GROUPS, -REST / GROUPS, 0)
    expected = [EXPECTED_SHARE * REST / FIELDS["expectation"]] * FIELDS["expectation"]
    gains = [*tuning.afferent, *DIRECTION_GAINS, *DISPARITY_GAINS, *tuning.lateral, *expected]
    return rests.astype(np.float32), np.array(gains, np.float32)


def box(weights: np.ndarray, tuning: Tuning, steps: int) -> Box:
    signs = axes()
    pulls = FEEDBACK * np.diag(signs @ weights @ signs.T) / np.square(signs).sum(axis=1)
    axis, order = np.nonzero(signs)
    rests, gains = ((each[order] * signs[axis, order]).astype(np.float32) for each in inputs(tuning))
    parts: Any = order.astype(np.int32), pulls.astype(np.float32), DECAY, steps, rests, gains
    return Box(*parts)
