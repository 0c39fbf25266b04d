"""The category learner: its cells against plain arithmetic, the six types, users' data, and the agent that it joins."""

import itertools
import json
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import cross_val_score
from typer.testing import CliRunner

import isocortex.pynn as sim
from isocortex.cli import app
from isocortex.errors import FileError, OptionError
from isocortex.files.archive import read_archive, write_archive
from isocortex.models.cabot.commands import OBJECTS
from isocortex.models.cabot.control import NO_EXAMPLE
from isocortex.models.cabot.session import Session
from isocortex.models.categories import CategoryLearner, CategoryNetwork, network
from isocortex.models.categories.conjunctions import feature_groups
from isocortex.models.categories.pupil import Pupil
from isocortex.models.categories.schooling import picks, show, teach
from isocortex.models.categories.shepard import ITEMS, TYPES, learning_curve

SAMPLE = Path(__file__).parent / "formats" / "category-learner-1.npz"


def matching(groups, row):
    return [i for i, (g, values) in enumerate(patterns(groups)) if all(row[list(g)] == values)]


def patterns(groups):
    return [(g, values) for g in groups for values in itertools.product((0, 1), repeat=len(g))]


def test_response_times_follow_the_votes():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(30, 6))
    learner = CategoryLearner(groups=9).partial_fit(X, rng.integers(3, size=30))
    learner.weights_ = before = rng.uniform(0, 0.6, learner.weights_.shape)
    votes = np.array([before[matching(learner.groups_, row)].mean(axis=0) for row in X])
    # Votes cover up to 38 of the 40 cycles' climb, which begins a cycle after the start.
    expected = 10 * np.ceil(4 * (41 - 38 * 1.5 * votes)) / 4
    times = learner.response_times(X)
    first = times.argmin(axis=1)
    assert np.array_equal(times[np.arange(30), first], expected.min(axis=1))
    assert np.array_equal(first, expected.argmin(axis=1)) and len(set(first)) == 3
    assert learner.weights_ is before


@pytest.mark.parametrize("timestep", [10.0, 2.5])
def test_only_a_mistake_is_rehearsed_and_fatigue_ends_it(timestep):
    sim.setup(timestep)
    groups = feature_groups(3, 3, 10, None)
    inputs = network.Inputs.of(sim, sim.SpikeSourceArray(), 3, 2)
    net = CategoryNetwork(sim, inputs, groups, np.tile([0.7, 0.3], (26, 1)))
    for source, spikes in zip(inputs, network.timetable(10.0, ITEMS[[2, 5]], np.array([0, 1])), strict=True):
        source.set_spikes(*spikes)
    net.rehearsal.record("spikes")
    sim.run(1000.0)
    assert not len(net.rehearsal.get_spikes()[0]) and (net.weights <= [0.7 + 1e-12, 0.3 + 1e-12]).all()
    sim.run(1000.0)
    assert net.rehearsal.get_spikes()[1].tolist() == [1490, 1500, 1510, 1520, 1530]
    assert np.flatnonzero(net.weights[:, 1] > 0.31).tolist() == matching(groups, ITEMS[5])


def test_type_one_is_easiest_and_six_hardest():
    curves = {kind: np.mean([learning_curve(kind, 8, seed) for seed in range(3)], axis=0) for kind in TYPES}
    order = sorted(curves, key=lambda kind: curves[kind].sum())
    assert (order[0], order[-1]) == ("I", "VI")
    assert all(curve[0] > 0.1 > curve[-1] for curve in curves.values())


def test_it_generalises_on_users_features():
    rng = np.random.default_rng(1)
    X = rng.random((120, 6)) < 0.5
    y = np.where(X[:, 0], "fish", np.where(X[:, 2] ^ X[:, 5], "bird", "beast"))
    assert cross_val_score(CategoryLearner(order=2, epochs=15), sparse.csr_array(X), y, cv=3).min() > 0.9


def test_cutting_the_lessons_or_adding_threads_changes_little_or_nothing(monkeypatch):
    X, y = np.tile(ITEMS, (3, 1)), np.tile([0, 1, 1, 0, 2, 2, 0, 1], 3)
    whole = CategoryLearner(threads=1).partial_fit(X, y)
    monkeypatch.setattr("isocortex.models.categories.learner.MOST_TRIALS", 5)
    assert np.array_equal(CategoryLearner(threads=2).partial_fit(X, y).weights_, whole.weights_)
    parts = CategoryLearner().partial_fit(X[:2], y[:2], classes=[0, 1, 2]).partial_fit(X[2:], y[2:])
    assert np.allclose(parts.weights_, whole.weights_, atol=0.01) and len(parts.errors_) == 2


def test_saved_learners_open(tmp_path):
    learner = CategoryLearner.load(SAMPLE)
    assert learner.predict([[1, 1], [1, 0], [0, 0]]).tolist() == ["same", "differ", "same"]
    learner.partial_fit([[1, 1]], ["differ"]).save(path := tmp_path / "learner.npz")
    assert np.array_equal(CategoryLearner.load(path).weights_, learner.weights_)
    header, arrays = read_archive(path, "category learner", 1)
    write_archive(path, "category learner", 1, header, {"weights": arrays["weights"][1:]})
    with pytest.raises(FileError, match="do not fit"):
        CategoryLearner.load(path)


def test_bad_input_is_refused():
    y = [0, 1] * 4
    for options, X, labels, message in [
        ({}, 2 * ITEMS, y, "0 or 1, not 2"),
        ({}, ITEMS, [1] * 8, "from 2 to 256 classes"),
        ({}, ITEMS * np.nan, y, "NaN"),
        ({}, ITEMS, np.linspace(0, 1, 8), "Unknown label type"),
        ({"order": 9}, ITEMS, y, "order"),
        ({"learning_rate": -1}, ITEMS, y, "learning_rate"),
    ]:
        with pytest.raises(ValueError, match=message):
            CategoryLearner(**options).fit(X, labels)
    with pytest.raises(OptionError, match="7 is not among the classes"):
        CategoryLearner().partial_fit(ITEMS, y).partial_fit(ITEMS[:1], [7])
    with pytest.warns(ConvergenceWarning):
        CategoryLearner(order=1).fit(ITEMS, ITEMS.sum(axis=1) % 2)
    for words in "dax", ["red"], ["not"]:
        with pytest.raises(OptionError):
            Pupil(words)


def test_the_agent_learns_two_words_and_keeps_them_apart():
    session, rng = Session(Pupil(["dax", "wug"])), np.random.default_rng(0)
    assert picks(session, "dax", "red pyramid", rng) is False
    teach(session, "dax", ["red pyramid", "blue stalactite"], 3, rng)
    # The red stalactite is never shown as a wug.
    for name in ["red pyramid", "blue pyramid", "blue stalactite"] * 3 + ["red pyramid"]:
        assert show(session, "wug", name, name == "blue pyramid", rng).done
    assert [picks(session, "dax", name, rng) for name in OBJECTS] == [True, False, False, True]
    assert [picks(session, "wug", name, rng) for name in OBJECTS] == [False, False, True, False]

    learned = session.agent.learners["dax"].weights
    session.agent.silence(["vision"])
    assert session.command("this is a dax").ending == NO_EXAMPLE
    assert np.array_equal(session.agent.learners["dax"].weights, learned)


def test_the_command_takes_a_new_word():
    said = "turn toward the stalactite", "turn toward the dax", "this is a dax", "turn toward the stalactite"
    again = "this is a dax", "turn left", "turn toward the dax"
    result = CliRunner().invoke(app, ["cabot", "--json", "--category", "dax", *said, *again])
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    assert (lines[1]["ending"], lines[-1]["ending"], lines[-1]["actions"]) == ("not in sight", "done", ["right"])


def test_the_learner_leaves_an_open_network_alone():
    sim.setup(timestep=0.1)
    cell = sim.Population(1, sim.IF_curr_exp(i_offset=1.0))
    cell.record("spikes")
    sim.run(20.0)
    CategoryLearner().partial_fit([[0], [1]], [0, 1]).predict([[1]])
    sim.run(20.0)
    assert sim.get_current_time() == 40.0
    assert cell.mean_spike_count() == 1
