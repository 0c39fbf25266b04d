"""A figure of every stage of a visual model."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from isocortex.files.atomic import replacing
from isocortex.report.stages import Stage

MOST_COLUMNS, PANEL_INCHES = 4, 3.2
# A thinner picture is stretched to this, so that it can be seen.
THINNEST = 1 / 8
# Smaller values are rounding errors, which must not fill the scale.
NOTHING = 1e-5


def draw_stages(path: Path, title: str, stages: Sequence[Stage]) -> None:
    rows = math.ceil(len(stages) / MOST_COLUMNS)
    columns, (height, width) = math.ceil(len(stages) / rows), _picture(stages[0]).shape[:2]
    tall = PANEL_INCHES * float(np.clip(height / width, 0.4, 1.5)) + 0.5
    figure = Figure(figsize=((PANEL_INCHES + 0.7) * columns, tall * rows + 0.4), layout="constrained")
    figure.suptitle(title.encode(errors="replace").decode(), parse_math=False)
    for place, stage in enumerate(stages, 1):
        axes, picture = figure.add_subplot(rows, columns, place), _picture(stage)
        proportion = picture.shape[0] / picture.shape[1]
        aspect = float(np.clip(proportion, THINNEST, 1 / THINNEST)) / proportion
        shown = axes.imshow(picture, aspect=aspect, **(_colours(stage, picture) if picture.ndim == 2 else {}))
        axes.set_title(stage.title.encode(errors="replace").decode(), fontsize=10, parse_math=False, wrap=True)
        # What shows through a NaN must not pass for a value, as white would for a disparity of zero.
        axes.set(xticks=[], yticks=[], facecolor="white" if stage.scale == "angle" else "darkseagreen")
        if picture.ndim == 2 and stage.scale != "grey":
            bar = figure.colorbar(shown, cax=axes.inset_axes((1.03, 0, 0.04, 1)), label=stage.unit)
            bar.ax.tick_params(labelsize=8)
    with replacing(path) as file:
        figure.savefig(file, format="png", dpi=110)


def _picture(stage: Stage) -> np.ndarray:
    return stage.values if stage.picture is None else stage.picture


def _colours(stage: Stage, picture: np.ndarray) -> dict[str, Any]:
    largest = float(np.abs(picture[np.isfinite(picture)].astype(float)).max(initial=0))
    largest = largest if largest > NOTHING else 1.0
    name, low, high = {
        "grey": ("gray", 0, 1),
        "positive": ("magma", 0, largest),
        "signed": ("RdBu_r", -largest, largest),
        "angle": ("hsv", 0, 180),
    }[stage.scale]
    return {"cmap": name, "vmin": low, "vmax": high}
