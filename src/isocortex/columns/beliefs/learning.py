"""Learning from movies, one level after another and by the same steps at each.

A node's states are clusters of what its children report. A child reports a state as the mean of what it sees just
before and after, so things that follow each other come to look alike. A table counts a child's states around the times
when its parent is in each of its own. Motion shows all nodes of a level the same things, so they share what they learn.
"""

import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from isocortex.columns.beliefs.shapes import Pair, tiles
from isocortex.columns.beliefs.tree import MOST_STATES
from isocortex.columns.threads import in_order
from isocortex.progress import Bar

# The levels below the root learn from short clips, with about this many pixels in all.
CLIP, SAMPLED_PIXELS = 6, 20_000_000
POINTS_PER_STATE, ROUNDS, REPORT_SIZE = 30, 8, 16
FRAMES_PER_VIEW, MOST_VIEWS = 13, 500
# What a frame counts for in a table, by its distance in time.
NEARNESS = {-1: 0.3, 0: 1.0, 1: 0.3}
PRODUCTS_AT_ONCE = 1 << 18


class Level(NamedTuple):
    """For each state: the centre of its cluster, and what it reports to the parent."""

    fan: Pair
    centres: np.ndarray
    reports: np.ndarray


class Counts(NamedTuple):
    """`tables` has a list for each level above the first, with a table for each place of a child.

    `views` is the number of the root's states for each label.
    """

    patterns: np.ndarray
    tables: list[list[sparse.csr_array]]
    views: np.ndarray


def learn(
    movie: Callable[[int], np.ndarray],
    labels: np.ndarray,
    fans: Sequence[Pair],
    states: Sequence[int],
    views: int | None,
    seed: int,
    threads: int,
) -> Counts:
    """`labels` numbers the movies' classes from 0. `fans` starts with the patch of pixels, and leaves out the root."""
    rng, classes = np.random.default_rng(seed), labels.max() + 1
    # One thread for each sum keeps its order, and so the result.
    with threadpool_limits(1), warnings.catch_warnings(), Bar("Learning", len(fans) + classes) as bar:
        warnings.simplefilter("ignore", ConvergenceWarning)
        clips, levels, tables = _clips(movie, len(labels), rng), list[Level](), []
        below, times = clips.reshape(-1, *clips.shape[2:]), _neighbours([CLIP] * len(clips))
        for fan, count in zip(fans, states, strict=True):
            groups, reports = tiles(below, fan), levels[-1].reports if levels else None
            distinct, inverse = _distinct(groups)
            # Common things get more states than rare ones, but not in proportion.
            centres = _clusters(distinct, reports, np.bincount(inverse.ravel()) ** 0.5, count, rng)
            below = _nearest(distinct, reports, centres)[inverse]
            if levels:
                tables.append(_tables(below, len(centres), groups, len(levels[-1].centres), times))
            (transitions,) = _tables(below, len(centres), below[..., None], len(centres), times)
            levels.append(Level(fan, centres, _reports(transitions, centres)))
            bar.reach(len(levels))

        def top(label: int) -> list[sparse.csr_array]:
            movies = [movie(each) for each in np.flatnonzero(labels == label).tolist()]
            usual = min(-(-sum(map(len, movies)) // FRAMES_PER_VIEW), MOST_VIEWS, MOST_STATES // classes)
            return _views(movies, levels, views or usual, np.random.default_rng([seed, label]))

        tops = []
        for each in in_order(top, range(classes), threads):
            tops.append(each)
            bar.reach(len(levels) + len(tops))
    tables.append([sparse.vstack(parts, format="csr") for parts in zip(*tops, strict=True)])
    return Counts(levels[0].centres, tables, np.array([each[0].shape[0] for each in tops]))


def _clips(movie: Callable[[int], np.ndarray], count: int, rng: np.random.Generator) -> np.ndarray:
    wanted, clips = max(1, SAMPLED_PIXELS // (CLIP * movie(0)[0].size)), []
    for index in rng.permutation(count)[:wanted]:
        frames = movie(index)
        starts = rng.permutation(np.arange(0, len(frames), CLIP))[: -(-wanted // count)]
        clips.append(frames[np.minimum(starts[:, None] + np.arange(CLIP), len(frames) - 1)])
    return np.concatenate(clips)


def _views(
    movies: list[np.ndarray], levels: list[Level], count: int, rng: np.random.Generator
) -> list[sparse.csr_array]:
    """The root's states for one label, as their rows of its children's tables."""
    below, reports = np.concatenate(movies), None
    for level in levels:
        distinct, inverse = _distinct(tiles(below, level.fan))
        below, reports = _nearest(distinct, reports, level.centres)[inverse], level.reports
    groups = below.reshape(len(below), -1)
    winners = _nearest(groups, reports, _clusters(groups, reports, np.ones(len(groups)), count, rng))
    used, winners = np.unique(winners, return_inverse=True)
    return _tables(winners, len(used), groups, len(levels[-1].centres), _neighbours([len(each) for each in movies]))


def _neighbours(lengths: list[int]) -> dict[int, np.ndarray]:
    """For each distance in time, the frames that have such a neighbour in their own movie."""
    owners, frames = np.repeat(np.arange(len(lengths)), lengths), np.arange(sum(lengths))
    inside = {lag: frames[(frames + lag >= 0) & (frames + lag < len(frames))] for lag in NEARNESS}
    return {lag: each[owners[each + lag] == owners[each]] for lag, each in inside.items()}


def _distinct(groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows, and which each is. They are told apart by a 64-bit hash, which sorts far more quickly."""
    rows = groups.reshape(-1, groups.shape[-1])
    keys = np.einsum("ij,j->i", rows, np.random.default_rng(0).integers(2**64, size=rows.shape[1], dtype=np.uint64))
    keys, inverse = np.unique(keys, return_inverse=True)
    examples = np.empty(len(keys), int)
    examples[inverse] = np.arange(len(rows))
    return rows[examples], inverse.reshape(groups.shape[:-1])


def _inputs(groups: np.ndarray, reports: np.ndarray | None) -> np.ndarray:
    """From the children's states or, at the first level, from pixels in bytes."""
    return groups / np.float32(255) if reports is None else reports.take(groups, axis=0).reshape(len(groups), -1)


def _clusters(
    groups: np.ndarray, reports: np.ndarray | None, weights: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    if len(groups) <= count:
        return _inputs(groups, reports)
    if len(groups) > (most := max(POINTS_PER_STATE * count, 10_000)):
        drawn, weights = np.unique(rng.choice(len(groups), most, p=weights / weights.sum()), return_counts=True)
        groups = groups[drawn]
    means = KMeans(min(count, len(groups)), init="random", n_init=1, max_iter=ROUNDS, random_state=rng.integers(2**31))
    return means.fit(_inputs(groups, reports), sample_weight=weights).cluster_centers_


def _nearest(groups: np.ndarray, reports: np.ndarray | None, centres: np.ndarray) -> np.ndarray:
    halves, step, nearest = np.square(centres).sum(axis=1) / 2, 1 + PRODUCTS_AT_ONCE // len(centres), []
    for first in range(0, len(groups), step):
        scores = _inputs(groups[first : first + step], reports) @ centres.T
        nearest.append(np.subtract(scores, halves, out=scores).argmax(axis=1))
    return np.concatenate(nearest).astype(np.uint16)


def _tables(
    own: np.ndarray, rows: int, groups: np.ndarray, columns: int, times: dict[int, np.ndarray]
) -> list[sparse.csr_array]:
    above = np.concatenate([own[frames].ravel() for frames in times.values()])
    weights = np.repeat([NEARNESS[lag] for lag in times], [len(frames) * own[0].size for frames in times.values()])
    below = np.concatenate([groups[frames + lag].reshape(-1, groups.shape[-1]) for lag, frames in times.items()])
    return [sparse.csr_array((weights, (above, child)), (rows, columns)) for child in below.T]


def _reports(transitions: sparse.csr_array, centres: np.ndarray) -> np.ndarray:
    """Each state's mean over its neighbours in time, along the few directions in which those differ most."""
    means = (transitions @ centres + centres) / (transitions.sum(axis=1)[:, None] + 1)
    means -= means.mean(axis=0)
    return (means @ np.linalg.svd(means, full_matrices=False)[2][:REPORT_SIZE].T).astype(np.float32)
