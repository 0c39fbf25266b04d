"""The report's earlier V1 (section 4.2.2): no simple cells, and each minicolumn's attractor trained on its own line."""

from typing import Any

import numpy as np
from scipy import ndimage

from isocortex.checks import checked_shape
from isocortex.columns import Attractors
from isocortex.models.v1.cortex import MOST_SIDE
from isocortex.models.v1.eyes import OPPONENCY, as_frame
from isocortex.models.v1.kernels.layout import ANGLES, SIDE, SLOTS
from isocortex.models.v1.receptive_fields import ACROSS, DEGREES

WINDOWS, STEPS, SURROUND_SIGMA = 4, 5, 3.0
FIELDS = {"lateral": 4, "expectation": 6, "pixels": WINDOWS**2}
# Each minicolumn of an orientation column knows one period and phase of stripes, in pixels and turns.
STRIPES = [(period, phase) for period in (6, 12) for phase in np.arange(4) / 8 + 1 / 16]
# States start this near the middle of the box, so that few reach a wall and their distances can be compared.
START, FEEDBACK, LATERAL_GAIN, FAINTEST = 0.2, 0.3, 0.25, 1e-3


def _windows(image: np.ndarray) -> np.ndarray:
    """From (..., height, width) to (..., row, column, window), each the mean of four pixels."""
    *outer, height, width = image.shape
    step = SIDE // WINDOWS
    means = image.reshape(*outer, height // SIDE, WINDOWS, step, width // SIDE, WINDOWS, step).mean(axis=(-1, -4))
    return means.swapaxes(-2, -3).reshape(*outer, height // SIDE, width // SIDE, -1)


class AttractorOnlyV1:
    """Functional columns of 64 attractors with 26 elements, which see their 64 pixels through 16 windows."""

    def __init__(self, shape: tuple[int, int], threads: int | None = None) -> None:
        self.shape = checked_shape(shape, MOST_SIDE)
        across = np.einsum("ac,cyx->ayx", ACROSS, np.indices((SIDE, SIDE)) - (SIDE - 1) / 2)
        stripes = np.stack([np.sin(2 * np.pi * (across / period + phase)) for period, phase in STRIPES], axis=1)
        corners = np.where(_windows(stripes) > 0, 1, -1).reshape(ANGLES * SLOTS, 1, -1)
        self._tags = 2.0 * (np.arange(ANGLES).repeat(SLOTS)[:, None] >> np.arange(FIELDS["lateral"]) & 1) - 1
        self.attractors = Attractors(FIELDS, ANGLES * SLOTS, FEEDBACK, threads=threads)
        self.attractors.train(self.attractors.compose(lateral=self._tags[:, None], expectation=1, pixels=corners))

    def orientation(self, frame: Any) -> np.ndarray:
        """For each functional column, in degrees, or NaN if it is blank."""
        grey = np.pad(as_frame(frame, self.shape, "given") @ OPPONENCY[0], [(0, -n % SIDE) for n in self.shape], "edge")
        windows = _windows(grey - ndimage.gaussian_filter(grey, SURROUND_SIGMA))
        contrast = np.abs(windows).max(axis=2, keepdims=True)
        pixels = START * windows / np.maximum(contrast, FAINTEST)
        # A row at a time, since each functional column has 64 states.
        alone = np.array([self._tagged(row, np.zeros((1, ANGLES * SLOTS))) for row in pixels])
        strongest = np.abs(alone).reshape(*alone.shape[:2], ANGLES, SLOTS).max(axis=3)
        heard = ndimage.maximum_filter(strongest, footprint=ndimage.generate_binary_structure(2, 1), axes=(0, 1))
        laterals = LATERAL_GAIN * heard.repeat(SLOTS, axis=2) * np.sign(alone)
        winners = np.array([np.abs(self._tagged(*row)).argmax(axis=1) for row in zip(pixels, laterals, strict=True)])
        return np.where(contrast[..., 0] > FAINTEST, DEGREES[winners // SLOTS], np.nan)

    def _tagged(self, pixels: np.ndarray, laterals: np.ndarray) -> np.ndarray:
        """How much of its own tag each attractor recalls."""
        states = self.attractors.compose(lateral=laterals[..., None] * self._tags, pixels=pixels[:, None])
        return (self.attractors.field(self.attractors.recall(states, STEPS).states, "lateral") * self._tags).mean(
            axis=2
        )
