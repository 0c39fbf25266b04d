"""The membranes of spiking cells. Each takes its state, coefficients, drive (see `receptors`) and a random draw.

It gives the number of spikes and its new state, whose first value is the potential. Units are mV, nA, µS and steps;
`charging` is the step divided by the capacitance.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from isocortex.engine.kernels.elementary import exp, expm1, small_uniform
from isocortex.engine.kernels.neurons import Stepped, Values
from isocortex.engine.native.lanes import (
    Lanes,
    bits,
    inlined,
    is_double,
    like,
    maximum,
    minimum,
    polynomial,
    where,
)

# (1 - exp(-x)) / x, which needs no exponential while the step is short beside the membrane's time constant.
RELAXATION_DOUBLE = tuple((-1) ** order / math.factorial(order + 1) for order in range(14))
RELAXATION_SINGLE = RELAXATION_DOUBLE[:7]
SHORT = 0.5
MOST_SUBSTEPS = 10_000
MOST_SPIKES_PER_STEP = 16


class Membrane(NamedTuple):
    step: Callable[[Values, Values, Values, Lanes], Stepped]
    state: tuple[str, ...]
    coefficients: tuple[str, ...]
    nanoseconds: float
    most_spikes: int = 1


@inlined
def _fire(moved: Lanes, refractory: Lanes, coefficients: Values) -> Stepped:
    threshold, reset, refractory_steps = coefficients[-3:]
    resting = refractory > 0.0
    v = where(resting, reset, moved)
    spiked = v >= threshold
    refractory = where(spiked, refractory_steps, maximum(refractory - 1.0, 0.0))
    return where(spiked, like(1.0, v), 0.0), (where(spiked, reset, v), refractory)


@inlined
def leaky(state: Values, coefficients: Values, drive: Values, draw: Lanes) -> Stepped:
    """Exact, for currents alone."""
    rest, leak, gain, offset = coefficients[:4]
    v = state[0]
    return _fire(v + ((rest - v) * leak + (gain * (drive[4] + offset) + drive[6])), state[1], coefficients)


@inlined
def _relax(v: Lanes, coefficients: Values, drive: Values) -> Lanes:
    """One step of a linear membrane with changing conductance, by the fourth-order Magnus method."""
    rest, leak, charging, offset = coefficients[:4]
    steady = leak * (rest - v) + offset
    start, mean, end = (
        drive[3] - drive[0] * v + steady,
        drive[4] - drive[1] * v + steady,
        drive[5] - drive[2] * v + steady,
    )
    speed = (drive[1] + leak) * charging
    correction = ((drive[0] + leak) * end - (drive[2] + leak) * start) * (charging * (1 / 12))
    if bits(abs(speed) > SHORT):
        # The correction is damped where it would no longer be small.
        change = expm1(-speed) / where(speed != 0.0, -speed, 1.0) * (mean + correction / (1.0 + speed * speed / 60))
        return v + charging * change
    share = polynomial(speed, RELAXATION_DOUBLE) if is_double(v) else polynomial(speed, RELAXATION_SINGLE)
    return v + charging * share * (mean + correction)


@inlined
def conducting(state: Values, coefficients: Values, drive: Values, draw: Lanes) -> Stepped:
    return _fire(_relax(state[0], coefficients, drive), state[1], coefficients)


@inlined
def escape_noise(state: Values, coefficients: Values, drive: Values, draw: Lanes) -> Stepped:
    """The generalised integrate-and-fire cell (Pozzorini et al., 2015). It is reset in the step after its spike."""
    hazard, sharpness, threshold, reset, refractory_steps = coefficients[4:]
    resting = state[1] > 0.0
    v = where(resting, reset, _relax(state[0], coefficients, drive))
    chance = -expm1(-hazard * exp((v - threshold - drive[6]) * sharpness))
    spiked = small_uniform(draw, v) < where(resting, 0.0, chance)
    return where(spiked, like(1.0, v), 0.0), (v, where(spiked, refractory_steps, maximum(state[1] - 1.0, 0.0)))


@inlined
def izhikevich(state: Values, coefficients: Values, drive: Values, draw: Lanes) -> Stepped:
    """By Euler's method. The model has no capacitance; by convention 1 nA moves it 1,000 mV per millisecond."""
    dt, recovery_rate, coupling, reset, recovery_jump, offset = coefficients
    v, u = state
    moved = v + dt * (0.04 * v * v + 5.0 * v + 140.0 - u + 1000.0 * (drive[4] + offset)) + drive[6]
    u = u + dt * recovery_rate * (coupling * v - u)
    spiked = moved >= 30.0
    return where(spiked, like(1.0, v), 0.0), (where(spiked, reset, moved), where(spiked, u + recovery_jump, u))


@inlined
def fatiguing(state: Values, coefficients: Values, drive: Values, draw: Lanes) -> Stepped:
    """Huyck's cell. Input gathers over a cycle of steps, at whose end the cell fires or leaks."""
    cycle, threshold, retention, tiring, recovery, spontaneous, offset = coefficients
    activation, fatigue, elapsed = state[0] + drive[6], state[1], state[2] + 1.0
    due = elapsed >= cycle
    charged = activation + offset + drive[4]
    spiked = due & (charged - fatigue >= threshold)
    slack = (3.0 - fatigue) * (3.0 - fatigue)
    rested = where(spontaneous > 0.0, fatigue - recovery, maximum(fatigue - recovery, 0.0))
    rested = where((spontaneous > 0.0) & (fatigue < 0.0), fatigue - 1.0 / (slack * slack), rested)
    tired = where(fatigue <= -0.25, 0.5 * fatigue, fatigue + tiring)
    activation = where(spiked, 0.0, where(due, charged * retention, activation))
    fatigue = where(spiked, tired, where(due, rested, fatigue))
    return where(spiked, like(1.0, fatigue), 0.0), (activation, fatigue, where(due, 0.0, elapsed))


@inlined
def _within(time: Lanes, start: Lanes, mean: Lanes, end: Lanes) -> Lanes:
    """The parabola with these ends and this mean over the step."""
    return start + time * (6.0 * mean - 4.0 * start - 2.0 * end + time * (3.0 * (start + end) - 6.0 * mean))


@inlined
def _drive_at(time: Lanes, drive: Values) -> Values:
    return _within(time, drive[0], drive[1], drive[2]), _within(time, drive[3], drive[4], drive[5])


@inlined
def _along(state: Values, slopes: Values, length: Lanes) -> Values:
    a, b, c, d = state
    return a + length * slopes[0], b + length * slopes[1], c + length * slopes[2], d + length * slopes[3]


def _substep(slopes_of: Callable) -> Callable:
    """One step of the classical Runge-Kutta method on four values, as long as the model says is safe."""

    @inlined
    def substep(state: Values, time: Lanes, coefficients: Values, drive: Values) -> tuple[Values, Lanes]:
        first, pace = slopes_of(state, coefficients, _drive_at(time, drive))
        left = 1.0 - time
        last = pace * left <= 1.0
        length = where(last, left, 1.0 / pace)
        middle = _drive_at(time + 0.5 * length, drive)
        second = slopes_of(_along(state, first, 0.5 * length), coefficients, middle)[0]
        third = slopes_of(_along(state, second, 0.5 * length), coefficients, middle)[0]
        fourth = slopes_of(_along(state, third, length), coefficients, _drive_at(time + length, drive))[0]
        state = _along(_along(state, first, length * (1 / 6)), second, length * (1 / 3))
        state = _along(_along(state, third, length * (1 / 3)), fourth, length * (1 / 6))
        return state, where(last, 1.0, time + length)

    return substep


@inlined
def _adaptive_slopes(state: Values, coefficients: Values, drive: Values) -> tuple[Values, Lanes]:
    """Also gives the pace: how many substeps a step would need here. The third value is 0 while refractory."""
    rest, leak, charging, offset, onset, softness, sharpness, coupling, adapting, _, peak = coefficients[:11]
    v, w, free = minimum(state[0], peak), state[1], state[2]
    upswing = leak * softness * exp((v - onset) * sharpness)
    rise = free * charging * (leak * (rest - v) + upswing - w + offset + drive[1] - drive[0] * v)
    reach = minimum(maximum(onset - 3.0 * softness - v, 0.5 * softness), peak - v) + 1e-3
    pace = maximum(rise / reach, 2.0 * (free * charging * (drive[0] + leak) + adapting))
    still = like(0.0, v)
    return (rise, adapting * (coupling * (v - rest) - w), still, still), pace


_adaptive_substep = _substep(_adaptive_slopes)


@inlined
def adaptive_exponential(state: Values, coefficients: Values, drive: Values, draw: Lanes) -> Stepped:
    """Brette and Gerstner (2005). The cell is reset within the step, at the moment that it reaches its peak."""
    jump, peak, reset, refractory_steps = coefficients[-4:]
    resting = state[1] > 0.0
    v, w, free = where(resting, reset, state[0]), state[2], where(resting, like(0.0, peak), 1.0)
    time, spikes = like(0.0, v), like(0.0, v)
    for _ in range(MOST_SUBSTEPS):
        moved, time = _adaptive_substep((v, w, free, free), time, coefficients, drive)
        spiked = moved[0] >= peak
        v, w = where(spiked, reset, moved[0]), where(spiked, moved[1] + jump, moved[1])
        spikes, free = where(spiked, spikes + 1.0, spikes), where(spiked & (refractory_steps > 0.0), 0.0, free)
        if not bits(time < 1.0):
            break
    v = where((time < 1.0) | (spikes > MOST_SPIKES_PER_STEP), math.nan, v)
    refractory = where(spikes > 0.0, refractory_steps, maximum(state[1] - 1.0, 0.0))
    return minimum(spikes, MOST_SPIKES_PER_STEP), (v, refractory, w)


@inlined
def _rising(x: Lanes, growth: Lanes) -> Lanes:
    """x / (exp(x) - 1), given exp(x)."""
    near = abs(x) < (1e-3 if is_double(x) else 0.2)
    return where(near, polynomial(x, (1.0, -0.5, 1 / 12)), x / (growth - 1.0))


E3, E3_25, E8, E0_25 = math.exp(3), math.exp(3.25), math.exp(8), math.exp(0.25)


@inlined
def _traub(state: Values, coefficients: Values, drive: Values) -> tuple[Values, Values]:
    """Each value's slope, and the rate at which it is relaxing."""
    rest, leak, charging, offset, dt, shift, sodium, sodium_reversal, potassium, potassium_reversal = coefficients[:10]
    v, m, h, n = state
    above = minimum(maximum(v - shift, -150.0), 250.0)
    # Five of the six rates are powers of one exponential.
    e40 = exp(above * (-1 / 40))
    e20 = e40 * e40
    e5 = (e20 * e20) * (e20 * e20)
    m_opens = 1.28 * _rising((13.0 - above) * 0.25, E3_25 * e5 * e20)
    # x / (exp(x) - 1) is the same function of -x, less x.
    m_closes = 1.4 * (_rising((40.0 - above) * 0.2, E8 * e5) + (40.0 - above) * 0.2)
    h_opens, h_closes = 0.128 * exp((17.0 - above) * (1 / 18)), 4.0 / (1.0 + E8 * e5)
    n_opens, n_closes = 0.16 * _rising((15.0 - above) * 0.2, E3 * e5), (0.5 * E0_25) * e40
    open_sodium, open_potassium = sodium * (m * m) * (m * h), potassium * (n * n) * (n * n)
    current = open_sodium * (sodium_reversal - v) + open_potassium * (potassium_reversal - v)
    rise = charging * (current + leak * (rest - v) + offset + drive[1] - drive[0] * v)
    m_rate, h_rate, n_rate = dt * (m_opens + m_closes), dt * (h_opens + h_closes), dt * (n_opens + n_closes)
    slopes = rise, dt * m_opens - m_rate * m, dt * h_opens - h_rate * h, dt * n_opens - n_rate * n
    return slopes, (charging * (open_sodium + open_potassium + leak + drive[0]), m_rate, h_rate, n_rate)


@inlined
def _traub_slopes(state: Values, coefficients: Values, drive: Values) -> tuple[Values, Lanes]:
    slopes, rates = _traub(state, coefficients, drive)
    stability = maximum(rates[0], maximum(rates[1], rates[2])) * (1 / 2.2)
    # A spike's time is decided as it begins, so slow rises get shorter substeps than their speed alone would give.
    speed = abs(slopes[0])
    return slopes, maximum(stability, minimum(speed * (1 / 4), 2.0 + speed * (1 / 12)))


_traub_substep = _substep(_traub_slopes)


@inlined
def _after_peak(before: Values, values: Values, coefficients: Values) -> Stepped:
    """A spike is the first fall of the potential from 30 mV above the kinetics' shift."""
    v = values[0]
    spiked = (before[1] <= 0.0) & (v >= coefficients[5] + 30.0) & (before[0] > v)
    refractory = where(spiked, coefficients[10], maximum(before[1] - 1.0, 0.0))
    return where(spiked, like(1.0, v), 0.0), (v, refractory, values[1], values[2], values[3])


@inlined
def _relaxed(value: Lanes, slope: Lanes, rate: Lanes) -> Lanes:
    return value - slope * expm1(-rate) / maximum(rate, 1e-20)


@inlined
def hodgkin_huxley_euler(state: Values, coefficients: Values, drive: Values, draw: Lanes) -> Stepped:
    """By one step of the exponential Euler method, which is only of first order."""
    v, m, h, n = state[0], state[2], state[3], state[4]
    slopes, rates = _traub((v, m, h, n), coefficients, (drive[1], drive[4]))
    v, m = _relaxed(v, slopes[0], rates[0]), _relaxed(m, slopes[1], rates[1])
    return _after_peak(state, (v, m, _relaxed(h, slopes[2], rates[2]), _relaxed(n, slopes[3], rates[3])), coefficients)


@inlined
def hodgkin_huxley(state: Values, coefficients: Values, drive: Values, draw: Lanes) -> Stepped:
    """Traub and Miles's kinetics."""
    values, time = (state[0], state[2], state[3], state[4]), like(0.0, state[0])
    for _ in range(MOST_SUBSTEPS):
        values, time = _traub_substep(values, time, coefficients, drive)
        if not bits(time < 1.0):
            break
    v = where(time < 1.0, math.nan, values[0])
    return _after_peak(state, (v, values[1], values[2], values[3]), coefficients)


_STATE = ("v", "refractory")
_PASSIVE = ("rest", "leak", "charging", "offset")
_FIRING = ("threshold", "reset", "refractory_steps")
_ADAPTIVE = ("onset", "softness", "sharpness", "coupling", "adapting", "jump", "peak", "reset", "refractory_steps")
_TRAUB = ("dt", "shift", "sodium", "sodium_reversal", "potassium", "potassium_reversal", "refractory_steps")
_FATIGUE = ("cycle", "threshold", "retention", "tiring", "recovery", "spontaneous", "offset")

MEMBRANES = {
    membrane.step.__name__: membrane
    for membrane in (
        Membrane(leaky, _STATE, ("rest", "leak", "gain", "offset", *_FIRING), 0.2),
        Membrane(conducting, _STATE, _PASSIVE + _FIRING, 0.4),
        Membrane(escape_noise, _STATE, (*_PASSIVE, "hazard", "sharpness", *_FIRING), 1.5),
        Membrane(izhikevich, ("v", "u"), ("dt", "recovery_rate", "coupling", "reset", "recovery_jump", "offset"), 0.2),
        Membrane(fatiguing, ("activation", "fatigue", "elapsed"), _FATIGUE, 0.3),
        Membrane(adaptive_exponential, (*_STATE, "w"), _PASSIVE + _ADAPTIVE, 3.0, MOST_SPIKES_PER_STEP),
        Membrane(hodgkin_huxley, (*_STATE, "m", "h", "n"), _PASSIVE + _TRAUB, 10.0),
        Membrane(hodgkin_huxley_euler, (*_STATE, "m", "h", "n"), _PASSIVE + _TRAUB, 2.0),
    )
}
