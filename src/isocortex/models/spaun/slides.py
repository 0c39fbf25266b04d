"""Turn a task's tokens into the pictures that the eye is shown."""

import functools
import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from isocortex.errors import FileError, TaskError
from isocortex.files.datasets import load_mnist
from isocortex.files.images import read_image
from isocortex.models.digits.preparation import prepare_arrays, prepare_file
from isocortex.models.spaun import sights
from isocortex.models.spaun.grammar import Token

# A photograph is first shrunk to no less than this many pixels on its shorter side.
WORKING_SIDE = 128
_test_digits = functools.cache(lambda: load_mnist("test"))


class Slide(NamedTuple):
    name: str
    pixels: np.ndarray
    patience: float = 0.0


def typed_slide(symbol: str, patience: float = 0.0) -> Slide:
    return Slide(symbol, sights.typed(symbol), patience)


def slides_of(tokens: Sequence[Token], images: Mapping[str, Any], seed: int) -> list[Slide]:
    """`images` gives arrays or paths for names in braces. Any other name is itself a path."""
    rng, slides = np.random.default_rng([seed, 3]), []
    if unused := images.keys() - {token.text[1:-1] for token in tokens if token.text.startswith("{")}:
        raise TaskError(f"The task does not show the image {min(unused)!r}. Write its name in braces.")

    @functools.cache
    def picture(name: str, is_photograph: bool) -> np.ndarray:
        source = images.get(name, name)
        source = Path(source).expanduser() if isinstance(source, str | os.PathLike) else _checked(source, name)
        return _photograph(source, name) if is_photograph else _handwriting(source, name)

    for token in tokens:
        try:
            if token.text.startswith("{"):
                pixels = picture(token.text[1:-1], token.is_photograph)
            elif token.text.startswith("#"):
                digits, labels = _test_digits()
                pixels = sights.in_colour(digits[rng.choice(np.flatnonzero(labels == int(token.text[1])))] / 255)
            else:
                pixels = sights.typed(token.text)
        except FileError as error:
            raise FileError(f"At position {token.position} of the task: {error}") from error
        slides.append(Slide(token.text, pixels, token.patience))
    return slides


def _checked(values: Any, name: str) -> np.ndarray:
    array = np.asarray(values)
    is_image = array.ndim == 2 or array.shape[2:] == (3,)
    if not (is_image and array.size and array.dtype.kind in "biuf" and np.isfinite(array).all()):
        raise FileError(f"{name} is not an image: give finite numbers of shape (height, width) or (height, width, 3).")
    return array.reshape(*array.shape[:2], -1)


def _handwriting(source: Path | np.ndarray, name: str) -> np.ndarray:
    digits = prepare_file(source) if isinstance(source, Path) else prepare_arrays(source.mean(axis=2)[None], name)
    if len(digits) != 1:
        raise FileError(f"{name} holds {len(digits):,} images, and the eye takes one at a time.")
    return sights.in_colour(digits[0] / 255)


def _photograph(source: Path | np.ndarray, name: str) -> np.ndarray:
    if isinstance(source, Path):
        picture = read_image(source)
        layers = picture.pixels(shrink=max(1, math.floor(min(picture.shape) / WORKING_SIDE)))
        # What is transparent shows white, as on a page.
        source = layers[..., :3] + 1 - layers[..., 3:]
    levels = source.astype(np.float64) / 2
    levels -= levels.min()
    if not np.ptp(levels, axis=(0, 1)).any():
        raise FileError(f"{name} is blank.")
    return sights.photograph(np.rint(255 / levels.max() * levels * np.ones(3)).astype(np.uint8))
