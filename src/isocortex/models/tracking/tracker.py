"""The retina and the oculomotor network as one brain, for the bridge's loop."""

from typing import Any, NamedTuple

import numpy as np

from isocortex import pynn
from isocortex.checks import whole
from isocortex.errors import OptionError
from isocortex.models.bridge import Loop, PyNNBrain, SpikeOutput
from isocortex.models.grouping.model import Activity, Grouping
from isocortex.models.retina import Feed, Retina, blur, clip, lowpass, spikes, standard
from isocortex.models.retina.circuits import HIGHEST_RATE
from isocortex.models.tracking.network import DOWN, LEFT, POOL, RIGHT, TIME_STEP, UP, Oculomotor
from isocortex.models.tracking.world import LARGEST, PERIOD, SMALLEST, PanTiltWorld

sim: Any = pynn

# The lead in spikes, over one period, of a motor pool over its opposite that gives the eye's top speed.
FULL_EFFORT = 60


def tracking_retina(size: int, seed: int = 0, threads: int | None = None) -> Retina:
    """The standard cones, under quick ganglion cells whose fields cover the same share of the view at any size.

    They have no contrast gain control, which would make a faint blotch nearly as loud as the target.
    """
    cones = standard()["cones"]
    bipolar = lowpass(cones - blur(cones, 1.0), 3.0)
    on, off = (spikes(clip(sign * 1500 * bipolar, 0, HIGHEST_RATE), noise=0.2) for sign in (1, -1))
    circuit = {"cones": cones, "bipolar": bipolar, "on": on, "off": off}
    return Retina((size, size), circuit, TIME_STEP, pixels_per_degree=5 * size / 48, seed=seed, threads=threads)


class Tracker(PyNNBrain):
    """Takes square images of light, and gives pan and tilt speeds. It calls `isocortex.pynn.setup`.

    With `grouping`, True or a dictionary of options for `Grouping`, that model runs in the same network on the same
    ganglion spikes. It is then the attribute `grouping`, and `activity` is what it did in the last step.
    """

    def __init__(
        self, size: int = 48, grouping: bool | dict[str, Any] = False, seed: int = 0, threads: int | None = None
    ) -> None:
        self.retina = tracking_retina(whole("size", size, SMALLEST, LARGEST), seed, threads)
        self.grouping: Grouping | None = None
        self.activity: Activity | None = None
        if not isinstance(grouping, bool | dict):
            raise OptionError(f"grouping must be True, False or a dictionary of options, not {grouping!r}.")
        if grouping is False:
            sim.setup(TIME_STEP, threads=threads, progress_bar=False)
            self._feed = Feed(sim, self.retina.size)
        else:
            options = {} if grouping is True else grouping
            self.grouping = Grouping(self.retina.shape, retina=self.retina, threads=threads, **options)
            self._feed = self.grouping.network.ganglion
        self.network = Oculomotor(sim, self._feed.cells, self.retina.shape)
        self._motor = SpikeOutput(self.network.motor)
        super().__init__(sim, self._see, self._pull, PERIOD)

    def reset(self) -> None:
        if self.grouping is None:
            super().reset()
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
        leads = pools[RIGHT] - pools[LEFT], pools[UP] - pools[DOWN]
        return np.array([min(max(lead / FULL_EFFORT, -1), 1) for lead in leads], np.float32)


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
