"""Spike-counter assemblies, and the search for a memory's neuron (D11.4.4, 4.5.1 and 4.5.4)."""

import dataclasses
import itertools

import numpy as np
from matplotlib.figure import Figure

from isocortex.models import binam
from isocortex.reproduce.findings import Finding, proportion
from isocortex.reproduce.plots import OTHER, OURS
from isocortex.reproduce.spiking.memory import TARGET, backend, trials
from isocortex.reproduce.study import Study, Trial

RECALLS, CUE_ONES = 40, 6
# The kind of cell, the code, and the spikes of an answer.
SEARCHES = list(itertools.product(("lif", "adex"), (("single", 1), ("burst", 4))))


def assemblies(study: Study) -> Finding:
    """Three coupled areas of spike counters settle on one of two superposed half cues."""

    def run(seed: int) -> Trial:
        model, rng = binam.CoupledAssemblies.generate(seed=seed), np.random.default_rng([seed, 1])
        stored = np.array(model.assemblies)
        chosen, cues = (
            rng.permutation(stored.shape[1])[: 2 * RECALLS].reshape(-1, 2),
            np.zeros_like(stored[0, :RECALLS]),
        )
        for cue, episodes in zip(cues, chosen, strict=True):
            for episode in episodes:
                cue[rng.choice(np.flatnonzero(stored[0, episode]), CUE_ONES, replace=False)] = True
        areas = model.recall({0: cues}, seed=seed, threads=study.threads)

        def is_one_episode(bits: list[np.ndarray]) -> list[bool]:
            return (np.array(bits)[:, :, None] == stored[: len(bits), chosen]).all(axis=(0, 3)).any(axis=1).tolist()

        raster = []
        for area, own in zip(areas, stored[:, chosen[0]], strict=True):
            cells, times = area.cells[area.recalls == 0], area.times[area.recalls == 0]
            raster.append([times.tolist(), cells.tolist(), np.select(list(own[:, cells]), [0, 1], 2).tolist()])
        return {
            "settled": is_one_episode([area.last for area in areas]),
            "first": is_one_episode([areas[0].first]),
            "one step": is_one_episode([model.memory(0, 0).recall(cues, CUE_ONES)]),
            "raster": raster,
        }

    done = trials(study, "memory-assemblies", 5, run)
    settled, first, one_step = (
        proportion(np.concatenate([each[name] for each in done])) for name in ("settled", "first", "one step")
    )

    def draw(figure: Figure) -> None:
        panels = figure.subplots(len(done[0]["raster"]), sharex=True)
        for number, (axes, (times, cells, kinds)) in enumerate(zip(panels, done[0]["raster"], strict=True)):
            axes.scatter(times, cells, s=8, c=[(OURS, OTHER, "grey")[kind] for kind in kinds])
            axes.set(ylabel=f"Area {number}", xlim=(0, None))
        panels[-1].set(xlabel="ms after the cue (blue and red: the two cued episodes; grey: other neurons)")

    note = f"The first volley is one whole assembly in {first.value:.0%}, and a Willshaw step in {one_step.value:.0%}."
    return Finding("recalls in which every area holds exactly one cued episode", None, 0.85, settled, draw, note)


def search(study: Study) -> Finding:
    """LIF and AdEx parameters found with the fractional spike count, and with whole counts."""

    def run(seed: int) -> Trial:
        pairs, kept = binam.Pairs.generate(seed=seed), []
        for fractional, (cell, (code, answer)) in itertools.product((True, False), SEARCHES):
            task = binam.Task(variant=binam.Variant(code), answer=answer)
            neuron = binam.search(task, cell, seed=seed, fractional=fractional)
            memory = binam.SpikingMemory(pairs, task.variant, neuron, answer=answer)
            kept.append(binam.benchmark(memory, 300, None, backend(study), seed).relative_information)
        return {"kept": kept}

    kept = np.reshape([each["kept"] for each in trials(study, "memory-search", 4, run)], (-1, 2, len(SEARCHES)))

    def draw(figure: Figure) -> None:
        counts, found = figure.subplots(1, 2)
        weights, neuron = np.linspace(0.5, 10, 120), binam.Neuron("adex", {"tau_syn_E": 10, "v_reset": -68, "b": 0.02})
        smooth = binam.fractional_spike_count([dataclasses.replace(neuron, weight=w / 1e3) for w in weights], [20] * 4)
        counts.plot(weights, smooth, color=OURS, label="fractional")
        counts.step(weights, np.floor(smooth), where="post", color=OTHER, label="whole")
        counts.set(xlabel="Weight, nS", ylabel="Spike count of an AdEx cell")
        counts.legend()
        for way, colour in enumerate((OURS, OTHER)):
            found.plot(np.arange(len(SEARCHES)) + 0.2 * way - 0.1, kept[:, way].T, "o", color=colour, alpha=0.5)
        found.set_xticks(range(len(SEARCHES)), [f"{cell}\n{code}" for cell, (code, _) in SEARCHES])
        found.set(ylabel="Information kept by the neuron found")

    works = kept >= TARGET
    note = f"With whole spike counts, {works[:, 1].sum()} of {works[:, 1].size} do."
    return Finding(
        "searches whose neuron keeps 99% of the information", None, 0.9, proportion(works[:, 0].ravel()), draw, note
    )
