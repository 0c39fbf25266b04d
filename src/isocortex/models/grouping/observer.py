"""The grouping model as an observer of images and video."""

from collections.abc import Iterable

import numpy as np

from isocortex.checks import number
from isocortex.errors import OptionError
from isocortex.models.grouping.model import Activity, Grouping
from isocortex.models.grouping.network import MOST_LAYERS
from isocortex.models.retina.observer import light_stage
from isocortex.models.retina.screen import Screen
from isocortex.progress import Bar
from isocortex.report.stages import Sight, Stage

USUAL_SIZE, LARGEST_SIZE = 96, 256
# Contours bridge the same share of the picture at any size as at the published one.
POOLING_SHARE, POOLING_RANGE = 7 / 50, (7, 31)
# Ms: when selection may start, and the end of a look over which rates are taken.
SELECTION_TIME, WINDOW = 100, 200
# Hz, above which a boundary counts as present.
PRESENT = 50.0


class Observer:
    """`size` is the longest side, from 8 to 256. By default larger stimuli are reduced to 96.

    Each (x, y) of `select`, in shares of the width and height, moves the nearest group to a layer of its own.
    """

    DURATION = 800.0

    def __init__(
        self,
        shape: tuple[int, int],
        threads: int | None = None,
        size: int | None = None,
        select: Iterable[tuple[float, float]] | None = None,
        orientations: int = 2,
        seed: int = 0,
    ) -> None:
        self._screen = Screen(shape, size, USUAL_SIZE, LARGEST_SIZE)
        self.shape = height, width = self._screen.shape
        points = [] if select is None else list(select)
        if len(points) >= MOST_LAYERS or any(np.shape(point) != (2,) for point in points):
            raise OptionError(f"select takes up to {MOST_LAYERS - 1} points, each an x and a y.")
        self._waiting = [
            (width * number("A selection's x", x, 0, 1), height * number("A selection's y", y, 0, 1)) for x, y in points
        ]
        record = "lgn", "v1", "v2", "v4"
        pooling = int(np.clip(POOLING_SHARE * max(self.shape), *POOLING_RANGE)) | 1
        layers = 1 + len(points)
        self.model = Grouping(self.shape, orientations, layers, pooling, record, seed=seed, threads=threads)

    def look(self, frame: np.ndarray, duration: float, right: np.ndarray | None = None) -> Sight:
        """Rates are those of the last 200 ms of the look, or of less if selection starts within them."""
        light, steps = self._screen.show(frame, duration, right)
        before, until_selection = max(steps - WINDOW, 0), SELECTION_TIME - int(self.model.time)
        if self._waiting and until_selection < steps:
            before = max(before, until_selection)
        with Bar("Grouping", steps) as bar:
            for done in range(0, before, SELECTION_TIME):
                self._run(min(SELECTION_TIME, before - done), light)
                bar.reach(done)
        is_waiting = bool(self._waiting)
        activity = self._run(steps - before, light)
        lgn, v1, v2 = activity["lgn"], activity["v1"][0], activity["v2"]
        stages = {
            "light": light_stage(light),
            "lgn": Stage("LGN, bright less dark", lgn, "signed", lgn[0] - lgn[1], "Hz"),
            "v1": Stage("V1 boundaries", v1, "positive", v1.max(axis=0), "Hz"),
        }
        for layer, (boundaries, brightness) in enumerate(zip(activity.boundaries, activity.brightness, strict=True)):
            key, title = (f"_layer_{layer}", f", layer {layer}") if len(v2) > 1 else ("", "")
            stages[f"v2{key}"] = Stage(f"V2 boundaries{title}", v2[layer], "positive", boundaries, "Hz")
            stages[f"v4{key}"] = Stage(f"V4 brightness{title}", brightness, "signed", unit="Hz")
        network, present = self.model.network, (activity.boundaries > PRESENT).sum(axis=(1, 2)).tolist()
        sizes = {"neurons": network.neurons, "synapses": network.synapses}
        summary = {"time_ms": self.model.time, **sizes, "boundary_points_by_layer": present}
        return Sight(stages, summary | ({"selected": not is_waiting} if len(v2) > 1 else {}))

    def _run(self, steps: int, light: np.ndarray) -> Activity:
        activity = self.model.run(steps, light)
        if self._waiting and self.model.time >= SELECTION_TIME:
            # A count of spikes, not a rate, since boundaries may have formed only late in the run.
            self._select(*np.nonzero(np.rint(activity.boundaries[0] * steps / 1000) >= max(min(steps // 15, 3), 1)))
        return activity

    def _select(self, rows: np.ndarray, columns: np.ndarray) -> None:
        """A point inside an object touches no boundary, so each signal is aimed at the nearest, once there is one."""
        if len(rows):
            for layer, (x, y) in enumerate(self._waiting, 1):
                nearest = np.argmin(np.hypot(columns - x, rows - y))
                self.model.select(columns[nearest], rows[nearest], layer, radius=1.0)
            self._waiting = []
