import numpy as np
import pytest
from jobs import outcomes, outcomes_by_count

SAME_FOR_ANY_COUNT = "random_networks", "spiking", "node_effects", "save", "saved_model"


@pytest.fixture(scope="module")
def results(root):
    return outcomes_by_count("nengo_jobs", root, *SAME_FOR_ANY_COUNT, "share_built", "unseeded", "resume")


def assert_close(found, expected, tolerance=1e-9):
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance * (np.abs(theirs).max() + 1e-3))


@pytest.mark.parametrize("script", SAME_FOR_ANY_COUNT)
@pytest.mark.parametrize("ranks", [2, 4])
def test_every_rank_agrees_with_one_process(results, ranks, script):
    assert all(np.ptp(values) > 0 for values in results[1][0]["save"])
    for rank in range(ranks):
        assert_close(results[ranks][rank][script], results[1][0][script])


@pytest.mark.parametrize("ranks", [2, 4])
def test_each_rank_builds_a_share(results, ranks):
    shares = [each["share_built"] for each in results[ranks]]
    assert sum(shares) == pytest.approx(1)
    assert max(shares) < 1.6 / ranks


def test_ranks_agree_on_unseeded_numbers(results):
    for each in results[4]:
        assert_close(each["unseeded"], results[4][0]["unseeded"])
    assert not np.array_equal(results[4][0]["unseeded"][0], results[2][0]["unseeded"][0])


def test_a_checkpoint_resumes_on_any_number_of_ranks(results, root):
    resumed = results[4][3]["resume"] + outcomes(1, "nengo_jobs", root / "1", "resume")[0]["resume"]
    assert len(resumed) == 6
    for each in resumed:
        assert_close(each, results[1][0]["save"])


def test_ranks_stream_to_files_of_their_own(results, root):
    first, second = (np.load(root / "2" / "streamed" / name) for name in ("memory.npy", "rank-1/memory.npy"))
    assert_close([first, second], [results[1][0]["spiking"][0]] * 2)
