"""Handwritten digits: the sequence task of Price (2011), chapter 5, and classification through the pooler."""

import functools
import time
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from isocortex.files.datasets import load_mnist
from isocortex.htm import Classifier, ImageEncoder, Level, SDRs, SpatialPooler, TemporalMemory
from isocortex.htm.sharing import COLUMNS_PER_THREAD
from isocortex.reproduce.findings import Estimate, Finding, proportion
from isocortex.reproduce.plots import OTHER, OURS, accuracy_by
from isocortex.reproduce.study import Study, Trial
from isocortex.reproduce.version import version
from isocortex.settings import thread_count

# Tables 5.1 and 5.2, and the most that MNIST allows.
ORDERS = (
    *("0591374268", "4086927351", "3792608145", "7342605918", "7089542613"),
    *("6472389501", "1682537904", "3271804695", "7895460312", "2936814570"),
)
SIZES = (200, 50), (500, 100), (750, 130), (1000, 150), (1250, 180), (5000, 810)
POOLER: dict[str, Any] = {"density": 0.04, "radius": 9, "inhibition_radius": 7, "boost_strength": 3.0}
MEMORY: dict[str, Any] = {"form": "three-phase", "activation_threshold": 8, "min_threshold": 6, "new_synapses": 20}
MEMORY |= {"initial": 0.3, "increment": 0.1, "decrement": 0.02, "max_synapses": 48}
READER: dict[str, Any] = {"column_shape": (112, 112), "density": 0.1, "radius": 4, "inhibition_radius": 3}
READER |= {"potential_share": 0.4, "stimulus_threshold": 2, "connected": 0.5, "increment": 0.01, "decrement": 0.004}
READER |= {"boost_strength": 3.0}


@functools.cache
def _digits(part: Any) -> tuple[SDRs, np.ndarray]:
    images, labels = load_mnist(part)
    return ImageEncoder((28, 28)).encode_all(images), labels.astype(int)


def digit_sequences(part: str, count: int, rng: np.random.Generator) -> tuple[SDRs, np.ndarray, np.ndarray]:
    """Images, labels and where each sequence starts. No image is used twice."""
    (patterns, labels), orders = _digits(part), np.array([list(map(int, order)) for order in ORDERS])
    wanted = orders[rng.permutation(count) % len(orders)].ravel()
    chosen = np.empty(len(wanted), int)
    for digit in range(10):
        chosen[wanted == digit] = rng.choice(np.flatnonzero(labels == digit), count, replace=False)
    return patterns[chosen], wanted, np.arange(len(wanted)) % 10 == 0


def digit_level(side: int = 32, threads: int | None = None) -> Level:
    """A small region runs its pooler and its memory side by side. A large one shares out its columns."""
    sharing = threads if side * side > COLUMNS_PER_THREAD else 1
    pooler = SpatialPooler((28, 28), (side, side), **POOLER, threads=sharing)
    return Level(pooler, TemporalMemory((side, side), 4, **MEMORY, threads=sharing), threads)


def sequences(study: Study) -> Finding:
    """Predict the next digit of ten known sequences, in unseen handwriting. A trial here is one size of the task."""

    def run(number: int, rng: np.random.Generator) -> Trial:
        sizes, level, found, seconds = SIZES[number % len(SIZES)], digit_level(), {}, 0.0
        readers = {name: Classifier(4 * 32 * 32, 1.0) for name in ("output", "first-order")}
        for part, count in zip(("train", "test"), sizes, strict=True):
            patterns, labels, starts = digit_sequences(part, count, rng)
            asked, began = np.flatnonzero(~starts) - 1, time.perf_counter()
            cells: Any = level.run(patterns, part == "train", starts, "output").cells
            seconds += time.perf_counter() - began
            # The same read-out on the columns alone shows what the memory's context adds.
            columns = level.pooler.run(patterns, learn=False)
            for name, rows in (("output", cells), ("first-order", SDRs(cells.shape, columns.starts, columns.active))):
                chances = readers[name].run(rows[asked], labels[asked + 1] if part == "train" else None)
                found[name] = (chances.argmax(axis=1) == labels[asked + 1]).tolist()
        return {"train": sizes[0], "seconds": seconds, "steps": 10 * sum(sizes), **found}

    done = study.trials("htm-sequences", len(SIZES), version("htm"), run)[: len(SIZES)]

    def draw(figure: Figure) -> None:
        (left, right), sizes = figure.subplots(1, 2), [trial["train"] for trial in done]
        for name, colour, label in (
            ("output", OURS, "From the cells"),
            ("first-order", OTHER, "From the columns alone"),
        ):
            left.plot(sizes, [np.mean(trial[name]) for trial in done], "o-", color=colour, label=label)
        left.set(xlabel="Training sequences", ylabel="Share of next digits predicted", ylim=(0, 1))
        left.legend()
        right.plot(sizes, [1e6 * trial["seconds"] / trial["steps"] for trial in done], "o-", color=OURS)
        right.set(xlabel="Training sequences", ylabel="Microseconds per step", ylim=0)

    sizes = "; ".join(f"{t['train']:,}: {np.mean(t['output']):.2f} in {t['seconds']:.1f} s" for t in done)
    target = round(float(np.mean(done[-1]["first-order"])), 3)
    note = (
        f"By training sequences, {sizes}. The target is what the columns alone give. The thesis took over 3 h at 1,250."
    )
    return Finding(
        "share of next digits predicted, at the largest size", None, target, proportion(done[-1]["output"]), draw, note
    )


def threads(study: Study) -> Finding:
    """The sequence task on more threads, in the thesis's region and in one of 128 by 128 columns."""
    counts = sorted({min(2**power, thread_count(study.threads)) for power in range(9)})

    def run(_: int, __: np.random.Generator) -> Trial:
        (patterns, _labels, starts), seconds = digit_sequences("train", 500, study.random("threads")), {}
        for side, length in ((32, 5000), (128, 2000)):
            seconds[f"{side} by {side}"] = times = list[float]()
            for count in counts:
                level = digit_level(side, count)
                level.run(patterns[:10])
                began = time.perf_counter()
                level.run(patterns[:length], resets=starts[:length])
                times.append(time.perf_counter() - began)
        return seconds

    done = study.trials(f"htm-threads-{counts[-1]}", 3, version("htm"), run)
    best = {name: np.min([trial[name] for trial in done], axis=0) for name in done[0]}

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        axes.plot(counts, counts, ":", color="grey", label="Ideal")
        for name, seconds in best.items():
            axes.plot(counts, seconds[0] / seconds, "o-", label=f"{name} columns")
        axes.set(xlabel="Threads", ylabel="Speed-up", xticks=counts, ylim=0)
        axes.legend()

    gains = [float(seconds[0] / seconds[-1]) for seconds in best.values()]
    note = f"{gains[0]:.2f} in the thesis's region. It reports about 2.2 on six cores."
    return Finding(
        f"speed-up of the larger region on {counts[-1]} threads",
        None,
        1.0,
        Estimate(gains[1], None, len(done)),
        draw,
        note,
    )


def mnist(study: Study) -> Finding:
    """A spatial pooler and a linear classifier on MNIST."""
    from isocortex.htm.estimators import SDRClassifier

    def run(number: int, _: np.random.Generator) -> Trial:
        (patterns, labels), (unseen, expected) = _digits("train"), _digits("test")
        pooler = SpatialPooler((28, 28), **READER, seed=study.seed + number, threads=study.threads)
        pooler.run(patterns[:10_000])
        classifier = SDRClassifier(rate=8.0, epochs=6).fit(pooler.run(patterns, learn=False).tocsr(), labels)
        seen = classifier.predict(pooler.run(unseen, learn=False).tocsr())
        return {"labels": expected.tolist(), "seen": seen.tolist()}

    done = study.trials("htm-mnist", 1, version("htm"), run)
    outcomes = [(label, label == seen) for t in done for label, seen in zip(t["labels"], t["seen"], strict=True)]
    ours = proportion(correct for _, correct in outcomes)
    return Finding(
        "share of test digits",
        0.971,
        0.97,
        ours,
        accuracy_by("Digit", outcomes),
        "The published figure is htm.core's best.",
    )
