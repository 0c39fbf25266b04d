"""Random differences between neurons and between weights, as in analogue hardware."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from isocortex.events import ConvNet
from isocortex.reproduce.events.folds import Fold, over_folds, tested
from isocortex.reproduce.findings import Finding, resampled
from isocortex.reproduce.plots import OTHER, OURS
from isocortex.reproduce.study import Study, Trial

DEVIATIONS, DRAWS, LAYERS = (0.0, 0.1, 0.2, 0.3, 0.5, 0.7), 5, 4
ALL = {"All layers": range(LAYERS)}
EACH = ALL | {f"Layer {layer + 1}": range(layer, layer + 1) for layer in range(LAYERS)}
CURVES = {"threshold": EACH, "refractory": ALL, "leak": ALL, "kernel": EACH}
# The bounds that the report's text gives, and the side of each on which its results lay.
PUBLISHED = {"threshold": ([0.2, 0.3], [0.8, 0.5], "v"), "leak": ([0.7], [0.9], "^"), "kernel": ([0.1], [0.9], "^")}
# No neuron's parameter can fall to zero or below.
LEAST_FACTOR = 0.01


def _disturbed(model: ConvNet, name: str, layers: Sequence[int], deviation: float, rng: np.random.Generator) -> ConvNet:
    for layer in layers:
        if name == "kernel":
            synapses = model.synapses[layer]
            synapses.kernel = synapses.kernel * rng.normal(1, deviation, synapses.kernel.shape)
        else:
            neurons, (width, height, maps) = model.neurons[layer], model.neurons[layer].shape
            factors = np.maximum(rng.normal(1, deviation, (height, width, maps)), LEAST_FACTOR)
            setattr(neurons, name, getattr(neurons, name) * factors)
    return model


def mismatch(study: Study) -> Finding:
    """Figures 30 to 32: the card network with normal mismatch of thresholds, refractory periods, leaks and kernels."""

    def run(fold: Fold, rng: np.random.Generator) -> Trial:
        def correct(name: str, layers: range, deviation: float) -> list[int]:
            return [
                sum(tested(_disturbed(fold.model(), name, layers, deviation, rng), fold.test)) for _ in range(DRAWS)
            ]

        return {"count": len(fold.test.labels)} | {
            f"{name} {curve}": [correct(name, layers, deviation) for deviation in DEVIATIONS]
            for name, curves in CURVES.items()
            for curve, layers in curves.items()
        }

    done = over_folds(study, "events-mismatch", run)

    def shares(name: str, curve: str = "All layers") -> np.ndarray:
        return np.sum([trial[f"{name} {curve}"] for trial in done], axis=0) / sum(trial["count"] for trial in done)

    def draw(figure: Figure) -> None:
        for axes, (name, curves) in zip(figure.subplots(1, len(CURVES), sharey=True), CURVES.items(), strict=True):
            for curve, colour in zip(curves, (OURS, "C1", "C2", "C4", "C7"), strict=False):
                found, width = shares(name, curve), 2 if curve in ALL else 0.8
                axes.errorbar(DEVIATIONS, found.mean(axis=1), found.std(axis=1), color=colour, lw=width, label=curve)
            if name in PUBLISHED:
                axes.plot(*PUBLISHED[name], color=OTHER, label="Published bound")
            axes.set(title=name.capitalize(), xlabel="Relative deviation", ylim=(0, 1.03))
        figure.axes[0].set_ylabel("Share correct")
        figure.axes[-1].legend(fontsize=8, loc="lower left")

    notes = [f"{name}: {', '.join(f'{share:.0%}' for share in shares(name).mean(axis=1))}." for name in CURVES]
    note = f"All layers, at deviations of {', '.join(f'{each:.0%}' for each in DEVIATIONS)}. {' '.join(notes)}"
    ours = resampled(np.mean, shares("kernel")[DEVIATIONS.index(0.1)])
    return Finding("share correct with kernels 10% off", 0.9, 0.9, ours, draw, note)
