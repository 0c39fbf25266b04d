"""PyNN and Nengo models as brains. They use only what each language offers, so other simulators serve too."""

import math
import weakref
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np

from isocortex.checks import number
from isocortex.errors import OptionError
from isocortex.models.spikes import get_spikes, set_spikes


def _steps_in(period: float, dt: float) -> int:
    steps = round(number("period", period, 0, above=True) / dt)
    if not math.isclose(steps * dt, period, rel_tol=1e-6):
        raise OptionError(f"The period of {period:g} s must be a multiple of the model's time step, {dt:g} s.")
    return steps


class PyNNBrain:
    """The network now built in the backend module `sim`. `period` is in seconds.

    Before each period `sense(observation, reward)` sets the network's inputs, and after it `act()` gives the action.
    """

    def __init__(self, sim: Any, sense: Callable[[Any, float], None], act: Callable[[], Any], period: float) -> None:
        self.sim, self.sense, self.act, self.period = sim, sense, act, period
        self._milliseconds = _steps_in(period, sim.get_time_step() * 1e-3) * sim.get_time_step()
        self._network = sim.simulator.state

    def reset(self) -> None:
        self._require_current()
        if self.sim.get_current_time() > 0:
            self.sim.reset()

    def step(self, observation: Any, reward: float) -> Any:
        self._require_current()
        self.sense(observation, reward)
        self.sim.run(self._milliseconds)
        return self.act()

    def _require_current(self) -> None:
        if self.sim.simulator.state is not self._network:
            raise OptionError("PyNN runs one network at a time, and a later call of setup has replaced this one.")


class SpikeInput:
    """Fires chosen cells of a population of `SpikeSourceArray`."""

    def __init__(self, sim: Any, population: Any) -> None:
        self.sim, self.population = sim, population

    def send(self, indices: Any, delays: Any = None) -> None:
        """Each cell fires `delays` ms from now, by default at the next step. This replaces spikes not yet fired."""
        indices, size, step = np.ravel(indices), self.population.size, self.sim.get_time_step()
        if len(indices) and (indices.dtype.kind not in "iu" or not 0 <= indices.min() <= indices.max() < size):
            raise OptionError(f"The cells to fire must be whole numbers from 0 to {size - 1}.")
        # NEST runs one minimum delay ahead, and needs another to relay a source's spike.
        soonest = step + 2 * self.sim.get_min_delay() if hasattr(self.sim.SpikeSourceArray, "nest_name") else step
        delays = np.broadcast_to(soonest if delays is None else np.maximum(delays, soonest), indices.shape)
        set_spikes(self.population, indices.astype(np.int64), self.sim.get_current_time() + delays)


class SpikeOutput:
    """Records a population or a view, and hands over its new spikes. It then forgets them, so memory stays flat."""

    # PyNN clears a whole population's record at once, so whichever output reads it passes the others their share.
    _all: ClassVar["weakref.WeakSet[SpikeOutput]"] = weakref.WeakSet()

    def __init__(self, population: Any) -> None:
        self.population, self._whole = population, getattr(population, "grandparent", population)
        population.record("spikes")
        own, self._indices = np.arange(population.size), np.full(self._whole.size, -1)
        self._indices[own if population is self._whole else population.index_in_grandparent(own)] = own
        self._unread: list[tuple[int, np.ndarray, np.ndarray]] = []
        self._all.add(self)

    def spikes(self) -> tuple[np.ndarray, np.ndarray]:
        """Indices, and times in ms."""
        cells, times = get_spikes(self._whole, clear=True)
        segment = self._whole._simulator.state.segment_counter
        for output in self._all:
            if output._whole is self._whole:
                indices = output._indices[cells]
                output._unread.append((segment, indices[indices >= 0], times[indices >= 0]))
        _, all_indices, all_times = zip(*(part for part in self._unread if part[0] == segment), strict=True)
        self._unread.clear()
        return np.concatenate(all_indices), np.concatenate(all_times)

    def counts(self) -> np.ndarray:
        return np.bincount(self.spikes()[0], minlength=self.population.size)


class NengoBrain:
    """Holds `sense(observation, reward)` on `source` for each period, and gives `act` the mean of `result` over it.

    Both are objects of the network, such as nodes, ensembles or slices. The network itself is not changed. By default
    the observation goes in flattened, and the mean comes out as float32. `synapse` filters the result, and `options`
    go to the simulator, whose class is this project's unless `simulator` names another.
    """

    def __init__(
        self,
        network: Any,
        source: Any,
        result: Any,
        period: float,
        sense: Callable[[Any, float], Any] = lambda observation, reward: observation,
        act: Callable[[np.ndarray], Any] = lambda mean: mean.astype(np.float32),
        synapse: Any = None,
        simulator: Any = None,
        **options: Any,
    ) -> None:
        import nengo

        from isocortex.nengo import Simulator

        self.period, self.sense, self.act = period, sense, act
        self._steps = _steps_in(period, options.get("dt", 0.001))
        self._given, self._total = np.zeros(source.size_in), np.zeros(result.size_out)
        with nengo.Network(network.label, seed=network.seed, add_to_container=False) as whole:
            whole.networks.append(network)
            nengo.Connection(nengo.Node(lambda t: self._given), source, synapse=None)
            nengo.Connection(result, nengo.Node(self._add, size_in=result.size_out, size_out=0), synapse=synapse)
        self.simulator = (simulator or Simulator)(whole, **{"progress_bar": False, **options})

    def _add(self, t: float, values: np.ndarray) -> None:
        self._total += values

    def reset(self) -> None:
        self.simulator.reset()

    def step(self, observation: Any, reward: float) -> Any:
        given = np.ravel(self.sense(observation, reward))
        if given.shape != self._given.shape:
            raise OptionError(f"The network takes {self._given.size} values, but was given {given.size}.")
        self._given[:], self._total[:] = given, 0
        self.simulator.run_steps(self._steps)
        return self.act(self._total / self._steps)

    def close(self) -> None:
        self.simulator.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
