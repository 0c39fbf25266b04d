"""A belief tree over an image, which learns from movies, recognises, and fills in what it cannot see."""

import contextlib
import os
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from threadpoolctl import threadpool_limits

from isocortex.checks import number, whole
from isocortex.columns.beliefs.layout import Table
from isocortex.columns.beliefs.movies import Sweeps
from isocortex.columns.beliefs.shapes import Pair, joined, node_grids, tiles
from isocortex.columns.beliefs.tables import from_counts, packed, shares_in, unpacked
from isocortex.columns.beliefs.tree import MOST_STATES, Tree
from isocortex.errors import OptionError
from isocortex.files.archive import opened, write_archive
from isocortex.ranges import starts_of
from isocortex.settings import thread_count

KIND, VERSION = "belief hierarchy", 1
MOST_SIDE = 512
# The log likelihood of a patch falls by this much for each unit of squared difference from a pattern.
PRECISION = 2.0
# Below the root, and in the root's children: the log weight of what was never seen, and the least count that is kept.
FLOORS, LEAST_SHARES = (-8.0, -12.0), (0.1, 0.0)
IMAGES_AT_ONCE = 64


class Percept(NamedTuple):
    """`scores` has one for each label. `states` and `pictures` have one for each level, from the leaves to the root."""

    label: Any
    scores: np.ndarray
    states: list[np.ndarray]
    pictures: list[np.ndarray]
    completion: np.ndarray


class Hierarchy:
    """Each leaf sees a `patch` of pixels. Each of `fans` adds a level, whose nodes join a block of those below, and the
    root joins all of the last. Sizes are one number or (height, width). `states` has a number for each level below the
    root. The root has up to `views` states for each label; by default that follows the amount of training.

    Images are grey: floats from 0 to 1, booleans, or unsigned integers over their whole range. NaN is a hidden pixel.
    """

    def __init__(
        self,
        shape: int | Pair = 32,
        patch: int | Pair = 4,
        fans: Sequence[int | Pair] = (2,),
        states: Sequence[int] | None = None,
        views: int | None = None,
        threads: int | None = None,
    ) -> None:
        self.shape, self._threads = _pair("shape", shape), thread_count(threads)
        self.fans = [_pair("patch", patch), *(_pair("A fan", fan) for fan in fans)]
        if (np.array(self.shape) % (field := np.prod(self.fans, axis=0, dtype=float))).any():
            raise OptionError(
                "The shape {} x {} is not a whole number of the {:g} x {:g} pixels that a child of the root sees. "
                "Pad the images, or change patch or fans.".format(*self.shape, *field)
            )
        states = [139, *[1235] * len(fans)] if states is None else states
        if np.shape(states) != (len(self.fans),):
            raise OptionError(f"states must have {len(self.fans)} numbers, one for each level below the root.")
        self.states = [whole("states", count, 1, MOST_STATES) for count in states]
        self.views = None if views is None else whole("views", views, 1, MOST_STATES)
        self.nodes = node_grids(self.shape, self.fans)
        self.labels, self.examples = np.zeros(0), np.zeros((0, *self.shape), np.float32)
        self._tree: Tree | None = None

    @property
    def tree(self) -> Tree:
        if self._tree is None:
            raise OptionError("This hierarchy has learned nothing yet. Call train or learn first.")
        return self._tree

    def train(self, images: Any, labels: Any, shift: int = 2, zoom: float = 0.1, seed: int = 0) -> Self:
        """Learn from still images, each swept up to `shift` pixels either way at sizes within `zoom` of its own."""
        movies = Sweeps(self._images(images, stacked=True), whole("shift", shift, 0, 32), number("zoom", zoom, 0, 0.5))
        return self.learn(movies, labels, seed)

    def learn(self, movies: Sequence[Any], labels: Any, seed: int = 0) -> Self:
        """Learn afresh from movies (frames, height, width), each of one thing that moves. Labels: text or numbers."""
        from isocortex.columns.beliefs.learning import learn  # brings scikit-learn

        labels = np.asarray(np.asarray(labels).tolist())
        if not len(movies) or labels.shape != (len(movies),):
            raise OptionError(f"There must be one label for each movie or image, not {labels.size} for {len(movies)}.")
        if labels.dtype.kind not in "biufU" or (labels != labels).any():
            raise OptionError("Labels must be text or numbers, and none may be missing.")
        names, firsts, classes = np.unique(labels, return_index=True, return_inverse=True)
        if len(names) * (self.views or 1) > MOST_STATES:
            raise OptionError(f"The labels times their views may be at most {MOST_STATES:,}.")

        def movie(index: int) -> np.ndarray:
            frames = self._images(movies[int(index)], stacked=True)
            if not len(frames) or np.isnan(frames).any():
                raise OptionError(f"Movie or image {index} is empty, or has missing pixels.")
            return np.rint(255 * frames).astype(np.uint8)

        counts = learn(movie, classes, self.fans, self.states, self.views, whole("seed", seed, 0), self._threads)
        shares = [LEAST_SHARES[level is counts.tables[-1]] for level in counts.tables]
        tables = [
            [from_counts(each, share) for each in level] for level, share in zip(counts.tables, shares, strict=True)
        ]
        examples = np.array([frames[len(frames) // 2].copy() for frames in map(movie, firsts)])
        return self._adopt(names, examples, counts.patterns, counts.views, tables)

    def evidence(self, images: Any) -> np.ndarray:
        """The log likelihood of each leaf's patterns, (..., leaves, states)."""
        images, count = self._images(images), len(self.tree.leaves)
        patches = tiles(images.reshape(-1, *self.shape), self.fans[0]).reshape(-1, self._patterns.shape[1])
        seen, patches = patches == patches, np.nan_to_num(patches)
        terms = np.column_stack([patches, seen, np.square(patches).sum(axis=1)])
        return (terms @ self._matching).reshape(*images.shape[:-2], count, len(self._patterns))

    def scores(self, images: Any) -> np.ndarray:
        """The log weight of the best explanation under each of `labels`, (..., labels)."""
        images, tree = self._images(images), self.tree
        stack = images.reshape(-1, *self.shape)
        scores, step = np.empty((len(stack), len(self.labels)), np.float32), IMAGES_AT_ONCE * self._threads
        # BLAS's idle threads would spin on the cores that the tree needs.
        with threadpool_limits(1) if len(stack) > step else contextlib.nullcontext():
            for first in range(0, len(stack), step):
                scores[first : first + step] = self._by_label(tree.at_root(self.evidence(stack[first : first + step])))
        return scores.reshape(*images.shape[:-2], len(self.labels))

    def recognize(self, images: Any) -> np.ndarray:
        return self.labels[self.scores(images).argmax(axis=-1)]

    def perceive(self, image: Any) -> Percept:
        """One image, up the tree and down again.

        The leaves' picture is from their evidence alone. The others show the best explanation at each level, and the
        completion is that explanation carried down to the leaves.
        """
        if (image := self._images(image)).ndim != 2:
            raise OptionError(f"perceive takes one image, not an array of shape {image.shape}.")
        evidence = self.evidence(image)
        found = self.tree.infer(evidence, listed=True)
        scores, states = self._by_label(found.of(self.tree.root)), [found.states[grid] for grid in self.nodes]
        seen = self._picture(0, evidence.argmax(axis=1).reshape(states[0].shape))
        seen[np.isnan(image)] = np.nan
        pictures = [self._picture(level, grid) for level, grid in enumerate(states)]
        return Percept(self.labels[scores.argmax()].item(), scores, states, [seen, *pictures[1:]], pictures[0])

    def complete(self, images: Any) -> np.ndarray:
        """The images, with their hidden pixels filled in from above."""
        images = self._images(images).copy()
        for index in np.ndindex(images.shape[:-2]):
            states = self.tree.infer(self.evidence(images[index]), listed=True).states[self.nodes[0]]
            np.copyto(images[index], self._picture(0, states), where=np.isnan(images[index]))
        return images

    def save(self, path: str | os.PathLike[str]) -> None:
        options = {"shape": self.shape, "patch": self.fans[0], "fans": self.fans[1:], "states": self.states}
        header = {"options": options | {"views": self.views}, "nodes": len(self.tree.parents)}
        sizes = [[(*map(int, table.shape), len(table.logs)) for table in level] for level in self._tables]
        arrays = {"labels": self.labels, "patterns": self._patterns, "views": self._views}
        arrays["examples"] = np.rint(255 * self.examples).astype(np.uint8)
        for level, tables in enumerate(self._tables):
            arrays |= {f"tables/{level}/{place}": packed(table) for place, table in enumerate(tables)}
        write_archive(path, KIND, VERSION, header | {"tables": sizes}, arrays)

    @classmethod
    def open(cls, path: str | os.PathLike[str], threads: int | None = None) -> Self:
        threads = thread_count(threads)
        with opened(path, KIND, VERSION) as (header, arrays):
            tables = [
                [
                    unpacked((rows, columns), count, arrays[f"tables/{level}/{place}"])
                    for place, (rows, columns, count) in enumerate(sizes)
                ]
                for level, sizes in enumerate(header["tables"])
            ]
            hierarchy = cls(**header["options"], threads=threads)
            return hierarchy._adopt(arrays["labels"], arrays["examples"], arrays["patterns"], arrays["views"], tables)

    def _adopt(
        self,
        labels: np.ndarray,
        examples: np.ndarray,
        patterns: np.ndarray,
        views: np.ndarray,
        tables: list[list[Table]],
    ) -> Self:
        """`views` is the number of the root's states for each label."""
        count = self.nodes[-1].item() + 1
        parents, floors, own = np.full(count, -1), np.zeros(count), list[Any]([np.ones(views.sum())] * count)
        for level, (fan, places) in enumerate(zip(self._joins, tables, strict=True)):
            children = tiles(self.nodes[level][None], fan)[0]
            parents[children] = self.nodes[level + 1][..., None]
            floors[children] = np.exp(FLOORS[places is tables[-1]])
            for index, child in np.ndenumerate(children):
                own[child] = places[index[-1]]
        self._tree, self._tables = Tree(parents, own, floors, self._threads), tables
        self.labels, self.examples = labels, self._images(examples, stacked=True).reshape(len(labels), *self.shape)
        self._views, self._patterns = (
            views.reshape(len(labels)),
            patterns.reshape(self._tree.sizes[0], np.prod(self.fans[0])),
        )
        # The squared difference over the pixels that are seen, as one product.
        self._matching = PRECISION * np.vstack([2 * patterns.T, -np.square(patterns.T), -np.ones(len(patterns), "f")])
        self._looks = {(0, state): look for state, look in enumerate(patterns.reshape(-1, *self.fans[0]).clip(0, 1))}
        return self

    @property
    def _joins(self) -> list[Pair]:
        """The block of children that a node has, at each level above the leaves."""
        return [*self.fans[1:], self.nodes[-2].shape]

    def _by_label(self, beliefs: np.ndarray) -> np.ndarray:
        return np.maximum.reduceat(beliefs, starts_of(self._views)[:-1], axis=-1)

    def _picture(self, level: int, states: np.ndarray) -> np.ndarray:
        looks = np.array([self._look(level, state) for state in states.ravel().tolist()])
        return joined(looks.reshape(1, *states.shape, -1), looks.shape[1:])[0]

    def _look(self, level: int, state: int) -> np.ndarray:
        """The mean of what a node saw in this state."""
        if (level, state) not in self._looks:
            parts = np.zeros((len(self._tables[level - 1]), *np.prod(self.fans[:level], axis=0)), np.float32)
            for part, table in zip(parts, self._tables[level - 1], strict=True):
                for child, share in zip(*shares_in(table, state), strict=True):
                    part += share * self._look(level - 1, child)
            self._looks[level, state] = joined(parts.reshape(1, *self._joins[level - 1], -1), parts.shape[1:])[0]
        return self._looks[level, state]

    def _images(self, images: Any, stacked: bool = False) -> np.ndarray:
        try:
            array = np.asarray(images)
        except ValueError:
            raise OptionError("The images differ in size. Each must be {} x {}.".format(*self.shape)) from None
        if array.shape[-2:] != self.shape or (stacked and array.ndim != 3) or array.dtype.kind not in "biuf":
            wanted = "({}, {}, {})".format("count" if stacked else "...", *self.shape)
            raise OptionError(f"Images must be grey numbers of shape {wanted}, not {array.dtype} of {array.shape}.")
        if array.dtype.kind == "u":
            return array / np.float32(np.iinfo(array.dtype).max) if array.itemsize <= 2 else self._images(array * 1.0)
        if (array < 0).any() or (array > 1).any():
            raise OptionError("Pixels must be from 0 to 1, unless they are uint8 or uint16.")
        return array.astype(np.float32, copy=False)


def _pair(name: str, value: Any) -> Pair:
    height, width = value if np.shape(value) == (2,) else (value, value)
    return whole(name, height, 1, MOST_SIDE), whole(name, width, 1, MOST_SIDE)
