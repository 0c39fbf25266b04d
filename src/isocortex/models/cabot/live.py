"""The camera, the path and the active assemblies, drawn in a terminal with two pixels to a character."""

import math

import numpy as np
from numpy.typing import ArrayLike
from rich.color import Color
from rich.style import Style
from rich.table import Table
from rich.text import Text

from isocortex.models.cabot.camera import CORRIDOR, ONWARD, PAINTS, ROOM, WALL
from isocortex.models.cabot.layout import Box
from isocortex.models.cabot.session import Frame, Session

PLAN_PIXELS, TEXT_COLUMNS = 30, 26
TRAIL, BODY, NOSE = (170, 210, 220), (255, 255, 255), (245, 158, 11)


class LiveView:
    """If `columns` are too few for the whole picture, it shows every other pixel."""

    def __init__(self, session: Session, columns: int) -> None:
        self._stride = 1 if session.agent.camera + PLAN_PIXELS + TEXT_COLUMNS <= columns else 2
        layout, self._areas = session.world.layout, session.agent.watched
        self._scale = (PLAN_PIXELS - 1) / np.max(layout.rooms)
        self._plan = np.zeros((PLAN_PIXELS, PLAN_PIXELS, 3), np.uint8)
        for boxes, paint in (
            (layout.corridors, CORRIDOR[WALL]),
            (layout.rooms, ROOM[WALL]),
            (layout.curtains(), ROOM[ONWARD]),
        ):
            for box in boxes:
                self._fill(box, paint)
        for shape in layout.shapes:
            self._fill(Box(shape.x, shape.y, shape.x, shape.y).grown(0.6, 0.6), PAINTS[shape.colour])

    def draw(self, frame: Frame) -> Table:
        x, y, heading = frame.pose
        self._plan[self._pixel(x, y)] = TRAIL
        plan = self._plan.copy()
        plan[self._pixel(x + math.cos(heading) / self._scale, y + math.sin(heading) / self._scale)] = NOSE
        plan[self._pixel(x, y)] = BODY
        assemblies = Text()
        for area, group in self._areas.items():
            names = ", ".join(each.name.removeprefix(f"{area}: ") for each in group if each.name in frame.active)
            assemblies.append(f"{area}: ", "bold").append(f"{names}\n")
        assemblies.append("action: ", "bold").append(", ".join(frame.actions))
        picture = frame.picture[:: self._stride, :: self._stride]
        table = Table(box=None, title=frame.command, title_justify="left")
        table.add_column("Camera", width=len(picture), no_wrap=True)
        table.add_column("Path", width=PLAN_PIXELS, no_wrap=True)
        table.add_column("Active assemblies")
        table.add_row(_blocks(picture), _blocks(plan), assemblies)
        return table

    def _pixel(self, x: float, y: float) -> tuple[int, int]:
        row, column = np.clip([PLAN_PIXELS - 1 - round(y * self._scale), round(x * self._scale)], 0, PLAN_PIXELS - 1)
        return row, column

    def _fill(self, box: Box, paint: ArrayLike) -> None:
        (top, left), (bottom, right) = self._pixel(box.west, box.north), self._pixel(box.east, box.south)
        self._plan[top : bottom + 1, left : right + 1] = paint


def _blocks(picture: np.ndarray) -> Text:
    rows, text = np.pad(picture, ((0, len(picture) % 2), (0, 0), (0, 0))).tolist(), Text()
    for upper, lower in zip(rows[::2], rows[1::2], strict=True):
        for above, below in zip(upper, lower, strict=True):
            text.append("▀", Style(color=Color.from_rgb(*above), bgcolor=Color.from_rgb(*below)))
        text.append("\n")
    return text
