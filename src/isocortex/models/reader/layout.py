"""Find the lines of a page, in reading order. Lengths are in the page's usual letter heights."""

import numpy as np
from scipy import sparse, spatial
from scipy.sparse.csgraph import connected_components

from isocortex.models.reader.page import Blobs
from isocortex.models.reader.pieces import Line

LOWEST_LETTER, TALLEST_LETTER, LONGEST_DASH = 0.62, 5.5, 8.0
LINK_REACH, NEAREST = 2.2, 10
LEAST_GUTTER, NARROWEST_COLUMN, SHORTEST_COLUMN = 1.2, 12.0, 18.0
PICTURE_INK = 0.1
# How far a line's ink reaches below and above its baseline, in its x-heights.
LOWEST_INK, HIGHEST_INK = -0.85, 2.0
LEFT, RIGHT, TOP, BOTTOM = range(4)


def lines_of(blobs: Blobs) -> list[Line]:
    if not (unit := blobs.letter_height):
        return []
    is_print = _is_print(blobs, unit)
    # Tall blots say little about where a line is, and may belong to two.
    is_blot = (blobs.heights > 1.9 * unit) & (blobs.areas > 0.55 * blobs.heights * blobs.widths)
    letters = np.flatnonzero(is_print & ~is_blot & (blobs.heights >= LOWEST_LETTER * unit))
    words = _chained(blobs.boxes, letters)
    bounds = np.array([_bounds(blobs.boxes[word]) for word in words]).reshape(-1, 4)
    rows = [
        np.concatenate([words[at] for at in row])
        for block in _blocks(bounds, np.arange(len(words)), unit)
        for row in _rows(blobs.boxes, [words[at] for at in block], block)
    ]
    return _cut_out(blobs, [_measured(blobs.boxes[row], unit) for row in rows], is_print)


def _bounds(boxes: np.ndarray) -> np.ndarray:
    return np.array([boxes[:, LEFT].min(), boxes[:, RIGHT].max(), boxes[:, TOP].min(), boxes[:, BOTTOM].max()])


def _is_print(blobs: Blobs, unit: float) -> np.ndarray:
    """Not a rule, a frame or a picture, nor within a picture."""
    widths, heights, boxes = blobs.widths, blobs.heights, blobs.boxes
    is_rule = (widths > LONGEST_DASH * unit) & (blobs.areas < 0.3 * unit * widths)
    # Blots can join letters of neighbouring lines, but those stay narrow.
    is_large = (heights > TALLEST_LETTER * unit) & (
        (widths > TALLEST_LETTER * unit) | (heights > 2 * TALLEST_LETTER * unit)
    )
    is_print = ~is_rule & ~is_large & ~((heights > 3 * unit) & (blobs.areas < 0.22 * unit * heights))
    xs, ys = boxes[:, :2].mean(axis=1), boxes[:, 2:].mean(axis=1)
    is_picture = is_large & (np.minimum(widths, heights) > 8 * unit) & (blobs.areas > PICTURE_INK * widths * heights)
    is_picture &= (widths < 0.95 * blobs.labels.shape[1]) & (heights < 0.95 * blobs.labels.shape[0])
    for left, right, top, bottom in boxes[is_picture]:
        is_print &= ~((left < xs) & (xs < right) & (top < ys) & (ys < bottom))
    return is_print


def _chained(boxes: np.ndarray, letters: np.ndarray) -> list[np.ndarray]:
    """Groups of letters that stand side by side."""
    if not len(letters):
        return []
    own = boxes[letters]
    middles, heights = own[:, 2:].mean(axis=1), own[:, BOTTOM] - own[:, TOP]
    tree = spatial.KDTree(np.column_stack([own[:, LEFT], 3 * middles]))
    others = tree.query(np.column_stack([own[:, RIGHT], 3 * middles]), range(1, min(NEAREST, len(own)) + 1))[1]
    lower, taller = np.minimum(heights[:, None], heights[others]), np.maximum(heights[:, None], heights[others])
    is_level = (np.abs(middles[:, None] - middles[others]) < 0.42 * lower) & (taller < 2.3 * lower)
    gaps = np.maximum(own[others, LEFT] - own[:, RIGHT, None], own[:, LEFT, None] - own[others, RIGHT])
    ones, picks = np.nonzero(is_level & (gaps < 0.5 * LINK_REACH * lower))
    links = sparse.coo_array((np.ones(len(ones)), (ones, others[ones, picks])), (len(own),) * 2)
    groups = connected_components(links, directed=False)[1]
    return np.split(letters[np.argsort(groups, kind="stable")], np.cumsum(np.bincount(groups))[:-1])


def _gaps(lows: np.ndarray, highs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where the stretches that no interval covers end, and their sizes."""
    order = np.argsort(lows)
    sizes = lows[order][1:] - np.maximum.accumulate(highs[order])[:-1]
    return lows[order][1:][sizes > 0], sizes[sizes > 0]


def _blocks(bounds: np.ndarray, members: np.ndarray, unit: float) -> list[np.ndarray]:
    """Split at a gutter between columns, or else at the widest band of paper, again and again."""
    blocks, waiting = [], [members] * bool(len(members))
    while waiting:
        own = bounds[members := waiting.pop()]
        is_first = None
        ends, sizes = _gaps(own[:, LEFT], own[:, RIGHT])
        for end in ends[sizes > LEAST_GUTTER * unit]:
            sides = [_bounds(own[side]) for side in (own[:, LEFT] < end, own[:, LEFT] >= end)]
            if all(b - a > NARROWEST_COLUMN * unit and d - c > SHORTEST_COLUMN * unit for a, b, c, d in sides):
                is_first = own[:, LEFT] < end
                break
        ends, sizes = _gaps(own[:, TOP], own[:, BOTTOM])
        if is_first is None and sizes.max(initial=0) > LEAST_GUTTER * unit:
            is_first = own[:, TOP] < ends[sizes.argmax()]
        if is_first is None:
            blocks.append(members)
        else:
            waiting += members[~is_first], members[is_first]
    return blocks


def _rows(boxes: np.ndarray, words: list[np.ndarray], numbers: np.ndarray) -> list[list[int]]:
    """Long groups found rows, and shorter ones join them. One between two rows, such as a quote, founds none."""
    levels, heights, rows = list[float](), list[float](), list[list[int]]()
    for at in np.argsort([boxes[word, LEFT].min() - boxes[word, RIGHT].max() for word in words], kind="stable"):
        own = boxes[words[at]]
        level, height = np.median(own[:, 2:].mean(axis=1)), np.quantile(own[:, BOTTOM] - own[:, TOP], 0.35)
        distances = np.abs(np.array(levels) - level) / np.array(heights)
        if distances.min(initial=np.inf) < 0.6:
            rows[distances.argmin()].append(numbers[at])
        elif distances.min(initial=np.inf) > (1.45 if len(own) < 5 else 1.0):
            levels.append(level)
            heights.append(height)
            rows.append([numbers[at]])
    return [rows[at] for at in np.argsort(levels)]


def _measured(boxes: np.ndarray, unit: float) -> tuple[np.ndarray, float, int, int]:
    """The baseline as a polynomial, the x-height, and the two ends."""
    xs, feet, heights = boxes[:, :2].mean(axis=1), boxes[:, BOTTOM], boxes[:, BOTTOM] - boxes[:, TOP]
    size, length = np.quantile(heights, 0.3), np.ptp(xs)
    curve = np.array([np.quantile(feet, 0.4)])
    for tolerance in (0.3, 0.16, 0.1):
        stands = np.abs(feet - np.polyval(curve, xs)) <= tolerance * size
        if stands.any():
            degree = int(length > 12 * unit and stands.sum() > 7) + int(length > 30 * unit and stands.sum() > 24)
            curve = np.polyfit(xs[stands], feet[stands], degree)
    heights = heights[stands] if stands.any() else heights
    lowest = np.quantile(heights, 0.2, method="lower")
    x_height = float(np.mean(heights[np.abs(heights - lowest) <= 0.13 * lowest]))
    return curve, x_height, boxes[:, LEFT].min(), boxes[:, RIGHT].max()


def _cut_out(blobs: Blobs, rows: list[tuple[np.ndarray, float, int, int]], is_print: np.ndarray) -> list[Line]:
    """Give each blob to the nearest line. One that reaches into several is shared."""
    boxes, lines = blobs.boxes, []
    xs, members = boxes[:, :2].mean(axis=1), []
    nearest, owners, reached = np.full(len(boxes), np.inf), np.full(len(boxes), -1), np.zeros(len(boxes), int)
    for number, (curve, height, left, right) in enumerate(rows):
        near = np.flatnonzero(is_print & (xs > left - 3 * height) & (xs < right + 3.5 * height))
        tops, bottoms = (np.polyval(curve, xs[near]) - boxes[near, 2:].T) / height
        middles = (tops + bottoms) / 2
        distances = np.where((middles > LOWEST_INK + 0.2) & (middles < HIGHEST_INK), np.abs(middles - 0.6), np.inf)
        beyond = np.maximum(0, np.maximum(left - xs[near], xs[near] - right)) / height
        distances += 0.3 * beyond
        is_nearer = distances < nearest[near]
        nearest[near[is_nearer]], owners[near[is_nearer]] = distances[is_nearer], number
        members.append(near[(tops > 0.7) & (bottoms < 0.3) & ((beyond == 0) | (tops - bottoms > 2.3))])
        reached[members[-1]] += 1
    for number, (curve, height, _, _) in enumerate(rows):
        own = np.union1d(
            np.flatnonzero((owners == number) & (reached < 2)), members[number][reached[members[number]] > 1]
        )
        if len(own):
            left, right, top, bottom = _bounds(boxes[own])
            baseline, is_own = np.polyval(curve, np.arange(left, right)) - top, np.zeros(len(boxes) + 1, np.uint8)
            is_own[own + 1] = 1 + (reached[own] > 1)
            kinds, above = is_own[blobs.labels[top:bottom, left:right]], baseline - np.arange(bottom - top)[:, None]
            # Shared ink counts only in the columns where it crosses the middle of this line.
            is_crossing = ((kinds == 2) & (np.abs(above / height - 0.5) < 0.25)).any(axis=0)
            ink = (kinds == 1) | ((kinds == 2) & is_crossing & (above > -0.55 * height) & (above < 1.6 * height))
            lines.append(Line(ink, baseline, height, int(left), int(top)))
    return lines
