"""Receptive fields. Kernels are height by width by source maps by target maps, with weights in thresholds."""

import functools

import numpy as np
from scipy import ndimage

SCALES = 3, 6, 9
# The least difference between the shares of centre and surround that are bright, for a retinal cell to fire.
CONTRAST = 0.1
# Degrees anticlockwise from the right. An edge faces its dark side, and an angle points its tip.
EDGES = {
    **{"right": 0, "upper right": 30, "top": 90, "upper left": 150},
    **{"left": 180, "lower left": 210, "bottom": 270, "lower right": 330},
}
ANGLES = {"right": 0, "up": 90, "left": 180, "down": 270}
HALF_ANGLE = 25
WINDOW = 5
SCALE_SHARES = 0.6, 0.25, 0.15
# How much of its response to its ideal picture fires a detector.
EDGE_MATCH, ANGLE_MATCH = 0.46, 0.61
# From red, green and blue receptors.
OPPONENTS = {"red": (1.5, -1, -1), "green": (-1, 1.5, -1), "blue": (-1, -1, 1.5), "yellow": (0.6, 0.6, -1)}


def retina_kernel() -> np.ndarray:
    """An on-centre and an off-centre map for each scale. The centre is a third as wide as the field."""
    maps = []
    for scale in SCALES:
        third, before = scale // 3, (max(SCALES) - scale) // 2
        field = np.pad(np.full((third, third), 1.0), third, constant_values=-1 / 8) / third**2 / CONTRAST
        field = np.pad(field, (before, max(SCALES) - scale - before))
        maps += [field, -field]
    return np.stack(maps, axis=-1)[:, :, None]


@functools.cache
def detector_kernel() -> np.ndarray:
    """Edges and then angles. Each is matched to what the retina makes of its ideal picture."""
    reach = WINDOW // 2 + max(SCALES)
    down, right = np.mgrid[-reach : reach + 1, -reach : reach + 1]

    def beyond(degrees: float, tip: float = 0.0) -> np.ndarray:
        return right * np.cos(np.radians(degrees)) - down * np.sin(np.radians(degrees)) > tip

    edges = [_matched(~beyond(facing, 0.01)) / EDGE_MATCH for facing in EDGES.values()]
    wedges = [~beyond(a + 90 - HALF_ANGLE, 0.5) & ~beyond(a - 90 + HALF_ANGLE, 0.5) for a in ANGLES.values()]
    return np.stack([*edges, *(_matched(wedge) / ANGLE_MATCH for wedge in wedges)], axis=-1)


def _matched(picture: np.ndarray) -> np.ndarray:
    window = slice(max(SCALES), -max(SCALES))
    fields, maps = retina_kernel()[:, :, 0, ::2].transpose(2, 0, 1), []
    for field, share in zip(fields, SCALE_SHARES, strict=True):
        drive = ndimage.correlate(picture.astype(float), field)[window, window]
        signs = np.sign(drive) * (np.abs(drive) >= 1)
        maps += [sign * share * signs / np.abs(signs).sum() for sign in (1, -1)]
    return np.stack(maps, axis=-1)
