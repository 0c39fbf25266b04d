"""Cut a line of print into pieces so small that every character is a run of them, whether broken or touching."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from isocortex.ranges import spread, starts_of

# Lengths are in x-heights.
DUST_AREA = 0.012
NARROWEST_CUT_UP, LEAST_PIECE, THIN, SOLID = 0.55, 0.2, 0.62, 0.8
SOLID_PIECE, SAME_PLACE = 0.34, 0.11
WIDEST_CHARACTER, WIDEST_BREAK, MOST_PIECES = 2.7, 0.36, 8
NEIGHBOURS = np.ones((3, 3), bool)


class Line(NamedTuple):
    """The ink of one line, with the page position of its corner. `baseline` has a row for each column."""

    ink: np.ndarray
    baseline: np.ndarray
    x_height: float
    left: int = 0
    top: int = 0


@dataclass(frozen=True)
class Pieces:
    """`image` numbers the pieces from the left, with -1 for paper. `boxes` are (left, right, top, bottom)."""

    line: Line
    image: np.ndarray
    boxes: np.ndarray
    areas: np.ndarray
    # Before each piece and after the last: the width of the paper, and the height of the ink that was cut through.
    gaps: np.ndarray
    contacts: np.ndarray

    def segments(self) -> np.ndarray:
        """The runs that could be a character, as rows of (first, end, left, right, top, bottom)."""
        count, unit, runs = len(self.boxes), self.line.x_height, []
        boxes, is_whole = self.boxes.copy(), np.ones(count, bool)
        for span in range(1, min(MOST_PIECES, count) + 1):
            firsts = np.flatnonzero(is_whole)
            runs.append(np.column_stack([firsts, firsts + span, boxes[firsts]]))
            boxes, following = boxes[:-1], self.boxes[span:]
            boxes[:, ::2] = np.minimum(boxes[:, ::2], following[:, ::2])
            boxes[:, 1::2] = np.maximum(boxes[:, 1::2], following[:, 1::2])
            is_near = self.gaps[span:-1] < WIDEST_BREAK * unit
            is_whole = is_whole[:-1] & is_near & (boxes[:, 1] - boxes[:, 0] < WIDEST_CHARACTER * unit)
        return np.concatenate([np.zeros((0, 6), int), *runs]).astype(np.int32)


def cut_up(line: Line) -> Pieces:
    unit, (labels, _) = line.x_height, ndimage.label(line.ink, NEIGHBOURS)
    ys, xs = np.nonzero(labels)
    owners = labels[ys, xs] - 1
    kept = np.bincount(owners)[owners] >= DUST_AREA * unit**2
    ys, xs, owners = ys[kept], xs[kept], np.unique(owners[kept], return_inverse=True)[1]
    if len(xs):
        lefts, rights = _extents(owners, xs)
        starts = starts_of(rights - lefts)
        columns = starts[owners] + xs - lefts[owners]
        owners = (np.cumsum(_cuts(np.bincount(columns) / unit, starts, unit)) - 1)[columns]
        owners = _ordered(np.add(*_extents(owners, xs)) / 2, unit)[owners]
    image = np.full(labels.shape, -1, np.int32)
    image[ys, xs] = owners
    boxes = np.column_stack([*_extents(owners, xs), *_extents(owners, ys)])
    gaps = np.minimum.accumulate(boxes[::-1, 0])[::-1][1:] - np.maximum.accumulate(boxes[:, 1])[:-1]
    before, after = image[:, :-1], image[:, 1:]
    contacts = np.bincount(after[(after > before) & (before >= 0)], minlength=len(boxes) + 1)
    return Pieces(line, image, boxes, np.bincount(owners), np.concatenate([[np.inf], gaps, [np.inf]]), contacts)


def _extents(owners: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    count = owners.max(initial=-1) + 1
    lows, highs = np.full(count, np.iinfo(int).max), np.zeros(count, int)
    np.minimum.at(lows, owners, places)
    np.maximum.at(highs, owners, places + 1)
    return lows, highs


def _cuts(ink: np.ndarray, starts: np.ndarray, unit: float) -> np.ndarray:
    """Which columns begin a piece. `ink` is the thickness of each column of each blob, blob after blob."""
    widths = np.diff(starts)
    from_left = spread(0 * widths, widths)
    from_edge = np.minimum(from_left, np.repeat(widths, widths) - from_left)
    reach = max(2, round(LEAST_PIECE * unit))
    is_inside = (from_edge >= reach) & np.repeat(widths > NARROWEST_CUT_UP * unit, widths)
    smooth = ndimage.gaussian_filter1d(ink, 0.05 * unit) + 0.15 * ndimage.gaussian_filter1d(ink, 0.2 * unit)
    is_valley = smooth == ndimage.minimum_filter1d(smooth, 2 * reach - 1)
    is_valley &= ndimage.maximum_filter1d(smooth, round(1.2 * unit)) > smooth + 0.1
    # A blot is cut at its sides and at even steps, since it may hide several letters.
    is_solid = ndimage.binary_opening(ink > SOLID, np.ones(round(0.45 * unit) + 1))
    is_solid |= ndimage.binary_opening(ink > THIN, np.ones(round(0.9 * unit) + 1))
    sides = np.flatnonzero(np.diff(is_solid, prepend=False, append=False))
    steps = [
        np.linspace(low, high, max(1, round((high - low) / (SOLID_PIECE * unit))), endpoint=False).astype(int)[1:]
        for low, high in sides.reshape(-1, 2)
    ]
    valleys = np.flatnonzero(is_valley & ((ink < THIN) | is_solid))
    is_cut = np.zeros(len(ink), bool)
    for column in np.concatenate([valleys[np.argsort(smooth[valleys])], sides[sides < len(ink)], *steps]).tolist():
        if is_inside[column] and not is_cut[column - reach + 1 : column + reach].any():
            is_cut[column] = True
    is_cut[starts[:-1]] = True
    return is_cut


def _ordered(centres: np.ndarray, unit: float) -> np.ndarray:
    """Number the pieces from the left. Those in one place, such as a stem and its dot, become one."""
    numbers, number, anchor = np.zeros(len(centres), int), -1, -np.inf
    for piece in np.argsort(centres, kind="stable").tolist():
        if centres[piece] - anchor > SAME_PLACE * unit:
            number, anchor = number + 1, centres[piece]
        numbers[piece] = number
    return numbers
