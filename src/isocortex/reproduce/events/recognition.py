"""Recognising card suits and digits."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from isocortex.events import ConvNet
from isocortex.models.event_convnet.clocked import classify_clocked
from isocortex.models.event_convnet.datasets import TRAINED_RECORDINGS, Labelled, load_digits
from isocortex.reproduce.events.folds import Fold, are_right, over_folds, tested
from isocortex.reproduce.findings import Finding, proportion
from isocortex.reproduce.plots import OTHER, OURS, accuracy_by
from isocortex.reproduce.study import Study, Trial

SLOWDOWNS = 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100
# From the report's text: the event-driven network on SpiNNaker, which lost events.
PUBLISHED = {1: 0.2, 100: 0.97}


def _outcomes(model: ConvNet, data: Labelled) -> Trial:
    decisions = list(map(model.classify, data.recordings))
    durations = [int(np.ptp(events["t"])) for events in data.recordings]
    latencies = [decision.latency for decision in decisions]
    return {
        "labels": data.labels,
        "right": are_right(decisions, data.labels),
        "latency": latencies,
        "duration": durations,
    }


def _described(found: Trial, kind: str) -> tuple[Callable[[Figure], None], str]:
    latencies = (
        np.array([latency for latency, right in zip(found["latency"], found["right"], strict=True) if right]) / 1000
    )

    def draw(figure: Figure) -> None:
        parts: Any = figure.subfigures(1, 2, width_ratios=(3, 2))
        left, right = parts
        accuracy_by(kind, zip(found["labels"], found["right"], strict=True))(left)
        left.axes[0].tick_params(labelsize=7)
        axes = right.subplots()
        axes.hist(latencies, 25, color=OURS)
        axes.set(xlabel="Latency of the decision, ms", ylabel="Recordings")

    median, most = np.percentile(latencies, [50, 90])
    length = np.median(found["duration"]) / 1000
    return (
        draw,
        f"Latency: median {median:.2f} ms, 90% within {most:.1f} ms; the median recording lasts {length:.1f} ms.",
    )


def poker(study: Study) -> Finding:
    """Signed neurons name the suits of all 131 Poker-DVS pips at true speed, in five-fold cross-validation."""
    done = over_folds(study, "events-poker", lambda fold, _: _outcomes(fold.model(), fold.test))
    found = {key: [value for trial in done for value in trial[key]] for key in done[0]}
    draw, note = _described(found, "Suit")
    note += " The published figure is for a hundredth of true speed; at true speed it was 0.2."
    return Finding("share correct", PUBLISHED[100], 0.97, proportion(found["right"]), draw, note)


def nmnist(study: Study) -> Finding:
    """The trained network `digits` on N-MNIST's test recordings, whose digits and writers it never saw."""
    (training, test), model = load_digits(), ConvNet.load("digits")
    found = _outcomes(model, test.take(np.arange(len(test.labels))[: study.count]))
    others = tested(model, training.take(np.arange(TRAINED_RECORDINGS, len(training.labels))[: study.count]))
    draw, note = _described(found, "Digit")
    note += f" Of {len(others)} more that were not trained on, but guided the design: {np.mean(others):.1%}."
    return Finding("share correct", None, 0.95, proportion(found["right"]), draw, note)


def _slowed(fold: Fold, factor: float) -> list[bool]:
    model, recordings = fold.model(), [events.copy() for events in fold.test.recordings]
    for neurons in model.neurons:
        neurons.leak, neurons.refractory = neurons.leak / factor, neurons.refractory * factor
    for events in recordings:
        events["t"] = np.rint(events["t"] * factor)
    return tested(model, Labelled(recordings, fold.test.labels))


def slowdown(study: Study) -> Finding:
    """Figure 28: the card network in PyNN at 1 ms steps, with slowed recordings, beside the event-driven one."""

    def run(fold: Fold, _: np.random.Generator) -> Trial:
        clocked = [classify_clocked(fold.model(), fold.test.recordings, factor, threads=1) for factor in SLOWDOWNS]
        return {
            "PyNN, 1 ms steps": [are_right(decisions, fold.test.labels) for decisions in clocked],
            "Event-driven": [_slowed(fold, factor) for factor in SLOWDOWNS],
        }

    done = over_folds(study, "events-slowdown", run)
    curves = {name: np.concatenate([trial[name] for trial in done], axis=1) for name in done[0]}

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        for (name, right), style in zip(curves.items(), ("o--", "s-"), strict=True):
            axes.plot(SLOWDOWNS, right.mean(axis=1), style, color=OURS, label=name)
        axes.plot(
            list(PUBLISHED), list(PUBLISHED.values()), "x", color=OTHER, label="Published: event-driven, on SpiNNaker"
        )
        axes.set(xscale="log", xlabel="Slow-down", ylabel="Share correct", ylim=(0, 1.03))
        axes.set_xticks(SLOWDOWNS, list(map(str, SLOWDOWNS)))
        axes.legend()

    notes = [f"{name}: {', '.join(f'{share:.1%}' for share in right.mean(axis=1))}." for name, right in curves.items()]
    note = f"At slow-downs of {', '.join(map(str, SLOWDOWNS))}. {' '.join(notes)} Published: almost 100% at 10."
    ours = proportion(curves["PyNN, 1 ms steps"][SLOWDOWNS.index(10)])
    return Finding("share correct in PyNN, ten times slower", None, 0.95, ours, draw, note)
