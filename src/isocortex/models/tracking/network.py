"""From ganglion cells to eye muscles, as a PyNN script of standard types for any backend. Weights are in nA."""

from typing import Any

import numpy as np

from isocortex.errors import OptionError
from isocortex.models.grouping.sheets import CELL

TIME_STEP = 1.0
# Cells on a side of the map, and the reach of their fields, as a share of the field of view.
MAP, POOLING = 24, 0.05
INTERNEURONS, POOL = 16, 16
RIGHT, LEFT, UP, DOWN = range(4)
P = dict(drive=6.0, oppose=0.5, rouse=0.1, calm=0.1, pull=0.3, knee=0.2, tonic=0.45, gain=1.0)


class Oculomotor:
    """Builds on `sim`, after `sim.setup(timestep=1.0)`. `ganglion` holds ON and then OFF cells, each of this `shape`.

    Cells of the `colliculus` answer to bright or to dark spots, and shared inhibition leaves the strongest spot firing.
    Each excites the `motor` pools that turn the eye toward its place, and inhibits their opposites.
    """

    def __init__(self, sim: Any, ganglion: Any, shape: tuple[int, int]) -> None:
        if sim.get_time_step() != TIME_STEP:
            raise OptionError(f"This network needs sim.setup(timestep={TIME_STEP}), not {sim.get_time_step()}.")
        if ganglion.size != 2 * shape[0] * shape[1]:
            raise OptionError(f"{ganglion.size:,} ganglion cells are not two layers of {shape[0]} by {shape[1]}.")
        self._sim = sim
        self.colliculus = self._cells("colliculus", np.zeros(2 * MAP * MAP))
        self._see(ganglion, shape)
        self._compete()
        # Unequal currents keep a pool's cells out of step, so that its rate is smooth.
        self.motor = self._cells("motor", np.tile(np.linspace(0.3, 2 * P["tonic"] - 0.3, POOL), 4))
        self._steer()

    def _see(self, ganglion: Any, shape: tuple[int, int]) -> None:
        """A cell sums ganglion cells of its own sign over a Gaussian field, less those of the other sign."""
        rows, columns = (_field(side) for side in shape)
        (pixel_row, row), (pixel_column, column) = np.nonzero(rows), np.nonzero(columns)
        pixels = (pixel_row[:, None] * shape[1] + pixel_column).ravel()
        cells, weights = (row[:, None] * MAP + column).ravel(), P["drive"] * np.outer(rows[rows > 0], columns[columns > 0]).ravel()
        pixels, both = np.r_[pixels, pixels + ganglion.size // 2], np.tile(weights, 2)
        self._join(ganglion, pixels, self.colliculus, np.r_[cells, cells + MAP * MAP], both)
        self._join(ganglion, pixels, self.colliculus, np.r_[cells + MAP * MAP, cells], -P["oppose"] * both)

    def _compete(self) -> None:
        inter = self._cells("colliculus interneurons", np.linspace(0.0, 0.34, INTERNEURONS))
        cell, other = np.indices((self.colliculus.size, INTERNEURONS)).reshape(2, -1)
        self._join(self.colliculus, cell, inter, other, P["rouse"])
        self._join(inter, other, self.colliculus, cell, -P["calm"])

    def _steer(self) -> None:
        """The pull grows with the distance from the centre, and levels off so that a far target is not overshot."""
        down, right = np.tile(np.reshape(np.meshgrid(_places(MAP), _places(MAP), indexing="ij"), (2, -1)), 2)
        pulls = np.column_stack([right, -right, -down, down]) / np.hypot(np.hypot(right, down), P["knee"])[:, None]
        weights = P["pull"] * pulls.repeat(POOL, axis=1)
        for chosen in weights > 0, weights < 0:
            cell, motor = np.nonzero(chosen)
            self._join(self.colliculus, cell, self.motor, motor, weights[chosen])

    def _cells(self, label: str, currents: np.ndarray) -> Any:
        kind = self._sim.IF_curr_exp(**CELL, i_offset=currents)
        return self._sim.Population(len(currents), kind, initial_values={"v": CELL["v_rest"]}, label=label)

    def _join(self, source: Any, pre: np.ndarray, target: Any, post: np.ndarray, weights: Any) -> None:
        sim, rows = self._sim, np.column_stack(np.broadcast_arrays(pre, post, weights))
        sim.Projection(
            source,
            target,
            sim.FromListConnector(rows, column_names=["weight"]),
            sim.StaticSynapse(delay=TIME_STEP),
            receptor_type="excitatory" if rows[0, 2] > 0 else "inhibitory",
        )


def _places(count: int) -> np.ndarray:
    """Of cells in a row, as shares of the field of view from its centre."""
    return (np.arange(count) + 0.5) / count - 0.5


def _field(side: int) -> np.ndarray:
    """Along one axis, by pixel and cell of the map. Each cell's weights sum to 1."""
    distances = np.abs(_places(side)[:, None] - _places(MAP)) / POOLING
    weights = np.exp(-(distances**2)) * (distances < 1.3)
    return weights / weights.sum(axis=0)
