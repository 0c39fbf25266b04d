from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import make_friedman1
from sklearn.linear_model import Ridge
from sklearn.utils.estimator_checks import parametrize_with_checks

import isocortex.pynn as sim
from isocortex.errors import FileError, OptionError
from isocortex.files.archive import write_archive
from isocortex.models.cmac import CMAC, SpikingCMAC
from isocortex.models.cmac.cells import time_of

FORMATS = Path(__file__).parent / "formats"
ANGLES = np.random.default_rng(0).uniform(0, 2 * np.pi, (120, 1))
GRID = np.linspace(0.1, 6.2, 50)[:, None]


@parametrize_with_checks([CMAC(layers=32)])
def test_scikit_learn_accepts_it(estimator, check):
    check(estimator)


@parametrize_with_checks([SpikingCMAC(layers=4, resolution=2, order=1, max_trials=16)])
def test_scikit_learn_accepts_the_spiking_one(estimator, check):
    needs_accuracy = check.func.__name__ == "check_regressors_train"
    check(SpikingCMAC(layers=20, order=1, resolution=2, max_trials=400) if needs_accuracy else estimator)


def test_learning_ends_at_ridge_regression_on_the_tiles():
    X, y = make_friedman1(150, 5, noise=1, random_state=0)
    model = CMAC(layers=12, resolution=3, alpha=0.5, epochs=200).fit(X, y)
    points, marks = 3 * model.scale_(X), []
    for inputs, offsets in zip(model.tiling_.inputs, model.tiling_.offsets, strict=True):
        tiles = np.unique(np.floor(points[:, inputs] + offsets)[:, offsets >= 0], axis=0, return_inverse=True)[1]
        marks.append(np.eye(tiles.max() + 1)[tiles])
    ridge = Ridge(alpha=0.5 * 12, fit_intercept=False).fit(np.hstack(marks), y - y.mean())
    assert model.predict(X) == pytest.approx(ridge.predict(np.hstack(marks)) + y.mean(), abs=1e-6)


@pytest.mark.parametrize(("order", "least"), [(3, 0.85), (8, 0.75)])
def test_it_generalises_with_or_without_hashing_on_any_threads(order, least):
    X, y = make_friedman1(6000, noise=1, random_state=1)
    model = CMAC(order=order).fit(X[:1500], y[:1500])
    assert model.score(X[1500:], y[1500:]) > least
    assert np.array_equal(model.set_params(threads=1).predict(X), model.set_params(threads=3).predict(X))


def test_a_lesson_changes_only_its_neighbourhood():
    model = CMAC(resolution=10, alpha=0).fit(ANGLES, np.sin(ANGLES[:, 0]))
    before = model.predict(GRID)
    assert model.partial_fit([[1.0]], [5.0]).predict([[1.0]]) == pytest.approx(5)
    assert np.array_equal(model.predict(GRID[GRID[:, 0] > 2]), before[GRID[:, 0] > 2])


def test_an_outlier_does_not_take_the_range():
    X = np.vstack([ANGLES, [[1e9]]])
    assert CMAC(resolution=12).fit(X, np.sin(X[:, 0])).score(GRID, np.sin(GRID[:, 0])) > 0.97


@pytest.mark.parametrize("rule", ["stdp", "trend"])
def test_the_spiking_one_learns_a_sine_and_answers_from_its_weights(rule):
    model = SpikingCMAC(layers=16, resolution=12, rule=rule, epochs=8).fit(ANGLES, np.sin(ANGLES[:, 0]))
    assert np.sqrt(np.mean((model.predict(GRID) - np.sin(GRID[:, 0])) ** 2)) < 1 / 15
    layers, firsts = model.tiles_.T
    for level, times in zip(model._levels(GRID)[:, 0], model.spike_times(GRID), strict=True):
        active = (firsts <= level) & (level < firsts + 16)
        assert np.flatnonzero(np.isfinite(times)).tolist() == layers[active].tolist()
        assert times[layers[active]] == pytest.approx(time_of(model.weights_[active]), abs=0.25)


def test_unvisited_inputs_give_the_mean():
    model = SpikingCMAC(layers=4, resolution=10).fit([[0, 0], [1, 1], [0, 0]], [1, 4, 1])
    assert np.isnan(model.spike_times([[0, 1]])).all()
    assert model.predict([[0, 0], [1, 1], [0, 1]]) == pytest.approx([1, 4, 2], abs=0.2)


def test_a_simulation_that_is_open_goes_on():
    sim.setup(timestep=0.1)
    cell = sim.Population(1, sim.IF_curr_exp(i_offset=1.0))
    cell.record("spikes")
    sim.run(50.0)
    SpikingCMAC(layers=4, max_trials=20).fit(ANGLES, ANGLES[:, 0]).predict(GRID)
    sim.run(50.0)
    assert (sim.get_current_time(), sim.get_time_step(), len(cell.get_spikes()[1])) == (100, 0.1, 3)


@pytest.mark.parametrize("kind", [CMAC, SpikingCMAC])
def test_saved_models_open_now_and_later(kind, tmp_path):
    model = kind(layers=4, resolution=8, epochs=3).fit(ANGLES, np.sin(ANGLES[:, 0]))
    model.save(tmp_path / "model.npz")
    loaded = kind.load(tmp_path / "model.npz")
    assert loaded.get_params() == model.get_params()
    assert np.array_equal(loaded.predict(GRID), model.predict(GRID))
    assert kind.load(FORMATS / f"{kind.__name__.lower()}-1.npz").score(GRID, np.sin(GRID[:, 0])) > 0.95
    header, arrays = model.state()
    write_archive(tmp_path / "model.npz", f"{kind.__name__} regressor", 1, header, arrays | {"weights": np.zeros(3)})
    with pytest.raises(FileError, match="do not fit together"):
        kind.load(tmp_path / "model.npz")


@pytest.mark.parametrize("model", [CMAC(layers=0), CMAC(alpha=-1), CMAC(order=1.5), SpikingCMAC(rule="hebb")])
def test_impossible_settings_are_refused(model):
    with pytest.raises(OptionError):
        model.fit(ANGLES, ANGLES[:, 0])
