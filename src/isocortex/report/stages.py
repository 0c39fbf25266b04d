"""What a visual model shows of its work."""

from typing import Any, Literal, NamedTuple, Protocol

import numpy as np


class Stage(NamedTuple):
    """`values` are saved. `picture`, by default the same, is drawn: (height, width), or with red, green and blue.

    The `scale` is from black at 0 to white at 1, from zero up, to both sides of zero, or in degrees from 0 to 180.
    NaN is left white among angles, and is green elsewhere.
    """

    title: str
    values: np.ndarray
    scale: Literal["grey", "positive", "signed", "angle"] = "positive"
    picture: np.ndarray | None = None
    unit: str = ""


class Sight(NamedTuple):
    """Stages in the order of the pathway, and plain figures that JSON can hold."""

    stages: dict[str, Stage]
    summary: dict[str, Any]


class Observer(Protocol):
    """A model that keeps its state from one frame to the next. Frames have its `shape`."""

    shape: tuple[int, int]
    # The ms for which it is shown a still image.
    DURATION: float

    def look(self, frame: np.ndarray, duration: float, right: np.ndarray | None = None) -> Sight:
        """At an sRGB frame (height, width, 3) of float32 from 0 to 1, for `duration` ms. `right` is the other eye's."""
