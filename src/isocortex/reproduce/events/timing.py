"""Motion, sound direction and depth from the timing of events."""

import numpy as np
from matplotlib.figure import Figure

from isocortex.events import Flow, Localiser, Recording, Stereo, joined, stimuli
from isocortex.models.event_convnet.datasets import event_data
from isocortex.reproduce.events.folds import events_version
from isocortex.reproduce.findings import Finding, proportion, resampled
from isocortex.reproduce.plots import OTHER, OURS
from isocortex.reproduce.study import Study, Trial

MOST_SPEED_ERROR, MOST_ANGLE_ERROR, DISPARITIES = 0.1, 15, (-63, 63)


def flow(study: Study) -> Finding:
    """Bars at 50 to 3,000 pixels a second, and fans, through a camera with mismatch, jitter and noise."""

    def run(number: int, rng: np.random.Generator) -> Trial:
        if number % 3 == 2:
            scene = stimuli.rotation(
                rng.choice([-1, 1]) * rng.uniform(0.5, 6), blades=int(rng.integers(1, 6)), seed=rng
            )
        else:
            scene = stimuli.moving_bar(
                50 * 60 ** rng.random(), rng.uniform(0, 360), thickness=rng.uniform(1, 16), seed=rng
            )
        vectors = Flow(scene.size).run(scene.events)
        ratios = (vectors["vx"] + 1j * vectors["vy"]) / (scene.truth(vectors) @ [1, 1j])
        return {"speed": np.median(np.abs(np.abs(ratios) - 1)), "angle": np.median(np.abs(np.angle(ratios, deg=True)))}

    errors = np.array([list(trial.values()) for trial in study.trials("events-flow", 45, events_version(), run)])
    is_fan, pipe = np.arange(len(errors)) % 3 == 2, Recording(event_data("motion", "pipe.mat"))
    real = Flow(pipe.size).run(pipe)

    def draw(figure: Figure) -> None:
        left, right = figure.subplots(1, 2)
        for chosen, colour, name in ((~is_fan, OURS, "Bars"), (is_fan, OTHER, "Rotation")):
            left.plot(100 * errors[chosen, 0], errors[chosen, 1], "o", color=colour, label=name)
        left.plot([0, 10, 10], [15, 15, 0], "k:", label="Target")
        left.set(xlabel="Median error of speed, %", ylabel="Median error of direction, degrees")
        left.legend()
        shown = real[(real["t"] % 300_000 < 15_000) & (real["t"] > 15_000)][::6]
        hues = np.arctan2(shown["vy"], shown["vx"]) % (2 * np.pi)
        right.quiver(*(shown[name] for name in ("x", "y", "vx", "vy")), hues, cmap="hsv", angles="xy", scale=4000)
        right.set(title="The real spinning pipe, every 0.3 s", aspect=1, xlim=(0, pipe.size[0]), ylim=(pipe.size[1], 0))

    note = " ".join(
        f"{name}: median {np.median(own[:, 0]):.1%} and {np.median(own[:, 1]):.1f}°, worst {own[:, 0].max():.1%} and "
        f"{own[:, 1].max():.1f}°."
        for name, own in (("Bars", errors[~is_fan]), ("Rotation", errors[is_fan]))
        if len(own)
    )
    ours = proportion(speed <= MOST_SPEED_ERROR and angle <= MOST_ANGLE_ERROR for speed, angle in errors)
    return Finding("scenes within 10% and 15°", None, 1.0, ours, draw, note)


def sound(study: Study) -> Finding:
    """Figure 49: interaural delays of -30, 0 and 30 µs, with 5 µs of jitter in each ear."""
    scene = stimuli.sounds(spikes=study.count or 100, seed=study.random("events-sound"))
    model = Localiser(scene.size[0])
    spikes = joined([model.run(scene.events), model.finish()])
    is_right = np.take(model.delays, spikes["c"]) == scene.truth(spikes)
    missed = max(len(scene.events) // 2 - int(is_right.sum()), 0)

    def draw(figure: Figure) -> None:
        top, bottom = figure.subplots(2, sharex=True)
        for ear, (name, colour) in enumerate((("Left ear", OURS), ("Right ear", OTHER))):
            own = scene.events[scene.events["c"] == ear]
            top.plot(own["t"] / 1000, own["x"] + 0.3 * ear, ".", ms=1.5, color=colour, label=name)
        bottom.plot(spikes["t"] / 1000, spikes["c"] + (spikes["x"] - 4.5) / 16, ".", ms=1.5, color=OURS)
        bottom.set(xlabel="ms", ylabel="Detector, µs", yticks=range(3), yticklabels=list(map(str, model.delays)))
        top.set(ylabel="Band")
        top.legend(markerscale=6, loc="upper right")

    note = f"{len(spikes):,} spikes, of which {(~is_right).sum()} from a wrong detector; {missed} pairs missed."
    return Finding(
        "share of pairs found by the right detector", 1.0, 1.0, proportion([*is_right, *[False] * missed]), draw, note
    )


def stereo(study: Study) -> Finding:
    """Moving random dots at two depths; with the bars of figures 52 and 55, and a real fan at disparity 8."""

    def run(_: int, rng: np.random.Generator) -> Trial:
        far, speed = int(rng.integers(-15, 5)), rng.uniform(100, 600)
        scene = stimuli.random_dots(
            (far, far + int(rng.integers(3, 12))), speed, rng.uniform(0, 360), seconds=50 / speed, seed=rng
        )
        matches = Stereo(scene.size, (-31, 31), threads=study.threads).run(scene.events)
        return {
            "right": np.mean(matches["disparity"] == scene.truth(matches)),
            "yield": len(matches) / len(scene.events),
        }

    done, fan = (
        study.trials("events-stereo", 12, events_version(), run),
        Recording(event_data("stereo", "Fan_disp8.dat.gz")),
    )
    scenes = {"Passing bar": stimuli.passing_bar(), "Receding bar": stimuli.receding_bar()}
    bars = {name: Stereo(scene.size, DISPARITIES).run(scene.events) for name, scene in scenes.items()}
    real, dots = Stereo(fan.size, DISPARITIES).run(fan)["disparity"], stimuli.random_dots(seconds=0.05)
    commonest = int(np.bincount(real - DISPARITIES[0]).argmax()) + DISPARITIES[0]

    def draw(figure: Figure) -> None:
        left, middle, right = figure.subplots(1, 3)
        for (name, matches), colour in zip(bars.items(), (OURS, OTHER), strict=True):
            left.plot(matches["t"] / 1000, matches["disparity"], ".", color=colour, label=name)
        left.set(xlabel="ms", ylabel="Disparity")
        left.legend()
        middle.hist(real, np.arange(-0.5, 17), color=OURS)
        middle.set(title="The real fan", xlabel="Disparity", ylabel="Matches")
        matches, image = Stereo(dots.size, (-31, 31)).run(dots.events), np.full(dots.size[::-1], np.nan)
        image[matches["y"], matches["x"]] = matches["disparity"]
        figure.colorbar(right.imshow(image, vmin=0, vmax=12), location="bottom", label="Disparity")
        right.set(title="Dots at 2 and 10")

    notes = [
        f"{name}: {(found['disparity'] == scenes[name].truth(found)).sum()} of {len(scenes[name].events) // 2} right."
        for name, found in bars.items()
    ]
    notes.append(
        f"Fan: commonest {commonest}; {np.mean(real == 8):.0%} at 8, {np.mean(abs(real - 8) <= 1):.0%} within 1."
    )
    shares, matched = [trial["right"] for trial in done], np.mean([trial["yield"] for trial in done])
    notes.append(f"Dots: the worst scene has {min(shares):.1%}; {matched:.0%} of events give a match.")
    return Finding(
        "share of matches exactly right on random dots", None, 0.95, resampled(np.mean, shares), draw, " ".join(notes)
    )
