"""The spiking column (the Air Force Research Laboratory's report, section 4.1.4), and polychronous groups."""

import dataclasses
import time
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from isocortex.models.column import Circuit, Group, Network, column_circuit, find_groups
from isocortex.models.column.anatomy import LAYERS, MINICOLUMN, POPULATIONS
from isocortex.reproduce.findings import Finding, proportion, resampled
from isocortex.reproduce.plots import OTHER, OURS
from isocortex.reproduce.study import Study, Trial
from isocortex.reproduce.version import version

VERSION = "spiking", "models/column"
COLUMN_SECONDS, LEARNING_SECONDS = 30, 1200
PLANTED, MEMBERS, STRAY_SHARE = 20, 12, 0.1
# Three strong inputs at once make a resting cell fire this many ms later.
RISE = 2


def column(study: Study) -> Finding:
    """64 minicolumns of 125 cells learn under thalamic drive."""

    def run(_: int, rng: np.random.Generator) -> Trial:
        import isocortex.pynn as sim

        circuit = column_circuit(seed=int(rng.integers(2**31)))
        network = Network(sim, circuit, threads=study.threads)
        network.cells.record("spikes")
        network.sim.run(100)
        start = time.perf_counter()
        network.sim.run(1000 * COLUMN_SECONDS)
        speed, (cells, times) = COLUMN_SECONDS / (time.perf_counter() - start), network.cells.get_spikes(after=100)
        rates, late = np.bincount(cells, minlength=circuit.size) / COLUMN_SECONDS, times > 1000 * COLUMN_SECONDS - 400
        shown, usual = late & (cells < 8 * MINICOLUMN), rates[:-2].reshape(-1, MINICOLUMN).mean(axis=0)
        return {
            "speed": speed,
            "rates": {layer: usual[layer == LAYERS].mean() for layer in POPULATIONS} | {"thalamus": rates[-2:].mean()},
            "raster": [times[shown].tolist(), (cells[shown] % MINICOLUMN + cells[shown] // MINICOLUMN / 8).tolist()],
            "weights": np.histogram(network.learned().weight[circuit.plastic], 24, (0, circuit.strongest))[0].tolist(),
            "strongest": circuit.strongest,
        }

    done = study.trials("spiking-column", 1, version(*VERSION), run)

    def draw(figure: Figure) -> None:
        raster, weights = figure.subplots(1, 2, width_ratios=[2, 1])
        raster.plot(*done[0]["raster"], ".", color=OURS, markersize=1)
        raster.set_yticks([np.flatnonzero(layer == LAYERS).mean() for layer in POPULATIONS], list(POPULATIONS))
        raster.set(xlabel="Time in ms, for eight minicolumns", ylim=(MINICOLUMN, 0))
        weights.stairs(done[0]["weights"], np.linspace(0, done[0]["strongest"], 25), fill=True, color=OURS)
        weights.set(xlabel="Learned weight in mV", ylabel="Synapses")

    note = "Rates in Hz: " + ", ".join(f"{layer} {rate:.1f}" for layer, rate in done[0]["rates"].items()) + "."
    return Finding("times real time", 0.015, 5, resampled(np.mean, [each["speed"] for each in done]), draw, note)


def with_planted_groups(rng: np.random.Generator, count: int = PLANTED) -> tuple[Circuit, np.ndarray, np.ndarray]:
    """Izhikevich's network with a tenth of its excitatory synapses strong at random, and the groups' cells and times.

    Each member after the third gets strong synapses from the three before it. One more gives the first a second
    use. Groups may share cells.
    """
    from isocortex.models.column.spnet import random_circuit

    base = random_circuit(seed=int(rng.integers(2**31)))
    weights = np.where(base.plastic, base.strongest * (rng.random(len(base.pre)) < STRAY_SHARE), base.weight)
    cells = np.array([rng.choice(np.flatnonzero(~base.inhibitory), MEMBERS, False) for _ in range(count)])
    times = np.cumsum(rng.integers(RISE + 1, 6, cells.shape), axis=1)
    effects = np.repeat(np.arange(3, MEMBERS), 3)
    causes = effects - np.tile([1, 2, 3], MEMBERS - 3)
    causes, effects = np.append(causes, 0), np.append(effects, 4)
    circuit = dataclasses.replace(
        base,
        pre=np.append(base.pre, cells[:, causes]),
        post=np.append(base.post, cells[:, effects]),
        weight=np.append(weights, np.full(count * len(causes), base.strongest)),
        delay=np.append(base.delay, times[:, effects] - times[:, causes] - RISE),
        plastic=None,
    )
    return circuit, cells, times - times[:, :1]


def is_recovered(cells: np.ndarray, times: np.ndarray, groups: list[Group]) -> bool:
    """Whether one group has all these cells, each within a millisecond of its time."""
    return any(
        ((each.cells == cells[:, None]) & (np.abs(each.times - times[:, None]) <= 1)).any(axis=1).all()
        for each in groups
    )


def _draw_group(axes: Any, fields: list[list]) -> None:
    cells, times, _, links, is_anchor = map(np.array, fields)
    axes.add_collection(LineCollection(list(np.column_stack([times, cells])[links]), colors="grey", linewidths=0.5))
    axes.scatter(times, cells, 16, np.where(is_anchor, OTHER, OURS), zorder=2)
    axes.set(xlabel="Time in ms (red: anchors)", ylabel="Cell")


def planted(study: Study) -> Finding:
    """Groups that were wired into a random network are found again."""

    def run(_: int, rng: np.random.Generator) -> Trial:
        circuit, cells, times = with_planted_groups(rng)
        groups = find_groups(circuit, threads=study.threads)
        strays = [each for each in groups if max(np.isin(own, each.cells).sum() for own in cells) < 5]
        recovered = [is_recovered(*each, groups) for each in zip(cells, times, strict=True)]
        examples = [[field.tolist() for field in each] for each in groups[:1]]
        return {"recovered": recovered, "found": len(groups), "strays": len(strays), "examples": examples}

    done = study.trials("spiking-planted-groups", 5, version(*VERSION), run)

    def draw(figure: Figure) -> None:
        for example in done[0]["examples"]:
            _draw_group(figure.subplots(), example)

    found, strays = (sum(each[key] for each in done) for key in ("found", "strays"))
    note = f"Of the {found} groups found, {strays} hold under five cells of any planted one."
    ours = proportion(each for trial in done for each in trial["recovered"])
    return Finding("planted groups recovered, with every spike within 1 ms", None, 0.95, ours, draw, note)


def polychrony(study: Study) -> Finding:
    """Izhikevich's 1,000 cells learn for 20 minutes. Their groups are counted beside those of shuffled weights."""

    def run(_: int, rng: np.random.Generator) -> Trial:
        import isocortex.pynn as sim
        from isocortex.models.column.spnet import Spnet, random_circuit

        seed = int(rng.integers(2**31))
        network = Spnet(sim, random_circuit(seed=seed), threads=study.threads, rng_seed=seed)
        network.sim.run(1000 * LEARNING_SECONDS)
        learned = network.learned()
        learned.save(study.made() / f"spiking-polychrony-{seed}.npz")
        groups, control = (find_groups(each, threads=study.threads) for each in (learned, learned.shuffled(seed)))
        middling = sorted(groups, key=lambda group: len(group.cells))[len(groups) // 2 :][:1]
        examples = [[field.tolist() for field in each] for each in middling]
        return {"paths": [[group.path for group in each] for each in (groups, control)], "examples": examples}

    done = study.trials("spiking-polychrony", 1, version(*VERSION), run)
    counts = np.array([[len(paths) for paths in each["paths"]] for each in done])

    def draw(figure: Figure) -> None:
        lengths, example = figure.subplots(1, 2)
        paths = [np.concatenate([each["paths"][side] for each in done]) for side in (0, 1)]
        edges = np.arange(6.5, max(each.max(initial=7) for each in paths) + 1)
        lengths.hist(paths, edges, color=[OURS, OTHER], label=["Learned", "Shuffled"], log=True)
        lengths.set(xlabel="Longest path", ylabel="Groups")
        lengths.legend()
        for fields in done[0]["examples"]:
            _draw_group(example, fields)

    ours = resampled(lambda rows: rows[:, 0].sum() / max(rows[:, 1].sum(), 1), counts)
    note = "{:,.0f} groups against {:,.0f}. The published 1,973 against 211 are after five hours.".format(
        *counts.mean(axis=0)
    )
    return Finding("times as many groups as with shuffled weights", 9.4, 3, ours, draw, note)
