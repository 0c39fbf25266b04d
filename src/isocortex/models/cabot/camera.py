"""The first-person view, by a ray for each pixel. Curtains close every corridor, so one box holds all that is seen."""

import functools
import math

import numpy as np

from isocortex.models.cabot.layout import CEILING, Box, Layout, Pose, Shape

FIELD_OF_VIEW = math.radians(60)
EYE_HEIGHT = CEILING / 2
# The floor, the ceiling, two pairs of walls, the curtain that leads back, and the one that leads onward.
ROOM = np.array([(58, 54, 50), (34, 36, 44), (92, 94, 102), (78, 80, 88), (116, 116, 120), (40, 170, 70)], np.uint8)
CORRIDOR = np.array([(150, 138, 50), (140, 132, 60), (184, 168, 66), (184, 168, 66), (166, 150, 90), ROOM[5]], np.uint8)
FLOOR, ROOF, WALL, BACK, ONWARD = 0, 1, 2, 4, 5
PAINTS, FACE_SHADES = {"red": (255, 60, 50), "blue": (60, 100, 255)}, (1.0, 0.91, 0.82, 0.82)


@functools.cache
def tangents(size: int) -> np.ndarray:
    """Of the angle from the axis to each column, rightward, or to each row, downward."""
    return (2 * np.arange(size) + 1 - size) / size * math.tan(FIELD_OF_VIEW / 2)


def photograph(layout: Layout, pose: Pose, size: int) -> np.ndarray:
    across, cos, sin = tangents(size), math.cos(pose.heading), math.sin(pose.heading)
    rays, eye = np.array([cos + across * sin, sin - across * cos]), np.array(pose[:2])[:, None]
    if (k := layout.room_at(pose.x, pose.y)) is not None:
        box, back, onward, palette = layout.rooms[k], layout.corridors[k - 1], layout.corridors[k], ROOM
    else:
        j = layout.corridor_at(pose.x, pose.y) or 0
        box, back, onward, palette = layout.corridors[j], layout.rooms[j], layout.rooms[(j + 1) % 4], CORRIDOR
    with np.errstate(divide="ignore", invalid="ignore"):
        exits = np.abs((np.where(rays > 0, np.array(box[2:])[:, None], np.array(box[:2])[:, None]) - eye) / rays)
    depth = np.fmin(*exits)
    hits = eye + (depth + 1e-6) * rays
    walls = np.where(_within(onward, hits), ONWARD, np.where(_within(back, hits), BACK, WALL + (exits[1] < exits[0])))
    drop = across[:, None] * depth
    picture = palette[np.where(drop > EYE_HEIGHT, FLOOR, np.where(drop < EYE_HEIGHT - CEILING, ROOF, walls))]
    if k is not None:
        _paint(picture, layout.shapes[k], pose, rays)
    return picture


def _within(box: Box, points: np.ndarray) -> np.ndarray:
    x, y = points
    return (box.west < x) & (x < box.east) & (box.south < y) & (y < box.north)


@functools.lru_cache(64)
def _faces(shape: Shape) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Outward normals, their products with points on the faces, and colours."""
    corners = shape.corners()
    first, second, third = (np.roll(corners, -shift, axis=0) for shift in (1, 2, 3))
    normals = np.cross(second - first, third - first)
    normals *= np.sign((normals * (first - corners)).sum(axis=1))[:, None]
    return normals, (normals * first).sum(axis=1), np.outer(FACE_SHADES, PAINTS[shape.colour]).astype(np.uint8)


def _paint(picture: np.ndarray, shape: Shape, pose: Pose, rays: np.ndarray) -> None:
    """A ray meets a convex solid if it has entered by every face before it leaves by any."""
    normals, offsets, colours = _faces(shape)
    slopes = (normals[:, :2] @ rays)[:, None, :] - normals[:, 2, None, None] * tangents(len(picture))[:, None]
    with np.errstate(divide="ignore", invalid="ignore"):
        depths = (offsets - normals @ (pose.x, pose.y, EYE_HEIGHT))[:, None, None] / slopes
    entries = np.where(slopes < 0, depths, -np.inf)
    entry = entries.max(axis=0)
    seen = (entry > 0) & (entry < np.where(slopes >= 0, depths, np.inf).min(axis=0))
    picture[seen] = colours[entries[:, seen].argmax(axis=0)]
