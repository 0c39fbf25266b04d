"""The file in `formats/` is in the format that its name gives. It must always open: never remake it."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from pynn_parts import busy_network, counters, outcome, sources, stdp, trace, trains

import isocortex.pynn as sim
from isocortex.errors import FileError, StateError

HERE = Path(__file__).parent


@pytest.fixture
def path(tmp_path):
    return tmp_path / "saved.npz"


def change(network):
    network["cells"][5:].set(tau_m=15.0)
    network["noise"].set(rate=3000.0)
    network["given"].set(spike_times=[[31.0], [33.0, 40.0]])
    network["static"].set(weight=0.03, delay=2.0)
    network["plastic"].set(A_plus=0.1)
    network["current"].mean = 0.3
    network["cells"][7:9].record("v")


@pytest.mark.usefixtures("every_thread")
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("changed", [False, True])
def test_a_run_goes_on_bit_for_bit_with_other_threads(path, dtype, changed):
    network = busy_network(100, dtype=dtype, threads=1)
    sim.run(10)
    if changed:
        change(network)
    sim.run(20)
    sim.save_checkpoint(path)
    sim.run(30)
    expected, network = outcome(network), busy_network(100, dtype=dtype, threads=2)
    # The second time, it goes back from a later state.
    for _ in range(2):
        sim.load_checkpoint(path)
        assert sim.get_current_time() == 30
        sim.run(30)
        np.testing.assert_equal(outcome(network), expected)


def test_a_new_process_goes_on_from_a_later_segment(path):
    network = busy_network(rng_seed=7)
    sim.run(5)
    sim.reset()
    sim.run(30)
    sim.save_checkpoint(path)
    sim.run(30)
    code = "from pynn_parts import *; import sys\nn = busy_network(); sim.load_checkpoint(sys.argv[1]); sim.run(30)\n"
    command = [sys.executable, "-c", code + "print(outcome(n))", path]
    environment = os.environ | {"PYTHONPATH": str(HERE.parent)}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert result.stdout.strip() == str(outcome(network))


def test_recorded_data_can_be_left_out(path):
    cells = busy_network()["cells"]
    sim.run(30)
    sim.save_checkpoint(path, recorded_data=False)
    sim.run(30)
    later = busy_network()["cells"]
    sim.load_checkpoint(path)
    sim.run(30)
    np.testing.assert_array_equal(trace(later), trace(cells)[300:])
    assert trains(later) == [[t for t in times if t > 30] for times in trains(cells)]


def test_initial_values_are_saved_for_a_later_reset(path):
    cells = busy_network()["cells"]
    sim.run(1)
    cells.initialize(v=-61.0)
    sim.save_checkpoint(path)
    cells = busy_network()["cells"]
    sim.load_checkpoint(path)
    sim.reset()
    sim.run(1)
    assert trace(cells)[0].tolist() == [-61.0] * 3


def test_spikes_on_their_old_way_cannot_be_saved(path):
    network = busy_network()
    sim.run(10)
    network["static"].set(delay=1.0)
    for _ in range(2):
        with pytest.raises(StateError, match="still on their way"):
            sim.save_checkpoint(path)
        sim.run(2)


@pytest.mark.parametrize(
    "other",
    [
        lambda: busy_network(41),
        lambda: busy_network(timestep=0.05),
        lambda: busy_network(dtype="float32"),
        lambda: busy_network()["cells"].set(tau_m=19.0),
        lambda: busy_network()["static"].set(weight=0.01),
        lambda: (busy_network(), counters(1)),
        lambda: (busy_network(), sim.DCSource()),
    ],
)
def test_another_network_is_refused(path, other):
    busy_network()
    sim.run(1)
    sim.save_checkpoint(path)
    other()
    with pytest.raises(FileError, match=r"saved\.npz"):
        sim.load_checkpoint(path)
    assert sim.get_current_time() == 0


def test_damaged_and_foreign_files_are_refused(path):
    busy_network()
    sim.save_checkpoint(path)
    whole, nengo = path.read_bytes(), (HERE.parent / "nengo" / "formats" / "checkpoint-1.npz").read_bytes()
    for contents in (b"", b"text", whole[: len(whole) // 2], whole[:-9], nengo):
        path.write_bytes(contents)
        with pytest.raises(FileError, match=r"saved\.npz"):
            sim.load_checkpoint(path)


def released_network():
    """Draws no random numbers, whose sequence may change between releases."""
    sim.setup(dtype="float64")
    given = sources([[2.0, 19.0, 25.0], [8.0]])
    cells = sim.Population(3, sim.IF_cond_exp(i_offset=[2.0, 2.5, 3.0]))
    sim.Projection(given, cells, sim.AllToAllConnector(), sim.StaticSynapse(weight=0.02, delay="2 + d"))
    sim.Projection(cells, cells, sim.AllToAllConnector(), stdp(weight=0.01, delay=1.5))
    cells.inject(sim.ACSource(amplitude=0.2, frequency=50.0))
    cells.record(["spikes", "v"], sampling_interval=1.0)
    return cells


def test_checkpoint_format_1():
    expected = released_network()
    sim.run(40)
    cells = released_network()
    sim.load_checkpoint(HERE / "formats" / "checkpoint-1.npz")
    sim.run(20)
    assert trains(cells) == trains(expected)
    np.testing.assert_allclose(trace(cells), trace(expected), atol=1e-3)
