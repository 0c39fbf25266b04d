"""Animated GIFs of results: flow as hue, disparity as shade, and a recording with its votes."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from isocortex.events.arrays import Size, as_stream
from isocortex.events.convnet import running_votes
from isocortex.files.atomic import replacing

MOST_FRAMES, FEWEST_FRAMES, FRAME_MILLISECONDS, ROWS_PER_FRAME = 100, 10, 80, 300
SIDE, MOST_DOTS, FOOTER = 512, 320, 40
# The palette: paper, ink, then the colours of values.
PAPER, INK, FIRST, COLOURS = 0, 1, 2, 240
Span = tuple[int, int]


def _palette(hue: Any, saturation: Any, value: Any) -> bytes:
    colours = np.stack(np.broadcast_arrays(hue, saturation, value), axis=-1).astype(np.uint8)
    return b"\xff\xff\xff\0\0\0" + Image.frombytes("HSV", (COLOURS, 1), colours.tobytes()).convert("RGB").tobytes()


HUES = _palette(np.arange(COLOURS) * 256 / COLOURS, 255, 235)
SHADES = _palette(160, np.linspace(60, 200, COLOURS), np.linspace(235, 20, COLOURS))


def _hues(vx: Any, vy: Any) -> np.ndarray:
    return FIRST + np.floor(np.arctan2(vy, vx) / (2 * np.pi) * COLOURS).astype(int) % COLOURS


def _frames(
    chunks: Iterable[np.ndarray], size: Size, span: Span, count: int, colour: Callable, dot: int = 1
) -> Iterator[tuple[Image.Image, int]]:
    """Each frame with its end time. `count` rows are expected, and each paints a square of `dot` pixels."""
    frames, length = min(max(count // ROWS_PER_FRAME, FEWEST_FRAMES), MOST_FRAMES), span[1] - span[0] + 1
    dot = max(dot, -(-max(size) // MOST_DOTS))
    canvas = np.full((frames, -(-size[1] // dot), -(-size[0] // dot)), PAPER, np.uint8)
    for rows in chunks:
        frame = ((rows["t"] - span[0]) * (frames / length)).astype(int).clip(0, frames - 1)
        canvas[frame, rows["y"] // dot, rows["x"] // dot] = colour(rows)
    zoom = max(round(SIDE / max(canvas.shape[1:])), 1)
    for number, picture in enumerate(canvas):
        picture = picture.repeat(zoom, 0).repeat(zoom, 1)
        picture = np.pad(picture, ((0, FOOTER), (0, max(SIDE * 2 // 3 - picture.shape[1], 0))))
        image, passed = Image.fromarray(picture), length * (number + 1) // frames
        draw = ImageDraw.Draw(image)
        draw.fontmode = "1"
        draw.line((0, image.height - FOOTER, image.width, image.height - FOOTER), INK)
        draw.text((6, image.height - 26), f"{passed / 1000:,.1f} ms", INK)
        yield image, span[0] + passed


def _save(path: str | os.PathLike[str], images: list[Image.Image], palette: bytes) -> None:
    for image in images:
        image.putpalette(palette)
    with replacing(path) as file:
        images[0].save(
            file, "GIF", save_all=True, append_images=images[1:], duration=FRAME_MILLISECONDS, loop=0, optimize=False
        )


def animate_flow(path: str | os.PathLike[str], vectors: Any, size: Size, span: Span, count: int, pool: int = 2) -> None:
    """`vectors` is an array or a stream of `count` rows, between the two times of `span`."""
    down, right = np.mgrid[-16:17, -16:17]
    wheel = Image.fromarray(np.where(np.hypot(right, down) <= 16, _hues(right, down), PAPER).astype(np.uint8))
    frames = _frames(as_stream(vectors), size, span, count, lambda rows: _hues(rows["vx"], rows["vy"]), pool)
    images = [image for image, _ in frames]
    for image in images:
        image.paste(wheel, (image.width - 40, image.height - 36))
    _save(path, images, HUES)


def animate_disparity(
    path: str | os.PathLike[str], matches: Any, size: Size, span: Span, count: int, shown: Span
) -> None:
    """Of the disparities from one end of `shown` to the other, those further from 0 are nearer, and darker."""
    light, dark = sorted(shown, key=abs)

    def shades(rows: np.ndarray) -> np.ndarray:
        return FIRST + ((rows["disparity"].astype(float) - light) / (dark - light or 1)).clip(0, 1) * (COLOURS - 1)

    scale = Image.fromarray(np.tile(np.arange(FIRST, FIRST + COLOURS, 2, dtype=np.uint8), (12, 1)))
    images = [image for image, _ in _frames(as_stream(matches), size, span, count, shades)]
    for image in images:
        image.paste(scale, (image.width - 160, image.height - 26))
        draw = ImageDraw.Draw(image)
        draw.fontmode = "1"
        for left, disparity in ((188, light), (34, dark)):
            draw.text((image.width - left, image.height - 26), f"{disparity:3}", INK)
    _save(path, images, SHADES)


def animate_votes(
    path: str | os.PathLike[str],
    events: Any,
    size: Size,
    span: Span,
    count: int,
    spikes: np.ndarray,
    labels: Sequence[str],
) -> None:
    """The input, with ON red and OFF blue, above the three labels that lead."""
    votes, images = running_votes(spikes, len(labels)), []
    for image, time in _frames(as_stream(events), size, span, count, lambda rows: FIRST + (1 - rows["p"]) * 150):
        now, draw = votes[np.searchsorted(spikes["t"], time, "right")], ImageDraw.Draw(image)
        draw.fontmode = "1"
        leaders = [
            f"{ascii(labels[at])[1:-1][:20]}: {now[at]}" for at in np.argsort(-now, kind="stable")[:3] if now[at] > 0
        ]
        draw.text((100, image.height - 26), "     ".join(leaders), INK)
        images.append(image)
    _save(path, images, HUES)
