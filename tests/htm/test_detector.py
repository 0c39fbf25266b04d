import csv
import io
import json
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from isocortex import htm
from isocortex.reproduce.htm.nab_score import gain_at, stakes_of

COUNT, SPIKE, STUCK = 3000, 1500, slice(2250, 2350)
TIMES = np.datetime64("2024-03-10T00:00:00") + np.arange(COUNT) * np.timedelta64(5, "m")
VALUES = np.round(
    50 + 20 * np.sin(np.arange(COUNT) * 2 * np.pi / 288) + np.random.default_rng(0).normal(0, 0.4, COUNT), 1
)
VALUES[SPIKE], VALUES[STUCK] = 35, VALUES[STUCK.start]
LINES = [f"{time},{value}\n" for time, value in zip(TIMES, VALUES, strict=True)]
COMMAND = [sys.executable, "-m", "isocortex", "anomaly"]


@pytest.fixture(scope="module")
def expected():
    return htm.Detector().run(VALUES, TIMES)


def command(*arguments, text=""):
    return subprocess.run([*COMMAND, *map(str, arguments)], input=text, capture_output=True, text=True)


def scores_in(output):
    return [float(row["anomaly_score"]) for row in csv.DictReader(io.StringIO(output))]


def test_anomalies_within_the_range_are_found_by_the_memories(expected):
    spike, stuck = (alarms := np.flatnonzero(expected.alarms))[alarms > 300]
    assert spike == SPIKE and STUCK.start < stuck <= STUCK.stop
    assert not htm.Detector(memories=False).run(VALUES, TIMES).alarms[300:].any()


@pytest.mark.parametrize(("unit", "offset"), [(1.8, 32), (1e-9, 0), (1e12, -5e15), (1, 1e7)])
def test_unit_and_offset_do_not_matter(expected, unit, offset):
    assert np.allclose(htm.Detector().run(unit * VALUES + offset, TIMES).scores, expected.scores, atol=2e-6)


def test_nothing_looks_ahead_and_saving_changes_nothing(monkeypatch, tmp_path):
    for module in ("timescale", "detector"):
        monkeypatch.setattr(f"isocortex.htm.{module}.HISTORY", 512)
    values = np.where(np.arange(COUNT) % 700 > 660, np.nan, VALUES)
    whole, detector, scores = htm.Detector().run(values, TIMES), htm.Detector(), []
    for part in np.split(np.arange(COUNT), [*range(40), 333, 670, 690, *range(1490, 1510), 2222]):
        scores += detector.run(values[part], TIMES[part]).scores.tolist()
        if len(part) > 1:
            detector.save(tmp_path / "detector.npz")
            detector = htm.load(tmp_path / "detector.npz")
    assert scores == whole.scores.tolist()


def test_a_gap_is_no_anomaly_and_a_flat_line_hides_none():
    kept = np.r_[:1000, 1130:1450]
    assert not htm.Detector().run(VALUES[kept], TIMES[kept]).alarms[300:].any()
    assert np.flatnonzero(htm.Detector().run([7.0] * 900 + [7.1]).alarms).tolist() == [900]


def test_the_first_saved_format_opens():
    """It has seen the first 400 values. Never remake it."""
    monitor = htm.load(Path(__file__).parent / "formats" / "htm-model-1.npz")
    assert monitor.run(VALUES[None, 400:], TIMES[400:]).alarms[0, SPIKE - 400]


def test_nabs_score_by_hand():
    stakes, scores = stakes_of(1000, [(500, 599)]), np.zeros(1000)
    scores[[100, 300, 550, 560, 649]] = 1
    sigmoid = lambda place: 2 / (1 + np.exp(5 * place)) - 1  # noqa: E731
    assert gain_at(stakes, scores, 1) == pytest.approx(
        -0.11 + 1 + sigmoid(-0.5) / sigmoid(-1) + 0.11 * sigmoid(50 / 99)
    )


def test_the_command_resumes_and_plots(expected, tmp_path):
    (tmp_path / "first.csv").write_text("".join(["When,Load\n", *LINES[:1400]]))
    state = "--state", tmp_path / "state.npz"
    first = command(tmp_path / "first.csv", *state).stdout
    second = command(*state, "--plot", tmp_path / "plot.png", text="".join(["when,load\n", *LINES[1400:]])).stdout
    assert first.startswith("When,Load,anomaly_score,alarm\n" + LINES[0].strip())
    assert scores_in(first) + scores_in(second) == expected.scores.tolist()
    assert np.ptp(np.asarray(Image.open(tmp_path / "plot.png")))
    saved, again = state[1].read_bytes(), command(tmp_path / "first.csv", *state)
    assert again.returncode and "Give only new rows" in again.stderr and state[1].read_bytes() == saved


def test_several_columns_are_each_watched_and_text_stays_text(expected):
    rows = [f"{line.strip()},{index},=SUM(A1),{'' if index % 9 else -3}\n" for index, line in enumerate(LINES)]
    text = "".join(["time,a,id,note,b\n", *rows])
    output = command(text=text).stdout
    assert scores_in(output) == expected.scores.tolist() and output.splitlines()[1].endswith(
        ",0,'=SUM(A1),-3,0.000000,0"
    )
    assert not any(
        json.loads(line)["alarm"] for line in command("--value", "B", "--json", text=text).stdout.splitlines()
    )


def test_a_live_stream_is_answered_row_by_row_and_saved_when_stopped(expected, tmp_path):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "--state", tmp_path / "state"], text=True, bufsize=1, **pipes) as process:
        process.stdin.write("time,value\n" + LINES[0])
        lines = [process.stdout.readline() for _ in range(2)]
        for line in LINES[1:320]:
            process.stdin.write(line)
            lines.append(process.stdout.readline())
        process.send_signal(signal.SIGTERM)
        assert "Traceback" not in process.stderr.read() and process.wait() != -signal.SIGABRT
    rest = command("--state", tmp_path / "state", text="".join(["time,value\n", *LINES[320:]])).stdout
    assert scores_in("".join(lines)) + scores_in(rest) == expected.scores.tolist()
