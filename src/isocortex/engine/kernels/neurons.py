"""Neuron models. Each is one function of one neuron, which a loop applies to many at once.

A function takes the input current, a tuple of state, a tuple of parameters and a random draw. It returns
the output and the new state. Times are in seconds, and `height` is the output during a step with one spike.
"""

from collections.abc import Callable
from typing import NamedTuple

from isocortex.engine.kernels.elementary import exp, expm1, log, log1p, next_draw, uniform
from isocortex.engine.native.lanes import Lanes, bits, floor, inlined, like, maximum, minimum, polynomial, where

type Values = tuple[Lanes, ...]
type Stepped = tuple[Lanes, Values]

# Up to this ratio of time step to membrane time constant, four terms are as good as float32.
SHORT_STEP = 0.0625
RISE_SERIES = (1.0, -1 / 2, 1 / 6, -1 / 24)
OVERSHOOT_SERIES = (1.0, 1 / 2, 1 / 3, 1 / 4)
MOST_SPIKES_PER_STEP = 1e6


class NeuronModel(NamedTuple):
    step: Callable[[Lanes, Values, Values, Lanes], Stepped]
    state: tuple[str, ...]
    parameters: tuple[str, ...]
    spiking: bool = False
    # Slow adaptation would stall in float32, and an unstable membrane would amplify its rounding.
    needs_double: bool = False
    nanoseconds: float = 0.2


@inlined
def rectifier(current: Lanes, state: Values, parameters: Values, draw: Lanes) -> Stepped:
    return parameters[0] * maximum(current, 0.0), state


@inlined
def sigmoid(current: Lanes, state: Values, parameters: Values, draw: Lanes) -> Stepped:
    return parameters[0] / (1.0 + exp(-current)), state


@inlined
def tanh(current: Lanes, state: Values, parameters: Values, draw: Lanes) -> Stepped:
    excess = expm1(2.0 * current)
    return parameters[0] * (excess / (excess + 2.0)), state


@inlined
def lif_rate(current: Lanes, state: Values, parameters: Values, draw: Lanes) -> Stepped:
    tau_rc, tau_ref, amplitude = parameters[:3]
    firing = current > 1.0
    interval = tau_ref + tau_rc * log1p(1.0 / where(firing, current - 1.0, 1.0))
    return where(firing, amplitude / interval, 0.0), state


@inlined
def _integrate_and_fire(current: Lanes, state: Values, parameters: Values, short_step: bool) -> Stepped:
    """Exact for a current held over the step, with the spike timed inside it."""
    dt, tau_rc, tau_ref, min_voltage, height = parameters[:5]
    voltage, refractory = state[:2]
    refractory = refractory - dt
    active = minimum(maximum(dt - refractory, 0.0), dt) * (1.0 / tau_rc)
    rise = active * polynomial(active, RISE_SERIES) if short_step else -expm1(-active)
    voltage = voltage + (current - voltage) * rise
    spiked = voltage > 1.0
    excess = (voltage - 1.0) / (current - 1.0)
    overshoot = excess * polynomial(excess, OVERSHOOT_SERIES) if short_step else -log1p(-minimum(excess, 0.9999999))
    voltage = where(spiked, 0.0, maximum(voltage, min_voltage))
    refractory = where(spiked, (tau_ref + dt) - tau_rc * overshoot, refractory)
    return where(spiked, height, 0.0), (voltage, refractory)


@inlined
def lif(current: Lanes, state: Values, parameters: Values, draw: Lanes) -> Stepped:
    return _integrate_and_fire(current, state, parameters, False)


@inlined
def lif_short_step(current: Lanes, state: Values, parameters: Values, draw: Lanes) -> Stepped:
    return _integrate_and_fire(current, state, parameters, True)


@inlined
def _adapt(adaptation: Lanes, output: Lanes, parameters: Values) -> Lanes:
    rate, increment = parameters[-2:]
    return adaptation + rate * (increment * output - adaptation)


@inlined
def adaptive_lif_rate(current: Lanes, state: Values, parameters: Values, draw: Lanes) -> Stepped:
    output, _ = lif_rate(current - state[0], state, parameters, draw)
    return output, (_adapt(state[0], output, parameters),)


@inlined
def adaptive_lif(current: Lanes, state: Values, parameters: Values, draw: Lanes) -> Stepped:
    output, (voltage, refractory) = lif(current - state[2], state, parameters, draw)
    return output, (voltage, refractory, _adapt(state[2], output, parameters))


@inlined
def izhikevich(current: Lanes, state: Values, parameters: Values, draw: Lanes) -> Stepped:
    """Izhikevich (2003), by Euler's method. Its equations count time in milliseconds."""
    dt, recovery_rate, coupling, reset_voltage, reset_recovery = parameters
    voltage, recovery = state
    voltage = voltage + (0.04 * voltage * voltage + 5.0 * voltage + 140.0 - recovery + maximum(current, -30.0)) * (
        1000.0 * dt
    )
    spiked = voltage >= 30.0
    voltage = where(spiked, reset_voltage, voltage)
    recovery = recovery + recovery_rate * (coupling * voltage - recovery) * (1000.0 * dt)
    return where(spiked, 1.0 / dt, 0.0), (voltage, where(spiked, recovery + reset_recovery, recovery))


@inlined
def regular_spikes(rate: Lanes, state: Values, parameters: Values, draw: Lanes) -> Stepped:
    dt, height, lowest_rate = parameters
    voltage = state[0] + maximum(rate, lowest_rate) * dt
    spikes = floor(voltage)
    return height * spikes, (voltage - spikes,)


@inlined
def stochastic_spikes(rate: Lanes, state: Values, parameters: Values, draw: Lanes) -> Stepped:
    """The expected number of spikes, rounded up or down at random."""
    dt, height = parameters
    expected = abs(rate) * dt
    spikes = floor(expected)
    spikes = where(uniform(draw, rate) < expected - spikes, spikes + 1.0, spikes)
    return where(rate < 0.0, -height, height) * spikes, state


@inlined
def poisson_spikes(rate: Lanes, state: Values, parameters: Values, draw: Lanes) -> Stepped:
    """Count the exponential intervals that fit in the step."""
    dt, height = parameters
    remaining = minimum(abs(rate) * dt, MOST_SPIKES_PER_STEP) + log(uniform(draw, rate))
    spikes = like(0.0, rate)
    while bits(remaining > 0.0):
        spikes = where(remaining > 0.0, spikes + 1.0, spikes)
        draw = next_draw(draw)
        remaining = remaining + log(uniform(draw, rate))
    return where(rate < 0.0, -height, height) * spikes, state


_MEMBRANE = ("voltage", "refractory_time")
_LIF = ("dt", "tau_rc", "tau_ref", "min_voltage", "height")
_LIF_RATE = ("tau_rc", "tau_ref", "amplitude")
_ADAPTATION = ("adaptation_rate", "adaptation_increment")
_IZHIKEVICH = ("dt", "recovery_rate", "coupling", "reset_voltage", "reset_recovery")

MODELS = {
    model.step.__name__: model
    for model in (
        NeuronModel(rectifier, (), ("amplitude",), nanoseconds=0.1),
        NeuronModel(sigmoid, (), ("peak",)),
        NeuronModel(tanh, (), ("peak",)),
        NeuronModel(lif_rate, (), _LIF_RATE, nanoseconds=0.4),
        NeuronModel(lif, _MEMBRANE, _LIF, spiking=True, nanoseconds=0.6),
        NeuronModel(lif_short_step, _MEMBRANE, _LIF, spiking=True),
        NeuronModel(adaptive_lif_rate, ("adaptation",), _LIF_RATE + _ADAPTATION, needs_double=True, nanoseconds=0.5),
        NeuronModel(adaptive_lif, (*_MEMBRANE, "adaptation"), _LIF + _ADAPTATION, True, True, nanoseconds=0.7),
        NeuronModel(izhikevich, ("voltage", "recovery"), _IZHIKEVICH, spiking=True, needs_double=True),
        NeuronModel(regular_spikes, ("voltage",), ("dt", "height", "lowest_rate"), spiking=True, nanoseconds=0.15),
        NeuronModel(stochastic_spikes, (), ("dt", "height"), spiking=True),
        NeuronModel(poisson_spikes, (), ("dt", "height"), spiking=True, nanoseconds=1.0),
    )
}
