"""Everything outside the brain: the screen, the arm and the page."""

from array import array

import numpy as np

from isocortex.models.spaun import arm, sights
from isocortex.models.spaun.observations import DT, Stroke
from isocortex.models.spaun.reading import read_stroke

PEN_DOWN = 0.5
# A pen that touches for fewer steps than this leaves no mark.
SHORTEST_STROKE = 20
LOGGED = arm.SENSES + 1


class World:
    def __init__(self, dimensions: int) -> None:
        self.screen, self.instructions = sights.BLANK.ravel(), np.zeros(dimensions)
        self.reset(0.0)

    def reset(self, force_field: float) -> None:
        self._arm, self._log = arm.Arm(force_field), array("d")

    def eye(self, time: float) -> np.ndarray:
        return self.screen

    def told(self, time: float) -> np.ndarray:
        return self.instructions

    def body(self, time: float, commands: np.ndarray) -> list[float]:
        *torques, pressure = commands.tolist()
        senses = self._arm.step(torques, DT)
        self._log.extend(senses)
        self._log.append(pressure > PEN_DOWN)
        return senses

    def history(self, first_step: int = 0) -> np.ndarray:
        """A row for each step: what the body sensed, and whether the pen was down."""
        return np.array(self._log[first_step * LOGGED :]).reshape(-1, LOGGED)

    def strokes(self, first_step: int) -> list[Stroke]:
        history = self.history(first_step)
        spans = np.flatnonzero(np.diff(history[:, -1], prepend=0, append=0)).reshape(-1, 2)
        drawn = [(start, history[start:end, arm.HAND]) for start, end in spans if end - start >= SHORTEST_STROKE]
        return [Stroke((first_step + start) * DT, points, read_stroke(points)) for start, points in drawn]
