"""A model of an event camera, which makes events from frames and from video files."""

import itertools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from isocortex.checks import number
from isocortex.errors import OptionError
from isocortex.events.arrays import Size, checked_size, in_order, joined, make_events
from isocortex.files import video
from isocortex.files.srgb import LUMA

# Added to brightness, from 0 to 1, so that noise in the dark is not a large contrast.
DARK = 0.02
LEAST_CONTRAST = 0.01


def _log_brightness(frame: Any) -> np.ndarray:
    frame = np.asarray(frame)
    if frame.dtype.kind not in "buf" or frame.ndim not in (2, 3) or frame.shape[2:] not in ((), (3,)):
        raise OptionError(
            "A frame is (height, width) or (height, width, 3), of unsigned integers or floats from 0 to 1."
        )
    brightness = frame.astype(np.float32) / (np.iinfo(frame.dtype).max if frame.dtype.kind == "u" else 1)
    checked_size(frame.shape[1::-1])
    if not 0 <= brightness.min() <= brightness.max() <= 1.001:
        raise OptionError("A frame of floats must lie between 0 and 1.")
    return np.log((brightness @ LUMA if frame.ndim == 3 else brightness) + DARK)


def watch(timed_frames: Iterable[tuple[float, Any]], contrast: Any = 0.2) -> Iterator[np.ndarray]:
    """For each pair of a time in microseconds and a frame, the events since the frame before.

    A pixel emits whenever its log brightness, taken as linear between frames, has moved by `contrast` from the level of
    its last event. `contrast` may differ by pixel.
    """
    number("contrast", np.min(contrast), LEAST_CONTRAST)
    frames = ((number("A frame's time", time, 0), _log_brightness(frame)) for time, frame in timed_frames)
    levels = None
    for (start, before), (end, after) in itertools.pairwise(frames):
        if end <= start or after.shape != before.shape:
            raise OptionError(f"The frame at {end:g} µs is not later than the one before, or has another size.")
        if levels is None:
            levels, steps = before.flatten(), np.broadcast_to(np.asarray(contrast, np.float32), before.shape).ravel()
        counts = np.trunc((after.ravel() - levels) / steps)
        moved = np.flatnonzero(counts)
        repeats = np.abs(counts[moved]).astype(np.int64)
        pixels = np.repeat(moved, repeats)
        ranks = np.arange(1, len(pixels) + 1) - np.repeat(np.cumsum(repeats) - repeats, repeats)
        crossed = levels[pixels] + np.copysign(ranks, counts[pixels]) * steps[pixels]
        first, rise = before.ravel()[pixels], after.ravel()[pixels] - before.ravel()[pixels]
        shares = np.clip(np.divide(crossed - first, rise, np.ones(len(rise)), where=rise != 0), 0, 1)
        levels[moved] += counts[moved] * steps[moved]
        y, x = np.divmod(pixels, after.shape[1])
        yield in_order(make_events(np.rint(start + shares * (end - start)).astype(np.int64), x, y, counts[pixels] > 0))


def from_frames(frames: Iterable[Any], rate: float, contrast: Any = 0.2) -> np.ndarray:
    """The events of frames shown `rate` a second."""
    period = 1e6 / number("rate", rate, 0, 1e6, above=True)
    return joined(watch(((count * period, frame) for count, frame in enumerate(frames)), contrast))


class Video:
    """A video file or an animated image. Iterating over it gives its events, a frame's at a time."""

    def __init__(self, path: str | os.PathLike[str], contrast: float = 0.2) -> None:
        self.path, self._contrast = Path(path), number("contrast", contrast, LEAST_CONTRAST)
        height, width = next(self._frames())[1].shape
        self.size: Size = width, height

    def __iter__(self) -> Iterator[np.ndarray]:
        return watch(self._frames(), self._contrast)

    def read(self) -> np.ndarray:
        return joined(self)

    def _frames(self) -> Iterator[tuple[float, np.ndarray]]:
        return ((1e6 * frame.start, frame.pixels) for frame in video.timed_frames(self.path, "gray"))
