import numpy as np
import pytest

from isocortex.errors import OptionError
from isocortex.htm import SDR, SpatialPooler


def slow_pooler(pooler, patterns):
    """The same rules on dense arrays. Gives each record's winners, then the permanences in ten-thousandths."""
    shape = np.atleast_1d(pooler.column_shape)
    count, places = shape.prod(), np.indices(shape).reshape(len(shape), -1).T
    permanences = np.rint(1e4 * np.array([pooler.permanences(column).ravel() for column in range(count)]))
    radius = count if pooler.inhibition_radius is None else pooler.inhibition_radius
    near = np.abs(places[:, None] - places).max(axis=2) <= radius
    quotas, ties = np.maximum(np.floor(pooler.density * near.sum(axis=1) + 0.5), 1), pooler.get_state()["tie_breaks"]
    (duty, overlap_duty, floors), boosts, found = np.zeros((3, count)), 1, []
    for step, bits in enumerate(patterns.reshape(len(patterns), -1), 1):
        overlaps = (permanences >= 1e4 * pooler.connected) @ bits.astype(int)
        scores = (overlaps.astype(np.float32) + ties) * boosts * (overlaps >= pooler.stimulus_threshold)
        won = (scores > 0) & (((scores > scores[:, None]) & near).sum(axis=1) < quotas)
        found.append(won)
        duty += (won - duty) / min(step, pooler.duty_period)
        overlap_duty += ((scores > 0) - overlap_duty) / min(step, pooler.duty_period)
        permanences = (permanences + (overlap_duty < floors)[:, None] * 1e3 * pooler.connected).clip(0, 1e4)
        permanences[won] += np.rint(1e4 * np.where(bits, pooler.increment, -pooler.decrement))
        permanences = permanences.clip(0, 1e4)
        usual = pooler.density if pooler.inhibition_radius is None else near @ duty / near.sum(axis=1)
        boosts = np.exp(pooler.boost_strength * (usual - duty))
        if step % 50 == 0:
            floors = pooler.min_overlap_duty * (near * overlap_duty).max(axis=1)
    return np.array(found), permanences


CASES = [
    ((70,), (150,), {}),
    ((900,), (65,), {"density": 0.1, "potential_share": 1}),
    ((70,), (150,), {"boost_strength": 4, "duty_period": 30, "radius": 9, "inhibition_radius": 20, "density": 0.1}),
    ((9, 11, 2), (13, 19), {"radius": 2, "inhibition_radius": 3, "density": 0.08, "boost_strength": 2}),
    ((12, 12), (24, 32), {"radius": 3, "inhibition_radius": 2, "stimulus_threshold": 5, "min_overlap_duty": 0.31}),
    ((12, 12), (24, 32), {"radius": 3, "boost_strength": 3, "stimulus_threshold": 5, "min_overlap_duty": 0.31}),
]


@pytest.mark.parametrize(("inputs", "columns", "options"), CASES)
def test_it_follows_the_slow_version_by_any_call_and_thread_count(inputs, columns, options):
    patterns = np.random.default_rng(0).random((120, *inputs)) < 0.35
    stepped, *batched = (SpatialPooler(inputs, columns, threads=threads, **options) for threads in (1, 1, 3))
    expected, permanences = slow_pooler(stepped, patterns)
    assert expected.any(axis=1).all()
    assert np.array_equal([stepped.step(pattern).dense().ravel() for pattern in patterns], expected)
    for pooler in batched:
        assert np.array_equal(pooler.run(patterns).dense().reshape(expected.shape), expected)
        assert np.allclose(1e4 * pooler.permanences(7).ravel(), permanences[7], equal_nan=True)
        assert np.array_equal(pooler.boosts, stepped.boosts)


def test_without_learning_nothing_changes_and_similar_inputs_share_columns():
    pooler, pattern = SpatialPooler(500), SDR.random(500, 50, 0)
    first, near, far = (pooler.step(pattern.with_noise(share, 1), learn=False) for share in (0, 0.1, 1))
    assert first == pooler.step(pattern, learn=False) and len(first.active) == 41
    assert first.overlap(near) > 20 > 5 > first.overlap(far)
    assert not len(pooler.step(SDR(500)).active)


def test_boosting_spreads_the_work():
    patterns = np.random.default_rng(0).random((2000, 100)) < 0.2
    spreads = [
        SpatialPooler(100, 256, boost_strength=s).run(patterns).dense()[1000:].mean(axis=0).std() for s in (0, 20)
    ]
    assert spreads[1] < spreads[0] / 2


@pytest.mark.parametrize(
    "options",
    [{"density": 0}, {"increment": 1e-6}, {"radius": -1}, {"column_shape": (4, 4), "radius": 2}, {"seed": 0.5}],
)
def test_impossible_parameters_are_refused(options):
    with pytest.raises(OptionError):
        SpatialPooler(10, **options)


def test_patterns_that_are_not_its_bits_are_refused():
    pooler = SpatialPooler(4, 64)
    for pattern in ([0, 1, 2, 3], [0, 1], SDR(5), [0.5, 0, 0, 1]):
        with pytest.raises(OptionError):
            pooler.step(pattern)
    with pytest.raises(AttributeError, match="fixed"):
        pooler.density = 0.5
