"""A finite-state machine of assemblies that reads one word in each frame."""

from collections.abc import Sequence

from isocortex.models.assemblies import Circuit, Clock, StateMachine
from isocortex.models.bridge import SpikeInput
from isocortex.models.cabot import rhythm
from isocortex.models.cabot.commands import commands, vocabulary

START, CONFUSED, PAUSE = "start", "confused", "pause"


class Parser:
    """A frame with no word ends the sentence. One of `understood`, or else `refused`, then fires once."""

    def __init__(self, circuit: Circuit, clock: Clock, categories: Sequence[str]) -> None:
        circuit.area, sim, names = "parser", circuit.sim, vocabulary(categories)
        self._ear = SpikeInput(sim, sim.Population(len(names), sim.SpikeSourceArray(), label="ear"))
        self.words = {word: circuit.assembly(f"word {word}") for word in names}
        for word, assembly in self.words.items():
            circuit.listen(self._ear.population, assembly, [2.0 * (name == word) for name in names])
        self.heard = circuit.any_of("heard a word", self.words.values())
        pause = circuit.any_of(PAUSE, clock.phases[rhythm.LISTEN])
        circuit.inhibit(self.words.values(), pause, cycles=rhythm.LISTEN)

        # A state is named by the words that lead to it.
        transitions = {(START, PAUSE): START, (CONFUSED, PAUSE): START}
        for words in map(str.split, commands(categories)):
            for k, word in enumerate(words):
                state = " ".join(words[: k + 1])
                transitions[" ".join(words[:k]) or START, word], transitions[state, PAUSE] = state, START
        machine = StateMachine(circuit, "parsed", {**self.words, PAUSE: pause}, transitions, START, CONFUSED)
        self.states = machine.states
        self.understood = {command: machine.taken[command, PAUSE] for command in commands(categories)}
        unfinished = [state for state in self.states if state not in (START, *self.understood)]
        self.refused = circuit.any_of("refusal", [machine.taken[state, PAUSE] for state in unfinished])

    def hear(self, word: str | None) -> None:
        self._ear.send([] if word is None else [list(self.words).index(word)])
