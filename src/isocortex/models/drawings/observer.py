"""The belief hierarchy as an observer, for `isocortex see`."""

import os

import numpy as np

from isocortex.checks import checked_shape
from isocortex.columns.beliefs import Hierarchy
from isocortex.errors import OptionError
from isocortex.files.images import scaled_shape
from isocortex.models.drawings.recogniser import WORKING_SIDE, Recogniser
from isocortex.report.stages import Sight, Stage


class Observer:
    """Each frame is judged by itself. `weights` is a saved hierarchy, by default the one for our 91 drawings."""

    # One saccade, in ms, as in the paper. The beliefs do not depend on it.
    DURATION = 200.0

    def __init__(
        self,
        shape: tuple[int, int],
        threads: int | None = None,
        weights: Hierarchy | str | os.PathLike[str] | None = None,
    ) -> None:
        shape = checked_shape(shape)
        self.shape = scaled_shape(shape, min(max(shape), WORKING_SIDE))
        self._recogniser = Recogniser(weights, threads)

    def look(self, frame: np.ndarray, duration: float = DURATION, right: np.ndarray | None = None) -> Sight:
        """A blank frame has the same stages, and no label."""
        if right is not None:
            raise OptionError("The belief hierarchy has one eye. Give it one image, not a stereo pair.")
        hierarchy, reading = self._recogniser.hierarchy, self._recogniser.read(frame)
        framed = reading.framed if reading else np.full(hierarchy.shape, self._recogniser.style.paper, np.float32)
        percept = reading.percept if reading else hierarchy.perceive(framed)
        stages = {"input": Stage("Input, redrawn at the model's size", framed, "grey")}
        for level, (states, picture) in enumerate(zip(percept.states, percept.pictures, strict=True), 1):
            nodes = f"{states.size} nodes" if states.size > 1 else percept.label if reading else "nothing drawn"
            stages[f"level_{level}"] = Stage(f"Level {level}: {nodes}", picture if reading else framed, "grey")
        stages["completion"] = Stage("Top-down completion", percept.completion if reading else framed, "grey")
        best = [{"label": label, "score": round(score, 2)} for label, score in reading.best] if reading else []
        return Sight(stages, {"label": reading.label if reading else None, "best": best})
