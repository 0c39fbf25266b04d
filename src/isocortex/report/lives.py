"""A plot of the life that units have left."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from isocortex.files.atomic import replacing
from isocortex.report.anomalies import ALARM, LINE


def draw_fleet(axes: Axes, predicted: np.ndarray, lives: np.ndarray | None) -> None:
    order, places = np.argsort(predicted if lives is None else lives, kind="stable"), np.arange(len(predicted)) + 1
    if lives is not None:
        axes.plot(places, lives[order], color=ALARM, label="true")
    axes.plot(places, predicted[order], ".", color=LINE, label="predicted")
    axes.set(xlabel="Units, from the shortest life", ylabel="Life left", ylim=(0, None))
    axes.legend(loc="upper left")


def plot_lives(
    path: Path, units: Sequence[str], predicted: np.ndarray, lives: np.ndarray | None, courses: Mapping[int, tuple]
) -> None:
    """`courses` gives some units' ages, and the predictions at those."""
    figure = Figure(figsize=(12, 4.5), layout="constrained")
    fleet, urgent = figure.subplots(1, 2)
    draw_fleet(fleet, predicted, lives)
    for at, course in enumerate(courses.values()):
        urgent.plot(*course, "--" if at >= 10 else "-", linewidth=1, marker="o", markevery=[-1], markersize=4)
    labels = [units[unit][:20].encode(errors="replace").decode() for unit in courses]
    for text in urgent.legend(urgent.lines, labels, title="Unit", loc="upper left", bbox_to_anchor=(1, 1)).get_texts():
        text.set_parse_math(False)
    urgent.set(
        title="The units nearest to failure", xlabel="Age", ylabel="Life left, as predicted then", ylim=(0, None)
    )
    with replacing(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=130)
