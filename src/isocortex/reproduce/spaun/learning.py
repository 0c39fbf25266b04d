"""The tasks in which synapses learn."""

import numpy as np
from matplotlib.figure import Figure

from isocortex.models.spaun.handwriting import evenly_spaced
from isocortex.models.spaun.subject import Spaun
from isocortex.models.spaun.tasks import ARMS
from isocortex.reproduce.findings import Finding, resampled
from isocortex.reproduce.plots import OTHER, OURS
from isocortex.reproduce.spaun import instances
from isocortex.reproduce.spaun.subjects import trials
from isocortex.reproduce.study import Study, Trial

GOOD, POOR, BLOCK = 0.72, 0.12, 20
LENGTH, REPEATS, POINTS = 3, 4, 50


def bandit(study: Study) -> Finding:
    """A three-armed bandit whose good arm moves every 20 pulls. A trial here is three such blocks."""

    def run(spaun: Spaun, _: int, rng: np.random.Generator) -> Trial:
        best = np.repeat(rng.permutation(ARMS), BLOCK)
        result = spaun.play_bandit(np.where(np.eye(ARMS)[best], GOOD, POOR), int(rng.integers(2**31)))
        return {"best": best.tolist(), "pulled": result.answers}

    done = trials(study, "bandit", 7, run)
    hits = np.array([[str(best) == pulled for best, pulled in zip(t["best"], t["pulled"], strict=True)] for t in done])

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        axes.plot(np.arange(ARMS * BLOCK) + 1, hits.mean(axis=0), "o-", color=OURS, label=f"Mean of {len(hits)} games")
        axes.vlines(BLOCK * np.arange(1, ARMS) + 0.5, 0, 1, color=OTHER, label="The good arm moves")
        axes.axhline(1 / ARMS, color="grey", linestyle=":", label="Chance")
        axes.set(xlabel="Pull", ylabel="Share that chose the good arm", ylim=(-0.03, 1.03))
        figure.legend(loc="outside lower center", ncols=3)

    ours = resampled(np.mean, hits.reshape(-1, BLOCK)[:, BLOCK // 2 :].mean(axis=1))
    return Finding(
        "share of pulls on the good arm, in each block's second half", None, 0.7, ours, draw, "Trials are blocks."
    )


def adaptation(study: Study) -> Finding:
    """Writing three digits four times in a force field, beside a Spaun with no cerebellum."""

    def written(spaun: Spaun, number: int, repeats: int, field: float) -> list:
        """Each time, each digit's path. A missing digit counts as a dot in the middle of the page."""
        task = instances.recall(LENGTH, study.random("digits in a field", number)).task + "?" * (repeats - 1)
        paths = np.zeros((repeats, LENGTH, POINTS, 2))
        for repeat, reply in enumerate(spaun.ask(task, force_field=field * (-1) ** number).replies):
            for place, stroke in enumerate(reply[:LENGTH]):
                paths[repeat, place] = evenly_spaced(stroke.points, POINTS)
        return paths.round(3).tolist()

    def intact(spaun: Spaun, number: int, _: np.random.Generator) -> Trial:
        return {"free": written(spaun, number, 1, 0), "pushed": written(spaun, number, REPEATS, 1)}

    def lesioned(spaun: Spaun, number: int, _: np.random.Generator) -> Trial:
        return {"pushed": written(spaun, number, 1, 1)}

    learners = trials(study, "adaptation", 21, intact)
    controls = trials(study, "adaptation-control", 21, lesioned, ("cerebellum",))
    paths = np.array([a["free"] + b["pushed"] + a["pushed"] for a, b in zip(learners, controls, strict=True)])
    errors = np.sqrt(np.square(paths[:, 1:] - paths[:, :1]).sum(axis=-1).mean(axis=(2, 3)))
    labels = ["No field", "No cerebellum", *(f"Time {repeat + 1}" for repeat in range(REPEATS))]

    def draw(figure: Figure) -> None:
        page, bars = figure.subplots(1, 2)
        for row, digits in enumerate(paths[0]):
            for place, path in enumerate(digits):
                page.plot(*(path + np.array([2.6 * place, -3 * row])).T, color=OTHER if row == 1 else OURS)
        page.set(aspect=1, xticks=[], yticks=-3 * np.arange(len(labels)), yticklabels=labels)
        bars.barh(labels[1:], errors.mean(axis=0), xerr=errors.std(axis=0), color=[OTHER] + [OURS] * REPEATS)
        bars.set(xlabel="Error in half-heights of a digit, with SD")
        bars.invert_yaxis()

    ours = resampled(lambda rows: 1 - rows[:, -1].mean() / rows[:, 0].mean(), errors)
    return Finding("share of the field's error removed", None, 0.5, ours, draw)
