"""The whole agent, as a brain for the bridge. Pixels and words go in, and four action neurons come out."""

import collections
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

import isocortex.pynn
from isocortex.checks import whole
from isocortex.errors import OptionError, TaskError
from isocortex.models.assemblies import Assembly, Circuit, Clock
from isocortex.models.assemblies.circuit import IGNITE, THRESHOLD, cells_of
from isocortex.models.bridge import PyNNBrain, SpikeOutput
from isocortex.models.cabot import rhythm
from isocortex.models.cabot.commands import check_categories, checked_areas
from isocortex.models.cabot.control import Control
from isocortex.models.cabot.parser import START, Parser
from isocortex.models.cabot.vision import Vision
from isocortex.models.cabot.world import ACTIONS, LARGEST_CAMERA, SMALLEST_CAMERA


class Agent(PyNNBrain):
    """Each of `categories` adds a word, the command to turn toward it, and an assembly in `vision.facts` to drive.

    `extend(agent)` is called while `circuit` can still be added to. `options` go to the backend's `setup`.
    """

    def __init__(
        self,
        camera: int = SMALLEST_CAMERA,
        categories: Sequence[str] = (),
        extend: Callable[["Agent"], None] | None = None,
        sim: Any = isocortex.pynn,
        **options: Any,
    ) -> None:
        self.camera = whole("camera", camera, SMALLEST_CAMERA, LARGEST_CAMERA)
        self.categories = check_categories(categories)
        sim.setup(rhythm.TIME_STEP, **{"progress_bar": False, **options})
        super().__init__(sim, self._sense, self._act, rhythm.PERIOD)
        self.circuit = circuit = Circuit(sim, rhythm.CYCLE)
        circuit.area = "control"
        self.clock = Clock(circuit, "cycle", rhythm.CYCLES)
        self.parser = Parser(circuit, self.clock, self.categories)
        self.vision = Vision(circuit, camera, self.clock.phases[0], self.categories)
        self.control = Control(circuit, self.clock, self.parser, self.vision, self.categories)
        self.watched = self._worth_watching()
        if extend:
            extend(self)
        circuit.build()
        self._actions = SpikeOutput(self._action_neurons())
        self._names = {assembly.cells[0]: assembly.name for group in self.watched.values() for assembly in group}
        circuit.population[sorted(self._names)].record("spikes")
        # Until planning begins, all but the words may be left over from the frame before.
        self._stale_until = np.full(circuit.population.size, rhythm.CYCLE * (rhythm.PLAN + 1))
        self._stale_until[cells_of(self.parser.words.values())] = 0
        self._words: collections.deque[str] = collections.deque()
        self.active: list[str] = []
        """The watched assemblies that fired in the last frame. This is for onlookers, and moves nothing."""

    @property
    def neurons(self) -> int:
        sight = self.vision.retina, self.vision.detectors, self.vision.colours
        return sum(population.size for population in (*sight, self.circuit.population, self._actions.population))

    def say(self, words: Iterable[str]) -> None:
        """One is heard in each of the next frames. They replace any that are still to be heard."""
        words = list(words)
        if unknown := [word for word in words if word not in self.parser.words]:
            raise TaskError(f"CABot has no word {unknown[0]!r}. It knows {', '.join(self.parser.words)}.")
        self._words = collections.deque(words)

    def silence(self, areas: Sequence[str]) -> None:
        """Any of "map", "vision" and "planner". The others work again. Synapses keep what they have learned."""
        names = checked_areas(areas)
        self.circuit.silence(names)
        self.vision.silence("vision" in names)

    def reset(self) -> None:
        super().reset()
        self._words.clear()
        self.active = []

    def _sense(self, picture: np.ndarray, reward: float) -> None:
        if np.shape(picture) != (self.camera, self.camera, 3):
            raise OptionError(f"The agent sees {self.camera} by {self.camera} RGB pixels, not {np.shape(picture)}.")
        self.vision.show(picture)
        self.parser.hear(self._words.popleft() if self._words else None)

    def _act(self) -> np.ndarray:
        cells, times = self.circuit.population.get_spikes(clear=True)
        fired = np.unique(cells[times % (rhythm.CYCLE * rhythm.CYCLES) > self._stale_until[cells]]).tolist()
        self.active = [self._names[cell] for cell in fired if cell in self._names]
        return (self._actions.counts() > 0).astype(np.int8)

    def _action_neurons(self) -> Any:
        sim, circuit = self.sim, self.circuit
        neurons = sim.Population(len(ACTIONS), circuit.cell_type(), label="actions")
        pairs = [
            (cell, ACTIONS.index(action))
            for module, action in self.control.actions.items()
            if action
            for cell in self.control.planner.chosen[module.name].cells
        ]
        synapse = sim.StaticSynapse(weight=IGNITE * THRESHOLD / circuit.size, delay=circuit.cycle)
        sim.Projection(circuit.population, neurons, sim.FromListConnector(pairs), synapse)
        return neurons

    def _worth_watching(self) -> dict[str, list[Assembly]]:
        control, rooms = self.control, self.control.map
        return {
            "parser": [*self.parser.words.values(), *(a for name, a in self.parser.states.items() if name != START)],
            "vision": list(self.vision.facts.values()),
            "control": [
                *control.goals.values(),
                control.exploring,
                control.in_corridor,
                control.lost,
                *control.endings.values(),
            ],
            "planner": [*control.planner.wanted.values(), *control.planner.chosen.values()],
            "map": [a for part in (rooms.here, rooms.last, rooms.before, rooms.sought) for a in part.values()],
        }
