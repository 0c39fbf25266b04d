"""Perceptual grouping (Human Brain Project deliverable D11.4.4, section 2; Francis, Manassi and Herzog 2017)."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from isocortex.models.grouping import Grouping, stimuli
from isocortex.models.grouping.stimuli import BACKGROUND
from isocortex.reproduce.findings import Finding, proportion, resampled
from isocortex.reproduce.plots import OTHER, OURS
from isocortex.reproduce.study import Study, Trial
from isocortex.reproduce.version import version

SHAPE, WIDE = (50, 50), (28, 132)
DISTANCES = np.hypot(*(np.indices(SHAPE) - 24.5))
# Hz, above which a boundary counts as present.
PRESENT = 30.0
FLASH, ASYNCHRONIES = 30, (30, 45, 60, 90, 120, 200)
# The paper's radius of a selection signal, and the standard deviation of its aim.
SIGNAL_RADIUS, AIMING_ERROR = 20.0, 8.0
SIDE = 22
# Squares, the gap between them, and whether signals are sent.
DISPLAYS = {
    "Vernier\nalone": (0, 4, True),
    "One\nsquare": (1, 4, True),
    "Three\nsquares": (3, 4, True),
    "Five\nsquares": (5, 4, True),
    "Three,\nfar apart": (3, 16, True),
    "Five, no\nselection": (5, 4, False),
}
Fresh = Callable[[], Grouping]


def _trials(
    study: Study, name: str, count: int, run: Callable[[Fresh, np.random.Generator], Trial], **design: Any
) -> list[Trial]:
    """Trials share one network. `fresh` gives it at time zero, adapted to the background, with new noise."""
    built = functools.cache(lambda: Grouping(**design, threads=study.threads))

    def trial(_: int, rng: np.random.Generator) -> Trial:
        def fresh() -> Grouping:
            built().reset(int(rng.integers(2**32)))
            built().retina.adapt(BACKGROUND)
            return built()

        return run(fresh, rng)

    return study.trials(f"vision-{name}", count, version("vision", "models/retina", "models/grouping"), trial)


def _show(axes: Any, picture: Any, title: str, signed: bool = False) -> None:
    most = np.abs(picture).max()
    axes.imshow(picture, **({"cmap": "RdBu_r", "vmin": -most, "vmax": most} if signed else {"cmap": "gray"}))
    axes.set(xticks=[], yticks=[])
    axes.set_title(title, fontsize=9)


def illusory(study: Study) -> Finding:
    """Kanizsa squares of random size, gap and contrast. The control turns each disc's mouth outward."""

    def run(fresh: Fresh, rng: np.random.Generator) -> Trial:
        half, ratio = int(rng.integers(10, 14)), rng.uniform(2, 5) ** rng.choice([-1, 1])
        radius, trial = half - rng.uniform(2, 3.5), Trial(pictures=[])
        for outward in (False, True):
            model, light = fresh(), stimuli.kanizsa(SHAPE, half, radius, ratio, outward)
            model.run(200, light)
            seen = model.run(100)
            # The middles of the four sides, in the cells of their own orientations.
            sides = np.ix_([25 - half, 25 + half], range(24, 27))
            for area in ("v1", "v2"):
                middles = np.concatenate([seen[area][0, 0][sides], seen[area][0, 1].T[sides]])
                trial[f"{area} {'control' if outward else 'square'}"] = middles.mean(axis=1).tolist()
            pictures = light, seen["v1"][0].max(axis=0), seen.boundaries[0], seen.brightness[0]
            trial["pictures"].append([each.round().tolist() for each in pictures])
        return trial

    done = _trials(study, "illusory", 20, run, shape=SHAPE, layers=1, record=("v1", "v2", "v4"))

    def draw(figure: Figure) -> None:
        for row, pictures in zip(figure.subplots(2, 4), done[0]["pictures"], strict=True):
            for axes, picture, title in zip(row, pictures, ("Light", "V1", "V2", "V4"), strict=True):
                _show(axes, picture, title, title == "V4")

    rates = {key: np.mean([trial[key] for trial in done]) for key in ("v2 square", "v1 square", "v2 control")}
    note = "In the gaps V2 fires at {:.0f} Hz and V1 at {:.0f} Hz; in the control, V2 at {:.0f} Hz.".format(
        *rates.values()
    )
    ours = proportion(min(trial["v2 square"]) > PRESENT > max(trial["v2 control"]) for trial in done)
    return Finding("figures with four illusory sides that the control lacks", None, 0.9, ours, draw, note)


def filling_in(study: Study) -> Finding:
    """Discs so large that the retina tells nothing of their middles."""

    def run(fresh: Fresh, rng: np.random.Generator) -> Trial:
        radius, ratio = rng.uniform(15, 20), rng.uniform(1.5, 4) ** rng.choice([-1, 1])
        model, light = fresh(), stimuli.disc(SHAPE, radius, ratio)
        course = [model.run(40, light).brightness[0] for _ in range(6)]
        seen, rim = model.run(160), (radius - 5 < DISTANCES) & (radius - 2 > DISTANCES)
        lgn, v4 = np.subtract(*seen["lgn"]), seen.brightness[0]
        levels = {name: [image[DISTANCES < 5].mean(), image[rim].mean()] for name, image in (("lgn", lgn), ("v4", v4))}
        return {
            "ratio": ratio,
            **levels,
            "pictures": [each.round().tolist() for each in (light, lgn, *course[2:4], v4)],
        }

    done = _trials(study, "filling-in", 20, run, shape=SHAPE, layers=1, record=("lgn", "v4"))
    ratios, lgn, v4 = (np.array([trial[key] for trial in done]) for key in ("ratio", "lgn", "v4"))

    def draw(figure: Figure) -> None:
        panels = figure.subplot_mosaic("abcde;fffff")
        titles = "Light", "LGN", "V4, 80 to 120 ms", "V4, 120 to 160 ms", "V4, settled"
        for key, picture, title in zip("abcde", done[0]["pictures"], titles, strict=True):
            _show(panels[key], picture, title, key != "a")
        for values, name, colour in ((v4, "V4", OURS), (lgn, "LGN", OTHER)):
            panels["f"].plot(np.log2(ratios), values[:, 0], "o", color=colour, label=name)
        panels["f"].set(xlabel="Disc over background, log₂", ylabel="Bright less dark in\nthe middle, Hz")
        panels["f"].legend()

    note = (
        f"The LGN's middle is {np.mean(lgn[:, 0] / lgn[:, 1]):.2f} of its rim. V4's middle has the disc's sign in "
        f"{np.sum(np.sign(v4[:, 0]) == np.sign(ratios - 1))} of {len(done)}."
    )
    evenness = v4.prod(axis=1) / np.square(v4).max(axis=1).clip(1)
    return Finding("lesser over greater of V4's middle and rim", None, 0.8, resampled(np.mean, evenness), draw, note)


def masking(study: Study) -> Finding:
    """After Paradiso and Nakayama (1991): a ring that follows a flashed disc keeps brightness from its middle."""

    def run(fresh: Fresh, rng: np.random.Generator) -> Trial:
        target, inner = stimuli.disc(SHAPE, rng.uniform(18, 22), rng.uniform(3, 5)), rng.uniform(6, 8)
        mask = stimuli.disc(SHAPE, inner + 2, 4.0, hole=inner)

        def seen(first: Any, second: Any, asynchrony: int) -> np.ndarray:
            model, total = fresh(), np.zeros(SHAPE)
            rest = 350 - asynchrony - FLASH
            for duration, light in (
                (FLASH, first),
                (asynchrony - FLASH, BACKGROUND),
                (FLASH, second),
                (rest, BACKGROUND),
            ):
                total += model.run(duration, light)["v4"][0, 0] * duration / 1000 if duration else 0
            return total

        alone, masked = seen(target, BACKGROUND, FLASH), [seen(target, mask, each) for each in ASYNCHRONIES]
        shares = [image[DISTANCES < 4].sum() / max(alone[DISTANCES < 4].sum(), 1) for image in masked]
        return {"shares": shares, "pictures": [each.round(1).tolist() for each in (alone, masked[0], masked[-1])]}

    done = _trials(study, "masking", 8, run, shape=SHAPE, layers=1, record=("v4",))
    shares = np.array([trial["shares"] for trial in done])

    def draw(figure: Figure) -> None:
        panels = figure.subplot_mosaic("abc;ddd")
        titles = "V4's brightness spikes: no mask", f"Mask at {ASYNCHRONIES[0]} ms", f"Mask at {ASYNCHRONIES[-1]} ms"
        for key, picture, title in zip("abc", done[0]["pictures"], titles, strict=True):
            _show(panels[key], picture, title)
        panels["d"].errorbar(ASYNCHRONIES, shares.mean(axis=0), shares.std(axis=0), fmt="o-", color=OURS, capsize=3)
        panels["d"].set(xlabel="From the disc's onset to the mask's, ms", ylabel="Brightness left in\nthe middle")

    early, late = shares.mean(axis=0)[[0, -1]]
    note = f"A mask at {ASYNCHRONIES[0]} ms leaves {early:.0%}, and one at {ASYNCHRONIES[-1]} ms leaves {late:.0%}."
    ours = resampled(np.mean, shares[:, -1] - shares[:, 0])
    return Finding("brightness lost to an early mask and not to a late one", None, 0.5, ours, draw, note)


def crowding(study: Study) -> Finding:
    """Two signals aim at the flankers, one on each side, so that their inner edges fall halfway to the vernier."""

    def run(fresh: Fresh, rng: np.random.Generator) -> Trial:
        trial = Trial(evidence=[], pictures=[])
        for squares, gap, selects in DISPLAYS.values():
            model, offset = fresh(), int(rng.choice([-1, 1]))
            model.run(100, stimuli.vernier(WIDE, offset, squares, SIDE, gap))
            outermost = SIDE / 2 + squares // 2 * (SIDE + gap)
            for layer, side in enumerate(rng.permutation([-1, 1]) if selects else (), 1):
                aim = WIDE[1] / 2 + side * ((stimuli.LINE + outermost) / 2 + SIGNAL_RADIUS), WIDE[0] / 2
                x, y = rng.normal(aim, AIMING_ERROR)
                model.select(x, y, layer, SIGNAL_RADIUS)
            model.run(350)
            brightness = model.run(100).brightness
            trial["evidence"].append(offset * stimuli.vernier_evidence(brightness))
            trial["pictures"] += [brightness.round().tolist()] * ((squares, selects) == (5, True))
        return trial

    done = _trials(study, "crowding", 20, run, shape=WIDE, record=("v4",))
    evidence = np.array([trial["evidence"] for trial in done])

    def draw(figure: Figure) -> None:
        panels = figure.subplot_mosaic("abc;ddd", height_ratios=(1, 3))
        for layer, (key, picture) in enumerate(zip("abc", done[0]["pictures"][0], strict=True)):
            panels[key].imshow(picture, cmap="RdBu_r", vmin=-150, vmax=150)
            panels[key].set(title=f"V4, layer {layer}", xticks=[], yticks=[])
        panels["d"].bar(list(DISPLAYS), evidence.mean(axis=0), color=OURS)
        spread = np.linspace(-0.3, 0.3, len(evidence))[:, None] + np.arange(len(DISPLAYS))
        panels["d"].plot(spread.ravel(), evidence.ravel(), ".", color=OTHER, label="Trials")
        panels["d"].set(ylabel="Evidence for the right offset")
        panels["d"].legend()

    def release(rows: np.ndarray) -> float:
        alone, one, _, five = rows.mean(axis=0)[:4]
        return (five - one) / max(alone - one, 0.2)

    means = zip(DISPLAYS, evidence.mean(axis=0), strict=True)
    note = "Evidence: " + "; ".join(f"{' '.join(name.lower().split())} {mean:.2f}" for name, mean in means) + "."
    return Finding(
        "share of one square's crowding that a row undoes", None, 0.5, resampled(release, evidence), draw, note
    )
