"""CABot4: the CABot agent with a category learner for each new word, so that it can be taught by example."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from isocortex.errors import OptionError
from isocortex.models.assemblies import Assembly
from isocortex.models.assemblies.machines import FLUSH
from isocortex.models.cabot import rhythm
from isocortex.models.cabot.agent import Agent
from isocortex.models.cabot.commands import COLOURS, FORMS, LESSONS
from isocortex.models.cabot.control import DONE, NO_EXAMPLE
from isocortex.models.cabot.world import SMALLEST_CAMERA
from isocortex.models.categories import network
from isocortex.models.categories.conjunctions import cell_count, feature_groups
from isocortex.models.categories.network import ASSEMBLY, CategoryNetwork, Inputs

FEATURES = *COLOURS, *FORMS
LEARNING_RATE = 0.03
MOST_WORDS = 16
# The first votes for yes and for no. Until it is taught, a word fits nothing.
SCEPTICAL = 0.49, 0.51
# The learner's cycle in ms, at which one lesson fills one frame, and how many of them make a cycle of the agent.
CYCLE = rhythm.CYCLE * rhythm.CYCLES / network.LESSON
STRIDE = round(rhythm.CYCLE / CYCLE)
# The agent's cycles in which it chooses to look, in which the learner's trial begins, and in which its race is over.
CHOICE, TRIAL = rhythm.SEEN + 1, rhythm.SEEN + 2
RACED = TRIAL + network.FEEDBACK // STRIDE


class Pupil(Agent):
    """For each of `categories` it takes "this is a dax", "this is not a dax" and "turn toward the dax".

    `learners` holds each word's `CategoryNetwork`. `options` are as for `Agent`.
    """

    def __init__(self, categories: Sequence[str] = ("dax",), camera: int = SMALLEST_CAMERA, **options: Any) -> None:
        if isinstance(categories, str) or len(categories) > MOST_WORDS:
            raise OptionError(f"categories must be a list of at most {MOST_WORDS} words.")
        self.learners: dict[str, CategoryNetwork] = {}
        self._relays: dict[Any, list[tuple[int, int, float]]] = {}
        super().__init__(camera, categories, Pupil._add_learners, **options)
        for population, rows in self._relays.items():
            connector = self.sim.FromListConnector(rows, column_names=["delay"])
            synapse = self.sim.StaticSynapse(weight=2 * network.THRESHOLD)
            self.sim.Projection(self.circuit.population, population, connector, synapse)

    def _add_learners(self: Any) -> None:
        circuit, seen = self.circuit, self.vision.facts
        circuit.area = "categories"
        formed = circuit.any_of("a form is in view", [seen[form] for form in FORMS])
        coloured = circuit.any_of("a colour is in view", [seen[colour] for colour in COLOURS])
        groups = feature_groups(len(FEATURES), 2, len(FEATURES) ** 2, np.random.default_rng(0))
        relay = self.sim.FatiguingLIF(decay=network.FORGETS, fatigue_increase=0.0, cycle=CYCLE)
        for word in self.categories:
            inputs, leanings = Inputs.of(self.sim, relay, len(FEATURES), 2), np.tile(SCEPTICAL, (cell_count(groups), 1))
            self.learners[word] = CategoryNetwork(self.sim, inputs, groups, leanings, LEARNING_RATE, CYCLE)
            looking = self._show(word, inputs, formed)
            self._teach(word, inputs, looking)
            self._recognise(word, looking, coloured)

    def _show(self, word: str, inputs: Inputs, formed: Assembly) -> Assembly:
        """Each vote wears its synapses a little, so a learner is called on only in commands that have its word."""
        circuit, phases = self.circuit, self.clock.phases
        ends = [self.parser.heard, *self.control.endings.values()]
        attending = circuit.persistent(f"mind {word}", stopped_by=ends)
        circuit.excite(self.parser.words[word], attending, cycles=rhythm.SEEN - 1)
        looking = circuit.all_of(f"look for a {word}", [attending, formed, phases[rhythm.SEEN]])
        for cell, feature in enumerate(FEATURES):
            self._relay(self.vision.facts[feature], inputs.features, cell, range(1, STRIDE + 1))
        self._relay(phases[CHOICE], inputs.cues, network.START, [STRIDE])
        self._relay(looking, inputs.cues, network.CALL, [STRIDE])
        return looking

    def _teach(self, word: str, inputs: Inputs, looking: Assembly) -> None:
        circuit, endings = self.circuit, self.control.endings
        for label, sentence in enumerate(lesson.format(word) for lesson in LESSONS):
            told = self.parser.understood[sentence]
            taught = circuit.all_of(f"taught: {sentence}", [told, looking])
            self._relay(taught, inputs.cues, network.JUDGE, [network.FEEDBACK])
            self._relay(taught, inputs.labels, label, network.LABEL_CYCLES)
            circuit.excite(taught, endings[DONE])
            circuit.excite(circuit.all_of(f"not shown: {sentence}", told, unless=looking), endings[NO_EXAMPLE])

    def _recognise(self, word: str, looking: Assembly, coloured: Assembly) -> None:
        """A yes comes too late for this frame's plan. It counts in the next, if an object is still in view."""
        circuit, phases = self.circuit, self.clock.phases
        evidence = circuit.assembly(f"evidence of a {word}", integrating=True)
        circuit.connect(phases[TRIAL + 1], evidence, FLUSH)
        circuit.listen(self.learners[word].categories, evidence, np.repeat([0.1, -0.1], ASSEMBLY))
        circuit.connect(phases[RACED], evidence, 0.95)
        verdict = circuit.all_of(f"it was a {word}", [evidence, phases[RACED + 1]])
        still = circuit.assembly(f"it is still a {word}")
        for source, cycle in (looking, CHOICE), (verdict, RACED + 2), (coloured, rhythm.CYCLES + rhythm.SEEN):
            circuit.connect(source, still, 0.4, cycles=rhythm.CYCLES + rhythm.SEEN + 1 - cycle)
        circuit.excite(still, self.vision.facts[word])

    def _relay(self, source: Assembly, population: Any, cell: int, cycles: Iterable[int]) -> None:
        """The learner's cell is to fire this many of its own cycles after the source."""
        self._relays.setdefault(population, []).extend((source.cells[0], cell, CYCLE * delay) for delay in cycles)
