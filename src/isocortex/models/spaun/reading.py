"""Read an answer off the page, as the experimenter would: from the ink alone."""

import functools

import numpy as np
from PIL import Image, ImageDraw

from isocortex.models.convnet.backprop import forward
from isocortex.models.convnet.layers import Layer, load_layers
from isocortex.models.digits.framing import frame
from isocortex.models.digits.weights import SHIPPED_WEIGHTS

# A stroke this much wider than tall is a dash, and one with no extent above this is a blot.
FLAT, SMALLEST = 2.5, 0.5
ILLEGIBLE = "?"
PAGE, PEN = 160, 15


@functools.cache
def _reader() -> list[Layer]:
    return load_layers(SHIPPED_WEIGHTS)


def read_stroke(stroke: np.ndarray) -> str:
    """A digit, "-" or "?". The reader is the network of `isocortex recognize`, which never saw Spaun's hand."""
    width, height = np.ptp(stroke, axis=0)
    if max(width, height) < SMALLEST:
        return ILLEGIBLE
    if width > FLAT * height:
        return "-"
    page = Image.new("F", (PAGE, PAGE))
    points = PEN + (stroke - stroke.min(axis=0)) * (PAGE - 2 * PEN) / max(width, height)
    ImageDraw.Draw(page).line(points.ravel().tolist(), fill=1, width=PEN, joint="curve")
    return str(forward(_reader(), frame(np.asarray(page)[::-1])[np.newaxis])[1][-1].argmax())
