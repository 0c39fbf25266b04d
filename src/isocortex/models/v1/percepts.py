"""What V1 concluded from a frame. Each map is put together when it is first read."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from isocortex.checks import whole
from isocortex.errors import OptionError
from isocortex.models.v1.contours import Contours, traced
from isocortex.models.v1.eyes import OPPONENCY
from isocortex.models.v1.kernels.layout import ANGLES, EYES, SIDE, SUBFIELD
from isocortex.models.v1.receptive_fields import DEGREES

# How far the winning disparity's match must stand above the mean of all.
LEAST_LEAD = 0.45


class Outputs(NamedTuple):
    """As the subfields give them: (subfield's row, subfield's column, row within it, ..., lane)."""

    minicolumns: np.ndarray
    depths: np.ndarray
    blobs: np.ndarray
    messages: np.ndarray


def unfolded(values: np.ndarray, eye: int, columns: tuple[int, int]) -> np.ndarray:
    """One eye's values as (row, column, ...) of functional columns."""
    down, across, _, *inner, _ = values.shape
    ordered = np.moveaxis(values[..., eye::EYES], (2, -1), (1, 3))
    return ordered.reshape(down * SIDE, across * SIDE, *inner)[: columns[0], : columns[1]]


def checked_place(place: Any, grid: tuple[int, ...]) -> tuple[int, int]:
    if np.shape(place) != (2,):
        raise OptionError(f"A subfield is named by its row and column, not by {place!r}.")
    return whole("A subfield's row", place[0], 0, grid[0] - 1), whole("A subfield's column", place[1], 0, grid[1] - 1)


@dataclass(frozen=True, eq=False)
class Percepts:
    """One eye's, for `shape` pixels from `origin`. Maps begin with (row, column) of functional columns."""

    _outputs: Outputs = field(repr=False)
    shape: tuple[int, int]
    boundary_threshold: float
    frame: int
    origin: tuple[int, int] = (0, 0)
    eye: int = 0

    @property
    def other_eye(self) -> "Percepts":
        return replace(self, eye=1 - self.eye)

    def subfield(self, row: int, column: int) -> "Percepts":
        row, column = checked_place((row, column), self._outputs.depths.shape)
        outputs = Outputs(*(each[row : row + 1, column : column + 1].copy() for each in self._outputs))
        top, left = row * SUBFIELD, column * SUBFIELD
        shape = min(SUBFIELD, self.shape[0] - top), min(SUBFIELD, self.shape[1] - left)
        return replace(self, _outputs=outputs, shape=shape, origin=(self.origin[0] + top, self.origin[1] + left))

    @cached_property
    def presence(self) -> np.ndarray:
        """For each (angle, slot): up to 1 where the minicolumn sees its edge, and down to -1 where it does not."""
        return self._unfolded(self._outputs.minicolumns[..., 0, :])

    @cached_property
    def direction(self) -> np.ndarray:
        """For each (angle, slot): positive if the lighter side is on the left as one looks along the angle."""
        return self._unfolded(self._outputs.minicolumns[..., 1, :])

    @cached_property
    def nearness(self) -> np.ndarray:
        """For each (angle, slot): positive if the edge is nearer than fixation, and negative if further."""
        return self._unfolded(self._outputs.minicolumns[..., 2, :])

    @cached_property
    def tuning(self) -> np.ndarray:
        """For each angle, the highest presence in its orientation column."""
        return self._unfolded(self._outputs.minicolumns[..., 0, :].max(axis=4))

    @cached_property
    def orientation(self) -> np.ndarray:
        """The winning angle in degrees, anticlockwise from horizontal, or NaN if no minicolumn sees an edge."""
        return np.where(self.tuning.max(axis=2) > 0, DEGREES[self.tuning.argmax(axis=2)], np.nan)

    @cached_property
    def consensus(self) -> np.ndarray:
        """For each angle, what the functional column told its neighbours."""
        return self._unfolded(self._outputs.messages[..., :ANGLES, :])

    @cached_property
    def disparity(self) -> np.ndarray:
        """Pixels by which the right eye sees it further left, so that near is positive. NaN where nothing matches."""
        depths = self._unfolded(self._outputs.depths)
        return np.where(depths[..., 1] >= LEAST_LEAD, depths[..., 0], np.nan)

    @cached_property
    def opponents(self) -> np.ndarray:
        """The blob cells: lightness, red against green, and blue against yellow."""
        return self._unfolded(self._outputs.blobs)

    @cached_property
    def colour(self) -> np.ndarray:
        """The sRGB colour that the blob cells stand for."""
        return np.clip(self.opponents @ np.linalg.inv(OPPONENCY).T, 0, 1)

    @cached_property
    def contours(self) -> Contours:
        return traced(self.presence, self.shape)

    @property
    def boundaries(self) -> np.ndarray:
        """The pixels of the contours that are strong enough to be outlines."""
        return self.contours.strength > self.boundary_threshold

    def _unfolded(self, values: np.ndarray) -> np.ndarray:
        return unfolded(values, self.eye, (-(-self.shape[0] // SIDE), -(-self.shape[1] // SIDE)))
