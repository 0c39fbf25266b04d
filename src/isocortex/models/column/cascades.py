"""What follows when chosen cells fire in a circuit at rest."""

from typing import Any, NamedTuple

import numpy as np

from isocortex.engine.cpu.calls import Call
from isocortex.errors import OptionError
from isocortex.memory import require_memory
from isocortex.models.column.circuit import Circuit
from isocortex.models.column.kernels import cascades as kernel
from isocortex.ranges import starts_of

TRIALS_AT_ONCE = 4096
# How far towards its threshold a cell may go without being stepped; and how much inhibition counts towards that, since
# a cell is a little more excitable after it.
DROWSY, REBOUND = 0.85, 0.25


class Group(NamedTuple):
    """Spikes in order of time, in ms from the first. Each row of `links` has the places of a cause and its effect.

    `depths` is the number of spikes on the longest chain of links that ends at each.
    """

    cells: np.ndarray
    times: np.ndarray
    depths: np.ndarray
    links: np.ndarray
    is_anchor: np.ndarray

    @property
    def anchors(self) -> tuple[tuple[int, float], ...]:
        """Their cells and times."""
        return tuple(sorted(zip(*(each[self.is_anchor].tolist() for each in self[:2]), strict=True)))

    @property
    def path(self) -> int:
        return int(self.depths.max())


def wiring_of(circuit: Circuit, used: np.ndarray, latency: float, longest: float, most_spikes: int) -> kernel.Wiring:
    """With only the `used` synapses."""
    dt, everyone = circuit.timestep, np.arange(circuit.size)
    pre = np.append(circuit.pre[used], everyone)
    delays = np.append(np.rint(circuit.delay[used] / dt), np.full(circuit.size, kernel.NEVER)).astype(np.int32)
    order = np.lexsort((delays, pre))
    targets, weights = (np.pad(each[used], (0, circuit.size))[order] for each in (circuit.post, circuit.weight))
    loads = np.maximum(weights, -REBOUND * weights)
    arrays: Any = _constants(circuit), starts_of(np.bincount(pre)), targets, delays[order], weights, loads
    return kernel.Wiring._make(
        (*arrays, dt, int(circuit.half_steps), round(latency / dt), round(longest / dt) + 1, most_spikes)
    )


def _constants(circuit: Circuit) -> np.ndarray:
    a, b = circuit.cells.T[:2]
    gap = (5 - b) ** 2 - 4 * 0.04 * 140
    if len(restless := np.flatnonzero((gap <= 0) | (b <= 0) | (a <= 0))):
        raise OptionError(f"Cell {restless[0]} has no state of rest. The search needs a above 0, and b from 0 to 0.26.")
    rest = (b - 5 - np.sqrt(gap)) / 0.08
    # With u at rest, v is still at two potentials, to either side of -62.5.
    threshold = -125 - rest

    def still(v: np.ndarray) -> np.ndarray:
        """The u at which this v does not move."""
        return 0.04 * v**2 + 5 * v + 140

    v_high = rest + DROWSY * (threshold - rest)
    v_low = still(v_high) / b
    # On each side of the box the flow points inwards, and a step is too short to cross it. Otherwise there is no box.
    piece = circuit.timestep / (2 if circuit.half_steps else 1)
    is_closed = (b * v_high <= still(v_low)) & (piece * (0.08 * v_low + 5) >= -1) & (a * circuit.timestep <= 1)
    is_closed &= threshold > rest
    # The rebound from a jump, as a share of it, is about 2ab over the square of the rate at which v returns.
    is_damped = 2 * a * b <= REBOUND * (0.08 * rest + 5) ** 2
    box = np.where(is_closed, v_low, np.inf), v_high, still(v_high), still(v_low)
    return np.column_stack([circuit.cells, rest, b * rest, *box, np.where(is_closed & is_damped, v_high - rest, -1)])


class Cascades:
    """Room for one thread's trials."""

    def __init__(self, wiring: kernel.Wiring, anchors: int) -> None:
        size, spikes = len(wiring.constants), wiring.most_spikes
        events = spikes * int(np.diff(wiring.starts).max())
        require_memory(24 * events, "Following spikes", "Lower most_spikes.")

        def table(rows: int, columns: int = 1, dtype: Any = np.int32) -> Any:
            return np.zeros((rows, columns), dtype)

        self._job = kernel.Trials(
            wiring,
            anchors,
            anchor_cells=table(TRIALS_AT_ONCE, anchors),
            anchor_steps=table(TRIALS_AT_ONCE, anchors),
            outcomes=table(TRIALS_AT_ONCE, kernel.OUTCOMES),
            spikes=table(spikes, kernel.SPIKE_FIELDS),
            links=table(events, 2),
            trials_run=table(1, 1, np.int64),
            states=table(size, kernel.STATES, float),
            marks=table(size, kernel.MARKS, np.int64),
            arrivals=table(events, kernel.ARRIVAL_FIELDS),
            replayed=table(wiring.most_steps, 1, float),
            awake=table(size),
            travelling=table(spikes),
        )
        self._follow = Call(kernel.follow, self._job)

    def paths(self, cells: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """The longest chain of spikes that each row of anchors starts, for up to TRIALS_AT_ONCE rows."""
        self._job.anchor_cells[: len(cells)], self._job.anchor_steps[: len(cells)] = cells, steps
        self._follow(0, len(cells))
        return self._job.outcomes[: len(cells), kernel.PATH].copy()

    def group(self, cells: np.ndarray, steps: np.ndarray) -> Group:
        self.paths(cells[None], steps[None])
        spikes, links, _ = self._job.outcomes[0]
        fired, when, depths, _ = np.array(self._job.spikes[:spikes].T)
        is_anchor = ((fired[:, None] == cells) & (when[:, None] == steps)).any(axis=1)
        return Group(fired, when * self._job.wiring.dt, depths, np.array(self._job.links[:links]), is_anchor)
