"""Pick a digit's strokes out from ruled lines, specks and whatever else is on the page."""

import numpy as np
from scipy import ndimage

from isocortex.models.digits.framing import border, bounds

SMALLEST_RULED_PAGE = 48  # pixels
STEEPEST_RULE = 0.18  # rise over run
THICKEST_RULE = 0.03  # as a share of the image
# Another mark belongs to the digit if it is this near and this heavy, as shares of the digit's size and ink.
NEAR, HEAVY = 0.3, 0.04
FLATTEST = 5  # width over height; anything flatter is a line, not a digit
EIGHT_NEIGHBOURS = np.ones((3, 3))


def without_rules(ink: np.ndarray) -> np.ndarray:
    """Erase thin, straight lines that cross the whole page, and mend the strokes that crossed them."""
    if min(ink.shape) < SMALLEST_RULED_PAGE:
        return ink
    marks = ink > 0.15
    across, down = _rules(marks), _rules(marks.T).T
    if not (across.any() or down.any()):
        return ink
    erased = _erased(ink, across, down)
    left = erased > 0.35 * erased.max()
    # In a tight crop the digit's own strokes cross the page. Rules come in numbers, or outreach the digit.
    if ndimage.label(across)[1] + ndimage.label(down)[1] < 4:
        extent = np.divide(left[bounds(left)].shape, ink.shape) if left.any() else np.ones(2)
        if (across.any() and extent[1] > 0.8) or (down.any() and extent[0] > 0.8):
            return ink
    return erased / erased.max() if erased.max() > 0.2 else np.zeros_like(ink)


def digit_alone(ink: np.ndarray) -> np.ndarray:
    """Keep the most prominent mark and the strokes near it. There must be some ink."""
    labels, count = ndimage.label(ink > 0.3, EIGHT_NEIGHBOURS)
    weights = np.bincount(labels.ravel(), ink.ravel())
    weights[0] = 0
    at_edge = np.isin(np.arange(count + 1), border(labels))
    boxes = np.array([(1, 1), *(labels[box].shape for box in ndimage.find_objects(labels))])
    # Edges, not area, so that a blot or a shadow does not outweigh a thin stroke.
    prominence = np.bincount(labels.ravel(), np.hypot(*np.gradient(np.pad(ink, 1, "edge")))[1:-1, 1:-1].ravel())
    is_flat, sizes = boxes[:, 1] > FLATTEST * boxes[:, 0], boxes.max(axis=1)
    main = 1 + np.argmax((prominence * np.where(at_edge, 0.4, 1) * np.where(is_flat, 0.1, 1))[1:])
    eligible = (weights >= HEAVY * weights[main]) & (~at_edge | (sizes < 1.5 * sizes[main]))
    kept = labels == main
    while True:
        near = ndimage.distance_transform_edt(~kept) <= max(2, NEAR * max(kept[bounds(kept)].shape))
        joining = np.unique(labels[near & ~kept & eligible[labels]])
        if not joining.size:
            break
        kept |= np.isin(labels, joining)
    return (ink * ndimage.maximum_filter(kept, 3) / np.percentile(ink[kept], 80)).clip(0, 1)


def is_a_row_of_digits(ink: np.ndarray) -> bool:
    """Whether the ink falls into tall groups that stand side by side, too wide together to be one digit."""
    solid = ink > 0.3
    solid = solid[bounds(solid)]
    groups = ndimage.find_objects(ndimage.label(solid.any(axis=0))[0])
    tall = sum(solid[:, columns].any(axis=1).mean() > 0.6 for (columns,) in groups)
    return bool(tall >= 2 and solid.shape[1] > 1.1 * solid.shape[0])


def _rules(marks: np.ndarray) -> np.ndarray:
    """The marks on nearly horizontal rules, by a Hough transform."""
    height, width = marks.shape
    rows, columns = np.nonzero(ndimage.maximum_filter1d(marks, 3, axis=0))
    found = np.zeros_like(marks)
    most = round(STEEPEST_RULE * width)
    for rise in range(-most, most + 1, 2):
        path = np.rint(np.linspace(0, rise, width)).astype(int)
        starts = rows - path[columns] + most
        length = np.convolve(np.bincount(most - path, minlength=2 * most + 1), np.ones(height))
        is_rule = np.bincount(starts, minlength=len(length)) > np.maximum(0.93 * length, 0.5 * width)
        if is_rule.any():
            found[rows[is_rule[starts]], columns[is_rule[starts]]] = True
    thick = ndimage.grey_opening(marks, (max(7, round(THICKEST_RULE * max(marks.shape))), 1))
    labels, _ = ndimage.label(found, EIGHT_NEIGHBOURS)
    is_thin = np.bincount(labels.ravel(), thick.ravel()) < 0.6 * np.bincount(labels.ravel())
    return found & is_thin[labels]


def _erased(ink: np.ndarray, across: np.ndarray, down: np.ndarray) -> np.ndarray:
    across, down = ndimage.maximum_filter1d(across, 3, axis=0), ndimage.maximum_filter1d(down, 3, axis=1)
    left = np.where(across | down, 0, ink)
    left = np.where(across, _strokes_on(across, ink, left), left)
    return np.where(down, _strokes_on(down.T, ink.T, left.T).T, left)


def _strokes_on(rules: np.ndarray, ink: np.ndarray, left: np.ndarray) -> np.ndarray:
    """The ink on horizontal rules that belongs to strokes, judged by what is `left` between the rules."""
    if not rules.any():
        return left
    thickness = round(rules.sum() / (np.diff(rules, axis=0, prepend=False) & rules).sum())
    # A stroke crosses where there is ink on both sides, perhaps at a slant.
    beside = ndimage.maximum_filter1d(left, thickness + 1, axis=1)
    crossing = np.minimum(ink, ndimage.grey_closing(beside, (2 * thickness + 1, 1), mode="constant"))
    # A stroke that runs along a rule shows as darker than the rule.
    labels, count = ndimage.label(rules, EIGHT_NEIGHBOURS)
    shades = np.array([0, *(np.percentile(ink[labels == label], 85) for label in range(1, count + 1))])
    return np.where(ink > np.maximum(1.6 * shades[labels], 0.5), ink, crossing)
