"""The category learner as a PyNN script (after Human Brain Project deliverable D11.4.4, section 4.3.3).

Conjunction cells vote through compensatory synapses, and the categories race to threshold. If one answers that the
label then contradicts, a rehearsal cell ignites. It has the conjunctions fire along with the labelled category until it
tires. Times are in cycles, usually of 10 ms, and every cell has Huyck's rates of fatigue and recovery.
"""

from typing import Any, NamedTuple

import numpy as np

from isocortex.checks import number
from isocortex.errors import OptionError
from isocortex.models.categories.conjunctions import Group, cell_count, wishes

CYCLE = 10.0
THRESHOLD, FATIGUE, LEARNING_RATE = 2.2, 0.045, 0.01
# Cells of a category. Their thresholds are staggered, so that the number that fire first splits a tie.
ASSEMBLY = 4
# Cycles that a category with no votes takes to answer, and that a rehearsal lasts.
RACE, REHEARSAL = 40, 5
# Cycles from a trial's start: the features, the votes' arrival, the feedback, and the ends of both kinds of trial.
LOOK, VOTES, FEEDBACK = 1, 3, RACE + 6
QUESTION, LESSON = FEEDBACK, 100
# The label holds its category on, and the features are shown again, all through a rehearsal.
LABEL_CYCLES, SECOND_LOOK = FEEDBACK + np.arange(REHEARSAL + 2), FEEDBACK + 2 + np.arange(REHEARSAL)
# Decays of cells that keep their activation, and of those that have lost it a cycle later.
KEEPS, FORGETS = 1.0, 1e9
# Each outweighs all that the one before can add up to in a trial.
VETO, COMMAND, CLEARING = 10.0, 100.0, 10_000.0
# The cues: to clear the cells, to call on the conjunctions, and to weigh the answer against the label.
CUES = START, CALL, JUDGE = range(3)
MOST_CATEGORIES = 256


def naive_weights(groups: list[Group], categories: int, rng: np.random.Generator) -> np.ndarray:
    """A row for each conjunction cell: slight leanings, whose sum is near the total that learning keeps."""
    return rng.uniform(0.5, 1.5, (cell_count(groups), categories)) / categories


class Inputs(NamedTuple):
    """Populations with a cell for each feature, cue and category. `timetable` says when they are to fire."""

    features: Any
    cues: Any
    labels: Any

    @classmethod
    def of(cls, sim: Any, kind: Any, features: int, categories: int) -> "Inputs":
        sizes = zip(cls._fields, (features, len(CUES), categories), strict=True)
        return cls(*(sim.Population(size, kind, label=label) for label, size in sizes))


class CategoryNetwork:
    """Builds on the backend `sim`, which needs `FatiguingLIF` and `CompensatorySynapse`.

    `weights`, from 0 to 1, has a row for each conjunction cell and a column for each category. `cycle` is in ms.
    """

    def __init__(
        self,
        sim: Any,
        inputs: Inputs,
        groups: list[Group],
        weights: np.ndarray,
        learning_rate: float = LEARNING_RATE,
        cycle: float = CYCLE,
    ) -> None:
        if abs((steps := number("cycle", cycle, 0, above=True) / sim.get_time_step()) - round(steps)) > 1e-9:
            raise OptionError(f"The time step must divide the cycle of {cycle:g} ms.")
        self._sim, self._cycle, self.size = sim, cycle, inputs.labels.size
        if weights.shape != (shape := (cell_count(groups), self.size)):
            raise OptionError(f"These groups and labels need weights of shape {shape}, not {weights.shape}.")
        self.cues, self.labels = inputs.cues, inputs.labels
        self.conjunctions = self._conjunctions(inputs.features, groups)
        self.categories = self._race()
        self.rehearsal = self._rehearsal()
        # A cell's votes are shared among the categories. However many they are, an even share goes half of the way to
        # threshold, and a lesson moves it as far.
        share = 2 / self.size
        self._unit = (THRESHOLD - 2 * THRESHOLD / RACE) / (share * len(groups))
        rule = sim.CompensatorySynapse(
            "pre",
            weight=weights.repeat(ASSEMBLY, axis=1) * self._unit,
            w_max=self._unit,
            total_weight=ASSEMBLY,
            learning_rate=share * number("learning_rate", learning_rate, 0, 1),
            window=cycle,
            delay=sim.get_time_step(),
        )
        self.votes = sim.Projection(self.conjunctions, self.categories, sim.AllToAllConnector(), rule)

    @property
    def weights(self) -> np.ndarray:
        """As they were given, with what has been learned since."""
        each = self.votes.get("weight", "array").reshape(-1, self.size, ASSEMBLY)
        return np.clip(each.mean(axis=2) / self._unit, 0, 1)

    def _conjunctions(self, features: Any, groups: list[Group]) -> Any:
        """A cell fires if it is called on, all the features that it wants are there, and none that it does not."""
        feature, cell, wanted = wishes(groups).T
        cells = self._cells("conjunctions", cell_count(groups), FORGETS, i_offset=1.2 - 2 * np.bincount(cell, wanted))
        for value, weight in (1, 2.0), (0, -2.0):
            self._join(features, feature[wanted == value], cells, cell[wanted == value], weight)
        self._join(self.cues, CALL, cells, np.arange(cells.size), 2.0, cycles=LOOK + 1)
        return cells

    def _race(self) -> Any:
        """All categories climb at one pace, from where the votes put them. The first to fire soon stops the others."""
        pace, every = THRESHOLD / RACE, np.arange(self.size * ASSEMBLY)
        thresholds = THRESHOLD + pace * (every % ASSEMBLY) / ASSEMBLY
        cells = self._cells("categories", len(every), KEEPS, i_offset=pace, threshold=thresholds)
        decided = self._cells("decided", 1, FORGETS)
        self._join(cells, every, decided, 0, 2 * THRESHOLD)
        self._join(decided, 0, cells, every, -VETO)
        # Only a spike clears a cell's activation. Nothing may take that one for an answer.
        self._join(self.cues, START, cells, every, CLEARING)
        self._join(self.cues, START, decided, 0, -CLEARING, cycles=2)
        self._join(self.labels, every // ASSEMBLY, cells, every, COMMAND)
        label, cell = np.nonzero(np.arange(self.size)[:, None] != every // ASSEMBLY)
        self._join(self.labels, label, cells, cell, -VETO)
        return cells

    def _rehearsal(self) -> Any:
        """A category's doubt cell remembers that it answered, and fires on feedback unless the label agrees."""
        each, every = np.arange(self.size), np.arange(self.categories.size)
        doubts, cell = self._cells("doubts", self.size, KEEPS), self._cells("rehearsal", 1, FORGETS)
        self._join(self.categories, every, doubts, every // ASSEMBLY, 1.6 / ASSEMBLY)
        self._join(self.cues, JUDGE, doubts, each, 2.0)
        self._join(self.labels, each, doubts, each, -VETO)
        self._join(self.cues, START, doubts, each, CLEARING, cycles=2)
        self._join(self.cues, START, cell, 0, -CLEARING, cycles=3)
        self._join(doubts, each, cell, 0, 2 * THRESHOLD)
        self._join(cell, 0, cell, 0, THRESHOLD + FATIGUE * (REHEARSAL - 0.5))
        self._join(cell, 0, self.conjunctions, np.arange(self.conjunctions.size), 2.0)
        return cell

    def _cells(self, label: str, size: int, decay: float, **parameters: Any) -> Any:
        return self._sim.Population(
            size, self._sim.FatiguingLIF(decay=decay, cycle=self._cycle, **parameters), label=label
        )

    def _join(self, source: Any, pre: Any, target: Any, post: Any, weight: float, cycles: int = 1) -> None:
        sim, pairs = self._sim, np.column_stack(np.broadcast_arrays(pre, post))
        sim.Projection(
            source,
            target,
            sim.FromListConnector(pairs, column_names=[]),
            sim.StaticSynapse(weight=weight, delay=(cycles - 1) * self._cycle + sim.get_time_step()),
            receptor_type="excitatory" if weight > 0 else "inhibitory",
        )


type Spikes = tuple[np.ndarray, np.ndarray]


def timetable(start: float, shown: np.ndarray, labels: np.ndarray | None = None) -> tuple[Spikes, Spikes, Spikes]:
    """Cells and times in ms of the features, the cues and the labels, for a trial on each row of `shown`.

    With `labels` the trials are lessons, and otherwise questions. They follow one another from the time `start`.
    """
    starts = start + CYCLE * (QUESTION if labels is None else LESSON) * np.arange(len(shown))

    def at(trials: np.ndarray, cells: Any, cycles: Any) -> Spikes:
        cells, times = np.broadcast_arrays(cells, starts[trials, None] + CYCLE * np.asarray(cycles))
        return cells.ravel(), times.ravel()

    (trials, features), every = np.nonzero(shown), np.arange(len(shown))
    if labels is None:
        return at(trials, features[:, None], LOOK), at(every, [START, CALL], 0), at(every[:0], 0, 0)
    return (
        at(trials, features[:, None], [LOOK, *SECOND_LOOK]),
        at(every, CUES, [0, 0, FEEDBACK]),
        at(every, labels[:, None], LABEL_CYCLES),
    )


def answers(spikes: Spikes, start: float, trials: int, length: int, categories: int) -> np.ndarray:
    """By trial and category, in ms from the trial's start: when it first fired, less a little for each cell that did.

    A category that did not answer has the time at which the race ends.
    """
    trial, cycle = np.divmod(np.rint((spikes[1] - start) / CYCLE).astype(int), length)
    raced = (cycle >= VOTES) & (cycle < FEEDBACK) & (trial >= 0) & (trial < trials)
    category, rank = np.divmod(spikes[0][raced], ASSEMBLY)
    times = np.full((trials, categories), FEEDBACK * CYCLE)
    np.minimum.at(times, (trial[raced], category), CYCLE * (cycle[raced] - rank / ASSEMBLY))
    return times
