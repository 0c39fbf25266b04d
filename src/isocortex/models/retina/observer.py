"""The standard retina as an observer of images and video."""

import numpy as np

from isocortex.files.srgb import from_linear
from isocortex.models.retina.model import Retina
from isocortex.models.retina.screen import WHITE, Screen
from isocortex.progress import Bar
from isocortex.report.stages import Sight, Stage

USUAL_SIZE, LARGEST_SIZE = 256, 2048
# Pixel-steps whose spikes are held at once.
STRETCH = 1 << 23


class Observer:
    """`size` is the longest side, from 8 to 2,048. By default larger stimuli are reduced to 256."""

    DURATION = 300.0

    def __init__(
        self, shape: tuple[int, int], threads: int | None = None, size: int | None = None, seed: int = 0
    ) -> None:
        self._screen = Screen(shape, size, USUAL_SIZE, LARGEST_SIZE)
        self.shape = self._screen.shape
        self.retina = Retina(self.shape, seed=seed, threads=threads)

    def look(self, frame: np.ndarray, duration: float, right: np.ndarray | None = None) -> Sight:
        """Graded stages are as they end. Ganglion rates count the spikes of the whole look."""
        light, steps = self._screen.show(frame, duration, right)
        retina, counts, stretch = self.retina, np.zeros((2, *self.shape), np.int64), STRETCH // light.size
        with Bar("Retina", steps) as bar:
            for done in range(0, steps, stretch):
                counts += retina.counts(retina.run(min(stretch, steps - done), light))
                bar.reach(done)
        on, off = (counts * (1000 / steps)).astype(np.float32)
        stages = {
            "light": light_stage(light),
            "cones": Stage("Cones", retina["cones"], "signed"),
            "horizontal": Stage("Horizontal cells", retina["horizontal"], "signed"),
            "bipolar": Stage("Bipolar cells", retina["bipolar"], "signed"),
            "amacrine": Stage("Amacrine shunt", retina["amacrine"]),
            "on": Stage("ON ganglion cells", on, unit="Hz"),
            "off": Stage("OFF ganglion cells", off, unit="Hz"),
        }
        rates = {"on_rate_hz": float(on.mean()), "off_rate_hz": float(off.mean())}
        return Sight(
            stages, {"time_ms": retina.time, "ganglion_cells": retina.size, "spikes": int(counts.sum()), **rates}
        )


def light_stage(light: np.ndarray) -> Stage:
    return Stage("Light", light, "grey", from_linear(light / WHITE), "td")
