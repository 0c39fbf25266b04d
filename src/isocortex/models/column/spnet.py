"""The network of Izhikevich (2006), "Polychronization: computation with spikes", with its own cell and rule."""

import functools
from typing import Any

import numba
import numpy as np

from isocortex.checks import whole
from isocortex.errors import OptionError
from isocortex.models.column.circuit import FAST, REGULAR, Circuit
from isocortex.models.column.kernels.cells import PEAK, half_steps
from isocortex.models.column.network import Network

FAN_OUT, LONGEST_DELAY, FIRST_WEIGHT, INHIBITION = 100, 20, 6.0, -5.0
# A spike's trace, by its age in ms. The last value stands for all older ones.
TRACE = np.append(0.1 * 0.95 ** np.arange(511), 0.0)
DEPRESSION, DRIFT, RETENTION, LONG_AGO = 1.2, 0.01, 0.9, -1e6
MOST_IN_FLIGHT = 52  # bits that a float64 holds


def random_circuit(size: int = 1000, seed: int = 0) -> Circuit:
    """Four fifths of the cells excite any cell, after 1 to 20 ms. The rest inhibit those, after 1 ms."""
    size, rng = whole("size", size, 2 * FAN_OUT, 100_000), np.random.default_rng(whole("seed", seed, 0))
    excitatory = 4 * size // 5
    post = np.array([rng.choice(size - 1 if cell < excitatory else excitatory, FAN_OUT, False) for cell in range(size)])
    pre = np.arange(size)[:, None] + 0 * post
    excites = pre < excitatory
    post += excites & (post >= pre)
    weight = np.where(excites, FIRST_WEIGHT, INHIBITION)
    delay = np.where(excites, 1 + np.arange(FAN_OUT) * LONGEST_DELAY // FAN_OUT, 1)
    cells = np.where(excites[:, :1], REGULAR, FAST)
    return Circuit(pre.ravel(), post.ravel(), weight.ravel(), delay.ravel(), cells, timestep=1.0, half_steps=True)


class Spnet(Network):
    """Changes of weight gather, and are applied once a second. It needs the `cell_type` and `synapse_type` of `sim`."""

    _half_steps, _rule_delays = True, ("lag",)

    def __init__(self, sim: Any, circuit: Circuit, background: float = 1.0, **options: Any) -> None:
        if circuit.timestep != 1 or circuit.delay.max(initial=0) > MOST_IN_FLIGHT:
            raise OptionError(f"Spnet needs a timestep of 1 ms and delays of at most {MOST_IN_FLIGHT} ms.")
        super().__init__(sim, circuit, background=background, **options)

    def _cell_type(self) -> Any:
        a, b, c, d = self.circuit.cells.T
        return _own_types(self.sim)[0](a=a, b=b, c=c, d=d, bias=self.circuit.current)

    def _rule(self) -> Any:
        return _own_types(self.sim)[1](strongest=self.circuit.strongest)


_half_steps = numba.njit(inline="always")(half_steps)


def izhikevich(cell: Any, dt: float) -> bool:
    arriving = cell.excitatory + cell.inhibitory + (cell.current + cell.bias) * dt
    cell.v, cell.u = _half_steps(cell.v, cell.u, cell.a, cell.b, arriving, dt)
    if cell.v < PEAK:
        return False
    cell.v = cell.c
    cell.u += cell.d
    return True


@numba.njit(inline="always")
def _trace(age: float) -> float:
    return TRACE[int(min(age, len(TRACE) - 1))]


@numba.njit(inline="always")
def _catch_up(synapse: Any, t: float) -> None:
    """Take in order the arrivals and the ends of seconds up to this time.

    A rule hears of a spike when it is sent. Bit k of `flight` is one sent k ms before the last, and not yet arrived.
    """
    while synapse.flight or synapse.due <= t:
        flight, oldest = int(synapse.flight), 0
        while flight >> oldest > 1:
            oldest += 1
        arrival = synapse.sent - oldest + synapse.lag if flight else np.inf
        if min(arrival, synapse.due) > t:
            return
        if arrival <= synapse.due:
            synapse.change -= DEPRESSION * _trace(arrival - 1 - synapse.fired)
            synapse.arrived, synapse.flight = arrival, flight - (1 << oldest)
        else:
            synapse.weight = min(max(synapse.weight + DRIFT + synapse.change, 0.0), synapse.strongest)
            synapse.change *= RETENTION
            synapse.due += 1000.0


def on_pre(synapse: Any, t: float) -> None:
    _catch_up(synapse, t)
    synapse.flight = int(synapse.flight) << int(min(t - synapse.sent, MOST_IN_FLIGHT)) | 1
    synapse.sent = t


def on_post(synapse: Any, t: float) -> None:
    _catch_up(synapse, t)
    synapse.change += _trace(t - synapse.arrived)
    synapse.fired = t


@functools.cache
def _own_types(sim: Any) -> tuple[type, type]:
    cell = sim.cell_type(izhikevich, dict.fromkeys(("a", "b", "c", "d", "bias"), 0.0), {"v": 0.0, "u": 0.0})
    state = {"change": 0.0, "due": 1000.0, "flight": 0.0} | dict.fromkeys(("sent", "arrived", "fired"), LONG_AGO)
    return cell, sim.synapse_type(on_pre, on_post, {"lag": 1.0, "strongest": 10.0}, state)
