"""The pan-tilt eye, over random paths and starts."""

import functools

import numpy as np
from matplotlib.figure import Figure

from isocortex.models.tracking import PanTiltWorld, Tracker, track
from isocortex.models.tracking.world import PERIOD, TOLERANCE
from isocortex.reproduce.findings import Finding, resampled
from isocortex.reproduce.plots import OTHER, OURS
from isocortex.reproduce.study import Study, Trial
from isocortex.reproduce.version import version


def tracking(study: Study) -> Finding:
    """The eye finds a moving target and follows it. The time that it takes to find it counts against it."""
    tracker = functools.cache(lambda: Tracker(seed=study.seed % 2**32, threads=study.threads))

    def run(number: int, rng: np.random.Generator) -> Trial:
        _, gaze, target, held = track(PanTiltWorld(), tracker(), int(rng.integers(2**63)))
        paths = {"gaze": gaze.tolist(), "target": target.tolist()} if number == 0 else {}
        return {"held": held.mean(), "errors": np.hypot(*(gaze - target).T).round(3).tolist(), **paths}

    sources = version("agent", "models/tracking", "models/retina", "models/grouping", "models/bridge")
    trials = study.trials("agent-tracking", 100, sources, run)
    held, errors = (np.array([trial[name] for trial in trials]) for name in ("held", "errors"))

    def draw(figure: Figure) -> None:
        left, right = figure.subplots(1, 2)
        left.plot(*np.transpose(trials[0]["target"]), color=OTHER, label="Target")
        left.plot(*np.transpose(trials[0]["gaze"]), color=OURS, linewidth=1, label="Gaze")
        left.set(xlabel="Pan, degrees", ylabel="Tilt, degrees", title="The first path")
        left.set_aspect("equal", "datalim")
        left.legend(frameon=False)
        times = PERIOD * np.arange(1, errors.shape[1] + 1)
        right.fill_between(times, errors.max(axis=0), color=OURS, alpha=0.25, linewidth=0, label="Worst")
        right.plot(times, np.median(errors, axis=0), color=OURS, label="Median")
        right.axhline(TOLERANCE, color=OTHER, linestyle="--", label="A tenth of the view")
        right.set(xlabel="Seconds", ylabel="Error, degrees", title="All paths", xscale="log", ylim=(0, None))
        right.legend(frameon=False)

    note = f"The worst path has {held.min():.3f}. The median error is {np.median(errors):.1f} degrees."
    return Finding("share of the time within a tenth of the view", None, 0.95, resampled(np.mean, held), draw, note)
