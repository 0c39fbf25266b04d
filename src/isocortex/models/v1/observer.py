"""V1 as an observer of images and video, which shows every stage."""

import math
from typing import Any

import numpy as np

from isocortex.checks import checked_shape, whole
from isocortex.files.images import scaled_shape
from isocortex.models.v1.cortex import FULL_SCALE, MOST_SIDE, V1
from isocortex.models.v1.kernels.layout import SIDE
from isocortex.models.v1.receptive_fields import DEGREES
from isocortex.report.stages import Sight, Stage

LEAST_SIZE, MOST_SIZE = SIDE, MOST_SIDE // 2
# A smaller image would fill only a few functional columns.
SMALLEST_UNSCALED = 128


class Observer:
    """`size` is the longest side to work at.

    By default an image keeps its own size, from SMALLEST_UNSCALED up to the full scale's number of pixels. A
    `stereo` pair is not enlarged, which would put its disparities out of reach.
    """

    # One fixation. V1 concludes afresh from each frame, however long it is shown.
    DURATION = 200.0

    def __init__(
        self, shape: tuple[int, int], threads: int | None = None, size: int | None = None, stereo: bool = False
    ) -> None:
        shape = checked_shape(shape)
        at_full_scale = max(shape) * math.sqrt(math.prod(FULL_SCALE) / math.prod(shape))
        usual = min(max(*shape, 1 if stereo else SMALLEST_UNSCALED), at_full_scale, MOST_SIZE)
        self.shape = scaled_shape(shape, usual if size is None else whole("size", size, LEAST_SIZE, MOST_SIZE))
        self.v1, self._reduction = V1(self.shape, threads), shape[1] / self.shape[1]

    def look(self, frame: np.ndarray, duration: float, right: np.ndarray | None = None) -> Sight:
        """The stages are the left eye's. Disparity is in the stimulus's own pixels."""
        ganglia, percepts = self.v1.ganglia(frame, right), self.v1.see(frame, right)
        parvo, (strength, angles) = ganglia.parvo[0], percepts.contours
        stages = {
            "parvo": Stage("Parvo cells: lightness", parvo[0]),
            "red_green": Stage("Parvo cells: red against green", parvo[1], "signed"),
            "blue_yellow": Stage("Parvo cells: blue against yellow", parvo[2], "signed"),
            "magno": Stage("Magno cells", ganglia.magno[0], "grey"),
            "consensus": Stage("Lateral consensus", percepts.consensus, picture=percepts.consensus.max(axis=2)),
            "minicolumns": Stage("Minicolumns", percepts.presence, picture=np.maximum(percepts.tuning.max(axis=2), 0)),
            "orientation": Stage("Orientation", percepts.orientation, "angle", unit="°"),
            "contours": Stage("Contours", strength),
            "boundaries": Stage("Boundaries", np.where(percepts.boundaries, angles, np.nan), "angle", unit="°"),
            "colour": Stage("Colour", percepts.colour, "grey"),
        }
        counts = (percepts.orientation[..., None] == DEGREES).sum(axis=(0, 1))
        summary: dict[str, Any] = {
            "subfields": self.v1.subfields,
            "minicolumns": self.v1.minicolumns,
            "oriented_share": float(counts.sum() / percepts.orientation.size),
            "dominant_orientation": float(DEGREES[counts.argmax()]) if counts.any() else None,
            "boundary_share": float(percepts.boundaries.mean()),
        }
        if right is not None:
            disparity = percepts.disparity * self._reduction
            stages["disparity"] = Stage("Disparity", disparity, "signed", unit="pixels")
            fused = disparity[np.isfinite(disparity)]
            summary["fused_share"] = fused.size / disparity.size
            summary["median_disparity"] = float(np.median(fused)) if fused.size else None
        return Sight(stages, summary)
