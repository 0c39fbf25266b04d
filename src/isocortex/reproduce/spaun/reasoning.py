"""Counting, questions, patterns and instructions."""

import numpy as np
from matplotlib.figure import Figure

from isocortex.reproduce.findings import Finding, resampled
from isocortex.reproduce.plots import OTHER, OURS
from isocortex.reproduce.spaun import instances
from isocortex.reproduce.spaun.subjects import accuracy, answers
from isocortex.reproduce.study import Study, Trial

TRIALS = 24


def _counts(study: Study) -> list[Trial]:
    return answers(study, "counting", 30, lambda number, rng: instances.count((1 + number) % 10, rng))


def counting(study: Study) -> Finding:
    """Count on from one digit by another."""
    return accuracy(_counts(study), 0.9, "Count")


def counting_time(study: Study) -> Finding:
    """The time to answer, against the count."""
    table = np.array([(trial["kind"], trial["delay"] or 0) for trial in _counts(study)])
    line = np.linalg.lstsq(np.vander(table[:, 0], 2), table[:, 1])[0]

    def linearity(rows: np.ndarray) -> float:
        return np.corrcoef(rows.T)[0, 1] if np.ptp(rows, axis=0).all() else 0.0

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        axes.plot([0, 9], np.polyval(line, [0, 9]), color=OTHER, linewidth=1)
        axes.plot(*table.T, "o", color=OURS)
        axes.set(xlabel="Count", ylabel="Seconds from ? to the first stroke", ylim=0)

    note = f"{1000 * line[0]:.0f} ms per item. Published: 419 ms, and 344 ms for people (unverified)."
    return Finding("correlation of time with count", None, 0.98, resampled(linearity, table), draw, note)


def questions(study: Study) -> Finding:
    """Which digit is at a position, and at which position a digit is."""
    return accuracy(answers(study, "questions", TRIALS, lambda _, rng: instances.question(rng)), 0.9, "Question")


def variables(study: Study) -> Finding:
    """Rapid variable creation from three examples."""
    return accuracy(answers(study, "variables", TRIALS, lambda _, rng: instances.variable(rng)), 0.9, "Pattern")


def induction(study: Study) -> Finding:
    """Fluid induction: the last cell of a three by three matrix."""
    done = answers(study, "induction", TRIALS, lambda _, rng: instances.induction(rng))
    return accuracy(done, 0.8, "Pattern", 0.75, "The published figure is unverified, and from other matrices.")


def response(study: Study) -> Finding:
    """Stimulus response, under one to six rules."""
    return accuracy(answers(study, "response", TRIALS, lambda _, rng: instances.response(rng)), 0.9, "Rules")


def instructions(study: Study) -> Finding:
    """Instruction following: the vector says which task to do."""
    return accuracy(answers(study, "instructions", TRIALS, lambda _, rng: instances.instructed(rng)), 0.9, "Called")
