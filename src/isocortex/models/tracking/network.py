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
# A map cell's total weight from ganglion cells of its own sign, and of the other.
DRIVE, OPPOSITION = 6.0, -3.0
# To and from the map's interneurons, whose inhibition lasts this many ms.
ROUSING, CALMING, CALM_TIME = 0.1, -0.2, 8.0
# The strongest weight onto a motor cell, and the distance, as a share of the view, at which the pull levels off.
PULL, KNEE = 0.3, 0.25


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
        self.colliculus = self._cells("colliculus", np.zeros(2 * MAP * MAP), tau_syn_I=CALM_TIME)
        self._see(ganglion, shape)
        self._compete()
        # Unequal currents keep a pool's cells out of step, so that its rate is smooth.
        self.motor = self._cells("motor", np.tile(np.linspace(0.3, 0.6, POOL), 4))
        self._steer()

    def _see(self, ganglion: Any, shape: tuple[int, int]) -> None:
        """A cell sums ganglion cells of its own sign over a Gaussian field, less those of the other sign."""
        rows, columns = (_field(side) for side in shape)
        (pixel_row, row), (pixel_column, column) = np.nonzero(rows), np.nonzero(columns)
        pixels = (pixel_row[:, None] * shape[1] + pixel_column).ravel()
        cells, shares = (row[:, None] * MAP + column).ravel(), np.outer(rows[rows > 0], columns[columns > 0]).ravel()
        pixels, both = np.r_[pixels, pixels + ganglion.size // 2], np.tile(shares, 2)
        self._join(ganglion, pixels, self.colliculus, np.r_[cells, cells + MAP * MAP], DRIVE * both)
        self._join(ganglion, pixels, self.colliculus, np.r_[cells + MAP * MAP, cells], OPPOSITION * both)

    def _compete(self) -> None:
        inter = self._cells("colliculus interneurons", np.linspace(0.0, 0.34, INTERNEURONS))
        cell, other = np.indices((self.colliculus.size, INTERNEURONS)).reshape(2, -1)
        self._join(self.colliculus, cell, inter, other, ROUSING)
        self._join(inter, other, self.colliculus, cell, CALMING)

    def _steer(self) -> None:
        """The pull grows with the distance from the centre, and levels off so that a far target is not overshot."""
        down, right = np.tile(np.reshape(np.meshgrid(_places(MAP), _places(MAP), indexing="ij"), (2, -1)), 2)
        pulls = np.column_stack([right, -right, -down, down]) / np.hypot(np.hypot(right, down), KNEE)[:, None]
        weights = PULL * pulls.repeat(POOL, axis=1)
        for chosen in weights > 0, weights < 0:
            cell, motor = np.nonzero(chosen)
            self._join(self.colliculus, cell, self.motor, motor, weights[chosen])

    def _cells(self, label: str, currents: np.ndarray, **changes: float) -> Any:
        kind = self._sim.IF_curr_exp(**CELL | changes, i_offset=currents)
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
