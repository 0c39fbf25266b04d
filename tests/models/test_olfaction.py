"""The olfactory classifier: its parts against slow versions, and the whole as an estimator."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.datasets import make_blobs, make_moons
from sklearn.utils.estimator_checks import check_estimator

import isocortex.pynn as sim
from isocortex.errors import FileError, OptionError
from isocortex.files.archive import read_archive, write_archive
from isocortex.models.olfaction import OlfactoryClassifier
from isocortex.models.olfaction.model import KIND, VERSION, showings
from isocortex.models.olfaction.receptors import neural_gas, responding, responses
from isocortex.models.olfaction.relevance import _slope

SAMPLE = Path(__file__).parent / "formats" / "spiking-classifier-1.npz"


def mixed(count, seed):
    """The class is a colour's parity with a tiny number's sign. Beside them are huge noise, names and a constant."""
    rng = np.random.default_rng(seed)
    colours, tiny, noise = (
        rng.choice(["red", "green"], count),
        rng.normal(0, 1e-6, count),
        rng.normal(0, 1e9, (3, count)),
    )
    noise[0, ::7] = np.nan
    names = [f"row {seed} {number}" for number in range(count)]
    rows = np.array(list(zip(colours.tolist(), tiny, *noise, names, [1] * count, strict=True)), object)
    return rows, np.where((colours == "red") == (tiny > 0), "yes", "no")


@pytest.fixture(scope="module")
def fitted():
    return OlfactoryClassifier(epochs=8).fit(*mixed(300, 0))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_it_passes_scikit_learns_checks():
    check_estimator(OlfactoryClassifier(epochs=4))


def test_it_finds_the_columns_that_matter_on_any_scale(fitted):
    assert fitted.score(*mixed(300, 1)) > 0.93


def test_a_rows_spikes_do_not_depend_on_the_others(fitted):
    rows, order = mixed(1500, 2)[0], np.random.default_rng(0).permutation(1500)[:700]
    assert np.array_equal(fitted.spike_counts(rows)[order], fitted.spike_counts(rows[order]))


def test_gaps_and_new_categories_are_taken_and_mistakes_named(fitted):
    rows = np.array([[" RED", 1e-6, None, 0, "", "new", 2], ["blue", np.nan, 0, 0, 0, None, 1]], object)
    assert fitted.predict(rows)[0] == "yes"
    rows[0, 2] = "heavy"
    with pytest.raises(OptionError, match=r"Column 2 held numbers.*heavy"):
        fitted.predict(rows)


def test_a_rare_class_is_not_lost():
    rows, labels = make_blobs([1500, 20, 10], centers=[[0, 0], [5, 0], [0, 5]], random_state=0)
    found = OlfactoryClassifier(epochs=4).fit(rows[::2], labels[::2]).predict(rows[1::2])
    assert min((found[labels[1::2] == label] == label).mean() for label in range(3)) >= 0.8


@pytest.mark.parametrize("cluster_size", [2, 9])
def test_clusters_learn_a_curved_boundary(cluster_size):
    rows, labels = make_moons(400, noise=0.1, random_state=0)
    model = OlfactoryClassifier(20, cluster_size=cluster_size, duration=120, epochs=5)
    assert model.fit(rows[:200], labels[:200]).score(rows[200:], labels[200:]) > 0.97


def test_the_answer_comes_through_the_learned_synapses(fitted):
    swapped, (rows, labels) = clone(fitted), mixed(100, 3)
    vars(swapped).update(vars(fitted), model_=fitted.model_._replace(weights=fitted.model_.weights[..., ::-1]))
    assert swapped.score(rows, labels) < 0.1


def test_it_leaves_an_open_simulation_alone_and_runs_in_threads(fitted):
    sim.setup(timestep=0.1)
    cell, rows = sim.Population(1, sim.IF_curr_delta(i_offset=2.0)), mixed(200, 4)[0]
    cell.record("spikes")
    sim.run(20.0)
    alone = fitted.spike_counts(rows)
    with ThreadPoolExecutor(3) as pool:
        assert all(np.array_equal(counts, alone) for counts in pool.map(fitted.spike_counts, [rows] * 3))
    assert sim.run(20.0) == 40.0 and cell.get_spikes()[1].max() > 20


def test_saved_models_open(fitted, tmp_path):
    rows, labels = mixed(100, 5)
    fitted.save(tmp_path / "model.npz")
    loaded = OlfactoryClassifier.load(tmp_path / "model.npz")
    assert loaded.get_params() == fitted.get_params()
    assert np.array_equal(loaded.spike_counts(rows), fitted.spike_counts(rows))
    assert OlfactoryClassifier.load(SAMPLE).score(rows, labels) > 0.85
    header, arrays = read_archive(SAMPLE, KIND, VERSION)
    write_archive(tmp_path / "model.npz", KIND, VERSION, header, arrays | {"gains": np.ones(1)})
    with pytest.raises(FileError, match="damaged"):
        OlfactoryClassifier.load(tmp_path / "model.npz")


@pytest.mark.parametrize("bad", [{"receptors": 1}, {"epochs": 0}, {"balance": 2}, {"duration": 5}, {"cluster_size": 0}])
def test_impossible_parameters_are_named(bad):
    with pytest.raises(OptionError, match=next(iter(bad))):
        OlfactoryClassifier(**bad).fit([[0], [1]], [0, 1])


def test_rows_are_shown_by_their_chances():
    rng = np.random.default_rng(0)
    chances = rng.dirichlet(np.ones(50))
    assert np.abs(np.bincount(showings(chances, 10, rng), minlength=50) - 500 * chances).max() <= 1


def test_the_gas_settles_on_the_means_of_its_cells():
    rows = make_blobs(600, centers=6, cluster_std=0.2, random_state=0)[0].astype(np.float32)
    points = neural_gas(rows, np.full(600, 1 / 600), 30, np.random.default_rng(0))
    nearest = cdist(rows, points).argmin(axis=1)
    assert np.median([np.abs(rows[nearest == at].mean(axis=0) - points[at]).max() for at in set(nearest)]) < 0.03
    assert len(neural_gas(rows[[0, 1] * 9], np.full(18, 1 / 18), 5, np.random.default_rng(0))) == 2


def test_responses_follow_their_formula():
    rows, points = np.split(np.random.default_rng(0).normal(size=(700, 4)), [650])
    distances = cdist(rows, points)
    expected = np.maximum(np.sort(distances)[:, responding(50), None] - distances, 0)
    assert np.allclose(responses(rows, points).toarray(), expected / expected.sum(axis=1, keepdims=True), atol=1e-6)


def test_the_slope_of_the_gains_equals_finite_differences():
    rng = np.random.default_rng(0)
    rows, labels, logs = rng.normal(size=(40, 3)), rng.integers(3, size=40), rng.normal(size=3)

    def merit(logs):
        picks = np.exp(-cdist(rows, rows, "sqeuclidean", w=np.exp(logs))) * (1 - np.eye(40))
        return 2 * np.log1p((picks * (labels[:, None] == labels)).sum(axis=1) / picks.sum(axis=1)).mean()

    expected = [(merit(logs + step) - merit(logs - step)) / 2e-5 for step in 1e-5 * np.eye(3)]
    assert np.allclose(_slope(rows, labels, np.exp(logs)), expected, atol=1e-7)
