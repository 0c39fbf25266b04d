"""The anomaly detector on the Numenta Anomaly Benchmark."""

import json
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from isocortex.errors import FileError
from isocortex.files.datasets import local_copy
from isocortex.files.series import Series
from isocortex.files.tables import Table
from isocortex.htm import Detector
from isocortex.reproduce.findings import Finding, resampled
from isocortex.reproduce.htm.nab_score import gain_at, normalised, stakes_of
from isocortex.reproduce.plots import OTHER, OURS
from isocortex.reproduce.study import Study, Trial
from isocortex.reproduce.version import version

PUBLISHED = {"htm.core": 63.1, "Numenta": 70.5, "ARTime": 74.9}


def nab_windows() -> tuple[Path, dict[str, list]]:
    """The folder of series, and each one's windows, in order of name."""
    if not (labels := local_copy("nab/labels", "combined_windows.json")):
        raise FileError("Clone https://github.com/numenta/NAB as nab in the folder that ISOCORTEX_DATA names.")
    return labels.parent.parent / "data", dict(sorted(json.loads(labels.read_bytes()).items()))


def read_series(path: Path) -> tuple[np.ndarray, np.ndarray]:
    with Table(path) as table:
        ((_, times, (values,)),) = Series(table)
    return np.asarray(times), values


def nab(study: Study) -> Finding:
    """NAB's standard profile, at the detector's own alarms. Every third file by name was set aside from tuning."""
    folder, windows = nab_windows()

    def run(number: int, _: np.random.Generator) -> Trial:
        name = list(windows)[number % len(windows)]
        times, values = read_series(folder / name)
        stakes = stakes_of(
            len(values), [[int((times == np.datetime64(end)).argmax()) for end in ends] for ends in windows[name]]
        )
        scores, plain = (Detector(memories).run(values, times).scores for memories in (True, False))
        gains = [gain_at(stakes, scores, 0.5), *(gain_at(stakes, plain, level) for level in np.linspace(0.01, 0.5, 50))]
        return {"file": name, "gains": gains, "windows": stakes.window_count}

    done = study.trials("htm-nab", len(windows), version("htm"), run)[: len(windows)]
    table, aside = np.array([[*trial["gains"], trial["windows"]] for trial in done]), np.arange(len(done)) % 3 == 2

    def score(rows: np.ndarray, column: int = 0) -> float:
        return normalised(rows[:, column].sum(), rows[:, -1].sum())

    ours = {"All files": score(table), "Files tuned on": score(table[~aside]), "Files set aside": score(table[aside])}
    ours["Out-of-range rule alone, at its best threshold"] = max(score(table, column) for column in range(1, 51))

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        for scores, colour, label in ((ours, OURS, "Ours"), (PUBLISHED, OTHER, "Published")):
            axes.bar_label(axes.barh(list(scores), list(scores.values()), color=colour, label=label), fmt="%.1f")
        axes.set(xlabel="Standard score", xlim=(0, 100))
        axes.invert_yaxis()
        axes.legend()

    note = " ".join(f"{name}: {value:.1f}." for name, value in list(ours.items())[1:])
    return Finding("standard score", PUBLISHED["Numenta"], PUBLISHED["Numenta"], resampled(score, table), draw, note)
