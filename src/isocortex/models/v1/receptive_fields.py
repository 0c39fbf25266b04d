"""The simple cells of a functional column. Every functional column has the same."""

import functools
from typing import NamedTuple

import numpy as np

from isocortex.models.v1.kernels.layout import (
    ANGLES,
    CHANNELS,
    EYES,
    FIRST_STEEP,
    LAST_STEEP,
    MAGNO_STEP,
    SIDE,
    SLOTS,
    TILE_LINE,
    TILE_ROW,
)

MAGNO = CHANNELS
DEGREES = np.arange(ANGLES) * 180 / ANGLES
# As (down, right): along each contour, and across it to the left.
ALONG = np.stack([-np.sin(np.radians(DEGREES)), np.cos(np.radians(DEGREES))], axis=1)
ACROSS = np.stack([-ALONG[:, 1], ALONG[:, 0]], axis=1)
IS_STEEP = (np.arange(ANGLES) >= FIRST_STEEP) & (np.arange(ANGLES) <= LAST_STEEP)
# Four synapses excite along one flank, and four inhibit along the other.
STATIONS, FLANKS = np.tile([-1.5, -0.5, 0.5, 1.5], 2), np.repeat([1.0, -1.0], 4)
TAPER = np.exp(-0.25 * STATIONS**2)


class Group(NamedTuple):
    """Antiphase pairs of simple cells along a line, for one complex cell. Lengths are in pixels."""

    channel: int
    pairs: int
    spacing: float
    synapse_spacing: float
    flank: float
    # The share by which synapses lie nearer and further in turn, so that no period of grating falls into a blind spot.
    stagger: float
    gain: float


GROUPS = (
    Group(0, 8, 1.0, 1.0, 1.2, 0.0, 1.0),
    Group(1, 4, 2.0, 1.0, 2.0, 0.0, 2.0),
    Group(2, 4, 2.0, 1.0, 2.0, 0.0, 2.0),
    Group(MAGNO, 4, 3.0, 3.0, 4.0, 0.4, 1.0),
    Group(1, 4, 4.0, 3.0, 4.0, 0.5, 2.0),
    Group(2, 4, 4.0, 3.0, 4.0, 0.5, 2.0),
)


class SimpleCells(NamedTuple):
    """Each is (angle, slot, pair, synapse). `places` also has (row, column), in its channel's own grid."""

    channels: np.ndarray
    places: np.ndarray
    weights: np.ndarray

    def tile_offsets(self) -> np.ndarray:
        side = np.where(self.channels == MAGNO, SIDE // MAGNO_STEP, SIDE)
        (row, y), (column, x) = (np.divmod(self.places[..., axis], side) for axis in (0, 1))
        ganglion = self.channels * SIDE * SIDE + y * side + x
        return (row * TILE_ROW + ganglion * TILE_LINE + column * EYES).astype(np.int32)


def centres() -> np.ndarray:
    """The (row, column) of each (angle, slot) in its functional column. Slots are one pixel apart."""
    level = np.stack([np.arange(SLOTS), np.full(SLOTS, (SIDE - 1) / 2)], axis=1)
    return np.where(IS_STEEP[:, None, None], level[:, ::-1], level)


@functools.cache
def simple_cells() -> SimpleCells:
    return SimpleCells(*(np.concatenate(parts, axis=2) for parts in zip(*map(_wired, GROUPS), strict=True)))


def _wired(group: Group) -> SimpleCells:
    step, origin = (MAGNO_STEP, MAGNO_STEP // 2) if group.channel == MAGNO else (1, 0)
    along, across = ALONG[:, None, None, None], ACROSS[:, None, None, None]
    stations = (np.arange(group.pairs) - (group.pairs - 1) / 2) * group.spacing
    middles = centres()[:, :, None, None] + stations[:, None, None] * along
    flanks = FLANKS * group.flank * (1 + group.stagger * 2 * (np.abs(STATIONS) - 1))
    ideal = middles + STATIONS[:, None] * group.synapse_spacing * along + flanks[:, None] * across
    # The nudge breaks ties alike in every slot, which binocular cells rely on.
    places = np.floor((ideal - origin) / step + 0.5 + 1e-6).astype(int)
    offsets = (places * step + origin - middles) / group.flank
    u, v = (offsets * across).sum(axis=-1), (offsets * along).sum(axis=-1)
    # Rounding to the grid would tilt and shift a field. The least change of weights undoes that: the cell ignores even
    # light and gradients along its line, and, as far as it can, curvature.
    moments = np.stack([np.ones_like(u), u, v, u * u, u * v, v * v], axis=-2)
    weights = FLANKS * TAPER / TAPER.sum()
    errors = np.array([0, 1, 0, 0, 0, 0]) - moments @ weights
    gram = moments @ moments.swapaxes(-1, -2) + np.diag([0, 0, 0, 1, 1, 1])
    weights = weights + (np.linalg.solve(gram, errors[..., None]) * moments).sum(axis=-2)
    weights *= group.gain / group.pairs
    return SimpleCells(np.full(weights.shape, group.channel), places, weights.astype(np.float32))
