"""Score boundaries against people's outlines, by the rules of the Berkeley benchmark."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import maximum_flow
from scipy.spatial import KDTree

# The furthest that matched pixels may be apart, as a share of the image's diagonal.
TOLERANCE = 0.0075


def tally(boundaries: np.ndarray, outlines: np.ndarray) -> list[int]:
    """Found pixels that match some person's, and all found; people's pixels that are matched, and all theirs.

    For each person, as many pixels as possible are paired one to one.
    """
    found, reach = KDTree(np.argwhere(boundaries)), TOLERANCE * np.hypot(*boundaries.shape)
    is_right, recalled = np.zeros(found.n, bool), 0
    for outline in outlines:
        matched = _matched(found, KDTree(np.argwhere(outline)), reach)
        is_right[matched], recalled = True, recalled + len(matched)
    return [int(is_right.sum()), found.n, recalled, int(outlines.sum())]


def _matched(found: KDTree, drawn: KDTree, reach: float) -> np.ndarray:
    """The found pixels that have a partner."""
    pairs = found.sparse_distance_matrix(drawn, reach, output_type="ndarray")
    source, sink = found.n + drawn.n, found.n + drawn.n + 1
    starts = np.concatenate([np.full(found.n, source), pairs["i"], np.arange(found.n, source)])
    ends = np.concatenate([np.arange(found.n), pairs["j"] + found.n, np.full(drawn.n, sink)])
    graph = sparse.csr_array((np.ones(len(starts), np.int32), (starts, ends)), shape=(sink + 1, sink + 1))
    return np.flatnonzero(maximum_flow(graph, source, sink).flow[[source]].toarray())


def precision_recall(tallies: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pooled over the first axis. The last holds each `tally`."""
    right, found, recalled, drawn = np.moveaxis(np.sum(tallies, axis=0), -1, 0)
    return right / np.maximum(found, 1), recalled / np.maximum(drawn, 1)


def f_measure(tallies: np.ndarray) -> np.ndarray:
    precision, recall = precision_recall(tallies)
    return 2 * precision * recall / np.maximum(precision + recall, 1e-12)
