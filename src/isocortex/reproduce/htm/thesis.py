"""The verification tests of Price (2011), chapter 4, on the three-phase temporal memory."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from isocortex.files.datasets import load_mnist
from isocortex.htm import ImageEncoder, TemporalMemory
from isocortex.reproduce.findings import Finding, proportion, resampled
from isocortex.reproduce.plots import OTHER, OURS, accuracy_by
from isocortex.reproduce.study import Study, Trial
from isocortex.reproduce.version import version

BITS, FEWEST_ON, MOST_ON = 100, 21, 25
# Table 4.1. Its threshold is 9, which a segment must be above (1.4.2.2). Taking 9 as enough (4.1.2) gives a capacity
# near 100 patterns, far from the one reported.
PARAMETERS: dict[str, Any] = {
    "form": "three-phase",
    "new_synapses": 11,
    "activation_threshold": 10,
    "min_threshold": 11,
}
PARAMETERS |= {"initial": 0.8, "connected": 0.7, "increment": 0.4, "decrement": 0}
SHARED = range(49, 57)
CLEAN, NOISY = "0591374268", "0591274268"
# What is predicted after each digit of the noisy sequence but the last, by the number of cells in a column.
REPORTED = {1: "591364268", 4: "5913-4268"}


def random_sequences(count: int, length: int, rng: np.random.Generator, shared: range = range(0)) -> list[np.ndarray]:
    """No two neighbours have an active bit in common. At the `shared` places all sequences are the same."""
    sequences = np.zeros((count, length + 1, BITS), bool)
    for number, sequence in enumerate(sequences):
        sequence[shared] = sequences[0, shared]
        for place in range(length):
            if not (number and place in shared):
                free = np.flatnonzero(~(sequence[place - 1] | sequence[place + 1]))
                sequence[place, rng.choice(free, rng.integers(FEWEST_ON, MOST_ON + 1), replace=False)] = True
    return list(sequences[:, :-1])


def taught(sequences: Sequence[np.ndarray], cells: int, passes: int = 1, **changes: Any) -> TemporalMemory:
    memory = TemporalMemory(sequences[0].shape[1], cells, **PARAMETERS | changes)
    for sequence in list(sequences) * passes:
        memory.reset()
        memory.run(sequence)
    return memory


def predictions(memory: TemporalMemory, sequence: np.ndarray) -> np.ndarray:
    """The columns that are predicted after each pattern, with learning off."""
    memory.reset()
    cells: Any = memory.run(sequence, learn=False, cells="predicted").cells
    return cells.dense().any(axis=-1)


def wrong_patterns(memory: TemporalMemory, sequences: Sequence[np.ndarray]) -> int:
    """A prediction fails if two or more of its columns are wrong."""
    return sum(int(((predictions(memory, each)[:-1] != each[1:]).sum(axis=1) >= 2).sum()) for each in sequences)


def _only_strengthens(sequences: Sequence[np.ndarray], cells: int) -> bool:
    once, twice = taught(sequences, cells), taught(sequences, cells, passes=2)
    same = (once.segment_count, once.synapse_count) == (twice.segment_count, twice.synapse_count)
    return same and twice.permanences().min() > once.permanences().min() and not wrong_patterns(twice, sequences)


def verified(rng: np.random.Generator) -> dict[str, bool]:
    """Whether each test behaves as reported, on new random sequences."""
    first, long, pair = (
        random_sequences(1, 100, rng),
        random_sequences(1, 300, rng),
        random_sequences(2, 100, rng, SHARED),
    )
    return {
        "F1": not wrong_patterns(taught(first, 1), first),
        "F2": _only_strengthens(first, 1),
        "F3": not wrong_patterns(taught(long, 1), long),
        "H1 fails": wrong_patterns(taught(pair, 1), pair) > 0,
        "H2": not wrong_patterns(taught(pair, 4), pair),
        "H3": _only_strengthens(pair, 4),
    }


def verification(study: Study) -> Finding:
    """Tests F1 to F3 and H1 to H3, each on many draws."""
    done = study.trials("htm-verification", 50, version("htm"), lambda _, rng: verified(rng))
    outcomes = [outcome for trial in done for outcome in trial.items()]
    ours = proportion(passed for _, passed in outcomes)
    return Finding("share of tests that behave as reported", 1, 0.95, ours, accuracy_by("Test", outcomes))


def capacity(study: Study) -> Finding:
    """Test F4: the most patterns, in three sequences, that are all predicted."""

    def run(_: int, rng: np.random.Generator) -> Trial:
        whole, length = random_sequences(3, 1000, rng), 25
        while not wrong_patterns(taught(parts := [each[:length] for each in whole], 1), parts) and length <= 1000:
            length += 25
        return {"patterns": 3 * (length - 25)}

    sizes = np.array([trial["patterns"] for trial in study.trials("htm-capacity", 50, version("htm"), run)])

    def draw(figure: Figure) -> None:
        axes, tried = figure.subplots(), np.arange(75, sizes.max() + 76, 75)
        axes.plot(tried, (sizes >= tried[:, None]).mean(axis=1), "o-", color=OURS, label="Ours")
        axes.axvline(375, color=OTHER, label="Published")
        axes.set(xlabel="Patterns", ylabel="Share of draws with no error", ylim=(0, 1.03))
        axes.legend()

    note = f"{np.mean(sizes >= 375):.0%} of draws hold 375."
    return Finding("median patterns learned without error", 375, 375, resampled(np.median, sizes), draw, note)


def noisy_predictions(patterns: np.ndarray, cells: int, seed: int) -> str:
    """After each digit, the one with most of its columns predicted, or "-". `patterns` has a row for each digit."""
    clean, noisy = (patterns[list(map(int, digits))] for digits in (CLEAN, NOISY))
    shares = (
        predictions(taught([clean], cells, seed=seed), noisy)[:-1].astype(float) @ patterns.T / patterns.sum(axis=1)
    )
    return "".join(str(row.argmax()) if row.max() > 0.5 else "-" for row in shares)


def noise(study: Study) -> Finding:
    """A sequence of handwritten digits with one replaced, in first-order and higher-order memories."""
    images, labels = load_mnist("train")

    def run(number: int, rng: np.random.Generator) -> Trial:
        chosen = images[[rng.choice(np.flatnonzero(labels == digit)) for digit in range(10)]]
        patterns = ImageEncoder((28, 28)).encode_all(chosen).dense().reshape(10, -1)
        return {
            f"{cells} per column": noisy_predictions(patterns, cells, number) == said
            for cells, said in REPORTED.items()
        }

    outcomes = [outcome for trial in study.trials("htm-noise", 50, version("htm"), run) for outcome in trial.items()]
    ours = proportion(passed for _, passed in outcomes)
    return Finding("share of runs with every prediction as reported", 1, 0.9, ours, accuracy_by("Cells", outcomes))
