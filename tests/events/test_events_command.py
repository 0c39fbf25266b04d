import json

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from isocortex import events as ev
from isocortex.cli import app
from isocortex.errors import FileError, OptionError
from isocortex.events import stimuli


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *words: json.loads(
        CliRunner().invoke(app, [*map(str, words), "--json"], catch_exceptions=False).stdout
    )


def colours(path):
    with Image.open(path) as image:
        image.seek(image.n_frames // 2)
        pixels = np.asarray(image.convert("RGB"))[:-45].reshape(-1, 3)
    return pixels[pixels.min(axis=1) < 255]


def test_info_flow_and_convert(run):
    events = stimuli.moving_bar(400, 120, (40, 30)).events
    ev.write("bar.csv", events, (64, 48))
    assert run("events", "convert", "bar.csv", "bar.raw")["events"] == len(events)
    found = run("events", "info", "bar.raw")
    assert [found[key] for key in ("events", "width", "height", "duration_us")] == [
        len(events),
        64,
        48,
        np.ptp(events["t"]),
    ]
    assert run("events", "flow", "bar.raw")["median_speed"] == pytest.approx(400, rel=0.05)
    assert np.array_equal(np.load("bar.flow.npy"), ev.Flow((64, 48)).run(events))
    red, green, blue = np.median(colours("bar.flow.gif"), axis=0)
    assert green > 200 > 50 > max(red, blue)


def test_stereo_from_one_file_or_two(run):
    events = stimuli.passing_bar(height=4).events
    ev.write("both.npy", events)
    for camera, name in enumerate(("left.es", "right.es")):
        ev.write(name, events[events["c"] == camera][["t", "x", "y", "p"]])
    assert run("events", "stereo", "both.npy")["commonest_disparity"] == -10
    assert run("events", "stereo", "left.es", "right.es", "--no-animation")["animation"] is None
    assert np.array_equal(np.load("both.stereo.npy"), np.load("left.stereo.npy"))
    assert colours("both.stereo.gif").max() < 60
    with pytest.raises(OptionError, match="two cameras"):
        run("events", "stereo", "left.es")
    with pytest.raises(OptionError, match="overwrite the input"):
        run("events", "stereo", "both.npy", "--output", "both.npy")


def test_classify(run, samples):
    for name, label in (("aedat2_poker_sp_99.aedat", "spade"), ("nmnist_sample.bin", "4")):
        (found,) = run("events", "classify", samples / "formats" / name, "--output", "votes.npy")
        assert found["label"] == label
        assert (2 * np.load("votes.npy")["p"] - 1).sum() == sum(found["votes"].values())
    assert len(colours("votes.gif"))
    with pytest.raises(FileError, match="off the sensor of 35 x 35"):
        run("events", "classify", samples / "formats" / "dvs.es", "--model", "cards")


def test_reproduce_timing(run, samples):
    found = run("reproduce", "events-flow", "events-sound", "events-stereo", "--trials", "1")
    assert [each["met"] for each in found] == [True] * 3
