"""V1 on gratings: orientation, contrast and colour (the Air Force report's sections 4.2.2 and 4.3 C)."""

import colorsys
import zlib
from collections.abc import Callable

import numpy as np
from matplotlib.figure import Figure

from isocortex.models.v1 import V1, stimuli
from isocortex.models.v1.attractor import TUNING_FILE
from isocortex.models.v1.attractor_only import AttractorOnlyV1
from isocortex.models.v1.eyes import OPPONENCY
from isocortex.models.v1.receptive_fields import DEGREES
from isocortex.reproduce.findings import Finding, resampled
from isocortex.reproduce.plots import OTHER, OURS
from isocortex.reproduce.study import Study, Trial
from isocortex.reproduce.version import version

SHAPE, CONTRASTS, LABELS = (128, 128), (0.1, 0.2, 0.4, 0.7, 1.0), [f"{each:g}" for each in DEGREES]
PERIODS, COLOUR_PERIODS, HUES = (4, 24), (6, 24), 12
# The outermost functional columns look partly beyond the frame.
INSIDE = slice(1, -1), slice(1, -1)


def v1_version() -> str:
    return f"{version('vision', 'models/v1')}-{zlib.crc32(TUNING_FILE.read_bytes()):x}"


def _stripes(rng: np.random.Generator, periods: tuple[int, int] = PERIODS) -> tuple[float, float]:
    """A period and a phase."""
    return float(np.exp(rng.uniform(*np.log(periods)))), rng.uniform(0, 2 * np.pi)


def _in_8_bits(frame: np.ndarray) -> np.ndarray:
    return np.rint(255 * frame).astype(np.uint8)


def _grating(degrees: float, contrast: float, period: float, phase: float) -> np.ndarray:
    return _in_8_bits(stimuli.grating(SHAPE, degrees, period, contrast, phase))


def _confusions(study: Study, name: str, model: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Shares of functional columns, as (trial, contrast, angle shown, angle seen). All models get the same gratings."""

    def run(number: int, _: np.random.Generator) -> Trial:
        rng = study.random("vision-gratings", number)
        seen = [[model(_grating(each, c, *_stripes(rng)))[INSIDE] for each in DEGREES] for c in CONTRASTS]
        return {"shares": (np.array(seen)[..., None] == DEGREES).mean(axis=(2, 3)).tolist()}

    return np.array([trial["shares"] for trial in study.trials(name, 20, v1_version(), run)])


def _hybrid_confusions(study: Study) -> np.ndarray:
    v1 = V1(SHAPE, study.threads)
    return _confusions(study, "vision-gratings", lambda frame: v1.see(frame).orientation)


def gratings(study: Study) -> Finding:
    right = np.diagonal(_hybrid_confusions(study), axis1=2, axis2=3)

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        for contrast, shares in zip(CONTRASTS, right.mean(axis=0), strict=True):
            axes.plot(LABELS, shares, "o-", label=f"{contrast:.0%}")
        axes.axhline(0.95, color=OTHER, ls=":")
        axes.set(xlabel="Angle (°)", ylabel="Share of functional columns right", ylim=(min(0.9, right.min()), 1.005))
        axes.legend(title="Contrast", ncols=len(CONTRASTS), loc="lower center")

    worst = resampled(lambda rows: rows.mean(axis=0).min(), right.reshape(len(right), -1))
    note = f"{right.mean():.2%} over all 8 angles and 5 contrasts, with periods of {PERIODS[0]} to {PERIODS[1]} pixels."
    return Finding("share right at the worst angle and contrast", None, 0.95, worst, draw, note)


def oblique(study: Study) -> Finding:
    """The report found that attractors alone confuse the angles between horizontal, diagonal and vertical."""
    alone = _confusions(study, "vision-oblique", AttractorOnlyV1(SHAPE, study.threads).orientation)
    tables = {"With simple cells": _hybrid_confusions(study).mean(axis=1), "Attractors alone": alone.mean(axis=1)}
    ours, theirs = (np.diagonal(table, axis1=1, axis2=2) for table in tables.values())

    def draw(figure: Figure) -> None:
        for axes, (title, table) in zip(figure.subplots(1, 2), tables.items(), strict=True):
            axes.imshow(table.mean(axis=0), cmap="Blues", vmin=0, vmax=1)
            for (shown, seen), share in np.ndenumerate(table.mean(axis=0)):
                if share >= 0.005:
                    axes.text(seen, shown, f"{100 * share:.0f}", ha="center", va="center", c="kw"[int(share > 0.5)])
            axes.set(title=f"{title} (%)", xlabel="Angle seen (°)", ylabel="Angle shown (°)")
            axes.set_xticks(range(len(LABELS)), LABELS, fontsize=8)
            axes.set_yticks(range(len(LABELS)), LABELS, fontsize=8)

    note = (
        f"At odd multiples of 22.5°, attractors alone are {theirs[:, 1::2].mean():.1%} right, and with simple cells "
        f"{ours[:, 1::2].mean():.1%}. At multiples of 45°: {theirs[:, ::2].mean():.1%} and {ours[:, ::2].mean():.1%}."
    )
    lead = resampled(np.mean, (ours - theirs)[:, 1::2].mean(axis=1))
    return Finding("lead over attractors alone at oblique angles", None, 0.1, lead, draw, note)


def invariance(study: Study) -> Finding:
    """Tuning should keep its width when contrast falls, where a fixed threshold would narrow it."""
    v1, offsets = V1(SHAPE, study.threads), np.arange(-90, 91, 5)

    def run(number: int, rng: np.random.Generator) -> Trial:
        angle, stripes = number % len(DEGREES), _stripes(rng)
        frames = [[_grating(DEGREES[angle] + each, c, *stripes) for each in offsets] for c in CONTRASTS]
        return {"curves": [[float(v1.see(f).tuning[INSIDE][..., angle].mean()) for f in row] for row in frames]}

    curves = np.array([each["curves"] for each in study.trials("vision-invariance", 16, v1_version(), run)])

    def widths(rows: np.ndarray) -> np.ndarray:
        """Half the width at half the height, for each contrast."""
        mean = rows.mean(axis=0).reshape(len(CONTRASTS), -1).clip(0)
        rising = np.maximum.accumulate((mean + mean[:, ::-1])[:, offsets <= 0], axis=1)
        return np.array([-np.interp(each[-1] / 2, each, offsets[offsets <= 0]) for each in rising])

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        for contrast, curve in zip(CONTRASTS, curves.mean(axis=0), strict=True):
            axes.plot(offsets, curve, label=f"{contrast:.0%}")
        axes.axhline(0, color="grey", lw=0.5)
        axes.set(xlabel="Grating's angle from the preferred one (°)", ylabel="Presence")
        axes.legend(title="Contrast")

    ratio = resampled(lambda rows: widths(rows).min() / widths(rows).max(), curves.reshape(len(curves), -1))
    note = f"Half-widths from 10% to 100% contrast: {', '.join(f'{each:.1f}°' for each in widths(curves))}."
    return Finding("narrowest tuning over widest, across contrasts", None, 0.8, ratio, draw, note)


def colour(study: Study) -> Finding:
    """Gratings of two opposite hues and even lightness, which the magno channel cannot see; and patches of hue."""
    v1 = V1(SHAPE, study.threads)
    palette = np.array([colorsys.hsv_to_rgb(hue / HUES, 1, 1) for hue in range(HUES)]) @ OPPONENCY[1:].T
    palette /= np.linalg.norm(palette, axis=1, keepdims=True)

    def run(number: int, rng: np.random.Generator) -> Trial:
        tint = np.linalg.solve(OPPONENCY, [0, *palette[number % HUES]]) * rng.uniform(0.1, 0.4)
        trial: Trial = {"colour": [], "grey": []}
        for degrees in DEGREES:
            frame = 0.5 + stimuli.wave(SHAPE, degrees, *_stripes(rng, COLOUR_PERIODS))[..., None] * tint
            for name, shown in (("colour", frame), ("grey", frame @ OPPONENCY[0])):
                trial[name].append(float(np.mean(v1.see(_in_8_bits(shown)).orientation[INSIDE] == degrees)))
        hues = rng.integers(HUES, size=(8, 8))
        patches = [colorsys.hsv_to_rgb(hue / HUES, *rng.uniform(0.4, 1, 2)) for hue in hues.flat]
        opponents = v1.see(np.reshape(patches, (8, 8, 3)).repeat(16, axis=0).repeat(16, axis=1)).opponents
        named = (opponents[..., 1:] @ palette.T).argmax(axis=2)
        apart = (named - hues.repeat(2, axis=0).repeat(2, axis=1)) % HUES
        return trial | {"hue": float(np.mean(apart == 0))}

    done = study.trials("vision-colour", 2 * HUES, v1_version(), run)
    right, grey, hue = (np.array([trial[name] for trial in done]) for name in ("colour", "grey", "hue"))

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        axes.plot(LABELS, right.mean(axis=0), "o-", color=OURS, label="In colour")
        axes.plot(LABELS, grey.mean(axis=0), "s-", color=OTHER, label="Lightness alone")
        axes.set(xlabel="Angle (°)", ylabel="Share of functional columns right", ylim=(-0.03, 1.03))
        axes.legend()

    note = (
        f"From their lightness alone, {grey.mean():.1%}. In a mosaic of 16-pixel patches of {HUES} hues, "
        f"the blob cells of {hue.mean():.1%} of functional columns are nearest to the right one."
    )
    return Finding("share right on gratings of hue alone", None, 0.95, resampled(np.mean, right), draw, note)
