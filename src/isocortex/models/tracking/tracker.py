"""The retina and the oculomotor network as one brain, for the bridge's loop."""

from typing import Any, NamedTuple

import numpy as np

from isocortex import pynn
from isocortex.checks import whole
from isocortex.errors import OptionError
from isocortex.models.bridge import Loop, PyNNBrain, SpikeOutput
from isocortex.models.grouping.model import Activity, Grouping
from isocortex.models.retina import Feed, Light, Retina, standard
from isocortex.models.tracking.network import DOWN, LEFT, POOL, RIGHT, TIME_STEP, UP, Oculomotor, P
from isocortex.models.tracking.world import FIELD, LARGEST, PERIOD, SMALLEST, PanTiltWorld

sim: Any = pynn


def tracking_retina(size: int, seed: int = 0, threads: int | None = None) -> Retina:
    """Its fields cover the same share of the view at any size. They are silent on an even wall."""
    circuit = standard(surround=P.get("sur", 0.7), balance=1.0, gain=P.get("g", 250), resting_rate=0.0, light=Light() + P.get("veil", 0))
    return Retina((size, size), circuit, TIME_STEP, pixels_per_degree=5 * size / 48, seed=seed, threads=threads)


class Tracker(PyNNBrain):
    """Takes square images of light, and gives pan and tilt speeds. It calls `isocortex.pynn.setup`.

    With `grouping`, the latest such model, it joins that network instead, and shares its retina. `activity` is then the
    grouping model's in the last step.
    """

    def __init__(
        self, size: int = 48, grouping: Grouping | None = None, seed: int = 0, threads: int | None = None
    ) -> None:
        shape = (whole("size", size, SMALLEST, LARGEST),) * 2
        self.grouping, self.activity = grouping, None
        if grouping is None:
            sim.setup(TIME_STEP, threads=threads, progress_bar=False)
            self.retina = tracking_retina(size, seed, threads)
            self._feed = Feed(sim, self.retina.size)
        elif grouping.shape == shape:
            grouping.reset()
            self.retina, self._feed = grouping.retina, grouping.network.ganglion
        else:
            raise OptionError(f"The grouping model's shape is {grouping.shape}, but the eye's is {shape}.")
        self.network = Oculomotor(sim, self._feed.cells, shape)
        self._motor = SpikeOutput(self.network.motor)
        super().__init__(sim, self._see, self._pull, PERIOD)

    def reset(self) -> None:
        super().reset()
        if self.grouping is None:
            self.retina.reset()
            self._feed.clear()
        else:
            self.grouping.reset()

    def step(self, observation: Any, reward: float) -> np.ndarray:
        if self.grouping is None:
            return super().step(observation, reward)
        self.activity = self.grouping.run(1000 * PERIOD, observation)
        return self._pull()

    def _see(self, light: np.ndarray, reward: float) -> None:
        self._feed.send(self.retina.run(1000 * PERIOD, light))

    def _pull(self) -> np.ndarray:
        """Opposed muscles pull against each other."""
        pools = self._motor.counts().reshape(4, POOL).sum(axis=1).tolist()
        efforts = (pools[RIGHT] - pools[LEFT]) * P["gain"] / 48, (pools[UP] - pools[DOWN]) * P["gain"] / 48
        return np.array([min(max(effort, -1), 1) for effort in efforts], np.float32)


class Track(NamedTuple):
    """A row for each step. `times` are in seconds, and `gaze` and `target` in degrees, right and up."""

    times: np.ndarray
    gaze: np.ndarray
    target: np.ndarray
    held: np.ndarray
    """Whether the target was within a tenth of the field of view from the centre."""


def track(world: PanTiltWorld, tracker: Tracker, seed: int | None = None, pace: float | None = None) -> Track:
    """One episode. `pace` is as for the bridge's `Loop`."""
    steps = Loop(world, tracker, pace).episode(seed)
    rows = [(step.time, step.info["gaze"], step.info["target"], step.reward > 0) for step in steps]
    return Track(*map(np.array, zip(*rows, strict=True)))
