"""A run as one HTML file that plays it back, with no network."""

import os
from typing import Any

import numpy as np

from isocortex.models.spaun import arm
from isocortex.models.spaun.anatomy import AREAS
from isocortex.models.spaun.observations import DT, FRAME, MEMORIES, Result, Spikes
from isocortex.models.spaun.session import SHOWN
from isocortex.report.player import packed, write_player

RASTER_ROWS = 16
STEPS_PER_FRAME, STEPS_PER_POINT = round(FRAME / DT), 5


def write_replay(path: str | os.PathLike[str], result: Result) -> None:
    write_player(path, __name__, result.task, _contents(result))


def _leader(rows: np.ndarray) -> dict[str, str]:
    """Along the last axis: which is the strongest, and its strength in hundredths."""
    return {"which": packed(rows.argmax(axis=-1)), "strength": packed((100 * rows.max(axis=-1)).clip(0, 255))}


def _area(name: str, spikes: Spikes, steps: int) -> dict[str, Any]:
    fired, frames = np.rint(spikes.times / DT).astype(int) - 1, -(-steps // STEPS_PER_FRAME)
    rates = np.bincount(fired // STEPS_PER_FRAME, minlength=frames) / (spikes.recorded * FRAME)
    # The rows are spread over the neurons that fire at some time.
    active, ranks = np.unique(spikes.neurons, return_inverse=True)
    rows, skipped = np.divmod(ranks, max(1, len(active) // RASTER_ROWS))
    shown, raster = (skipped == 0) & (rows < RASTER_ROWS), np.zeros((steps, RASTER_ROWS), bool)
    raster[fired[shown], rows[shown]] = True
    spiking = {"rates": packed(rates.clip(max=255)), "raster": packed(np.packbits(raster, bitorder="little"))}
    return {"name": name, "job": AREAS[name], **spiking}


def _contents(result: Result) -> dict[str, Any]:
    pictures: dict[str, int] = {}
    sights = [
        {
            "start": sight.start,
            "name": sight.name,
            "picture": pictures.setdefault(packed(255 * sight.pixels), len(pictures)),
        }
        for sight in result.sights
    ]
    strokes = [
        {"start": stroke.start, "mark": stroke.mark, "points": stroke.points[::STEPS_PER_POINT].round(3).tolist()}
        for reply in result.replies
        for stroke in reply
    ]
    return {
        "seconds": result.simulated_s,
        "neurons": result.neurons,
        "timing": {"step": DT, "frame": FRAME, "point": STEPS_PER_POINT * DT, "shown": SHOWN * DT},
        "sights": sights,
        "pictures": list(pictures),
        "areas": [_area(name, spikes, len(result.joints)) for name, spikes in result.spikes.items()],
        "rasterRows": RASTER_ROWS,
        "memories": [{"name": name, **_leader(result.readouts[name])} for name in MEMORIES],
        "facts": [
            {"name": name, "names": names, **_leader(result.readouts[name])} for name, names in result.names.items()
        ],
        "arm": {"lengths": arm.LENGTHS, "centre": arm.CENTRE, "halfHeight": arm.HALF_HEIGHT},
        "joints": result.joints[::STEPS_PER_POINT].round(4).tolist(),
        "strokes": strokes,
    }
