"""Input that could give a wrong result or lose data without a word."""

import subprocess
import sys

import numpy as np
import pytest

from isocortex import events as ev
from isocortex.errors import EventError, FileError, OptionError


def test_a_weight_of_zero_is_no_synapse():
    network = ev.Network((3, 1))
    neurons = network.convolve(network.input, [[1.0]], refractory=100, signed=False)
    network.inhibit(neurons, 0.0)
    network.record(neurons)
    assert network.run(ev.make_events([0, 10, 500], [0, 0, 1], 0), until=1000)[neurons]["t"].tolist() == [0, 500]


def test_an_event_leaves_neurons_beyond_its_kernel_alone():
    def spikes(x):
        network = ev.Network((40, 1))
        neurons = network.convolve(network.input, [[1.0]], threshold=0.3, reset="subtract", refractory=100)
        network.record(neurons)
        network.run(ev.make_events([0, 10], [5, x], 0))
        network.links[-1].gain = 0.8
        return len(network.run(ev.make_events(500, 5, 0, 0))[neurons])

    assert spikes(0) == spikes(39) == 0


def test_a_refused_batch_leaves_the_clock_alone():
    network = ev.Network((4, 4))
    network.record(network.convolve(network.input, [[1.0]]))
    network.run(ev.make_events(900, 0, 0))
    with pytest.raises(EventError):
        network.run_each([ev.make_events(1, 9, 9)])
    assert network.time == 900


def test_a_vector_off_the_sensor_is_refused(tmp_path):
    def read(vector):
        words = np.array([0x8001, 0x600A, 0x0001, 0x303C, vector], "<u2")
        (tmp_path / "a.raw").write_bytes(b"% evt 3.0\n% geometry 64x64\n% end\n" + words.tobytes())
        return ev.read(tmp_path / "a.raw")

    assert read(0x400F)["x"].tolist() == [60, 61, 62, 63]
    with pytest.raises(FileError, match="off the sensor"):
        read(0x401F)


def test_columns_keep_their_camera_and_their_order(tmp_path):
    np.savez(tmp_path / "a.npz", t=[1, 2], x=[0, 1], y=[0, 0], p=[1, 1], c=[0, 1])
    assert ev.read(tmp_path / "a.npz")["c"].tolist() == [0, 1]
    (tmp_path / "a.csv").write_text("9,4,1,0\n3,5,0,0\n7,6,1,1\n")
    assert ev.read(tmp_path / "a.csv")["x"].tolist() == [9, 3, 7]


def test_a_network_is_not_saved_as_another(tmp_path):
    model = ev.ConvNet.load("cards")
    model.neurons[0].signed = False
    with pytest.raises(OptionError, match="cannot be saved"):
        model.save(tmp_path / "a.npz")


def test_receive_replaces_no_recording(tmp_path):
    (path := tmp_path / "live.aedat4").write_bytes(b"earlier")
    line = [sys.executable, "-m", "isocortex", "events", "receive", path, "--port", "0", "--timeout", "0.1"]
    assert "exists" in subprocess.run(line, capture_output=True, text=True).stderr
    assert path.read_bytes() == b"earlier"
