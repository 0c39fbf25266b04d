"""From files and pictures to the network's input: one framed 28 x 28 image for each digit."""

import math
import os
from pathlib import Path

import numpy as np
from PIL import Image

from isocortex.errors import FileError
from isocortex.files.idx import may_be_idx, read_idx_images
from isocortex.files.images import Picture, may_be_image, read_image
from isocortex.memory import require_memory
from isocortex.models.digits.clutter import FLATTEST, digit_alone, is_a_row_of_digits, without_rules
from isocortex.models.digits.framing import SIDE, border, bounds, frame, is_framed
from isocortex.models.digits.paper import ink_of

WORKING_SIDE = 512
ENOUGH_DETAIL = 64  # pixels across the digit
SMALLEST_DIGIT = 7  # pixels; anything less is dust


def prepare_file(path: str | os.PathLike[str]) -> np.ndarray:
    """The digits (count, 28, 28) of a PNG, JPEG or IDX file, told apart by content."""
    try:
        if Path(path).exists() and not (Path(path).is_file() or Path(path).is_dir()):
            raise FileError(f"{path} is a pipe or a device. Save it as a file first.")
        with Path(path).open("rb") as file:
            start = file.read(4)
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error.strerror}.") from error
    if may_be_image(start):
        return prepare_picture(read_image(path), str(path))[np.newaxis]
    if may_be_idx(start):
        return prepare_arrays(read_idx_images(path), str(path))
    raise FileError(f"{path} is not a PNG, JPEG or IDX file." if start else f"{path} is empty.")


def prepare_arrays(images: np.ndarray, name: str = "the array") -> np.ndarray:
    """Prepare grey images (count, height, width), on any scale."""
    require_memory(len(images) * SIDE * SIDE, f"Reading {name}", "Split it.")
    prepared = np.empty((len(images), SIDE, SIDE), np.uint8)
    for index, image in enumerate(images):
        if (framed := _already_framed(image)) is not None:
            prepared[index] = framed
        else:
            picture = Picture(Image.fromarray(_stretched(image)))
            prepared[index] = prepare_picture(picture, f"Image {index} (counting from 0) of {name}")
    return prepared


def prepare_picture(picture: Picture, name: str) -> np.ndarray:
    """The digit as bytes, light on dark. `name` is for error messages."""
    if picture.shape == (SIDE, SIDE) and (framed := _already_framed(picture.pixels().sum(axis=-1))) is not None:
        return framed
    shrink = math.ceil(max(picture.shape) / WORKING_SIDE)
    ink = _digit_in(picture.pixels(shrink=shrink))
    blank = FileError(f"{name} is blank: it shows no digit.")
    if not ink.any():
        raise blank
    box = bounds(ink > 0)
    size = max(ink[box].shape)
    if shrink > 1 and size < ENOUGH_DETAIL:
        rows, columns = (slice(max(0, part.start - size) * shrink, (part.stop + size) * shrink) for part in box)
        finer = math.ceil(3 * size * shrink / WORKING_SIDE)
        if (closer := _digit_in(picture.pixels((rows, columns), finer))).any():
            ink, shrink = closer, finer
    height, width = ink[bounds(ink > 0.5)].shape
    if shrink * max(height, width) < min(SMALLEST_DIGIT, max(picture.shape) / 2) or width > FLATTEST * height:
        raise blank
    if is_a_row_of_digits(ink):
        raise FileError(f"{name} seems to show several digits. Crop it to one.")
    return _as_bytes(frame(ink))


def _digit_in(pixels: np.ndarray) -> np.ndarray:
    ink = without_rules(ink_of(pixels))
    return digit_alone(ink) if ink.any() else ink


def _already_framed(image: np.ndarray) -> np.ndarray | None:
    """Images in MNIST's layout are left as they are, since framing them again would only blur them."""
    if image.shape != (SIDE, SIDE):
        return None
    ink = _stretched(image)
    ink = 1 - ink if border(ink).mean() > 0.5 else ink
    return _as_bytes(ink) if ink.any() and is_framed(ink) else None


def _stretched(image: np.ndarray) -> np.ndarray:
    # Halved, so that the range of the widest floats does not overflow.
    levels = image.astype(np.float64) / 2
    levels -= levels.min()
    return (levels / (levels.max() or 1)).astype(np.float32)


def _as_bytes(ink: np.ndarray) -> np.ndarray:
    return np.rint(255 * ink).astype(np.uint8)
