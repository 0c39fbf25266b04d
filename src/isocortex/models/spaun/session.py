"""One sitting: show Spaun slides from rest, wait for what it writes, and keep the records."""

import time
from collections import defaultdict
from collections.abc import Callable

import numpy as np

from isocortex.models.spaun import arm, sights
from isocortex.models.spaun.anatomy import AREAS
from isocortex.models.spaun.builds import Built
from isocortex.models.spaun.observations import DT, MEMORIES, Result, Sight, Spikes, Stroke, spike_label
from isocortex.models.spaun.slides import Slide
from isocortex.models.spaun.tasks import LONGEST_LIST
from isocortex.models.spaun.vocabulary import Vocabulary, similarity_to
from isocortex.models.spaun.world import World

# In steps: the blank before the first slide, each slide, and the blank after it.
SETTLING, SHOWN, BLANK = 60, 210, 50
# An answer is over when the pen has been up this long, or after the longest answer's time.
PAUSE, LONGEST_ANSWER, GLANCE = 580, 15_000, 50


class Session:
    def __init__(self, built: Built, world: World, vocabulary: Vocabulary, report: Callable[[int], None]) -> None:
        self._built, self._world, self._report = built, world, report
        items = vocabulary.positions[1 : LONGEST_LIST + 1, None] * vocabulary.digits
        self._items = similarity_to(items.reshape(10 * LONGEST_LIST, -1)).T
        self._steps, self._began = 0, time.perf_counter()
        self._sights: list[Sight] = []
        self._replies: list[list[Stroke]] = []
        self._spikes: defaultdict[str, list[np.ndarray]] = defaultdict(list)
        self._readouts: defaultdict[str, list[np.ndarray]] = defaultdict(list)
        self._recorded: dict[str, int] = {}
        built.simulation.reset()
        self._display(sights.BLANK, SETTLING)

    def show(self, slide: Slide) -> str:
        """Gives what Spaun wrote in reply, if the slide asks for something."""
        self._sights.append(Sight(self._steps * DT, slide.name, slide.pixels))
        self._display(slide.pixels, SHOWN)
        self._display(sights.BLANK, BLANK)
        if slide.patience:
            asked, deadline = self._steps, self._steps + slide.patience / DT
            while self._steps < min(deadline, asked + LONGEST_ANSWER):
                self._display(sights.BLANK, GLANCE)
                if len(writing := np.flatnonzero(self._world.history(self._steps - GLANCE)[:, -1])):
                    deadline = self._steps - GLANCE + writing[-1] + PAUSE
            self._replies.append(self._world.strokes(asked))
        self._report(len(self._sights))
        return "".join(stroke.mark for stroke in self._replies[-1]) if slide.patience else ""

    def result(self, build_seconds: float) -> Result:
        spikes = {area: np.hstack(parts) for area, parts in self._spikes.items()}
        return Result(
            task="".join(sight.name for sight in self._sights),
            neurons=sum(self._built.neurons.values()),
            simulated_s=round(self._steps * DT, 3),
            build_s=build_seconds,
            run_s=time.perf_counter() - self._began,
            replies=self._replies,
            sights=self._sights,
            joints=self._world.history()[:, arm.JOINTS] + arm.RESTING_JOINTS,
            spikes={area: Spikes(DT * steps, cells, self._recorded[area]) for area, (steps, cells) in spikes.items()},
            readouts={label: np.concatenate(parts) for label, parts in self._readouts.items()},
            names=self._built.names,
        )

    def _display(self, pixels: np.ndarray, steps: int) -> None:
        self._world.screen = pixels.ravel()
        self._built.advance(steps)
        probed = self._built.probed()
        for area in AREAS:
            if (table := probed.pop(spike_label(area), None)) is not None:
                steps_in, cells = table.nonzero()
                self._spikes[area].append(np.array([steps_in + self._steps + 1, cells], np.int32))
                self._recorded[area] = table.shape[1]
        for label, rows in probed.items():
            values = (rows @ self._items).reshape(len(rows), LONGEST_LIST, 10) if label in MEMORIES else rows
            self._readouts[label].append(values.astype(np.float32))
        self._built.simulation.clear_probes()
        self._steps += steps
