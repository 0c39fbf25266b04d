from pathlib import Path

import numpy as np
import pytest

from isocortex.columns import Attractors, Willshaw
from isocortex.errors import OptionError
from isocortex.reproduce.text.attractors import TAGS, tag_cases

GAINS = {"feedback": 0.4, "decay": 0.8, "persistence": 0.1}


def stepped(weights, start, steps, feedback, decay, persistence):
    states = [np.asarray(start, float)]
    for _ in range(steps):
        excited = np.einsum("...ij,...j->...i", weights, states[-1])
        states.append(np.clip(feedback * excited + decay * states[-1] + persistence * states[0], -1, 1))
    return np.array(states[1:])


@pytest.mark.parametrize(
    ("size", "columns", "batch"), [(1, None, 3), (19, None, 7), (70, None, 900), (26, 5, 1), (32, 3, 8)]
)
def test_recall_follows_the_equation(size, columns, batch):
    rng = np.random.default_rng(size)
    shape = (columns,) if columns else ()
    memory = Attractors(size, columns, **GAINS, threads=2).train(rng.choice([-1, 1], (*shape, size // 8 + 1, size)))
    start = rng.uniform(-0.5, 0.5, (batch, *shape, size))
    wanted = stepped(memory.weights, start, 12, **GAINS)
    np.testing.assert_allclose(memory.recall(start, 12).states, wanted[-1], atol=2e-5)
    np.testing.assert_allclose(memory.recall(start, 12, fixed_point=True).states, wanted[-1], atol=5e-3)


@pytest.mark.parametrize("fixed_point", [False, True])
def test_recall_reports_the_step_that_reached_a_corner(fixed_point):
    rng = np.random.default_rng(0)
    patterns = rng.choice([-1.0, 1.0], (4, 40))
    memory = Attractors(40, feedback=1.0, decay=0.3).train(patterns)
    start = np.vstack([0.011 * patterns, 0.3 * patterns, np.zeros(40)])
    in_corner = (np.abs(stepped(memory.weights, start, 30, 1.0, 0.3, 0)) == 1).all(axis=2)
    states, steps = memory.recall(start, 30, fixed_point)
    assert steps.tolist() == [*(in_corner.argmax(axis=0)[:-1] + 1), np.inf]
    assert np.array_equal(states[:-1], np.vstack([patterns, patterns]))


def test_fixed_point_does_not_overflow_with_large_weights():
    memory = Attractors(128, feedback=1.0, decay=0.0)
    memory.weights = np.full((128, 128), 3.0)
    assert (memory.recall(np.full(128, -16384, np.int16), 2).states == -16384).all()


def test_training_is_the_delta_rule_and_can_go_on():
    patterns, weights = np.random.default_rng(1).uniform(-1, 1, (5, 12)), np.zeros((12, 12))
    for pattern in np.tile(patterns, (7, 1)):
        weights += 0.05 * np.outer(pattern - weights @ pattern, pattern)
    np.testing.assert_allclose(
        Attractors(12).train(patterns, 3, 0.05).train(patterns, 4, 0.05).weights, weights, atol=1e-6
    )


def test_a_race_is_won_by_the_column_that_learned_the_pattern():
    rng = np.random.default_rng(2)
    patterns = rng.choice([-1.0, 1.0], (9, 2, 64))
    memory, cues = Attractors(64, 9, decay=0.7).train(patterns), 0.2 * patterns[:, 1] * (rng.random((9, 64)) > 0.4)
    times = memory.race(cues)
    assert times.argmin(axis=1).tolist() == list(range(9))
    assert memory.race(cues, fixed_point=True).argmin(axis=1).tolist() == list(range(9))
    assert np.array_equal(memory.race(cues, entrants=np.eye(9, dtype=bool)), np.where(np.eye(9), times, np.inf))


def test_race_times_match_their_closed_form():
    rng = np.random.default_rng(3)
    bases, states = np.linalg.qr(rng.normal(size=(4, 48, 5)))[0], 0.02 * rng.normal(size=(20, 48))
    inside = np.square(np.einsum("sn,cnr->scr", states, bases)).sum(axis=2)
    times = Attractors.from_bases(bases, feedback=1.5, decay=0).race(states, finish=0.02)
    np.testing.assert_allclose(times, np.log(0.02 * 48 / inside) / np.log(1.5**2), rtol=1e-4)


def test_tags_act_as_the_report_says():
    for name, (matches, tags) in tag_cases().items():
        assert ((tags == TAGS["vertical"]).all(axis=1) == matches).all(), name


def test_attractors_are_saved_and_old_files_open(tmp_path):
    memory = Attractors({"tag": 1, "pixels": 3}, **GAINS).train([[1, -1, 1, 1]])
    memory.save(tmp_path / "a.npz")
    cue = memory.compose(pixels=[-0.3, 0.3, 0.3])
    for path in (tmp_path / "a.npz", Path(__file__).parent / "formats" / "attractors-1.npz"):
        opened = Attractors.open(path)
        assert opened.fields == memory.fields
        np.testing.assert_allclose(opened.recall(cue).states, memory.recall(cue).states, atol=1e-6)


@pytest.mark.parametrize("fixed_point", [False, True])
@pytest.mark.parametrize("state", [[0, 0, 2], [0, np.nan, 0], [0, 0], [-1e30, 0, 0]])
def test_bad_states_are_refused(state, fixed_point):
    with pytest.raises(OptionError, match="States must"):
        Attractors(3).recall(state, fixed_point=fixed_point)


def test_the_willshaw_memory_matches_its_definition_and_its_formula():
    rng = np.random.default_rng(4)
    keys, values = (rng.permuted(np.tile(np.arange(size) < 4, (735, 1)), axis=1) for size in (112, 128))
    memory = Willshaw(112, 128).store(keys[:300], values[:300]).store(keys[300:], values[300:])
    weights = keys.T.astype(int) @ values > 0
    recalled = memory.recall(keys)
    assert np.array_equal(recalled, keys.astype(int) @ weights >= 4)
    assert np.array_equal(memory.recall(keys, threshold=3), keys.astype(int) @ weights >= 3)
    assert (recalled & ~values).sum(axis=1).mean() == pytest.approx(memory.expected_false_positives(735, 4, 4), rel=0.2)
    assert memory.information(values, recalled) == pytest.approx(9145, rel=0.1)
    assert not memory.recall(np.zeros(112)).any()
