"""What is recorded, and how it comes back."""

import subprocess
import sys

import neo
import numpy as np
import pytest
from pynn_parts import busy_network, sources, trace, trains

import isocortex.pynn as sim


def driven(size=4, **options):
    return sim.Population(size, sim.IF_curr_exp(i_offset=1.5 + 0.5 * np.arange(size)), **options)


@pytest.fixture
def twins():
    """The first records everything from the start."""
    sim.setup()
    whole, other = driven(), driven(label="other")
    whole.record(["spikes", "v"])
    return whole, other


@pytest.mark.parametrize(("start", "period"), [(0, 1), (0, 7), (13, 1), (13, 5)])
def test_sampling_from_any_start_in_runs_of_any_length(twins, start, period):
    whole, other = twins
    sim.run(start / 10)
    other.record(["spikes", "v"], sampling_interval=period / 10)
    for steps in (1, 4, 30, 105):
        sim.run(steps / 10)
        np.testing.assert_array_equal(trace(other), trace(whole)[start::period])
    signal = other.get_data().segments[0].analogsignals[0]
    assert (float(signal.t_start), float(signal.sampling_period)) == (start / 10, period / 10)


def test_cells_added_late_have_nan_before(twins):
    whole, other = twins
    other[2:].record("v")
    sim.run(5)
    other[:3].record("v")
    sim.run(5)
    expected = trace(whole)
    expected[:50, :2] = np.nan
    np.testing.assert_array_equal(trace(other), expected)


@pytest.mark.parametrize("period", [1, 3])
def test_cleared_pieces_add_up(twins, period):
    whole, other = twins
    other.record(["spikes", "v"], sampling_interval=period / 10)
    found = [[] for _ in range(4)]
    for first in range(0, 400, 100):
        sim.run(10)
        (segment,) = other.get_data(clear=True).segments
        np.testing.assert_array_equal(segment.analogsignals[0].magnitude, trace(whole)[first::period])
        for times, train in zip(found, segment.spiketrains, strict=True):
            times += train.magnitude.tolist()
    assert found == trains(whole)


def test_each_reset_begins_a_segment_that_views_can_filter(twins):
    whole, _ = twins
    for trial in range(2):
        sim.run(20)
        sim.reset({"trial": trial})
    sim.run(20)
    block = whole[1::2].get_data()
    assert [segment.annotations.get("trial") for segment in block.segments] == [0, 1, None]
    for segment in block.segments:
        np.testing.assert_array_equal(segment.analogsignals[0].magnitude, trace(whole)[:, 1::2])
        assert [train.magnitude.tolist() for train in segment.spiketrains] == trains(whole)[1::2]
        assert [train.annotations["source_index"] for train in segment.spiketrains] == [1, 3]


def test_an_assembly_gives_all_its_cells_in_every_segment(twins, tmp_path):
    whole, other = twins
    both = whole + other[1:]
    both.record(["spikes", "v"], to_file=str(tmp_path / "both.pkl"))
    sim.run(20)
    sim.reset()
    sim.run(20)
    sim.end()
    for block in (both.get_data(), both.get_data(), neo.io.PickleIO(str(tmp_path / "both.pkl")).read_block()):
        assert len(block.segments) == 2
        for segment in block.segments:
            assert [train.magnitude.tolist() for train in segment.spiketrains] == trains(whole) + trains(other)
            np.testing.assert_array_equal(segment.analogsignals[0].magnitude, np.hstack([trace(whole), trace(other)]))
    assert list(both.get_spike_counts().values()) == list(map(len, trains(whole) + trains(other)))


def test_get_spikes_agrees_with_neo(twins):
    whole, _ = twins
    sim.run(50)
    cells, times = whole[::-2].get_spikes()
    assert [times[cells == index].tolist() for index in range(2)] == trains(whole)[::-2]
    everything = whole.get_spikes()[1]
    assert whole.get_spikes(after=everything[3])[1].tolist() == everything[everything > everything[3]].tolist()
    whole.get_spikes(clear=True)
    assert not len(whole.get_spikes()[0])


def test_recording_can_stop_and_data_outlives_setup(twins):
    whole, _ = twins
    sim.run(20)
    whole.record(None)
    whole.record("v")
    sim.run(1)
    sim.setup()
    (segment,) = whole.get_data().segments
    assert (len(segment.spiketrains), segment.analogsignals[0].shape) == (0, (11, 4))


def test_a_pickled_file_opens_without_this_package(twins, tmp_path):
    whole, _ = twins
    sim.run(20)
    whole.write_data(tmp_path / "data.pkl")
    code = (
        "import neo, sys; sys.modules['isocortex'] = sys.modules['pyNN'] = None\n"
        "print([t.magnitude.tolist() for t in neo.io.PickleIO('data.pkl').read_block().segments[0].spiketrains])"
    )
    result = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert result.stdout.strip() == str(trains(whole))


def test_streamed_files_hold_what_memory_would(tmp_path):
    found = []
    for folder in (None, tmp_path):
        cells = busy_network(record_to=folder)["cells"]
        sim.run(30)
        sim.reset()
        sim.run(20)
        sim.run(20)
        found.append([(trains(cells, segment), trace(cells, "v", segment).tolist()) for segment in (0, 1)])
    assert found[0] == found[1]
    assert {path.name for path in tmp_path.iterdir()} == {
        f"cells-{name}{number}.npy" for name in ("v", "spikes") for number in ("", ".2")
    }
    np.testing.assert_array_equal(np.load(tmp_path / "cells-v.2.npy"), trace(cells)[:-1])
    np.testing.assert_array_equal(np.load(tmp_path / "cells-spikes.2.npy").T, cells.get_spikes()[::-1])


def test_callbacks_are_called_when_they_ask():
    sim.setup()
    given, heard = sources([[3.0]]), []
    given.record("spikes")
    sim.run(10, callbacks=[lambda t: heard.append((t, len(given.get_spikes()[0]))) or t + 2.5])
    assert heard == [(0.0, 0), (2.5, 0), (5.0, 1), (7.5, 1), (10.0, 1)]


def test_cells_recorded_one_by_one_share_a_file(tmp_path):
    sim.setup(record_to=tmp_path)
    cells = driven(label="cells")
    for index in (3, 0, 3, 1):
        cells[index : index + 1].record("v")
    sim.run(1)
    assert np.load(tmp_path / "cells-v.npy").shape == (10, 3)


def test_trains_are_as_neo_would_make_them(twins):
    whole, _ = twins
    sim.run(50)
    (segment,) = (whole[:1] + whole[2:]).get_data(clear=True).segments
    first, *others = segment.spiketrains
    made = neo.SpikeTrain(first.magnitude, t_stop=50.0, units="ms")
    for name in vars(made).keys() - {"annotations", "segment"}:
        assert getattr(first, name) == getattr(made, name), name
    assert first.segment is segment
    first.t_stop += first.t_stop
    first.array_annotate(order=np.arange(len(first)))
    assert [(len(t) > 0, float(t.t_stop), len(t.array_annotations)) for t in others] == [(True, 50.0, 0)] * 2
