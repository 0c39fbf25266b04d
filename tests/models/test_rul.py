import contextlib
import csv
import datetime
import io
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from isocortex.cli import app
from isocortex.errors import IsocortexError
from isocortex.files.frames import Frame
from isocortex.models.rul import LifeModel, matching_histories, training_histories, true_lives
from isocortex.models.rul.gaps import Filler
from isocortex.models.rul.model import CLASSICAL, SPIKING
from isocortex.models.rul.trends import local_lines

SAVED = Path(__file__).parent / "formats/life-model-1.npz"


def fleet(seed, units, running=False):
    """Pumps that wear exponentially, at two speeds and of two makes. Gives their rows and the lives left."""
    rng, rows, lives = np.random.default_rng(seed), [], []
    for unit in range(1, units + 1):
        life, left, make = rng.integers(80, 130), rng.integers(3, 45) * running, ["Acme", "Zeta"][unit % 2]
        lives.append(left)
        for cycle in range(1, life - left + 1):
            wear, fast = np.exp(4 * (cycle / life - 1)), rng.integers(2)
            heat, shake, flow = rng.normal(0, 0.05, 3) + wear
            readings = {"heat": 60 + 40 * fast + 5 * heat + 3 * (unit % 2), "shake": (1 + fast) * (10 + shake)}
            readings |= {"flow": 20 + 30 * fast - 2 * flow, "speed": 900 + 900 * fast}
            rows.append({"Pump ID": f"P{unit}", "cycle": cycle, "make": make, "volts": 230} | readings)
    return rows, np.array(lives)


TRAIN, (TEST, LIVES) = fleet(0, 24)[0], fleet(1, 11, True)


def changed(rows, *dropped, **columns):
    rows = [row | {name: make(row) for name, make in columns.items()} for row in rows]
    return [{name: cell for name, cell in row.items() if name not in dropped} for row in rows]


@pytest.fixture
def written(tmp_path):
    def write(name, rows):
        with (tmp_path / name).open("w", newline="") as file:
            csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
        return tmp_path / name

    return write


@pytest.fixture
def command(written, monkeypatch):
    monkeypatch.setitem(CLASSICAL, "layers", 48)

    def run(train, test, *options):
        paths = [train if isinstance(train, Path) else written("train.csv", train), written("test.csv", test)]
        return CliRunner().invoke(app, ["rul", *map(str, [*paths, *options])], catch_exceptions=False)

    return run


def lives_in(done):
    header, *rows = csv.reader(io.StringIO(done.stdout))
    assert header == ["unit", "rul"] and [unit for unit, _ in rows] == [f"P{unit}" for unit in range(1, 12)]
    return np.array([float(life) for _, life in rows])


def error_of(done):
    return np.sqrt(np.mean((lives_in(done) - LIVES) ** 2))


def test_a_users_table_is_predicted_plotted_and_saved(command, written, tmp_path):
    truth = written("truth.csv", [{"unit": f"P{at + 1}", "life": life} for at, life in enumerate(LIVES)][::-1])
    done = command(TRAIN, TEST, "--plot", tmp_path / "a.png", "--save", tmp_path / "a.npz", "--truth", truth)
    assert error_of(done) < 3 and f"RMSE {error_of(done):.1f}"[:6] in done.stderr
    assert "up to 62.5. Used 4 sensors, 'make' in 2 operating regimes" in done.stderr
    assert np.ptp(np.asarray(Image.open(tmp_path / "a.png")))
    assert command(tmp_path / "a.npz", TEST).stdout == done.stdout
    assert [each["rul"] for each in json.loads(command(tmp_path / "a.npz", TEST, "--json").stdout)] == [*lives_in(done)]
    assert error_of(command(SAVED, TEST)) < 4


def test_the_spiking_cmac_predicts_and_is_saved(command, tmp_path, monkeypatch):
    monkeypatch.setitem(SPIKING, "trend", SPIKING["trend"] | {"layers": 16, "max_trials": 1000})
    done = command(TRAIN, TEST, "--spiking", "--save", tmp_path / "a.npz")
    assert error_of(done) < 3
    assert command(tmp_path / "a.npz", TEST).stdout == done.stdout


def test_order_case_and_columns_that_give_the_answer_away_change_nothing(command):
    ends, numbers = {row["Pump ID"]: row["cycle"] for row in TRAIN}, iter(range(10**6))
    leaky = changed(TRAIN, row=lambda _: next(numbers), last=lambda row: ends[row["Pump ID"]])
    leaky = changed(leaky, RUL=lambda row: row["last"] - row["cycle"], left=lambda row: row["last"] - row["cycle"])
    test = [{name.upper(): row[name] for name in reversed(row)} for row in changed(TEST[::-1], "volts")]
    assert command(leaky[::-1], test).stdout == command(TRAIN, TEST).stdout


def test_a_column_of_lives_lets_units_stop_before_they_fail(command):
    rows, left = fleet(2, 40, True)
    ends = {row["Pump ID"]: row["cycle"] + left[int(row["Pump ID"][1:]) - 1] for row in rows}
    rows = changed(rows, RUL=lambda row: ends[row["Pump ID"]] - row["cycle"])
    assert error_of(command(rows, TEST)) < 0.5 * error_of(command(rows, TEST, "--ignore", "rul"))


def test_gaps_sentinels_dates_and_other_clocks_are_borne(command):
    rng = np.random.default_rng(0)
    holes = {name: lambda row, name=name: "" if rng.random() < 0.15 else row[name] for name in ("heat", "flow", "make")}
    assert error_of(command(changed(TRAIN, **holes), changed(TEST, **holes))) < 3.5
    assert error_of(command([TRAIN[0] | {"heat": -9999}, *TRAIN[1:]], TEST)) < 3
    assert error_of(command(changed(TRAIN, "cycle"), changed(TEST, "cycle"))) < 3
    day = {
        "when": lambda row: datetime.date(2020, 1, 1) + datetime.timedelta(row["cycle"] + 7 * int(row["Pump ID"][1:]))
    }
    assert error_of(command(changed(TRAIN, "cycle", **day), changed(TEST, "cycle", **day))) < 3
    with pytest.raises(IsocortexError, match="begins late in life"):
        command(changed(TRAIN, "cycle", **day), changed([row for row in TEST if row["cycle"] > 70], "cycle", **day))
    hours = {"hours": lambda row: 32 * row["cycle"]}
    done = command(changed(TRAIN, "cycle", **hours), changed(TEST, "cycle", **hours))
    assert lives_in(done) / 32 == pytest.approx(lives_in(command(TRAIN, TEST)), abs=0.03)


@pytest.mark.parametrize(
    ("train", "test", "options", "message"),
    [
        (TRAIN, changed(TEST, "heat"), [], "lacks the column 'heat'"),
        (TRAIN, changed(TEST, make=lambda _: "Other"), [], "line 2: 'Other' in column 'make' was never seen"),
        (TRAIN, changed(TEST, heat=lambda row: 1.8 * row["heat"] + 32), [], "in column 'heat' are far outside"),
        (TRAIN, changed(TEST, flow=lambda _: ""), [], "'flow' of .* is empty"),
        (TRAIN, [*TEST, TEST[0]], [], "same time in column 'cycle' as on line 2"),
        (TRAIN, [*TEST[:5], TEST[5] | {"flow": "leak"}], [], "line 7: 'leak' in column 'flow' is not a number"),
        (TRAIN, [*TEST[:5], TEST[5] | {"Pump ID": ""}], [], "line 7: column 'Pump ID' names no unit"),
        (TRAIN, TEST[40:45], [], "'P1' of .* begins late in life"),
        ([*TRAIN, TRAIN[0] | {"Pump ID": "Total"}], TEST, [], "'Total' is no unit"),
        (TRAIN[:50], TEST, [], "two units or more"),
        (changed(TRAIN, engine=lambda _: 1), TEST, [], "Choose with --unit"),
        (changed(TRAIN, "heat", "shake", "flow", "speed"), TEST, [], "0 sensors"),
        (TRAIN, TEST, ["--cap", "0"], "above 0"),
        (TRAIN, TEST, ["--rule", "hebb"], "stdp or trend"),
        (SAVED, TEST, ["--spiking"], "trained already"),
        (SAVED, TEST, ["--save", SAVED], "would overwrite"),
    ],
)
def test_mistakes_are_named(train, test, options, message, command):
    with pytest.raises(IsocortexError, match=message):
        command(train, test, *options)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_odd_cells_give_finite_lives_or_a_message(written, monkeypatch):
    monkeypatch.setitem(CLASSICAL, "layers", 8)
    rng, predicted = np.random.default_rng(0), 0
    for _ in range(25):
        tables = [changed(TRAIN[:300:12]), changed(TEST[:150:12])]
        rows, name = tables[rng.integers(2)], rng.choice(list(TRAIN[0]))
        cell = rng.choice(["", "0", "-1", "1e300", "-1e30", "1e-300", "x", "2024-01-01"])
        for row in rows[rng.integers(len(rows)) :][: rng.choice([1, 1, 99])]:
            row[name] = cell
        with contextlib.suppress(IsocortexError):
            model = LifeModel.trained(training_histories(Frame(written("train.csv", tables[0]))))
            lives = model.predict(matching_histories(Frame(written("test.csv", tables[1])), model.columns))
            assert np.isfinite(lives).all()
            predicted += 1
    assert predicted > 5


def test_local_lines_are_weighted_least_squares_on_each_units_past():
    rng = np.random.default_rng(0)
    ages, values = np.cumsum(rng.exponential(size=(2, 40)), axis=1).ravel(), rng.normal(size=(80, 2))
    levels, slopes = local_lines(values, ages, np.array([0, 40]), 7.0, 0.5)
    for first, row in (0, 0), (0, 39), (40, 41), (40, 79):
        before = ages[first : row + 1] - ages[row]
        design = np.column_stack([np.ones_like(before), before])
        weighted = design.T * np.exp(before / 7)
        wanted = np.linalg.solve(weighted @ design + np.diag([0, 0.5]), weighted @ values[first : row + 1])
        assert np.array([levels[row], slopes[row]]) == pytest.approx(wanted)


def test_gaps_are_filled_by_regression_on_the_rest_of_the_row():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(500, 4)) @ rng.normal(size=(4, 4))
    holed = np.where([True, False, True, False], np.nan, values)
    wanted = values[:, 1::2] @ np.linalg.lstsq(values[:, 1::2], values[:, ::2])[0]
    assert Filler.of(values)(holed)[:, ::2] == pytest.approx(wanted, abs=1e-3)


def test_c_mapss_is_read_as_it_comes_and_predicted_within_the_target(shared_data):
    train, test, truth = (Frame(shared_data / f"cmapss/{part}_FD001.txt.gz") for part in ("train", "test", "RUL"))
    model = LifeModel.trained(training_histories(train))
    running = matching_histories(test, model.columns)
    assert model.cap == 125
    assert np.sqrt(np.mean((model.predict(running) - true_lives(truth, running.units)) ** 2)) <= 13
