"""Lateral inhibition and top-down feedback. The report found that they need unsigned neurons, and stopped there."""

import numpy as np
from matplotlib.figure import Figure

from isocortex.events import ConvNet
from isocortex.models.event_convnet.datasets import Labelled
from isocortex.reproduce.events.folds import Fold, over_folds
from isocortex.reproduce.findings import Finding, resampled
from isocortex.reproduce.plots import OTHER, OURS
from isocortex.reproduce.study import Study, Trial

STRENGTHS, MAP_LAYERS = (0.0, 0.1, 0.2, 0.3, 0.5, 0.8), 2
# A setting is the strength of lateral inhibition, the gain of top-down feedback, and a factor on the first thresholds.
Setting = tuple[float, float, float]
CURVES: dict[str, tuple[bool, list[Setting]]] = {
    "Lateral": (False, [(strength, 0, 1) for strength in STRENGTHS]),
    "Lateral and top-down": (False, [(strength, 0.05, 1) for strength in STRENGTHS]),
    "Top-down": (False, [(0, gain, 1) for gain in (-0.2, -0.1, -0.05, 0, 0.05, 0.1, 0.2)]),
    "No feedback, higher thresholds": (False, [(0, 0, factor) for factor in (1, 1.5, 2, 3, 4)]),
    "Signed, lateral": (True, [(strength, 0, 1) for strength in STRENGTHS]),
    "Signed, top-down": (True, [(0, gain, 1) for gain in (0, 0.05, 0.1, 0.2)]),
}
CANDIDATES = [*CURVES["Lateral"][1], *CURVES["Lateral and top-down"][1]]


def _measured(model: ConvNet, setting: Setting, data: Labelled) -> list[int]:
    """The numbers of recordings, of right answers, and of the events of all neurons."""
    (strength, gain, factor), network, right, events = setting, model.network, 0, 0
    model.neurons[0].threshold = model.neurons[0].threshold * factor
    for lower, upper in zip(model.neurons[:MAP_LAYERS], model.neurons[1:], strict=False):
        if strength:
            network.inhibit(lower, strength * float(lower.threshold))
        if gain:
            network.feed_back(upper, lower, gain)
    for recording, label in zip(*data, strict=True):
        right += model.classify(recording).label == label
        events += sum(map(network.emitted, model.neurons))
    return [len(data.labels), right, events]


def feedback(study: Study) -> Finding:
    """Section 4.4.1.1.2 with unsigned neurons. Each fold takes the thriftiest feedback that adds no training error."""

    def run(fold: Fold, _: np.random.Generator) -> Trial:
        tried = {setting: _measured(fold.model(False), setting, fold.training) for setting in CANDIDATES}
        harmless = [setting for setting, (_, right, _) in tried.items() if right >= tried[CANDIDATES[0]][1]]
        chosen = min(harmless, key=lambda setting: tried[setting][2])
        return {"setting": chosen, "chosen": _measured(fold.model(False), chosen, fold.test)} | {
            name: [_measured(fold.model(signed), setting, fold.test) for setting in settings]
            for name, (signed, settings) in CURVES.items()
        }

    done = over_folds(study, "events-feedback", run)

    def totals(name: str) -> tuple[np.ndarray, np.ndarray]:
        count, right, events = np.sum([trial[name] for trial in done], axis=0).T
        return events / count, right / count

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        styles = zip((OURS, "C9", "C2", "C7", OTHER, "C1"), ("o-", "o-", "o-", "s:", "^--", "^--"), strict=True)
        for name, (colour, style) in zip(CURVES, styles, strict=True):
            axes.plot(*totals(name), style, color=colour, label=name, ms=4)
        axes.plot(*totals("chosen"), "k*", ms=12, label="Chosen on training data")
        axes.set(xlabel="Events of all neurons, per recording", ylabel="Share correct", xlim=(0, None))
        axes.legend(fontsize=8)

    def course(name: str) -> str:
        return f"{name}: " + ", ".join(
            f"{events:,.0f} ({right:.1%})" for events, right in zip(*totals(name), strict=True)
        )

    (before, right_before), (after, right_after) = (each[0] for each in totals("Lateral")), totals("chosen")
    note = (
        f"From {before:,.0f} to {after:,.0f} events, and from {right_before:.1%} to {right_after:.1%} right. "
        f"Events per recording (and share right) along each curve. {'. '.join(map(course, CURVES))}."
    )
    pairs = [(trial["chosen"][2], trial["Lateral"][0][2]) for trial in done]
    saved = resampled(lambda rows: 1 - rows[:, 0].sum() / rows[:, 1].sum(), pairs)
    return Finding("share of events saved", None, 0.2, saved, draw, note)
