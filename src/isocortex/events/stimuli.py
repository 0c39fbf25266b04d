"""Synthetic scenes with their ground truth. Angles are degrees from the x axis towards y, which points down."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from isocortex.checks import number, whole
from isocortex.events.arrays import Size, checked_size, in_order, joined, make_events, merged
from isocortex.events.camera import from_frames

DIM, BRIGHT, CONTRAST, PIXELS_PER_FRAME = 0.25, 0.75, 0.25, 0.25


class Scene(NamedTuple):
    """`truth(results)` gives what is right at the time and place of each row: (vx, vy), a disparity or a delay."""

    events: np.ndarray
    size: Size
    truth: Callable[[np.ndarray], np.ndarray]


class Flaws(NamedTuple):
    """The relative deviation of contrasts; that of times, in microseconds; and false events per pixel and second."""

    mismatch: float = 0.05
    jitter: float = 100.0
    noise: float = 0.5


USUAL, NONE = Flaws(), Flaws(0, 0, 0)


def _filmed(
    cover: Callable[[float], np.ndarray],
    size: Size,
    seconds: float,
    speed: float,
    flaws: Flaws,
    rng: np.random.Generator,
) -> np.ndarray:
    """`cover(seconds)` gives the bright share of each pixel."""
    rate, (width, height) = min(speed / PIXELS_PER_FRAME, 1e6), size
    frames = (DIM + (BRIGHT - DIM) * cover(frame / rate).clip(0, 1) for frame in range(math.ceil(seconds * rate) + 1))
    events = from_frames(frames, rate, CONTRAST * np.exp(rng.normal(0, flaws.mismatch, (height, width))))
    events["t"] = np.abs(events["t"] + np.rint(rng.normal(0, flaws.jitter, len(events))))
    count = rng.poisson(flaws.noise * width * height * seconds)
    false = make_events(*(rng.integers(limit, size=count) for limit in (int(1e6 * seconds) + 1, width, height, 2)))
    return in_order(joined([events, false]))


def _from_centre(x: Any, y: Any, size: Size) -> tuple[np.ndarray, np.ndarray]:
    return x - (size[0] - 1) / 2, y - (size[1] - 1) / 2


def moving_bar(
    speed: float = 500.0,
    angle: float = 0.0,
    size: Size = (128, 128),
    thickness: float = 8.0,
    flaws: Flaws = USUAL,
    seed: Any = 0,
) -> Scene:
    """A bright bar crosses the sensor, at `speed` pixels a second."""
    size, speed = checked_size(size), number("speed", speed, 0, above=True)
    cosine, sine = math.cos(math.radians(number("angle", angle))), math.sin(math.radians(angle))
    x, y = _from_centre(np.arange(size[0]), np.arange(size[1])[:, None], size)
    along = x * cosine + y * sine
    reach = along.max() + number("thickness", thickness, 0, above=True)

    def cover(seconds: float) -> np.ndarray:
        return (thickness + 1) / 2 - np.abs(along + reach - speed * seconds)

    events = _filmed(cover, size, 2 * reach / speed, speed, flaws, np.random.default_rng(seed))
    return Scene(events, size, lambda rows: np.tile([speed * cosine, speed * sine], (len(rows), 1)))


def rotation(
    turns_per_second: float = 2.0, size: Size = (128, 128), blades: int = 2, flaws: Flaws = USUAL, seed: Any = 0
) -> Scene:
    """One turn of a fan with straight blades. A positive rate is clockwise on the screen."""
    size, blades, spin = checked_size(size), whole("blades", blades, 1), 2 * math.pi * turns_per_second
    number("The size of turns_per_second", abs(turns_per_second), 0, above=True)
    x, y = _from_centre(np.arange(size[0]), np.arange(size[1])[:, None], size)
    radius, angle, rim = np.hypot(x, y), np.arctan2(y, x), min(size) / 2

    def cover(seconds: float) -> np.ndarray:
        inside = (np.cos(blades * (angle - spin * seconds)) - 0.8) * radius / (0.6 * blades) + 0.5
        return inside * (radius < rim)

    def truth(rows: np.ndarray) -> np.ndarray:
        right, down = _from_centre(rows["x"], rows["y"], size)
        return spin * np.stack([-down, right], axis=1)

    seconds = 1 / abs(turns_per_second)
    return Scene(_filmed(cover, size, seconds, abs(spin) * rim, flaws, np.random.default_rng(seed)), size, truth)


def _bar_pair(first: np.ndarray, second: np.ndarray, width: int, height: int, step: int) -> Scene:
    times, rows = 100_000 + whole("step", step, 1) * np.arange(len(first)), np.arange(whole("height", height, 1))
    cameras = [make_events(times.repeat(height), x.repeat(height), np.tile(rows, len(x))) for x in (first, second)]
    disparities = second - first
    return Scene(joined(merged(cameras)), (width, height), lambda rows: disparities[(rows["t"] - times[0]) // step])


def passing_bar(disparity: int = -10, width: int = 64, height: int = 1, step: int = 10_000) -> Scene:
    """The report's figure 50: a bar moves one pixel each `step`, parallel to two cameras."""
    first = np.arange(max(-whole("disparity", disparity, 1 - width, width - 1), 0), width - max(disparity, 0))
    return _bar_pair(first, first + disparity, width, height, step)


def receding_bar(width: int = 64, height: int = 1, step: int = 10_000) -> Scene:
    """The report's figure 53: a bar's images start at opposite ends of the rows, and meet in the middle."""
    first = np.arange((whole("width", width, 2) + 1) // 2)
    return _bar_pair(first, 2 * first[-1] - first, width, height, step)


def random_dots(
    disparities: tuple[int, int] = (2, 10),
    speed: float = 200.0,
    angle: float = 20.0,
    size: Size = (128, 128),
    seconds: float = 0.25,
    flaws: Flaws = USUAL,
    seed: Any = 0,
) -> Scene:
    """Two cameras see drifting dots at the first disparity, and a central patch at the second that hides some."""
    (width, height), rng, (far, near) = checked_size(size), np.random.default_rng(seed), disparities
    speed, seconds = number("speed", speed, 0, above=True), number("seconds", seconds, 0, above=True)
    dots = (rng.random((2, height, width)) < 0.3).repeat(2, axis=1).repeat(2, axis=2).astype(np.float32)
    velocity = speed * np.array([math.sin(math.radians(angle)), math.cos(math.radians(angle))])

    def is_in_patch(x: Any, y: Any) -> np.ndarray:
        right, down = _from_centre(x, y, size)
        return (np.abs(right) < width / 4) & (np.abs(down) < height / 4)

    def seen(layer: int, shift: np.ndarray) -> np.ndarray:
        image = dots[layer]
        for axis, (pixels, share) in enumerate(zip(*np.divmod(shift, 1), strict=True)):
            image = (1 - share) * np.roll(image, int(pixels), axis) + share * np.roll(image, int(pixels) + 1, axis)
        return image[:height, :width]

    def film(camera: int) -> np.ndarray:
        patch = is_in_patch(np.arange(width) - camera * near, np.arange(height)[:, None])

        def cover(time: float) -> np.ndarray:
            shifts = [velocity * time + [0, camera * disparity] for disparity in disparities]
            return np.where(patch, seen(1, shifts[1]), seen(0, shifts[0]))

        return _filmed(cover, size, seconds, speed, flaws, rng)

    events = joined(merged([film(0), film(1)]))
    return Scene(events, size, lambda rows: np.where(is_in_patch(rows["x"], rows["y"]), near, far))


def sounds(
    delays: Sequence[int] = (-30, 0, 30), bands: int = 10, spikes: int = 100, jitter: int = 5, seed: Any = 0
) -> Scene:
    """The report's figure 49: for each delay in turn, spikes 100 µs apart that reach the left ear so much later.

    x is the frequency band, and `c` is 0 for the left ear and 1 for the right.
    """
    rng, interval, spikes = np.random.default_rng(seed), 100, whole("spikes", spikes, 1)
    jitter, pause = whole("jitter", jitter, 0), interval + 2 * (int(np.abs(delays).max()) + jitter)
    length = spikes * interval + 2 * pause
    right = (length * np.arange(len(delays))[:, None] + pause + interval * np.arange(spikes)).ravel()
    ears = []
    for ear, times in enumerate((right + np.repeat(delays, spikes), right)):
        times = times[:, None] + rng.integers(-jitter, jitter + 1, (len(times), whole("bands", bands, 1)))
        ears.append(make_events(times.ravel(), np.tile(np.arange(bands), len(times)), 0, 1, ear))
    return Scene(in_order(joined(ears)), (bands, 1), lambda rows: np.asarray(delays)[rows["t"] // length])
