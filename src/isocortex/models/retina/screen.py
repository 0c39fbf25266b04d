"""The screen on which an observer's frames are shown."""

import numpy as np

from isocortex.checks import checked_shape, number, whole
from isocortex.errors import OptionError
from isocortex.files.images import scaled_shape
from isocortex.files.srgb import LUMINANCE, to_linear

# In trolands.
BLACK, WHITE = 2.0, 200.0
LEAST_SIZE, LONGEST_LOOK = 8, 3.6e6


class Screen:
    """Its `shape` has the stimulus's aspect. Its longest side is `size`, or else the stimulus's own up to `usual`."""

    def __init__(self, shape: tuple[int, int], size: int | None, usual: int, most: int) -> None:
        shape = checked_shape(shape)
        longest = min(max(shape), usual) if size is None else whole("size", size, LEAST_SIZE, most)
        self.shape = scaled_shape(shape, longest)
        self._asked, self._shown = 0.0, 0

    def show(self, frame: np.ndarray, duration: float, right: np.ndarray | None) -> tuple[np.ndarray, int]:
        """An sRGB frame's light, and its whole ms: at least one, and such that rounding does not build up."""
        if right is not None:
            raise OptionError("This model has one eye, so it cannot take a stereo pair.")
        frame = np.asarray(frame, np.float32)
        if frame.shape != (*self.shape, 3) or not 0 <= frame.min() <= frame.max() <= 1:
            raise OptionError(f"A frame must have shape {(*self.shape, 3)}, and values from 0 to 1.")
        self._asked += number("duration", duration, 0, LONGEST_LOOK, above=True)
        steps = max(round(self._asked) - self._shown, 1)
        self._shown += steps
        return BLACK + (WHITE - BLACK) * (to_linear(frame) @ np.array(LUMINANCE, np.float32)), steps
