"""LAMINART with segmentation (Francis, Manassi and Herzog 2017), as a PyNN script for any backend.

Weights are in nA. A cell fires once the sum of its weights times their rates passes about 64 nA Hz, a single spike of
1.1 nA fires it, and it is never faster than 333 Hz.
"""

from itertools import combinations, permutations, product
from typing import Any

import numpy as np

from isocortex.checks import checked_shape, number, whole
from isocortex.errors import OptionError
from isocortex.models.grouping.fields import CORNERS, SIDES, along, gabor, square, strip
from isocortex.models.grouping.sheets import Sheet, Wiring, new_sheet
from isocortex.models.retina.feed import Feed

TIME_STEP, LONGEST_DELAY = 1.0, 30.0
LONGEST_SIDE, MOST_LAYERS = 1024, 8
V1_POOLING = 3
# Holds a cell at 91 Hz.
TONIC_CURRENT = 0.6
# Ms after a call at which a selection's and a release's spikes come.
SIGNAL_TIMES, RELEASE_TIMES = np.arange(1.0, 31, 3), np.arange(1.0, 41, 2)
ALL, REVERSED = slice(None), slice(None, None, -1)


class Laminart:
    """Builds on `sim`, after `sim.setup(timestep=1.0)`. Send a retina's ON, then OFF, cells' spikes to `ganglion`.

    `sheets` holds every population by name. `layers` counts the copies of V2 and V4. All starts in layer 0, and
    `select` moves a group to another. `pooling` is the length of V2's pooling cells, and so of the gaps it bridges.
    """

    def __init__(
        self, sim: Any, shape: tuple[int, int], orientations: int = 2, layers: int = 3, pooling: int = 7
    ) -> None:
        self.shape = check_design(shape, orientations, layers, pooling)
        if sim.get_time_step() != TIME_STEP:
            raise OptionError(f"This network needs sim.setup(timestep={TIME_STEP}), not {sim.get_time_step()}.")
        self.layers, self.angles = layers, [180 * index / orientations for index in range(orientations)]
        self.sheets: dict[str, Sheet] = {}
        self._sim, self._corners, self._wiring = sim, (self.shape[0] + 1, self.shape[1] + 1), Wiring(sim)
        self._join = self._wiring.join
        self.ganglion = Feed(sim, 2 * self.shape[0] * self.shape[1])
        lgn = self._add("lgn", 2, *self.shape)
        self._join(Sheet(self.ganglion.cells, np.arange(lgn.numbers.size).reshape(2, *self.shape)), lgn, 1.1)
        v1 = self._v1(lgn)
        self._wiring.project()
        entry, v2 = self._v2(v1, pooling)
        self._wiring.project()
        self._v4(lgn, v2)
        if layers > 1:
            self._segmentation(v1, entry, v2)
        self._wiring.project()
        self.neurons, self.synapses = sum(sheet.numbers.size for sheet in self.sheets.values()), self._wiring.count

    def select(self, x: float, y: float, layer: int = 1, radius: float = 4.0) -> None:
        """Start a segmentation signal on the boundaries within `radius` pixels of a point. (0, 0) is the top left.

        It spreads along all that is connected to them, and keeps that in `layer` until it vanishes or is released.
        """
        rows, columns = np.indices(self._corners)
        inside = np.hypot(columns - number("x", x), rows - number("y", y)) <= number("radius", radius, 0, above=True)
        self._signal(self._starts[self._higher(layer)][inside], SIGNAL_TIMES)

    def release(self, layer: int = 1) -> None:
        """End a layer's selection. This takes 50 ms, in which it cannot select again."""
        self._signal(self._stops[self._higher(layer)].ravel()[:1], RELEASE_TIMES)

    def clear(self) -> None:
        """Drop the input that is still to come, as is needed after the backend's `reset`."""
        self.ganglion.clear()
        if self.layers > 1:
            self._signals.clear()

    def _higher(self, layer: int) -> int:
        if self.layers == 1:
            raise OptionError("Segmentation needs a network with two or more layers.")
        return whole("layer", layer, 1, self.layers - 1) - 1

    def _signal(self, cells: np.ndarray, times: np.ndarray) -> None:
        self._signals.send((np.tile(cells, len(times)), np.repeat(self._sim.get_current_time() + times, len(cells))))

    def _add(self, name: str, *shape: int, current: float = 0.0) -> Sheet:
        self.sheets[name] = new_sheet(self._sim, name, shape, current)
        return self.sheets[name]

    def _v1(self, lgn: Sheet) -> Sheet:
        """Simple cells of two polarities, in layers 6 and 4, and the complex cells that sum them."""
        six, four = (self._add(f"v1 layer {name}", 2, len(self.angles), *self._corners) for name in "64")
        # The edge pixels count again beyond the image, so that its frame is no boundary.
        padded = Sheet(lgn.cells, np.pad(lgn.numbers, ((0, 0), (2, 2), (2, 2)), "edge"))
        for index, angle in enumerate(self.angles):
            for (offset, tap), simple in product(gabor(angle).items(), (six, four)):
                self._join(padded, simple.at(ALL, index), 0.4 * tap, [offset])
                self._join(padded.at(REVERSED), simple.at(ALL, index), -0.4 * tap, [offset])
            self._join(six.at(ALL, index), four.at(ALL, index), -0.3, along(angle + 90, -1, 1))
        self._join(six, four, 0.2)
        cells = self._add("v1", 1, len(self.angles), *self._corners)
        self._join(four, cells, 0.5)
        self._join(cells, six, 0.1)
        self._bipoles("v1", cells, V1_POOLING)
        return cells

    def _v2(self, v1: Sheet, pooling: int) -> tuple[Sheet, Sheet]:
        """Gives layers 4 and 2/3. A boundary lives in the lowest segmentation layer from which it is not banished."""
        shape = self.layers, len(self.angles), *self._corners
        six, four, cells = (self._add(name, *shape) for name in ("v2 layer 6", "v2 layer 4", "v2"))
        for layer in range(self.layers):
            # Higher layers hear later, when the lowest has had time to claim a new boundary.
            for entry in (six, four):
                self._join(v1, entry.at(layer), 10.0, delay=12.0 if layer else 1.0)
        for lower, higher in combinations(range(self.layers), 2):
            self._join(cells.at(lower, ALL, None), four.at(higher), -20.0)
        self._join(six, four, -0.02, [(-1, -1), (-1, 1), (1, -1), (1, 1)])
        self._join(four, cells, 0.8)
        self._join(cells, six, 0.1)
        self._bipoles("v2", cells, pooling)
        return four, cells

    def _bipoles(self, area: str, cells: Sheet, length: int) -> None:
        """Layer 2/3. Each cell is excited by a pooling cell on either side, and fires without input only if both do.

        An interneuron for each side takes that side's excitation back, unless the other side silences it.
        """
        reach = length // 2
        pools = self._add(f"{area} pooling", *cells.numbers.shape)
        inter = self._add(f"{area} interneurons", 2, *cells.numbers.shape)
        for one, other in permutations(range(len(self.angles)), 2):
            rivalry = np.sin(np.radians(self.angles[one] - self.angles[other])) ** 2
            self._join(cells.at(ALL, one), cells.at(ALL, other), -0.3 * round(rivalry, 3))
        for index, angle in enumerate(self.angles):
            own, pool = cells.at(ALL, index), pools.at(ALL, index)
            line = strip(angle, reach)
            self._join(own, pool, 0.3, line)
            self._join(cells.at(ALL, index - len(self.angles) // 2), pool, -0.35, line)
            for side, sign in enumerate((-1, 1)):
                centre = along(angle, sign * (reach + 1))
                self._join(pool, own, 0.7, centre, delay=4.0)
                self._join(pool, inter.at(side, ALL, index), 1.1, centre)
                self._join(pool, inter.at(1 - side, ALL, index), -1.5, centre)
        self._join(inter, cells, -0.9)

    def _v4(self, lgn: Sheet, v2: Sheet) -> None:
        """Brightness and darkness enter a layer beside its boundaries, and spread from pixel to pixel up to them.

        Each direction has its own chain of interneurons. With no loop among them, a surface fades with its input.
        """
        gates = self._add("v4 gates", self.layers, 1, *self.shape, current=TONIC_CURRENT)
        entry, cells = (self._add(name, self.layers, 2, *self.shape) for name in ("v4 entry", "v4"))
        flows = self._add("v4 interneurons", len(SIDES), self.layers, 2, *self.shape)
        self._join(v2, gates, -1.0, CORNERS)
        self._join(gates, entry, -2.5)
        # Contrast waits for its boundaries, which take this long to form.
        self._join(lgn, entry, 0.7, delay=LONGEST_DELAY)
        self._join(entry, cells, 1.1)
        self._join(cells.at(ALL, REVERSED), cells, -1.0)
        self._join(flows, cells, 0.35)
        # With this much self-inhibition, a spike in gives exactly one out, 3 ms later.
        self._join(flows, flows, -1.7)
        for index, (neighbour, ends) in enumerate(SIDES.items()):
            flow = flows.at(index)
            for source in (flow, entry):
                self._join(source, flow, 3.0, [neighbour])
            self._join(v2.at(ALL, ALL, None), flow.at(ALL, None), -10.0, ends)

    def _segmentation(self, v1: Sheet, entry: Sheet, v2: Sheet) -> None:
        """A selection keeps itself going, and spreads, wherever a boundary silences the tonic cells."""
        shape = self.layers - 1, *self._corners
        cells, inter = self._add("selection", *shape), self._add("selection interneurons", *shape)
        gates = self._add("selection gates", *self._corners, current=TONIC_CURRENT)
        self._signals = Feed(self._sim, cells.numbers.size + shape[0], "selection signals")
        self._starts = cells.numbers
        self._stops = np.broadcast_to(cells.numbers.size + np.arange(shape[0])[:, None, None], shape)
        self._join(Sheet(self._signals.cells, self._starts), inter, 2.0)
        self._join(Sheet(self._signals.cells, self._stops), cells, -5.0)
        for boundaries in (v1, v2):
            self._join(boundaries, gates, -1.0)
        self._join(gates, cells, -14.0)
        self._join(cells, inter, 2.0, square(2))
        self._join(inter, cells, 2.0)
        for lower, higher in combinations(range(self.layers), 2):
            for target in (entry, v2):
                self._join(cells.at(higher - 1), target.at(lower), -5.0, square(1))
            # Or contrast would pour out in the moment after its boundary has left.
            self._join(cells.at(higher - 1), self.sheets["v4 entry"].at(lower), -2.0, CORNERS)


def check_design(shape: tuple[int, int], orientations: int, layers: int, pooling: int) -> tuple[int, int]:
    if whole("orientations", orientations, 2, 8) not in (2, 4, 8):
        raise OptionError(f"orientations must be 2, 4 or 8, not {orientations}.")
    if whole("pooling", pooling, 3, 31) % 2 == 0:
        raise OptionError(f"pooling must be odd, not {pooling}.")
    whole("layers", layers, 1, MOST_LAYERS)
    return checked_shape(shape, LONGEST_SIDE)
