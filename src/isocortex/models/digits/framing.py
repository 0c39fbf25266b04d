"""Lay ink out as MNIST does: fitted to a 20-pixel box, with its centre of mass in the middle of 28 x 28."""

import numpy as np
from PIL import Image
from scipy import ndimage

from isocortex.files.images import scaled_shape

SIDE = 28
BOX = 20
# Stroke widths, as shares of the digit's size, that the network reads well. Others are thickened or thinned.
THINNEST, THICKEST = 0.10, 0.22
DETAIL = 160


def resized(plane: np.ndarray, longest_side: int) -> np.ndarray:
    """Scale a grey image, keeping its proportions."""
    height, width = scaled_shape(plane.shape, longest_side)
    method = Image.Resampling.BICUBIC if longest_side > max(plane.shape) else Image.Resampling.HAMMING
    return np.asarray(Image.fromarray(plane.astype(np.float32, copy=False)).resize((width, height), method))


def bounds(mask: np.ndarray) -> tuple[slice, slice]:
    """The smallest box around the true pixels, of which there must be some."""
    rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    return slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)


def border(plane: np.ndarray) -> np.ndarray:
    return np.concatenate([plane[0], plane[-1], plane[:, 0], plane[:, -1]])


def is_framed(ink: np.ndarray) -> bool:
    """Whether `ink` (0 is paper, 1 is full ink) already follows MNIST's layout."""
    if ink.shape != (SIDE, SIDE):
        return False
    extent = max(ink[bounds(ink > 0)].shape)
    return BOX - 2 <= extent <= BOX and bool(np.abs(_centre_of_mass(ink) - SIDE / 2).max() <= 1)


def frame(ink: np.ndarray) -> np.ndarray:
    """Turn the ink of one digit, at any size, into the network's input."""
    ink = _with_usual_stroke(resized(ink[bounds(ink > 0.2)], DETAIL))
    small = resized(ink[bounds(ink > 0.2 * ink.max())], BOX).clip(0)
    offset = SIDE / 2 - _centre_of_mass(small)
    top, left = np.clip(offset.round().astype(int), 0, SIDE - np.array(small.shape))
    framed = np.zeros((SIDE, SIDE), np.float32)
    framed[top : top + small.shape[0], left : left + small.shape[1]] = small / small.max()
    return framed


def _centre_of_mass(ink: np.ndarray) -> np.ndarray:
    rows, columns = ink.sum(axis=1), ink.sum(axis=0)
    return np.array([rows @ np.arange(len(rows)), columns @ np.arange(len(columns))]) / rows.sum()


def _with_usual_stroke(ink: np.ndarray) -> np.ndarray:
    ink = np.pad(ink, round(THINNEST * DETAIL))
    solid = ink > 0.4 * ink.max()
    outline = np.hypot(*np.gradient(ndimage.gaussian_filter(solid.astype(np.float32), 0.7))).sum()
    # A long stroke has two sides, so its width is twice its area over its outline.
    width = 2 * solid.sum() / outline
    if width < THINNEST * DETAIL:
        radius = (THINNEST * DETAIL - width) / 2
        return (ndimage.distance_transform_edt(~solid) <= radius + 0.5).astype(np.float32)
    if width > THICKEST * DETAIL:
        radius = (width - THICKEST * DETAIL) / 2
        return ink * (ndimage.distance_transform_edt(solid) > radius)
    return ink
