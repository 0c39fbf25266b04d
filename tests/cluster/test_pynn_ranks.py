import pytest
from jobs import outcomes, outcomes_by_count

SAME_FOR_ANY_COUNT = "connectors", "balanced", "every_kind", "changes", "files", "refusals", "save"


@pytest.fixture(scope="module")
def results(root):
    """By number of ranks, rank and script. The four ranks resume what one, two and four saved."""
    return outcomes_by_count("pynn_jobs", root, *SAME_FOR_ANY_COUNT, "unseeded", "resume")


@pytest.mark.parametrize("script", SAME_FOR_ANY_COUNT)
@pytest.mark.parametrize("ranks", [2, 4])
def test_every_rank_gets_the_bits_that_one_process_does(results, ranks, script):
    for rank in range(ranks):
        same = results[ranks][rank][script] == results[1][0][script]
        assert same, f"rank {rank} differs"


def test_the_scripts_are_busy(results):
    (spikes, _, _), recorded, _, _ = results[1][0]["every_kind"]
    assert all(sum(map(len, trains)) > 10 for trains in (spikes, *recorded))
    # More than a log holds before it must grow.
    assert all(sum(counts.values()) > 40_000 for _, _, counts in results[1][0]["balanced"])


def test_ranks_agree_on_unseeded_numbers(results):
    assert all(each["unseeded"] == results[4][0]["unseeded"] for each in results[4])
    assert results[4][0]["unseeded"] != results[2][0]["unseeded"]


def test_a_checkpoint_resumes_on_any_number_of_ranks(results, root):
    resumed = results[4][3]["resume"] + outcomes(1, "pynn_jobs", root / "1", "resume")[0]["resume"]
    assert [each == results[1][0]["save"] for each in resumed] == [True] * 6
