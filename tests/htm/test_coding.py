"""Representations, encoders, read-outs and estimators."""

import math
from datetime import UTC, datetime

import numpy as np
import pytest
from scipy import sparse, special
from sklearn.datasets import load_digits
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Binarizer
from sklearn.utils.estimator_checks import parametrize_with_checks

from isocortex import htm
from isocortex.errors import FileError, OptionError
from isocortex.htm import SDR, SDRs
from isocortex.htm.estimators import PoolingTransformer, SDRClassifier


def test_sparse_operations_match_dense_ones():
    rng = np.random.default_rng(0)
    dense = rng.random((30, 5, 8)) < rng.random((30, 1, 1)) - 0.2
    rows = SDRs.of(dense)
    assert np.array_equal(rows.dense(), dense) and list(SDRs.of(list(rows))) == list(rows)
    assert np.array_equal(SDRs.of(sparse.coo_array(dense.reshape(30, -1))).tocsr().toarray(), dense.reshape(30, -1))
    for which in (slice(3, 9), slice(None, None, -2), slice(5, 5), rng.integers(30, size=40), dense[:, 0, 0]):
        assert np.array_equal(rows[which].dense(), dense[which])
    for first, second in rng.integers(30, size=(30, 2)):
        assert np.array_equal((rows[first] | rows[second]).dense(), dense[first] | dense[second])
        assert rows[first].overlap(rows[second]) == (dense[first] & dense[second]).sum()
    for active in ([-1], [40], [0.5], [[1]]):
        with pytest.raises(OptionError):
            SDR(40, active)
    for starts, active in (([0, 2], [1, 40]), ([0, 2], [3, 3]), ([0, 3], [1, 2]), ([0, 2, 1, 2], [1, 2])):
        with pytest.raises(OptionError):
            SDRs((40,), starts, active)


@pytest.mark.parametrize("encoder", [htm.ScalarEncoder(-79, 300), htm.RandomDistributedEncoder(1.0, bits=4000)])
def test_overlap_falls_by_a_bit_for_each_step_of_distance(encoder):
    rows = encoder.encode_all([*range(-10, 30), None, math.nan])
    assert rows.counts.tolist() == [21] * 40 + [0, 0]
    assert [rows[0].overlap(row) for row in rows[:40]] == pytest.approx(np.maximum(21 - np.arange(40), 0), abs=1)
    assert list(rows[:3]) == [encoder.encode(value) for value in (-10, -9, -8)]


def test_dates_wrap_at_midnight_and_know_weekends():
    clock, week = htm.DateEncoder(), htm.DateEncoder(time_of_day=0, weekend=5)
    assert clock.encode("2024-03-01 23:00").overlap(clock.encode("2025-07-09T01:00")) in (10, 11)
    assert clock.encode(datetime(2024, 3, 1, 6, tzinfo=UTC)) == clock.encode(np.datetime64("1950-01-01T06:00"))
    days = week.encode_all(np.arange("2024-03-01", "2024-03-05", dtype="datetime64[D]"))
    assert [days[1].overlap(day) for day in days] == [0, 5, 5, 0]
    assert not len(clock.encode(None).active)


def test_joined_encoders_lie_side_by_side_and_are_saved(tmp_path):
    parts = [htm.CategoryEncoder(np.array(["a", "b"])), htm.ImageEncoder((2, 2)), htm.DateEncoder(season=3)]
    columns = [["b", None], [[[0, 200], [90, 255]], [[7, 7], [7, 7]]], ["2024-01-01", "2024-06-01"]]
    htm.Joined(parts).save(tmp_path / "encoder.npz")
    joined = htm.load(tmp_path / "encoder.npz")
    dense = np.hstack([part.encode_all(each).dense().reshape(2, -1) for part, each in zip(parts, columns, strict=True)])
    assert np.array_equal(joined.encode_all(columns).dense(), dense)
    assert np.array_equal(joined.encode([column[0] for column in columns]).dense(), dense[0])
    assert dense[:, 42:46].tolist() == [[False, True, False, True], [False] * 4]


def test_what_an_encoder_cannot_show_is_refused():
    cases = (htm.ScalarEncoder(0, 1), 2), (htm.CategoryEncoder("ab"), "c"), (htm.DateEncoder(), 1.7e9)
    for encoder, value in (*cases, (htm.RandomDistributedEncoder(1), math.inf), (htm.ImageEncoder((2, 2)), [1, 2])):
        with pytest.raises(OptionError):
            encoder.encode(value)


def test_the_classifier_is_softmax_regression():
    rng = np.random.default_rng(0)
    patterns, labels = rng.random((200, 50)) < 0.2, np.append(39, rng.integers(40, size=199))
    weights, expected = np.zeros((50, 40)), []
    for bits, label in zip(patterns, labels, strict=True):
        expected.append(special.softmax(bits @ weights))
        weights[bits] += 0.5 * (np.eye(40)[label] - expected[-1]) / bits.sum()
    assert np.allclose(htm.Classifier(50).run(patterns, labels), expected, atol=1e-5)


def test_the_predictor_gives_coming_values_by_either_call(tmp_path):
    values = np.tile([3.0, 10, 5, 20, 7], 40) + np.random.default_rng(0).uniform(-0.1, 0.1, 200)
    rows = htm.ScalarEncoder(0, 21, active=9).encode_all(values)
    whole, stepped = (htm.Predictor(400, 1.0, steps=(1, 3)) for _ in range(2))
    predictions, singly = whole.run(rows, values), []
    assert np.allclose(predictions[100:190], np.column_stack([values[101:191], values[103:193]]), atol=0.2)
    for index, (row, value) in enumerate(zip(rows, values, strict=True)):
        singly.append(stepped.step(row, value))
        if index in (1, 77):
            stepped.save(tmp_path / "predictor.npz")
            stepped = htm.load(tmp_path / "predictor.npz")
    assert np.array_equal(singly, predictions)


def test_the_likelihood_is_a_normal_tail_of_the_recent_mean():
    scores, likelihood = np.random.default_rng(0).random(300), htm.AnomalyLikelihood(100, 5, 50)
    found = np.hstack([likelihood.run(part) for part in np.split(scores, [1, 70, 71, 200])])
    past = scores[-105:-5]
    assert found[-1] == pytest.approx(special.ndtr((scores[-5:].mean() - past.mean()) / past.std()), abs=1e-4)
    assert (found[:50] == 0.5).all() and np.array_equal(found, htm.AnomalyLikelihood(100, 5, 50).run(scores))


@parametrize_with_checks([PoolingTransformer(128), SDRClassifier()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_a_pipeline_reads_digits():
    images, labels = load_digits(return_X_y=True)
    pooler = PoolingTransformer((32, 32), input_shape=(8, 8), radius=2, inhibition_radius=3, density=0.1)
    pipeline = make_pipeline(Binarizer(threshold=7), pooler, SDRClassifier()).fit(images[::2], labels[::2])
    assert pipeline.score(images[1::2], labels[1::2]) > 0.9


def test_pattern_files(tmp_path):
    path = tmp_path / "patterns.txt"
    for text in ("0110\n1001\n;\n1111\n;\n", "\ufeff0 1 1 0\r\n\r\n1,0,0,1\r\n ; \r\n1\t1\t1\t1"):
        path.write_bytes(text.encode())
        assert [each.astype(int).tolist() for each in htm.read_patterns(path)] == [
            [[0, 1, 1, 0], [1, 0, 0, 1]],
            [[1] * 4],
        ]
    rng, read = np.random.default_rng(0), 0
    for _ in range(500):
        path.write_bytes(bytes(rng.choice(list(b"010101\n\n\n; \xff"), 6).tolist()))
        try:
            read += sum(each.sum() for each in htm.read_patterns(path)) == path.read_bytes().count(b"1")
        except FileError as error:
            read += "line" in str(error) or "no patterns" in str(error)
    assert read == 500
