"""Serial recall."""

import numpy as np
from matplotlib.figure import Figure

from isocortex.reproduce.findings import Finding, resampled
from isocortex.reproduce.spaun import instances
from isocortex.reproduce.spaun.subjects import accuracy, answers
from isocortex.reproduce.study import Study


def recall(study: Study) -> Finding:
    """Serial recall of one to four digits."""
    done = answers(study, "recall", 36, lambda number, rng: instances.recall(4 - number % 4, rng))
    return accuracy(done, 0.9, "List length")


def recall_curves(study: Study) -> Finding:
    """Primacy and recency in lists of four to seven digits."""
    done = answers(study, "recall-curves", 84, lambda number, rng: instances.recall(7 - number % 4, rng))
    marks = [[trial["answer"][at : at + 1] == digit for at, digit in enumerate(trial["expected"])] for trial in done]
    parts = [(row[0], np.mean(row[1:-1]), row[-1]) for row in marks]

    def lesser_advantage(rows: np.ndarray) -> float:
        first, middle, last = rows.mean(axis=0)
        return min(first, last) - middle

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        for length in sorted(set(map(len, marks))):
            rows = [row for row in marks if len(row) == length]
            axes.plot(range(1, length + 1), np.mean(rows, axis=0), "o-", label=f"{length} digits, n = {len(rows)}")
        axes.set(xlabel="Position in the list", ylabel="Share recalled in place", ylim=(0, 1.03))
        axes.legend()

    note = "First {:.2f}, middle {:.2f}, last {:.2f}. Both effects are published.".format(*np.mean(parts, axis=0))
    measure = "lead of the first and of the last item over the middle ones"
    return Finding(measure, None, 0.05, resampled(lesser_advantage, parts), draw, note)
