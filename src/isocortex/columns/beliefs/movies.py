"""Movies of still images, which sweep to and fro across the field at several sizes."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

ZOOM_STEP = 0.075


class Sweeps(Sequence):
    """A movie for each image, made when it is asked for. Each frame is one pixel, or one zoom, from the last."""

    def __init__(self, images: np.ndarray, shift: int, zoom: float) -> None:
        steps = math.ceil(zoom / ZOOM_STEP - 1e-9)
        self.images, self.shift, self.zooms = images, shift, np.linspace(1 - zoom, 1 + zoom, 2 * steps + 1).tolist()

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: Any) -> Any:
        image, movie = self.images[index], []
        paper = paper_of(image)
        for turn, zoom in enumerate(self.zooms):
            rows, columns = (_zoom(side, self.shift, zoom) for side in image.shape)
            views = np.lib.stride_tricks.sliding_window_view(rows @ (image - paper) @ columns.T + paper, image.shape)
            down, across = np.meshgrid(*map(np.arange, views.shape[:2]), indexing="ij")
            across[1::2] = across[1::2, ::-1].copy()
            # One zoom goes along the rows, and the next comes back along the columns.
            path = (across.ravel()[::-1], down.ravel()[::-1]) if turn % 2 else (down.ravel(), across.ravel())
            movie.append(views[path] if index % 2 == 0 else views[path[::-1]])
        return np.concatenate(movie).clip(0, 1)


def paper_of(image: np.ndarray) -> np.float32:
    """The grey of the background, from round the edge."""
    edge = np.sort(np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]]))
    return edge[len(edge) // 2]


@functools.lru_cache(64)
def _zoom(side: int, margin: int, zoom: float) -> np.ndarray:
    """The matrix that scales a line of pixels about its middle, by Keys's cubic, and adds margins."""
    middle = (side - 1) / 2
    gaps = np.abs(np.arange(-margin, side + margin)[:, None] - (middle + zoom * (np.arange(side) - middle))) / max(
        zoom, 1
    )
    near, far = (1.5 * gaps - 2.5) * gaps**2 + 1, ((2.5 - 0.5 * gaps) * gaps - 4) * gaps + 2
    return (min(zoom, 1) * np.where(gaps < 1, near, np.where(gaps < 2, far, 0))).astype(np.float32)
