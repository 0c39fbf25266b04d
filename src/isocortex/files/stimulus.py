"""An image or a video, as frames of the size that a visual model wants."""

import itertools
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from isocortex.errors import FileError, MissingExtraError
from isocortex.files.images import TIFF_SIGNATURES, Picture, may_be_image, read_image
from isocortex.files.video import Frame, timed_frames

# A large image is first averaged over squares. The last of a row is cut short, which must hardly matter.
FEWEST_SQUARES = 128


class Stimulus:
    """`shape` is its own height and width, as it looks on screen. A video of one frame counts as an image."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        still = self._still()
        frames = [] if still else list(itertools.islice(self._decoded(), 2))
        self._first, self.is_video = still or _picture(frames[0]), len(frames) > 1
        height, width = self._first.shape
        self.shape = height, max(1, round(width * frames[0].pixel_aspect)) if frames else width

    def _still(self) -> Picture | None:
        try:
            with self.path.open("rb") as file:
                start = file.read(4)
        except OSError as error:
            raise FileError(f"Cannot read {self.path}: {error.strerror}.") from error
        if not (may_be_image(start) or start.startswith(TIFF_SIGNATURES)):
            return None
        picture = read_image(self.path, tiff=True)
        return None if picture.image.format == "PNG" and getattr(picture.image, "is_animated", False) else picture

    def _decoded(self) -> Iterator[Frame]:
        try:
            yield from timed_frames(self.path, "rgba")
        except MissingExtraError as error:
            raise MissingExtraError(f"{self.path} is not a still PNG, JPEG or TIFF image. {error}") from None

    def frames(self, shape: tuple[int, int]) -> Iterator[tuple[np.ndarray, float | None]]:
        """Each as (height, width, 3) of sRGB from 0 to 1, on white, with the whole ms that it lasts, if it says."""
        if not self.is_video:
            yield _fitted(self._first, shape), None
            return
        for frame, last in itertools.pairwise(self._decoded()):
            if last.pixels.shape != frame.pixels.shape:
                raise FileError(f"The frames of {self.path} change their size at {last.start:g} s.")
            yield _fitted(_picture(frame), shape), _milliseconds(frame.start, last.start)
        yield _fitted(_picture(last), shape), max(_milliseconds(last.start, last.end), 1.0)


def _picture(frame: Frame) -> Picture:
    return Picture(Image.fromarray(frame.pixels))


def _milliseconds(start: float, end: float) -> float:
    """Times are rounded rather than durations, so that errors do not add up."""
    return float(round(1000 * end) - round(1000 * start))


def _fitted(picture: Picture, shape: tuple[int, int]) -> np.ndarray:
    (height, width), (rows, columns) = picture.shape, shape
    shrink = max(min(height // max(2 * rows, FEWEST_SQUARES), width // max(2 * columns, FEWEST_SQUARES)), 1)
    pixels = picture.pixels(shrink=shrink)
    on_white = pixels[..., :3] + (1 - pixels[..., 3:])
    if on_white.shape[:2] != shape:
        box = 0, 0, width / shrink, height / shrink
        bands = (Image.fromarray(np.ascontiguousarray(on_white[..., band])) for band in range(3))
        on_white = np.dstack([band.resize((columns, rows), Image.Resampling.BILINEAR, box) for band in bands])
    return on_white.clip(0, 1)
