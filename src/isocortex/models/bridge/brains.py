"""PyNN and Nengo models as brains. They use only what each language offers, so other simulators serve too."""

import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from isocortex.checks import number
from isocortex.errors import OptionError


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
        indices, step = np.asarray(indices), self.sim.get_time_step()
        delays = np.broadcast_to(step if delays is None else np.maximum(delays, step), indices.shape)
        times = self.sim.get_current_time() + delays
        if hasattr(self.population, "set_spikes"):
            self.population.set_spikes(indices, times)
        else:
            from pyNN.parameters import Sequence

            # NEST runs one minimum delay ahead, and needs another to relay a source's spike.
            times = np.maximum(times, self.sim.get_current_time() + step + 2 * self.sim.get_min_delay())
            trains = [Sequence(np.sort(times[indices == cell])) for cell in range(self.population.size)]
            self.population.set(spike_times=trains)


class SpikeOutput:
    """Records a population, and hands over its new spikes. It then forgets them, so that memory stays flat."""

    def __init__(self, population: Any) -> None:
        self.population = population
        population.record("spikes")

    def spikes(self) -> tuple[np.ndarray, np.ndarray]:
        """Indices, and times in ms."""
        if hasattr(self.population, "get_spikes"):
            return self.population.get_spikes(clear=True)
        trains = self.population.get_data("spikes", clear=True).segments[-1].spiketrains
        indices = np.repeat([train.annotations["source_index"] for train in trains], [len(train) for train in trains])
        return indices, np.concatenate([train.magnitude for train in trains])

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
