"""Psychophysics on the retina (Human Brain Project deliverable D11.4.4, section 2). Only ganglion spikes are read."""

from collections.abc import Callable

import numpy as np
from matplotlib.figure import Figure
from scipy import ndimage

from isocortex.models.retina import Retina, Spikes
from isocortex.models.retina.model import joined
from isocortex.reproduce.findings import Finding, resampled
from isocortex.reproduce.plots import OTHER, OURS
from isocortex.reproduce.study import Study, Trial
from isocortex.reproduce.version import version

SHAPE = 32, 32
SPOT = np.hypot(*(np.indices(SHAPE) - 15.5)) < 5
# A flash is seen if the spot's ON cells fire this many more spikes each than without it, within some window of ms.
CRITERION, WINDOW = 1.0, 40
BACKGROUNDS, WEBER_RANGE = 10 ** np.arange(-2, 5.1, 0.5), (10, 10_000)
DURATIONS, BLOCH_RANGE = np.array([1, 2, 4, 8, 16, 32, 64, 128, 256]), 16
# Ms of each frame of flicker, and of each contrast.
FRAME, EPOCH, CONTRASTS, LAGS = 5, 20_000, (0.5, 0.1), 40


def _trials(study: Study, name: str, count: int, run: Callable[[int, np.random.Generator], Trial]) -> list[Trial]:
    return study.trials(f"vision-{name}", count, version("vision", "models/retina"), run)


def _retina(rng: np.random.Generator, shape: tuple[int, int] = SHAPE) -> Retina:
    return Retina(shape, seed=int(rng.integers(2**32)), threads=1)


def _in_spot(spikes: Spikes, steps: int, layer: int = 0) -> np.ndarray:
    """Spikes for each of the spot's cells, in each ms."""
    own = (spikes.cells // SPOT.size == layer) & SPOT.ravel()[spikes.cells % SPOT.size]
    return np.bincount(spikes.times[own].astype(int) - 1, minlength=steps) / SPOT.sum()


def threshold(retina: Retina, background: float, duration: int) -> float:
    """The least increment of a flashed spot that is seen, by bisection."""

    def response(increment: float) -> np.ndarray:
        retina.reset()
        retina.adapt(background)
        spikes = joined([retina.run(duration, background + increment * SPOT), retina.run(100, background)])
        return np.convolve(_in_spot(spikes, duration + 100), np.ones(WINDOW))

    resting, low, high = response(0), 1e-4, 1e7
    while high > 1.005 * low:
        middle = (low * high) ** 0.5
        low, high = (low, middle) if (response(middle) - resting).max() >= CRITERION else (middle, high)
    return high


def _flatness(rows: np.ndarray) -> float:
    means = rows.mean(axis=0)
    return means.min() / means.max()


def weber(study: Study) -> Finding:
    """The threshold for a flash of 50 ms is a fixed share of the background."""

    def run(_: int, rng: np.random.Generator) -> Trial:
        return {"thresholds": [threshold(_retina(rng), background, 50) for background in BACKGROUNDS]}

    thresholds = np.array([trial["thresholds"] for trial in _trials(study, "weber", 5, run)])
    inside = (WEBER_RANGE[0] * 0.99 <= BACKGROUNDS) & (WEBER_RANGE[1] * 1.01 >= BACKGROUNDS)
    fractions, means = (thresholds / BACKGROUNDS)[:, inside], thresholds.mean(axis=0)

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        axes.axvspan(*WEBER_RANGE, color="0.93")
        axes.loglog(BACKGROUNDS, fractions.mean() * BACKGROUNDS, color=OTHER, label="Weber's law")
        axes.loglog(BACKGROUNDS, means, "o", color=OURS, label="ON ganglion cells")
        axes.set(xlabel="Background, td", ylabel="Threshold increment, td")
        axes.legend()

    slope = np.polyfit(np.log(BACKGROUNDS[inside]), np.log(means[inside]), 1)[0]
    note = f"The fraction is {fractions.mean():.1%}, and the slope of log threshold on log background {slope:.3f}."
    measure = "least over greatest Weber fraction, from 10 to 10,000 td"
    return Finding(measure, None, 0.8, resampled(_flatness, fractions), draw, note)


def bloch(study: Study) -> Finding:
    """For brief flashes, only the product of intensity and duration matters."""

    def run(_: int, rng: np.random.Generator) -> Trial:
        return {"thresholds": [threshold(_retina(rng), 100, int(duration)) for duration in DURATIONS]}

    thresholds = np.array([trial["thresholds"] for trial in _trials(study, "bloch", 5, run)])
    products, means = (thresholds * DURATIONS)[:, DURATIONS <= BLOCH_RANGE], thresholds.mean(axis=0)

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        axes.axvspan(1, BLOCH_RANGE, color="0.93")
        axes.loglog(DURATIONS, products.mean() / DURATIONS, color=OTHER, label="Bloch's law")
        axes.loglog(DURATIONS, means, "o", color=OURS, label="ON ganglion cells")
        axes.set(xlabel="Flash, ms", ylabel="Threshold increment on 100 td")
        axes.legend()

    note = f"The critical duration, beyond which only intensity matters, is {products.mean() / means[-1]:.0f} ms."
    measure = "least over greatest threshold energy, from 1 to 16 ms"
    return Finding(measure, None, 0.8, resampled(_flatness, products), draw, note)


def contrast_adaptation(study: Study) -> Finding:
    """After Ozuysal and Baccus (2012): linear filters, fitted as white noise falls from 50% to 10% contrast."""
    frames = EPOCH // FRAME

    def run(_: int, rng: np.random.Generator) -> Trial:
        retina = _retina(rng)
        retina.adapt(100)
        flicker = (np.repeat(CONTRASTS, frames) * rng.normal(size=2 * frames)).clip(-1)
        spikes = joined([retina.run(FRAME, 100 * (1 + value * SPOT)) for value in flicker])
        on, off = (_in_spot(spikes, 2 * EPOCH, layer).reshape(-1, FRAME).mean(axis=1) * 1000 for layer in (0, 1))
        past = np.lib.stride_tricks.sliding_window_view(np.pad(flicker, (LAGS - 1, 0)), LAGS)[:, ::-1]

        def fitted(start: int, end: int) -> list[float]:
            inputs = np.column_stack([past[start:end], np.ones(end - start)])
            return np.linalg.lstsq(inputs, (on - off)[start:end])[0][:-1].tolist()

        spans = (frames // 2, frames), (frames + LAGS, frames + 2000 // FRAME), (3 * frames // 2, 2 * frames)
        return {"filters": [fitted(*span) for span in spans]}

    filters = np.array([trial["filters"] for trial in _trials(study, "contrast-adaptation", 3, run)])
    means, lags = filters.mean(axis=0), FRAME * (np.arange(LAGS) + 0.5)

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        names = "50% contrast", "10%, first 2 s", "10%, after 10 s"
        for values, name, colour in zip(means, names, (OTHER, "0.5", OURS), strict=True):
            axes.plot(lags, values, color=colour, label=name)
        axes.set(xlabel="ms before", ylabel="Filter of ON less OFF rate, Hz per unit of contrast")
        axes.legend()

    high, early, late = means.max(axis=1)
    middles = [np.average(lags, weights=(values - values.max() / 2).clip(0)) for values in means]
    note = (
        f"Gain rises {early / high:.2f} times in the first 2 s. The filter peaks at {middles[0]:.0f} ms at high "
        f"contrast and {middles[2]:.0f} ms at low; its height goes from {high:.0f} to {late:.0f} Hz."
    )
    ours = resampled(np.mean, filters[:, 2].max(axis=1) / filters[:, 0].max(axis=1))
    return Finding("gain at 10% contrast over gain at 50%", None, 1.25, ours, draw, note)


def afterimage(study: Study) -> Finding:
    """Ten seconds of a pattern, then a blank field."""
    shape, bins = (48, 48), 500

    def run(_: int, rng: np.random.Generator) -> Trial:
        retina, pattern = _retina(rng, shape), np.sign(ndimage.gaussian_filter(rng.normal(size=shape), 2.5))

        def seen(light: np.ndarray | float) -> np.ndarray:
            return np.subtract(*retina.counts(retina.run(bins, light))) * 1000 / bins

        before = [seen(100 * (1 + 0.6 * pattern)) for _ in range(10_000 // bins)]
        images = before + [seen(100.0) for _ in range(15_000 // bins)]
        return {
            "likeness": -np.corrcoef(pattern.ravel(), images[len(before) + 2].ravel())[0, 1],
            "course": [np.mean(image * pattern) for image in images],
            "pictures": [each.tolist() for each in (pattern, images[0], images[len(before) + 2])],
        }

    done = _trials(study, "afterimage", 5, run)
    course = np.mean([trial["course"] for trial in done], axis=0)
    times = (np.arange(len(course)) + 0.5) * bins / 1000 - 10

    def draw(figure: Figure) -> None:
        panels = figure.subplot_mosaic("abc;ddd")
        titles = "The pattern", "ON less OFF spikes, at first", "On the blank, after 1 s"
        for key, picture, title in zip("abc", done[0]["pictures"], titles, strict=True):
            panels[key].imshow(picture, cmap="gray")
            panels[key].set(title=title, xticks=[], yticks=[])
        panels["d"].axhline(0, color="0.7")
        panels["d"].plot(times, course, color=OURS)
        panels["d"].set(xlabel="Seconds since the pattern went", ylabel="Response with the\npattern's sign, Hz")

    after = -course[times > 1]
    note = (
        f"It is {after[0]:.0f} Hz after 1 s, and halves in a further {np.sum(after > after[0] / 2) * bins / 1000:g} s."
    )
    ours = resampled(np.mean, [trial["likeness"] for trial in done])
    return Finding("correlation with the pattern's negative, 1 s after it goes", None, 0.7, ours, draw, note)
