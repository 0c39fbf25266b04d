"""The linear parts of a spiking cell: synaptic receptors, and conductances or currents that its own spikes trigger.

Each is advanced exactly, and adds to the *drive* on the membrane: conductance at the start of the step, its mean, and
at the end; the same three for current, which includes conductance times reversal potential; and a shift in millivolts.
The first coefficient is what one unit of input adds to the first state variable.
"""

from collections.abc import Callable
from typing import NamedTuple

from isocortex.engine.kernels.elementary import without_negligible
from isocortex.engine.kernels.neurons import Values
from isocortex.engine.native.lanes import Lanes, inlined


class Part(NamedTuple):
    step: Callable[[Values, Values, Lanes, Values], tuple[Values, Values]]
    state_count: int
    coefficients: tuple[str, ...]
    # Its input is the cell's own spikes rather than a synapse.
    triggered: bool = False


@inlined
def _shifted(drive: Values, shift: Lanes) -> Values:
    return drive[0], drive[1], drive[2], drive[3], drive[4], drive[5], drive[6] + shift


@inlined
def _with_current(drive: Values, start: Lanes, mean: Lanes, end: Lanes) -> Values:
    return drive[0], drive[1], drive[2], drive[3] + start, drive[4] + mean, drive[5] + end, drive[6]


@inlined
def _with_conductance(drive: Values, start: Lanes, mean: Lanes, end: Lanes, reversal: Lanes) -> Values:
    drive = _with_current(drive, start * reversal, mean * reversal, end * reversal)
    return drive[0] + start, drive[1] + mean, drive[2] + end, drive[3], drive[4], drive[5], drive[6]


@inlined
def _one_stage(state: Values, coefficients: Values, arrived: Lanes) -> Values:
    return (without_negligible(state[0] * coefficients[1] + arrived * coefficients[0]),)


@inlined
def _two_stages(state: Values, coefficients: Values, arrived: Lanes) -> Values:
    second = state[0] * coefficients[2] + state[1] * coefficients[3]
    return _one_stage(state, coefficients, arrived)[0], without_negligible(second)


@inlined
def delta(state: Values, coefficients: Values, arrived: Lanes, drive: Values) -> tuple[Values, Values]:
    return state, _shifted(drive, arrived)


@inlined
def exact_exponential(state: Values, coefficients: Values, arrived: Lanes, drive: Values) -> tuple[Values, Values]:
    """A current whose effect on a leaky membrane is known in closed form."""
    return _one_stage(state, coefficients, arrived), _shifted(drive, state[0] * coefficients[2])


@inlined
def exact_alpha(state: Values, coefficients: Values, arrived: Lanes, drive: Values) -> tuple[Values, Values]:
    shift = state[0] * coefficients[4] + state[1] * coefficients[5]
    return _two_stages(state, coefficients, arrived), _shifted(drive, shift)


@inlined
def current(state: Values, coefficients: Values, arrived: Lanes, drive: Values) -> tuple[Values, Values]:
    drive = _with_current(drive, state[0], state[0] * coefficients[2], state[0] * coefficients[1])
    return _one_stage(state, coefficients, arrived), drive


@inlined
def conductance(state: Values, coefficients: Values, arrived: Lanes, drive: Values) -> tuple[Values, Values]:
    drive = _with_conductance(drive, state[0], state[0] * coefficients[2], state[0] * coefficients[1], coefficients[3])
    return _one_stage(state, coefficients, arrived), drive


@inlined
def rising_conductance(state: Values, coefficients: Values, arrived: Lanes, drive: Values) -> tuple[Values, Values]:
    """An alpha function, or a difference of exponentials."""
    after = _two_stages(state, coefficients, arrived)
    mean = state[0] * coefficients[4] + state[1] * coefficients[5]
    return after, _with_conductance(drive, state[1], mean, after[1], coefficients[6])


@inlined
def held_current(state: Values, coefficients: Values, arrived: Lanes, drive: Values) -> tuple[Values, Values]:
    """An outward current that is constant within each step."""
    return _one_stage(state, coefficients, arrived), _with_current(drive, -state[0], -state[0], -state[0])


@inlined
def threshold(state: Values, coefficients: Values, arrived: Lanes, drive: Values) -> tuple[Values, Values]:
    return _one_stage(state, coefficients, arrived), _shifted(drive, state[0])


_ONE = ("jump", "decay")
_TWO = (*_ONE, "transfer", "second_decay", "first_effect", "second_effect")

PARTS = {
    "delta": Part(delta, 0, ()),
    "exact_exponential": Part(exact_exponential, 1, (*_ONE, "effect")),
    "exact_alpha": Part(exact_alpha, 2, _TWO),
    "current": Part(current, 1, (*_ONE, "mean")),
    "conductance": Part(conductance, 1, (*_ONE, "mean", "reversal")),
    "rising_conductance": Part(rising_conductance, 2, (*_TWO, "reversal")),
    "triggered_conductance": Part(conductance, 1, (*_ONE, "mean", "reversal"), triggered=True),
    "triggered_current": Part(held_current, 1, _ONE, triggered=True),
    "triggered_threshold": Part(threshold, 1, _ONE, triggered=True),
}
