"""Recognise a line drawing in a picture of any size, and learn drawings of your own."""

import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import ndimage

from isocortex.columns.beliefs.hierarchy import Hierarchy, Percept
from isocortex.errors import FileError, OptionError
from isocortex.files.images import read_image
from isocortex.models.digits.paper import opaque
from isocortex.models.drawings.framing import Style
from isocortex.models.drawings.pen import NAMES, SCALING, SHIFT, draw
from isocortex.models.drawings.strokes import Strokes, ink_in, strokes_of

WEIGHTS = Path(__file__).with_name("weights.npz")
WORKING_SIDE = 1024
SUFFIXES = ".png", ".jpg", ".jpeg", ".tif", ".tiff"
# A score depends a little on how strokes fall on the nodes' patches, so it is averaged over these zooms and offsets.
GLANCES = [
    (1.0, (0, 0)),
    *((zoom, (down, across)) for zoom in (1.0, 1.1) for down in (-1.5, 1.5) for across in (-1.5, 1.5)),
]


class Reading(NamedTuple):
    """`framed` is what the hierarchy was given, and `best` has the five best labels with their scores."""

    framed: np.ndarray
    percept: Percept
    best: list[tuple[Any, float]]

    @property
    def label(self) -> Any:
        return self.best[0][0]


def train_on_catalogue(seed: int = 0, threads: int | None = None) -> Hierarchy:
    """The 81 nodes learn each drawing as it moves and zooms. They never see it drawn differently."""
    return Hierarchy(threads=threads).train([draw(name) for name in NAMES], NAMES, round(SHIFT), SCALING, seed)


class Recogniser:
    """`weights` is a Hierarchy or the file of one. By default it is the one for our 91 drawings.

    A picture is a PNG, JPEG or TIFF file, or an array that is grey, RGB or RGBA.
    """

    def __init__(self, weights: Hierarchy | str | os.PathLike[str] | None = None, threads: int | None = None) -> None:
        self.hierarchy = weights if isinstance(weights, Hierarchy) else Hierarchy.open(weights or WEIGHTS, threads)
        self.hierarchy.tree  # noqa: B018 (refuses one that is untrained)
        self.style = Style.of(self.hierarchy.examples)

    @classmethod
    def train(cls, pictures: Sequence[Any], labels: Any, seed: int = 0, threads: int | None = None) -> Self:
        images = []
        for index, picture in enumerate(pictures):
            if (strokes := _strokes_in(picture)) is None:
                raise FileError(f"{picture if _is_path(picture) else f'Picture {index}'} is blank.")
            images.append(np.nan_to_num(Style().framed(strokes)))
        return cls(Hierarchy(threads=threads).train(np.reshape(images, (-1, *Style().shape)), labels, 2, SCALING, seed))

    @classmethod
    def from_folder(cls, folder: str | os.PathLike[str], seed: int = 0, threads: int | None = None) -> Self:
        """Images in a subfolder have its name as their label. Any others have their own name."""
        named = {path: path.relative_to(folder).parts for path in sorted(Path(folder).rglob("*"))}
        labels = {
            path: parts[0] if len(parts) > 1 else path.stem
            for path, parts in named.items()
            if path.is_file() and not any(part.startswith((".", "__MACOSX")) for part in parts)
        }
        if others := [path for path in labels if path.suffix.lower() in (".bmp", ".gif", ".heic", ".svg", ".webp")]:
            raise FileError(f"{others[0]} is not a PNG, JPEG or TIFF image. Convert it, or move it away.")
        if not (paths := [path for path in labels if path.suffix.lower() in SUFFIXES]):
            raise FileError(f"{folder} is not a folder with PNG, JPEG or TIFF images in it.")
        return cls.train(paths, [labels[path] for path in paths], seed, threads)

    def save(self, path: str | os.PathLike[str]) -> None:
        self.hierarchy.save(path)

    def read(self, picture: Any) -> Reading | None:
        """Nothing, if the picture is blank."""
        if (strokes := _strokes_in(picture)) is None:
            return None
        glances = np.array([self.style.framed(strokes, *glance) for glance in GLANCES])
        scores = self.hierarchy.scores(glances)
        means = scores.mean(axis=0)
        # The first glance that agrees with the mean is the one that is shown.
        framed = glances[(scores[:, means.argmax()] - scores.max(axis=1)).argmax()]
        percept = self.hierarchy.perceive(framed)
        percept = percept._replace(completion=self._completed(framed, percept))
        order = np.argsort(-means, kind="stable")[:5]
        best = zip(self.hierarchy.labels[order].tolist(), means[order].tolist(), strict=True)
        return Reading(framed, percept, list(best))

    def _completed(self, framed: np.ndarray, percept: Percept) -> np.ndarray:
        """Where the root expects a stroke and none is near, the paper is taken to be hidden."""
        ink, expected = (
            np.abs(each - self.style.paper)
            for each in (np.nan_to_num(framed, nan=self.style.paper), percept.pictures[-1])
        )
        missing = (expected > 0.4 * expected.max()) & (ndimage.maximum_filter(ink, 5) < 0.3)
        return self.hierarchy.complete(np.where(ndimage.maximum_filter(missing, 5) & (ink < 0.1), np.nan, framed))


def _is_path(picture: Any) -> bool:
    return isinstance(picture, str | os.PathLike)


def _strokes_in(picture: Any) -> Strokes | None:
    if _is_path(picture):
        image = read_image(picture, tiff=True)
        return strokes_of(ink_in(opaque(image.pixels(shrink=math.ceil(max(image.shape) / WORKING_SIDE)))))
    array = np.asarray(picture)
    is_image = array.size and array.dtype.kind in "biuf" and (array.ndim == 2 or array.shape[2:] in ((1,), (3,), (4,)))
    if not (is_image and np.isfinite(array).all()):
        raise OptionError("A picture must be a file, or finite numbers of shape (height, width) with up to 4 channels.")
    pixels = np.atleast_3d(array) / np.float32(np.abs(array).max() or 1)
    if pixels.shape[2] == 4:
        pixels = opaque(np.dstack([pixels[..., :3] * pixels[..., 3:], pixels[..., 3]]))
    return strokes_of(ink_in(np.broadcast_to(pixels, (*pixels.shape[:2], 3)).astype(np.float32, copy=False)))
