"""A plot of series with their anomaly scores and alarms."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.dates import ConciseDateFormatter
from matplotlib.figure import Figure

from isocortex.files.atomic import replacing

MOST_SERIES = 8
LINE, ALARM = "#3b6fb6", "#b3261e"


def plot_anomalies(
    path: Path, names: Sequence[str], places: np.ndarray, values: np.ndarray, scores: np.ndarray
) -> None:
    """`values` and `scores` have a row for each name. Of many, those with the most alarms are drawn."""
    shown = np.sort(np.argsort(-(scores >= 0.5).sum(axis=1), kind="stable")[:MOST_SERIES])
    figure = Figure(figsize=(11, 2 + 2 * len(shown)), layout="constrained")
    *panels, bottom = figure.subplots(len(shown) + 1, sharex=True, height_ratios=[3] * len(shown) + [2])
    for axes, row in zip(panels, shown, strict=True):
        alarms = scores[row] >= 0.5
        axes.plot(places, values[row], color=LINE, linewidth=0.7)
        axes.plot(places[alarms], values[row, alarms], "o", color=ALARM, fillstyle="none", markersize=9, label="alarm")
        axes.set_ylabel(names[row][:30].encode(errors="replace").decode(), parse_math=False)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper right")
    bottom.plot(places, scores.max(axis=0), color="#1b2433", linewidth=0.7)
    bottom.axhline(0.5, color=ALARM, linewidth=0.7, linestyle=":")
    bottom.set(ylim=(0, 1), ylabel="anomaly score", xlabel="" if places.dtype.kind == "M" else "row")
    if places.dtype.kind == "M":
        bottom.xaxis.set_major_formatter(ConciseDateFormatter(bottom.xaxis.get_major_locator()))
    with replacing(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=130)
