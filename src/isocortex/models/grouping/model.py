"""The retina and the cortical network, running together on this engine."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from isocortex import pynn
from isocortex.checks import number
from isocortex.errors import OptionError, StateError
from isocortex.memory import require_memory
from isocortex.models.grouping.network import TIME_STEP, Laminart, check_design
from isocortex.models.grouping.sheets import Sheet
from isocortex.models.retina import Retina, Spikes, standard
from isocortex.models.retina.model import joined
from isocortex.progress import Bar

sim: Any = pynn

# Ms for which the retina runs ahead of the network.
STRETCH = 100
BYTES_PER_NEURON = 900


def matched_retina(shape: tuple[int, int], seed: int = 0, threads: int | None = None) -> Retina:
    """Its surround balances its centre and it has no resting rate, so it tells nothing of the inside of a surface."""
    return Retina(
        shape, standard(surround=0.7, balance=1.0, gain=400.0, resting_rate=0.0), TIME_STEP, seed=seed, threads=threads
    )


@dataclass(frozen=True, repr=False)
class Activity:
    """Of one run. Indexed by a recorded sheet's name, it gives the mean rates in Hz. `spikes` are the retina's."""

    duration: float
    spikes: Spikes
    _counts: dict[str, np.ndarray]
    _sheets: dict[str, Sheet]

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._counts:
            raise OptionError(f"{name!r} was not recorded. Name it in the model's `record`.")
        return self._counts[name][self._sheets[name].numbers] * (1000 / self.duration)

    @property
    def boundaries(self) -> np.ndarray:
        """By segmentation layer, at the corners of the pixels: the rate of V2's most active orientation."""
        return self["v2"].max(axis=1)

    @property
    def brightness(self) -> np.ndarray:
        """By segmentation layer and pixel: V4's brightness less its darkness."""
        return self["v4"][:, 0] - self["v4"][:, 1]


class Grouping:
    """This calls `isocortex.pynn.setup`, so it ends any earlier network. Populations added afterwards run with it.

    `record` names sheets of `network`. A `retina` of your own needs an ON, then an OFF, layer.
    """

    def __init__(
        self,
        shape: tuple[int, int],
        orientations: int = 2,
        layers: int = 3,
        pooling: int = 7,
        record: Iterable[str] = ("v2", "v4"),
        retina: Retina | None = None,
        seed: int = 0,
        threads: int | None = None,
        device: str = "cpu",
    ) -> None:
        self.shape = height, width = check_design(shape, orientations, layers, pooling)
        per_pixel = 8 * orientations + layers * (6 * orientations + 15)
        require_memory(BYTES_PER_NEURON * per_pixel * height * width, f"Grouping on {height} by {width} pixels")
        self.retina = matched_retina(self.shape, seed, threads) if retina is None else retina
        if (self.retina.shape, len(self.retina.layers), self.retina.time) != (self.shape, 2, 0):
            raise OptionError(f"The retina must be at time zero, of shape {self.shape}, with two layers of cells.")
        sim.setup(TIME_STEP, threads=threads, device=device, progress_bar=False)
        self.network, self._state = Laminart(sim, self.shape, orientations, layers, pooling), sim.simulator.state
        self._recorded = {}
        for name in [record] if isinstance(record, str) else record:
            if name not in self.network.sheets:
                raise OptionError(f"There is no sheet {name!r}. There are {', '.join(map(repr, self.network.sheets))}.")
            self._recorded[name] = self.network.sheets[name]
            self._recorded[name].cells.record("spikes")

    @property
    def time(self) -> float:
        return self.retina.time

    def run(self, duration: float, light: Any = None) -> Activity:
        """Go on for a whole number of ms. `light` is as for the retina: by default the last."""
        self._require_current()
        if not number("duration", duration, TIME_STEP, 1e9).is_integer():
            raise OptionError(f"duration must be a whole number of ms, not {duration}.")
        counts, parts = dict[str, np.ndarray](), []
        with Bar("Grouping", int(duration)) as bar:
            for done in range(0, int(duration), STRETCH):
                stretch = min(STRETCH, int(duration) - done)
                parts.append(self.retina.run(stretch, None if done else light))
                self.network.ganglion.send(parts[-1])
                sim.run(stretch)
                for name, sheet in self._recorded.items():
                    fired = np.bincount(sheet.cells.get_spikes(clear=True)[0], minlength=sheet.numbers.size)
                    counts[name] = counts[name] + fired if done else fired
                bar.reach(done + stretch)
        return Activity(duration, joined(parts), counts, self._recorded)

    def select(self, x: float, y: float, layer: int = 1, radius: float = 4.0) -> None:
        """See `Laminart.select`."""
        self._require_current()
        self.network.select(x, y, layer, radius)

    def release(self, layer: int = 1) -> None:
        self._require_current()
        self.network.release(layer)

    def reset(self, seed: int | None = None) -> None:
        """Go back to time zero, with nothing seen or selected."""
        self._require_current()
        self.retina.reset(seed)
        self.network.clear()
        for sheet in self._recorded.values():
            sheet.cells.get_spikes(clear=True)
        sim.reset()

    def _require_current(self) -> None:
        if sim.simulator.state is not self._state:
            raise StateError("A later model or setup() has replaced this network. PyNN runs one at a time.")
