"""Four rooms in a ring, joined by corridors. Lengths are in metres, with x to the east and y to the north."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from isocortex.models.cabot.commands import OBJECTS

ROOM_SIDES, CORRIDOR_LENGTHS, CORRIDOR_WIDTH, CEILING = (6.5, 8.0), (2.5, 5.0), 2.0, 3.0
SHAPE_RADIUS, SHAPE_HEIGHT, SHAPE_SCATTER = 1.3, 2.4, 0.5
BODY_RADIUS = 0.25


class Pose(NamedTuple):
    """The heading is in radians, anticlockwise from the east."""

    x: float
    y: float
    heading: float


class Box(NamedTuple):
    west: float
    south: float
    east: float
    north: float

    def nearest(self, x: float, y: float) -> tuple[float, float]:
        return min(max(x, self.west), self.east), min(max(y, self.south), self.north)

    def grown(self, across: float, up: float) -> "Box":
        return Box(self.west - across, self.south - up, self.east + across, self.north + up)


class Shape(NamedTuple):
    """A tetrahedron: a pyramid stands on the floor, and a stalactite hangs from the ceiling."""

    colour: str
    form: str
    x: float
    y: float
    turn: float
    radius: float = SHAPE_RADIUS
    height: float = SHAPE_HEIGHT

    @property
    def name(self) -> str:
        return f"{self.colour} {self.form}"

    def corners(self) -> np.ndarray:
        """The base's three, and then the tip."""
        angles = self.turn + np.arange(3) * math.tau / 3
        base = np.column_stack([self.x + self.radius * np.cos(angles), self.y + self.radius * np.sin(angles), [0] * 3])
        corners = np.vstack([base, [self.x, self.y, self.height]])
        if self.form == "stalactite":
            corners[:, 2] = CEILING - corners[:, 2]
        return corners


@dataclass(frozen=True)
class Layout:
    """Room k holds shape k, and corridor k leads from it onward to the next room."""

    rooms: tuple[Box, ...]
    corridors: tuple[Box, ...]
    shapes: tuple[Shape, ...]

    @classmethod
    def random(cls, rng: np.random.Generator) -> "Layout":
        spans = []
        for _ in "xy":
            first, gap, second = rng.uniform(*np.transpose([ROOM_SIDES, CORRIDOR_LENGTHS, ROOM_SIDES])).tolist()
            spans.append([(0.0, first), (first + gap, first + gap + second)])
        ring = [(0, 0), (1, 0), (1, 1), (0, 1)][:: rng.choice([1, -1])]
        rooms = [Box(spans[0][i][0], spans[1][j][0], spans[0][i][1], spans[1][j][1]) for i, j in ring]
        corridors = [_corridor(room, rooms[(k + 1) % 4], rng) for k, room in enumerate(rooms)]
        shapes = []
        for room, name in zip(rooms, rng.permutation(OBJECTS).tolist(), strict=True):
            x, y = np.add(room[:2], room[2:]) / 2 + rng.uniform(-SHAPE_SCATTER, SHAPE_SCATTER, 2)
            colour, form = name.split()
            shapes.append(Shape(colour, form, float(x), float(y), rng.uniform(0, math.tau)))
        return cls(tuple(rooms), tuple(corridors), tuple(shapes))

    def random_pose(self, rng: np.random.Generator) -> Pose:
        """Anywhere in any room that the body fits, facing any way."""
        while True:
            room = self.rooms[rng.integers(len(self.rooms))]
            x, y = rng.uniform(room[:2], room[2:]).tolist()
            if self.nearest_free(x, y) == (x, y):
                return Pose(x, y, rng.uniform(-math.pi, math.pi))

    def room_at(self, x: float, y: float) -> int | None:
        return _index_at(self.rooms, x, y)

    def corridor_at(self, x: float, y: float) -> int | None:
        return _index_at(self.corridors, x, y)

    def runs_east(self, corridor: int) -> bool:
        """Whether it lies along x, either way."""
        return self.rooms[corridor].south == self.rooms[(corridor + 1) % 4].south

    def nearest_free(self, x: float, y: float) -> tuple[float, float]:
        """Where a body that aims for this point comes to rest. So it slides along walls and round shapes."""
        for shape in self.shapes:
            if (distance := math.hypot(x - shape.x, y - shape.y)) < (clear := shape.radius + BODY_RADIUS):
                angle = math.atan2(y - shape.y, x - shape.x) if distance else 0.0
                x, y = shape.x + clear * math.cos(angle), shape.y + clear * math.sin(angle)
        free = [room.grown(-BODY_RADIUS, -BODY_RADIUS) for room in self.rooms]
        for k, corridor in enumerate(self.corridors):
            along = BODY_RADIUS if self.runs_east(k) else -BODY_RADIUS
            free.append(corridor.grown(along, -along))
        return min((box.nearest(x, y) for box in free), key=lambda point: math.dist(point, (x, y)))

    def curtains(self) -> list[Box]:
        """The two ends of each corridor, as boxes with no depth."""
        return [
            Box(*room.nearest(*corridor[:2]), *room.nearest(*corridor[2:]))
            for k, corridor in enumerate(self.corridors)
            for room in (self.rooms[k], self.rooms[(k + 1) % 4])
        ]

    def before(self) -> dict[str, str]:
        """For each shape, the one in the room before."""
        return {shape.name: self.shapes[k - 1].name for k, shape in enumerate(self.shapes)}


def _index_at(boxes: tuple[Box, ...], x: float, y: float) -> int | None:
    return next((k for k, box in enumerate(boxes) if box.west <= x <= box.east and box.south <= y <= box.north), None)


def _corridor(start: Box, end: Box, rng: np.random.Generator) -> Box:
    margin = CORRIDOR_WIDTH / 4
    if start.south == end.south:
        side = rng.uniform(start.south + margin, start.north - margin - CORRIDOR_WIDTH)
        return Box(min(start.east, end.east), side, max(start.west, end.west), side + CORRIDOR_WIDTH)
    side = rng.uniform(start.west + margin, start.east - margin - CORRIDOR_WIDTH)
    return Box(side, min(start.north, end.north), side + CORRIDOR_WIDTH, max(start.south, end.south))
