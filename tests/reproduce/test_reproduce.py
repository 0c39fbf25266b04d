import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from isocortex.errors import OptionError
from isocortex.reproduce.catalogue import experiments
from isocortex.reproduce.findings import proportion, resampled
from isocortex.reproduce.study import Study


def test_an_interrupted_study_goes_on_with_the_same_trials(tmp_path):
    ran = []

    def run(number, rng, fail_at=None):
        if number == fail_at:
            raise KeyboardInterrupt
        ran.append(number)
        return {"drawn": rng.random()}

    whole = Study(tmp_path / "whole").trials("test", 6, "v1", run)
    ran.clear()
    study = Study(tmp_path / "broken")
    with pytest.raises(KeyboardInterrupt):
        study.trials("test", 6, "v1", lambda number, rng: run(number, rng, fail_at=4))
    next(study.folder.rglob("1.json")).write_text('{"dra')
    assert study.trials("test", 6, "v1", run) == whole
    assert ran == [0, 1, 2, 3, 1, 4, 5]
    study.trials("test", 2, "v2", run)
    assert ran[7:] == [0, 1]
    assert Study(tmp_path, seed=1).trials("test", 6, "v1", run) != whole


def test_intervals_match_their_formulas():
    assert proportion([True] * 8 + [False] * 2).interval == pytest.approx((0.4902, 0.9433), abs=1e-4)
    values = np.random.default_rng(0).normal(size=400)
    assert resampled(np.mean, values).interval == pytest.approx(values.mean() + np.array([-0.098, 0.098]), abs=0.01)
    assert resampled(np.mean, [1.0]).interval is None


def test_names_choose_experiments():
    assert list(experiments(["Spaun-Recall"])) == ["spaun-recall"]
    assert experiments(["spaun"]).keys() >= {"spaun-recall", "spaun-bandit"}
    with pytest.raises(OptionError, match="Did you mean spaun-recall"):
        experiments(["spaun-recal"])


def test_the_command_reports_and_plots_every_spaun_experiment(tmp_path, shared_data, monkeypatch):
    monkeypatch.setenv("ISOCORTEX_DATA", str(shared_data))
    line = [sys.executable, "-m", "isocortex", "reproduce", "spaun", "--size=small", "--trials=1", "--threads=1"]
    line += ["--json", f"--output={tmp_path}"]
    first = subprocess.run(line, capture_output=True, text=True, check=True).stdout
    found = {each["name"]: each for each in json.loads(first)}
    assert found.keys() == experiments(["spaun"]).keys()
    for each in found.values():
        assert each["met"] == (each["measured"] >= each["target"]) and "published" in each
        assert np.ptp(np.asarray(Image.open(each["plot"])))
    assert all(found[f"spaun-{name}"]["met"] for name in ("vision", "recall", "bandit", "adaptation", "copy"))
    written = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.json")}
    assert subprocess.run(line, capture_output=True, text=True, check=True).stdout == first
    assert written == {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.json")}
