"""From pixels to what is in view, and on which side."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from isocortex.models.assemblies import Assembly, Circuit
from isocortex.models.assemblies.circuit import IGNITE, REST, SILENCED, THRESHOLD
from isocortex.models.bridge import SpikeInput
from isocortex.models.cabot import features, rhythm
from isocortex.models.cabot.camera import tangents
from isocortex.models.cabot.commands import COLOURS, FORMS

# A receptor fires if its pixel is above these: in its brightest channel, or in red, green or blue.
BRIGHT, COLOURED = 200, 128
# A thing is ahead if its centre is within this of the axis. It is over half a turn, so turning cannot overshoot.
AHEAD = math.tan(math.radians(10))
SIDE_GAIN, FILLED = 50.0, 0.97
# Detectors that vote for a pyramid, and their mirror images, which vote for a stalactite.
UPRIGHT = {"upper right": 1, "upper left": 1, "lower left": -1, "lower right": -1}, {"up": 1, "down": -1}
VOTES_PER_ROW = 0.126


class Vision:
    """Each assembly of `facts` fires from cycle 3 to 5 of a frame until the next, if its thing is in view.

    The facts are the colours, the forms, each object, the sides on which a shape or a door lies, and `categories`,
    which nothing here drives. `retina`, `detectors` and `colours` are populations, laid out by row, column and map.
    """

    def __init__(self, circuit: Circuit, camera: int, new_frame: Assembly, categories: Sequence[str] = ()) -> None:
        self._circuit, self._camera, self._new_frame, sim = circuit, camera, new_frame, circuit.sim
        self._light, self._cones = (
            SpikeInput(sim, sim.Population(camera**2 * channels, sim.SpikeSourceArray(), label=label))
            for label, channels in (("light receptors", 1), ("colour receptors", 3))
        )
        self.retina = self._maps("retina", self._light.population, features.retina_kernel())
        self.detectors = self._maps("edges and angles", self.retina, features.detector_kernel())
        opponents = np.transpose(list(features.OPPONENTS.values()))[None, None]
        self.colours = self._maps("colours", self._cones.population, opponents)

        circuit.area, self.facts = "vision", dict[str, Assembly]()
        for colour in features.OPPONENTS:
            self._pool(colour, self.colours, IGNITE * _only(colour))
        self._pool("only green", self.colours, _only("green") / (FILLED * camera**2))
        for thing, maps in {"shape": _only(*COLOURS), "door": _only("green")}.items():
            for side, sign in {"left": -1, "right": 1}.items():
                self._pool(
                    f"{thing} {side}", self.colours, np.outer(SIDE_GAIN * (sign * tangents(camera) - AHEAD), maps)
                )
        kinds = zip((features.EDGES, features.ANGLES), UPRIGHT, strict=True)
        votes = np.array([weights.get(name, 0) for names, weights in kinds for name in names])
        for form, sign in zip(FORMS, (1, -1), strict=True):
            self._pool(form, self.detectors, sign * votes / (VOTES_PER_ROW * camera))
            for colour in COLOURS:
                parts = self.facts[colour], self.facts[form]
                self.facts[f"{colour} {form}"] = circuit.all_of(f"see {colour} {form}", parts)
        for category in categories:
            self.facts[category] = circuit.persistent(f"see {category}")
            # Whatever drives it may still hold the last frame's sight for some cycles.
            for cycles in range(1, rhythm.SEEN):
                circuit.inhibit(new_frame, self.facts[category], cycles)

    def show(self, picture: np.ndarray) -> None:
        self._light.send(np.flatnonzero(picture.max(axis=2) > BRIGHT))
        self._cones.send(np.flatnonzero(picture > COLOURED))

    def silence(self, silent: bool) -> None:
        for population in (self.retina, self.detectors, self.colours):
            population.set(v_thresh=SILENCED if silent else REST + THRESHOLD)

    def _maps(self, label: str, source: Any, kernel: np.ndarray) -> Any:
        circuit, sim = self._circuit, self._circuit.sim
        maps = sim.Population(self._camera**2 * kernel.shape[3], circuit.cell_type(), label=label)
        connector = sim.ConvolutionConnector(THRESHOLD * kernel, (self._camera,) * 2, padding="same")
        sim.Projection(source, maps, connector, sim.StaticSynapse(delay=circuit.cycle))
        return maps

    def _pool(self, name: str, maps: Any, weights: np.ndarray) -> None:
        """One cell sums the maps, with weights by map or by column and map, and ignites the fact."""
        cell, shape = self._circuit.assembly(f"sum for {name}", size=1), (self._camera,) * 2
        self._circuit.listen(maps, cell, np.broadcast_to(weights, (*shape, weights.shape[-1])))
        self.facts[name] = self._circuit.persistent(f"see {name}", cell, self._new_frame)


def _only(*colours: str) -> np.ndarray:
    return np.array([colour in colours for colour in features.OPPONENTS], float)
