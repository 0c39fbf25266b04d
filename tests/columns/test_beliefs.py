"""Belief trees against brute force, and hierarchies that learn small things."""

from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

from isocortex.columns.beliefs import Hierarchy, Tree
from isocortex.columns.beliefs.movies import Sweeps
from isocortex.errors import FileError, OptionError
from isocortex.files.archive import read_archive, write_archive
from isocortex.reproduce.vision.beliefs import by_brute_force

FORMATS = Path(__file__).parent / "formats"


def random_tree(rng, sizes):
    """With its nodes in any order, and half of each table zero."""
    names = rng.permutation(len(sizes))
    parents = np.full(len(sizes), -1)
    parents[names[1:]] = names[rng.integers(np.arange(1, len(sizes)))]
    tables = [rng.random((sizes[up] if up >= 0 else 1, size)) for size, up in zip(sizes, parents, strict=True)]
    return parents, [table * ((rng.random(table.shape) < 0.5) | (np.arange(table.shape[1]) == 0)) for table in tables]


def bars():
    images = np.zeros((3, 12, 16), np.float32)
    images[0, 6, 4:12] = images[1, 3:9, 8] = images[2, range(3, 9), range(5, 11)] = 1
    return images, ["flat", "upright", "slanted"]


def small_hierarchy(threads=1):
    return Hierarchy((12, 16), 2, [(1, 2), 2], [8, 12, 20], threads=threads).train(*bars(), zoom=0)


@pytest.mark.parametrize("seed", range(40))
def test_beliefs_match_brute_force(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 40, 3) if seed % 4 == 0 else rng.integers(1, 5, rng.integers(1, 8))
    (parents, tables), floors = random_tree(rng, sizes), 0.2 * rng.random(len(sizes)) * (seed % 3 > 0)
    evidence = {node: rng.normal(0, 2, size) for node, size in enumerate(sizes) if rng.random() < 0.7}
    for logs in evidence.values():
        logs[1:][rng.random(len(logs) - 1) < 0.2] = -np.inf
    joint = by_brute_force(parents, list(map(np.maximum, tables, floors)), evidence)
    tree = Tree(parents, list(map(sparse.csc_array, tables)) if seed % 2 else tables, floors)
    found = tree.infer(evidence, passes=1 + seed % 5)
    for node, size in enumerate(sizes):
        assert found.of(node) == pytest.approx(np.moveaxis(joint, node, 0).reshape(size, -1).max(axis=1), abs=1e-4)
    assert [found.score, joint[tuple(found.states)]] == pytest.approx([joint.max()] * 2, abs=1e-4)
    assert tree.at_root(evidence) == pytest.approx(found.of(tree.root), abs=1e-4)


def test_threads_batches_and_passes_change_no_bit(monkeypatch):
    monkeypatch.setattr("isocortex.columns.beliefs.tree.ENTRIES_PER_THREAD", 1)
    rng = np.random.default_rng(1)
    parents, tables = random_tree(rng, np.full(60, 21))
    lone, shared = (Tree(parents, tables, 1e-3, threads) for threads in (1, 3))
    evidence = rng.normal(size=(2, 19, len(lone.leaves), 21))
    wanted = lone.infer(evidence)
    assert len(shared._branches(3)) > 1
    for found, part in ((shared.infer(evidence), ...), (shared.infer(evidence[1, 3:5], passes=5), np.s_[1, 3:5])):
        assert np.array_equal(found.values, wanted.values[part]) and np.array_equal(found.states, wanted.states[part])
    assert np.array_equal(shared.at_root(evidence), wanted.of(lone.root))
    assert lone.infer(evidence[0, :0]).states.shape == (0, 60) and lone.at_root(evidence[0, :0]).shape == (0, 21)


def test_ties_give_one_consistent_explanation_and_listed_states_overrule_the_floor():
    assert sorted(Tree([-1, 0], [[1, 1], [[0, 1], [1, 0]]]).infer({}).states) == [0, 1]
    tree, evidence = Tree([-1, 0], [[1], [[1, 0]]], 0.1), {1: [-9, 0]}
    assert (tree.infer(evidence).states[1], tree.infer(evidence, listed=True).states[1]) == (1, 0)


def test_states_beyond_fifteen_bits_and_long_chains():
    wide = Tree([-1, 0], [np.ones(60_000), sparse.eye_array(60_000)])
    assert wide.infer({1: np.arange(60_000) == 50_001}).states.tolist() == [50_001] * 2
    chain = Tree(np.arange(5000) - 1, [[1, 1], *[np.eye(2)] * 4999])
    assert chain.infer({4999: [0, 1]}).states.all()


@pytest.mark.parametrize(
    ("action", "words"),
    [
        (lambda: Tree([1, 0], [[1], [1]]), "one tree"),
        (lambda: Tree([-1, 2, 1], [[1]] * 3), "one tree"),
        (lambda: Tree([-1, 0], [[1, 1], [[1, 1]]]), "node 1 has 1 rows"),
        (lambda: Tree([-1], [[-0.1]]), "probabilities"),
        (lambda: Tree([-1], [[1, 0]]).infer({0: [-np.inf, 0]}), "No states explain"),
        (lambda: Tree([-1], [[1, 0]]).infer({0: [np.nan, 0]}), "NaN"),
        (lambda: Tree([-1], [[1, 0]]).infer({0: [0, 0, 0]}), "2 states"),
        (lambda: Hierarchy(28), "Pad the images"),
        (lambda: Hierarchy().recognize(np.zeros((32, 32))), "learned nothing"),
        (lambda: Hierarchy().train(np.full((1, 32, 32), 255.0), [0]), "from 0 to 1"),
        (lambda: Hierarchy().train(np.zeros((2, 32, 32)), [0]), "one label for each"),
        (lambda: Hierarchy().train(np.zeros((2, 32, 32)), ["a", None]), "missing"),
        (lambda: Hierarchy().train(np.full((1, 32, 32), np.nan), [0]), "missing pixels"),
    ],
)
def test_mistakes_are_named(action, words):
    with pytest.raises(OptionError, match=words):
        action()


def test_the_papers_trees_have_81_and_321_nodes():
    assert [[grid.size for grid in Hierarchy(side).nodes] for side in (32, 64)] == [[64, 16, 1], [256, 64, 1]]


def test_sweeps_move_a_pixel_at_a_time_over_their_own_paper():
    image = np.ones((1, 9, 9), np.float32)
    image[0, 4, 4] = 0
    movie = Sweeps(image, 2, 0)[0]
    places = np.argwhere(movie < 0.5)[:, 1:]
    assert (
        len(np.unique(places, axis=0)) == len(movie) == 25 and (np.abs(np.diff(places, axis=0)).sum(axis=1) == 1).all()
    )


def test_a_hierarchy_of_any_shape_learns_from_motion_and_fills_in():
    (images, labels), hierarchy = bars(), small_hierarchy()
    moved = np.roll(images, (2, -2), axis=(1, 2))
    assert hierarchy.recognize(moved).tolist() == hierarchy.recognize((255 * moved).astype(np.uint8)).tolist() == labels
    assert np.array_equal(small_hierarchy(threads=2).scores(moved), hierarchy.scores(moved))
    hidden = images[0].copy()
    hidden[:, 7:9] = np.nan
    assert np.array_equal(hierarchy.complete(hidden) > 0.5, images[0])
    percept = hierarchy.perceive(images[1])
    assert percept.label == "upright" and [each.shape for each in percept.states] == [(6, 8), (6, 4), (3, 2), (1, 1)]
    assert Hierarchy((12, 16), fans=()).learn([each[None] for each in images], [5, 6, 7]).recognize(images[2]) == 7


def test_saved_files_open_to_the_same_beliefs(tmp_path):
    hierarchy, images = small_hierarchy(), bars()[0]
    hierarchy.save(tmp_path / "h.npz")
    hierarchy.tree.save(tmp_path / "t.npz")
    assert np.array_equal(Hierarchy.open(tmp_path / "h.npz").scores(images), hierarchy.scores(images))
    evidence = hierarchy.evidence(images)
    assert np.array_equal(Tree.open(tmp_path / "t.npz").infer(evidence).values, hierarchy.tree.infer(evidence).values)
    assert Hierarchy.open(FORMATS / "belief-hierarchy-1.npz").recognize(images).tolist() == bars()[1]
    assert np.exp(Tree.open(FORMATS / "belief-tree-1.npz").infer({1: [-9, 0]}).score) == pytest.approx(0.6 * 0.8)


@pytest.mark.parametrize(("kind", "opener"), [("belief tree", Tree.open), ("belief hierarchy", Hierarchy.open)])
def test_arrays_that_do_not_fit_are_refused(tmp_path, kind, opener):
    header, arrays = read_archive(FORMATS / f"{kind.replace(' ', '-')}-1.npz", kind, 1)
    for name in arrays:
        write_archive(tmp_path / "cut.npz", kind, 1, header, arrays | {name: arrays[name][: len(arrays[name]) // 2]})
        with pytest.raises(FileError, match="damaged"):
            opener(tmp_path / "cut.npz")
