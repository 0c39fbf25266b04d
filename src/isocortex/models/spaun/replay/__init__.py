"""A run as one HTML file that plays it back, with no network."""

import base64
import hashlib
import html
import json
import os
from importlib import resources
from typing import Any

import numpy as np

from isocortex.files.atomic import replacing
from isocortex.models.spaun import arm
from isocortex.models.spaun.anatomy import AREAS
from isocortex.models.spaun.observations import DT, FRAME, MEMORIES, Result, Spikes
from isocortex.models.spaun.session import SHOWN

RASTER_ROWS = 16
STEPS_PER_FRAME, STEPS_PER_POINT = round(FRAME / DT), 5
LONGEST_TITLE = 120


def write_replay(path: str | os.PathLike[str], result: Result) -> None:
    files = resources.files(__name__)
    script, page = ((files / name).read_text(encoding="utf-8") for name in ("replay.js", "replay.html"))
    parts = {
        "title": html.escape(result.task[:LONGEST_TITLE]),
        # Without a "<", nothing in the data can end its element.
        "data": json.dumps(_contents(result), separators=(",", ":")).replace("<", "\\u003c"),
        "script": script,
        "digest": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    }
    # Odd pieces name a part. What they insert is never searched again.
    text = "".join(parts[piece] if index % 2 else piece for index, piece in enumerate(page.split("@@")))
    with replacing(path) as file:
        file.write(text.encode(errors="replace"))


def _packed(values: np.ndarray) -> str:
    return base64.b64encode(np.ascontiguousarray(values, np.uint8).tobytes()).decode()


def _leader(rows: np.ndarray) -> dict[str, str]:
    """Along the last axis: which is the strongest, and its strength in hundredths."""
    return {"which": _packed(rows.argmax(axis=-1)), "strength": _packed((100 * rows.max(axis=-1)).clip(0, 255))}


def _area(name: str, spikes: Spikes, steps: int) -> dict[str, Any]:
    fired, frames = np.rint(spikes.times / DT).astype(int) - 1, -(-steps // STEPS_PER_FRAME)
    rates = np.bincount(fired // STEPS_PER_FRAME, minlength=frames) / (spikes.recorded * FRAME)
    # The rows are spread over the neurons that fire at some time.
    active, ranks = np.unique(spikes.neurons, return_inverse=True)
    rows, skipped = np.divmod(ranks, max(1, len(active) // RASTER_ROWS))
    shown, raster = (skipped == 0) & (rows < RASTER_ROWS), np.zeros((steps, RASTER_ROWS), bool)
    raster[fired[shown], rows[shown]] = True
    packed = {"rates": _packed(rates.clip(max=255)), "raster": _packed(np.packbits(raster, bitorder="little"))}
    return {"name": name, "job": AREAS[name], **packed}


def _contents(result: Result) -> dict[str, Any]:
    pictures: dict[str, int] = {}
    sights = [
        {
            "start": sight.start,
            "name": sight.name,
            "picture": pictures.setdefault(_packed(255 * sight.pixels), len(pictures)),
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
