"""Recognise Nengo's own types, and subclasses that behave the same, and say how the engine computes them."""

import functools
import zlib
from collections.abc import Callable
from typing import Any, NamedTuple

import nengo
import numpy as np
from nengo.builder import Builder

from isocortex.engine.filters import FirstOrder, StateSpace, finite_response
from isocortex.engine.kernels.neurons import MODELS


def is_nengos(code: Any) -> bool:
    module = getattr(code, "__module__", None) or ""
    return module.partition(".")[0] == "nengo" and ".tests" not in module and ".testing" not in module


def provider(instance: Any, *methods: str) -> type | None:
    """The Nengo class whose first-named method the instance uses; None if anyone else supplies any of the methods."""
    if any(method in vars(instance) for method in methods):
        return None
    defining = [kind for kind in type(instance).__mro__ if not vars(kind).keys().isdisjoint(methods)]
    if not all(is_nengos(vars(kind)[method]) for kind in defining for method in methods if method in vars(kind)):
        return None
    return next((kind for kind in defining if methods[0] in vars(kind)), None)


def has_stock_builder(kind: type) -> bool:
    return is_nengos(next((Builder.builders[base] for base in kind.__mro__ if base in Builder.builders), None))


class Dynamics(NamedTuple):
    """A model of `engine.kernels.neurons`, with its parameters in order."""

    model: str
    parameters: tuple[float, ...]


def _spikes(n: Any, dt: float) -> dict[str, Any]:
    return {"dt": dt, "height": n.amplitude / dt}


def _adaptation(n: Any, dt: float) -> dict[str, Any]:
    return {"adaptation_rate": dt / n.tau_n, "adaptation_increment": n.inc_n}


# For each type: its model, and those parameters that are not simply the attribute of the same name.
NEURON_TYPES: dict[type | None, tuple[str, Callable[[Any, float], dict[str, Any]]]] = {
    nengo.RectifiedLinear: ("rectifier", lambda n, dt: {}),
    nengo.SpikingRectifiedLinear: ("regular_spikes", lambda n, dt: _spikes(n, dt) | {"lowest_rate": 0.0}),
    nengo.Sigmoid: ("sigmoid", lambda n, dt: {"peak": 1 / n.tau_ref}),
    nengo.Tanh: ("tanh", lambda n, dt: {"peak": 1 / n.tau_ref}),
    nengo.LIFRate: ("lif_rate", lambda n, dt: {}),
    nengo.LIF: ("lif", _spikes),
    nengo.AdaptiveLIFRate: ("adaptive_lif_rate", _adaptation),
    nengo.AdaptiveLIF: ("adaptive_lif", lambda n, dt: _spikes(n, dt) | _adaptation(n, dt)),
    nengo.Izhikevich: ("izhikevich", lambda n, dt: {"dt": dt, "recovery_rate": n.tau_recovery}),
    nengo.RegularSpiking: ("regular_spikes", lambda n, dt: _spikes(n, dt) | {"lowest_rate": -np.inf}),
    nengo.StochasticSpiking: ("stochastic_spikes", _spikes),
    nengo.PoissonSpiking: ("poisson_spikes", _spikes),
}


def _dynamics(neurons: Any, kind: type | None, dt: float) -> Dynamics | None:
    if kind not in NEURON_TYPES or not dt:
        return None
    model, derive = NEURON_TYPES[kind]
    derived = derive(neurons, dt)
    values = [derived[name] if name in derived else getattr(neurons, name) for name in MODELS[model].parameters]
    return None if any(np.ndim(value) for value in values) else Dynamics(model, tuple(map(float, values)))


def dynamics(neurons: Any, dt: float) -> Dynamics | None:
    return _dynamics(neurons, provider(neurons, "step"), dt)


def rate_curve(neurons: Any) -> Dynamics | None:
    """The stateless model that gives the type's `rates`."""
    kind = provider(neurons, "rates", "step", "current")
    if kind is nengo.neurons.RatesToSpikesNeuronType:
        return rate_curve(neurons.base_type)
    kind = provider(neurons, "step") if kind is nengo.neurons.NeuronType else kind
    kind = nengo.RectifiedLinear if kind is nengo.SpikingRectifiedLinear else kind
    return None if kind is nengo.Izhikevich else _dynamics(neurons, kind, 1.0)


def stream_of(rng: np.random.RandomState | None) -> int:
    """A number that stands for the generator that Nengo gives to a stochastic neuron type."""
    return 0 if rng is None else zlib.crc32(rng.get_state(legacy=False)["state"]["key"].tobytes())


SYNAPSE_METHODS = "make_step", "make_state", "_get_ss", "_get_coefficients"


def linear_system(synapse: Any, dt: float) -> StateSpace | FirstOrder | None:
    kind = provider(synapse, *SYNAPSE_METHODS)
    if kind is nengo.Triangle:
        taps = np.arange(round(synapse.t / dt) + 1, 0, -1.0)
        return finite_response(taps / taps.sum())
    if kind is nengo.LinearFilter:
        return _discretised(
            tuple(synapse.num.tolist()), tuple(synapse.den.tolist()), synapse.analog, synapse.method, dt
        )
    return None


@functools.lru_cache(1024)
def _discretised(num: tuple, den: tuple, analog: bool, method: str, dt: float) -> StateSpace | FirstOrder:
    a, b, c, d = nengo.LinearFilter(num, den, analog=analog, method=method)._get_ss(dt)
    if a.size == 0:
        return FirstOrder(0.0, float(d.item()))
    if d.any():
        return StateSpace(a, b.ravel(), c.ravel(), d.item())
    # Without a direct term, Nengo takes the output from the state after its update.
    if a.size == 1:
        return FirstOrder(a.item(), (c @ b).item())
    return StateSpace(a, b.ravel(), (c @ a).ravel(), (c @ b).item())
