"""Frames of events for training, each cut and distorted at random."""

from collections.abc import Sequence

import numpy as np

from isocortex.events.arrays import joined
from isocortex.models.event_convnet.design import Design

MOST_ZOOM = 0.15


class Frames:
    def __init__(self, recordings: Sequence[np.ndarray], design: Design) -> None:
        self._recordings, self._design = recordings, design

    def draw(self, chosen: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """(slices, chosen, height, width, channels) counts of events."""
        parts, counts = zip(*(self._window(self._recordings[at], *rng.random(2)) for at in chosen), strict=True)
        lengths, (width, height), slices = [len(part) for part in parts], self._design.size, self._design.slices
        events, channels = joined(parts), 1 + self._design.polarities
        x, y = self._distorted(events, lengths, rng)
        pixels = (np.repeat(np.arange(len(parts) * slices), np.concatenate(counts)) * (height + 2) + y) * (
            width + 2
        ) + x
        bordered = np.bincount(
            pixels * channels + events["p"] % channels,
            minlength=channels * slices * len(parts) * (height + 2) * (width + 2),
        )
        return (
            bordered.reshape(-1, slices, height + 2, width + 2, channels)
            .swapaxes(0, 1)[:, :, 1:-1, 1:-1]
            .astype(np.float32)
        )

    def _window(self, events: np.ndarray, place: float, length: float) -> tuple[np.ndarray, np.ndarray]:
        """Its events, and their number in each slice. Windows of other lengths stand for faster and slower scenes."""
        middle = int(events["t"][int(place * len(events))])
        half = int(self._design.window / 2 * self._design.stretch ** (2 * length - 1))
        start = max(min(middle - half, int(events["t"][-1]) - 2 * half), int(events["t"][0]))
        ends = events["t"].searchsorted(start + np.arange(self._design.slices + 1) * 2 * half // self._design.slices)
        return events[ends[0] : ends[-1]], ends[1:] - ends[:-1]

    def _distorted(self, events: np.ndarray, lengths: list[int], rng: np.random.Generator) -> list[np.ndarray]:
        """Columns and rows, counted from a border that takes all that falls outside."""
        design, count, places = self._design, len(lengths), []
        turns = np.exp(MOST_ZOOM * rng.uniform(-1, 1, count) + 1j * np.radians(design.turn) * rng.uniform(-1, 1, count))
        signs = rng.choice([-1, 1] if design.flips else [1], (2, count))
        # Each event lands anywhere in its pixel, or zooming would leave stripes.
        x, y = rng.random((2, len(events)), np.float32)
        x, y = x + events["x"] - design.size[0] / 2, y + events["y"] - design.size[1] / 2
        for side, sign, turn in zip(design.size, signs, (turns, -1j * turns), strict=True):
            terms = sign * turn.real, -sign * turn.imag, side / 2 + 1 + design.shift * rng.uniform(-1, 1, count)
            by_x, by_y, offset = (np.repeat(term.astype(np.float32), lengths) for term in terms)
            places.append(np.clip(by_x * x + by_y * y + offset, 0, side + 1).astype(np.int32))
        return places
