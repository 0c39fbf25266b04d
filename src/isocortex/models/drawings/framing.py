"""Draw strokes again as a hierarchy's training images were drawn: at their size and place, and with their pen."""

from typing import NamedTuple, Self

import numpy as np
from scipy import ndimage, spatial

from isocortex.columns.beliefs.movies import paper_of
from isocortex.models.digits.framing import bounds
from isocortex.models.drawings.pen import EXTENT, PEN, SIDE
from isocortex.models.drawings.strokes import Strokes, strokes_of

EXAMPLES_MEASURED = 16


class Style(NamedTuple):
    """In pixels. Drawings are centred on their box, or `by_mass`. `paper` is 0 under light ink, and 1 under dark."""

    shape: tuple[int, int] = (SIDE, SIDE)
    extent: float = EXTENT
    pen: float = PEN
    middle: tuple[float, float] = ((SIDE - 1) / 2, (SIDE - 1) / 2)
    by_mass: bool = False
    paper: int = 0

    @classmethod
    def of(cls, examples: np.ndarray) -> Self:
        shape, paper, measures = examples.shape[1:], round(np.median([paper_of(each) for each in examples])), []
        for example in examples[:: -(-len(examples) // EXAMPLES_MEASURED)]:
            ink = np.abs(example - paper_of(example))
            if ink.any() and (strokes := strokes_of(ink / ink.max())):
                box = bounds(ink > 0.2 * ink.max())
                scale = (max(ink[box].shape) + 2) / (max(strokes.lines.shape) - 4)
                extent = scale * np.ptp(np.argwhere(strokes.lines), axis=0).max()
                # A line through square pixels is about a ninth longer than their number.
                pen = ink.sum() / (1.11 * scale * strokes.lines.sum())
                middle = [(each.start + each.stop - 1) / 2 for each in box]
                measures.append([extent, pen, *middle, *ndimage.center_of_mass(ink)])
        if not measures:
            return cls(shape, min(shape) / 2, PEN, ((shape[0] - 1) / 2, (shape[1] - 1) / 2), False, paper)
        usual, spreads = np.median(measures, axis=0).tolist(), np.std(measures, axis=0)
        by_mass = bool(spreads[4:].sum() < spreads[2:4].sum())
        return cls(shape, usual[0], usual[1], (usual[2 + 2 * by_mass], usual[3 + 2 * by_mass]), by_mass, paper)

    def framed(self, strokes: Strokes, zoom: float = 1.0, offset: tuple[float, float] = (0, 0)) -> np.ndarray:
        """What a blot covers is NaN."""
        points = np.argwhere(strokes.lines)
        low, high = points.min(axis=0), points.max(axis=0)
        scale = zoom * self.extent / (high - low).max(initial=1)
        pixels = np.indices(self.shape).reshape(2, -1).T - np.add(self.middle, offset)
        centre = points.mean(axis=0) if self.by_mass else (low + high) / 2
        distances = spatial.KDTree((points - centre) * scale).query(pixels, distance_upper_bound=self.pen + 1)[0]
        image = np.abs(self.paper - (0.5 + self.pen / 2 - distances).clip(0, 1))
        image[ndimage.map_coordinates(strokes.covered, (pixels / scale + centre).T, order=0)] = np.nan
        return image.reshape(self.shape).astype(np.float32)
