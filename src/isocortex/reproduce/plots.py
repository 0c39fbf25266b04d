"""Plots that experiments share."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from isocortex.files.atomic import replacing
from isocortex.reproduce.findings import Finding, proportion

OURS, OTHER = "#3b6fb6", "#b3261e"


def save_plot(path: Path, name: str, finding: Finding) -> None:
    figure = Figure(figsize=(8, 4.5), layout="constrained")
    finding.draw(figure)
    figure.suptitle(f"{name}: {finding.measure}, {finding.ours.value:.3g} (target {finding.target:g})", wrap=True)
    with replacing(path) as file:
        figure.savefig(file, format="png", dpi=120)


def accuracy_by(kind: str, outcomes: Iterable[tuple[Any, bool]]) -> Callable[[Figure], None]:
    """Bars of the share correct in each group, with 95% intervals."""
    groups = defaultdict(list)
    for group, correct in outcomes:
        groups[group].append(correct)

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        for group in sorted(groups):
            value, interval, trials = proportion(groups[group])
            low, high = interval or (value, value)
            errors = [[max(value - low, 0)], [max(high - value, 0)]]
            axes.bar(f"{group}\nn = {trials}", value, yerr=errors, color=OURS, capsize=3)
        axes.set(xlabel=kind, ylabel="Share correct", ylim=(0, 1.03))

    return draw
