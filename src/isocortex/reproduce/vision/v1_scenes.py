"""V1 on stereograms, silhouettes and photographs (the Air Force report's section 4.3 D, E and F)."""

import functools
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from scipy.spatial import KDTree

from isocortex.files.bsds import Outlined, bsds_names, load_bsds
from isocortex.models.v1 import V1, stimuli
from isocortex.models.v1.eyes import OPPONENCY
from isocortex.models.v1.kernels.layout import MOST_DISPARITY, SIDE
from isocortex.models.v1.scoring import f_measure, precision_recall, tally
from isocortex.reproduce.findings import Finding, resampled
from isocortex.reproduce.plots import OTHER, OURS
from isocortex.reproduce.study import Study, Trial
from isocortex.reproduce.vision.v1_gratings import CONTRASTS, v1_version

FIELD, NEAR_PIXELS, NOISE = 256, 1.5, 0.005
THRESHOLDS = np.arange(0.2, 0.6, 0.04)
# Canny's sigma, its upper threshold as a quantile, and how far below that the lower lies.
Setting = tuple[float, float, float]
FIRST_SETTING, STRIDES = (4.0, 0.8, 0.1), (0.5, 0.025, 0.05)
QUANTILES = 0.5, 0.6, 0.7, 0.8, 0.87, 0.93, 0.97


def silhouette(study: Study) -> Finding:
    v1 = V1((FIELD, FIELD), study.threads)

    def shown(number: int) -> stimuli.Silhouette:
        rng = study.random("vision-silhouette", number)
        shape = stimuli.silhouette(FIELD, rng, CONTRASTS[number % len(CONTRASTS)])
        return shape._replace(frame=np.clip(shape.frame + rng.normal(0, NOISE, shape.frame.shape), 0, 1))

    def run(number: int, _: np.random.Generator) -> Trial:
        frame, outline, degrees = shown(number)
        percepts = v1.see(frame)
        found = np.argwhere(percepts.boundaries)
        distances, nearest = KDTree(outline).query(found)
        errors = np.abs((percepts.contours.orientation[percepts.boundaries] - degrees[nearest] + 90) % 180 - 90)
        is_on, is_traced = distances <= NEAR_PIXELS, KDTree(found).query(outline)[0] <= NEAR_PIXELS
        counts = is_on.sum(), len(found), is_traced.sum(), len(outline)
        return {"tally": [int(each) for each in counts], "error": float(errors[is_on].sum())}

    done = study.trials("vision-silhouette", 40, v1_version(), run)
    tallies = np.array([trial["tally"] for trial in done])

    def draw(figure: Figure) -> None:
        for axes, number in zip(figure.subplots(1, 2), (0, len(CONTRASTS) - 1), strict=True):
            percepts = v1.see(frame := shown(number).frame)
            axes.imshow(frame, cmap="gray", vmin=0, vmax=1)
            angles = np.where(percepts.boundaries, percepts.contours.orientation, np.nan)
            image = axes.imshow(angles, cmap="hsv", vmin=0, vmax=180, interpolation="nearest")
            axes.set(title=f"{CONTRASTS[number]:.0%} contrast", xticks=[], yticks=[])
        figure.colorbar(image, ax=figure.axes, label="Angle seen (°)", shrink=0.7)

    (precision, recall), error = precision_recall(tallies), sum(each["error"] for each in done) / tallies[:, 0].sum()
    note = f"Precision {precision:.1%} and recall {recall:.1%}. The angle is {error:.1f}° off on average."
    measure = f"F-measure of the outline, within {NEAR_PIXELS} pixels"
    return Finding(measure, None, 0.95, resampled(lambda rows: float(f_measure(rows)), tallies), draw, note)


def _depths(rng: np.random.Generator) -> np.ndarray:
    """Three rectangles before a ground, at any place."""
    ground, *shifts = np.sort(rng.integers(-MOST_DISPARITY, MOST_DISPARITY + 1, 4))
    depths = np.full((FIELD, FIELD), ground)
    for shift in shifts:
        (top, left), (height, width) = rng.integers(0, FIELD - 100, 2), rng.integers(40, 100, 2)
        depths[top : top + height, left : left + width] = shift
    return depths


def disparity(study: Study) -> Finding:
    """Every functional column counts, also at a step in depth, and where only one eye can see its dots."""
    v1 = V1((FIELD, FIELD), study.threads)

    def run(number: int, rng: np.random.Generator) -> Trial:
        depths = _depths(rng)
        left, right = stimuli.stereogram(depths, rng, dot=1 + number % 3)
        truth, seen = depths[SIDE // 2 :: SIDE, SIDE // 2 :: SIDE], v1.see(left, right).disparity
        return {
            "right": float(np.mean(np.abs(seen - truth) <= 0.5)),
            "fused": float(np.isfinite(seen).mean()),
            "unrelated": float(np.isfinite(v1.see(left, right[::-1]).disparity).mean()),
        }

    done = study.trials("vision-disparity", 30, v1_version(), run)
    right, fused, unrelated = (np.array([trial[name] for trial in done]) for name in ("right", "fused", "unrelated"))

    def draw(figure: Figure) -> None:
        depths = _depths(rng := study.random("vision-disparity"))
        pair, (dots, *maps) = stimuli.stereogram(depths, rng), figure.subplots(1, 3)
        dots.imshow(pair[0], cmap="gray")
        for axes, values in zip(maps, (depths, v1.see(*pair).disparity), strict=True):
            image = axes.imshow(values, vmin=-MOST_DISPARITY, vmax=MOST_DISPARITY)
        for axes, title in zip(figure.axes, ("Left eye", "Shown", "Seen"), strict=True):
            axes.set(title=title, xticks=[], yticks=[])
        figure.colorbar(image, ax=maps, label="Disparity (pixels)", shrink=0.6)

    note = (
        f"{fused.mean():.1%} of functional columns give a disparity, and {right.sum() / fused.sum():.1%} of those are "
        f"right. With unrelated dots in the two eyes, {unrelated.mean():.1%} give one."
    )
    return Finding("share of disparities within half a pixel", None, 0.85, resampled(np.mean, right), draw, note)


def _canny(photograph: Outlined, setting: Setting) -> np.ndarray:
    """Thinned, as the benchmark asks."""
    from skimage import color, feature, morphology

    sigma, high, gap = setting
    grey = color.rgb2gray(photograph.frame)
    return morphology.thin(feature.canny(grey, sigma, max(high - gap, 0), high, use_quantiles=True, mode="nearest"))


def tuned_canny(photographs: Sequence[Outlined]) -> tuple[Setting, float]:
    """Climb until no step of one or two strides in any parameter raises the F-measure."""

    @functools.cache
    def score(setting: Setting) -> float:
        if setting[0] <= 0 or not 0 < setting[1] < 1 or setting[2] < 0:
            return 0.0
        return float(f_measure(np.array([tally(_canny(each, setting), each.outlines) for each in photographs])))

    best, steps = FIRST_SETTING, [size * step for step in np.diag(STRIDES) for size in (-2, -1, 1, 2)]
    while score(other := max((tuple((best + step).round(3).tolist()) for step in steps), key=score)) > score(best):
        best = other
    return best, score(best)


def boundaries(study: Study) -> Finding:
    """Both detectors' parameters, thresholds included, come from the training photographs."""
    names = bsds_names("test")

    @functools.cache
    def tuned() -> tuple[Setting, float]:
        return tuned_canny([load_bsds("train", name) for name in bsds_names("train")])

    setting = study.trials("vision-canny", 1, v1_version(), lambda *_: {"best": tuned()})[0]["best"][0]

    def run(number: int, _: np.random.Generator) -> Trial:
        frame, outlines = photograph = load_bsds("test", names[number % len(names)])
        percepts = (v1 := V1(frame.shape[:2], study.threads)).see(frame)
        found = {
            "chosen": [percepts.boundaries, _canny(photograph, setting), v1.see(frame @ OPPONENCY[0]).boundaries],
            "V1": [percepts.contours.strength > threshold for threshold in THRESHOLDS],
            "Canny": [_canny(photograph, (setting[0], high, setting[2])) for high in QUANTILES],
        }
        return {name: [tally(each, outlines) for each in maps] for name, maps in found.items()}

    done = study.trials("vision-boundaries", len(names), v1_version(), run)[: len(names)]
    tallies = {name: np.array([trial[name] for trial in done]) for name in done[0]}
    _, canny, grey = f_measure(tallies["chosen"])

    def draw(figure: Figure) -> None:
        panels = figure.subplot_mosaic([["curves", "V1"], ["curves", "Canny"]])
        photograph, axes = load_bsds("test", names[0]), panels["curves"]
        maps = (
            V1(photograph.frame.shape[:2], study.threads).see(photograph.frame).boundaries,
            _canny(photograph, setting),
        )
        for index, (name, colour) in enumerate((("V1", OURS), ("Canny", OTHER))):
            axes.plot(*precision_recall(tallies[name])[::-1], color=colour, label=name)
            axes.plot(*precision_recall(tallies["chosen"][:, index])[::-1], "o", color=colour)
            panels[name].imshow(np.where(maps[index][..., None], 0, 0.5 + photograph.frame / 2))
            panels[name].set(ylabel=name, xticks=[], yticks=[])
        axes.set(xlabel="Recall", ylabel="Precision", xlim=(0, 1), ylim=(0, 1))
        axes.legend()

    ours = resampled(lambda rows: float(f_measure(rows)[0]), tallies["chosen"])
    lead = resampled(lambda rows: float(np.subtract(*f_measure(rows)[:2])), tallies["chosen"])
    low, high = lead.interval or (lead.value, lead.value)
    note = (
        f"The target is scikit-image's Canny, with sigma {setting[0]:g} and quantiles {setting[1] - setting[2]:.3g} "
        f"and {setting[1]:g}. V1 leads by {lead.value:.3f} ({low:.3f} to {high:.3f}), and has {grey:.3f} in grey."
    )
    return Finding("boundary F-measure on BSDS500 test photographs", None, round(float(canny), 3), ours, draw, note)
