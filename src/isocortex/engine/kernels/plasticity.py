"""Synapses with state. A rule is two functions of one synapse, for a spike before it and a spike after it.

Each takes the synapse's state, whose first value is the weight, its parameters, the time in steps, a random key, and
the total that the synapse counts toward. The first gives what is passed on. Rates are per step.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from isocortex.engine.native.lanes import Doubles, call, inlined

LOW_BITS = (1 << 53) - 1


class Rule(NamedTuple):
    before: Callable[..., float]
    after: Callable[..., None]
    state: tuple[str, ...]
    parameters: tuple[str, ...]
    # In place of the time it is given the trace of the other side's spikes. Its first parameters are the traces' decay.
    paired: bool = False


@inlined
def mixed(key: int) -> int:
    key = (key ^ ((key >> 32) & 0xFFFFFFFF)) * 0x2545F4914F6CDD1D
    key = (key ^ ((key >> 29) & 0x7FFFFFFFF)) * 0x5851F42D4C957F2D
    return key ^ ((key >> 32) & 0xFFFFFFFF)


@inlined
def _uniform(key: int, index: int) -> float:
    return (mixed(mixed(key) + index) & LOW_BITS) * 2.0**-53


@inlined
def _ignore(s: Doubles, p: Doubles, time: float, key: int, total: Doubles) -> None:
    pass


@inlined
def _bernoulli(s: Doubles, p: Doubles, time: float, key: int, total: Doubles) -> float:
    return s[0] if _uniform(key, 0) < p[0] else 0.0


@inlined
def _facilitate(s: Doubles, p: Doubles, time: float) -> float:
    """Advance the share of resources that a spike uses, and give the time since the last."""
    elapsed = time - s[1]
    s[1], s[2] = time, p[0] + (1.0 - p[0]) * s[2] * math.exp(-elapsed * p[2]) * (p[2] > 0.0)
    return elapsed


@inlined
def _tsodyks(s: Doubles, p: Doubles, time: float, key: int, total: Doubles) -> float:
    """Tsodyks, Uziel and Markram (2000): resources are recovered, active or inactive."""
    elapsed = _facilitate(s, p, time)
    recovering, inactivating = math.exp(-elapsed * p[1]), math.exp(-elapsed * p[3])
    inactive = s[4] * recovering + s[3] * p[3] * (recovering - inactivating) / (p[3] - p[1])
    active = s[3] * inactivating
    used = s[2] * (1.0 - active - inactive)
    s[3], s[4] = active + used, inactive
    return s[0] * used


@inlined
def _quantal(s: Doubles, p: Doubles, time: float, key: int, total: Doubles) -> float:
    """Fuhrmann et al. (2002): each of a few sites recovers and releases at random."""
    stays_empty, sites = math.exp(-_facilitate(s, p, time) * p[1]), int(p[3])
    empty = released = 0
    for site in range(sites):
        if site < s[3] and _uniform(key, site) < stays_empty:
            empty += 1
        elif _uniform(key, sites + site) < s[2]:
            released += 1
    s[3] = empty + released
    return s[0] * released


@inlined
def _trace(s: Doubles, at: int, rate: float, time: float) -> float:
    return s[at] * math.exp((s[at + 1] - time) * rate)


@inlined
def _bounded(weight: float, p: Doubles) -> float:
    return min(max(weight, min(p[2], p[3])), max(p[2], p[3]))


@inlined
def _power(base: float, exponent: float) -> float:
    return 1.0 if exponent == 0.0 else base if exponent == 1.0 else max(base, 0.0) ** exponent


@inlined
def _depress(s: Doubles, p: Doubles, trace: float, key: int, total: Doubles) -> float:
    """Pair-based STDP over all pairs, with the weight dependence of Gütig et al. (2003)."""
    s[0] = _bounded(s[0] - p[5] * p[3] * _power((s[0] - p[2]) / p[3], p[7]) * trace, p)
    return s[0]


@inlined
def _potentiate(s: Doubles, p: Doubles, trace: float, key: int, total: Doubles) -> None:
    s[0] = _bounded(s[0] + p[4] * p[3] * _power((p[3] - s[0]) / p[3], p[6]) * trace, p)


@inlined
def _depress_linearly(s: Doubles, p: Doubles, trace: float, key: int, total: Doubles) -> float:
    """The same where each exponent is 0 or 1, which makes the change a straight line in the weight."""
    s[0] = min(max(s[0] + (p[6] + p[7] * s[0]) * trace, p[2]), p[3])
    return s[0]


@inlined
def _potentiate_linearly(s: Doubles, p: Doubles, trace: float, key: int, total: Doubles) -> None:
    s[0] = min(max(s[0] + (p[4] + p[5] * s[0]) * trace, p[2]), p[3])


@inlined
def _balance_before(s: Doubles, p: Doubles, trace: float, key: int, total: Doubles) -> float:
    """Vogels et al. (2011)."""
    s[0] = _bounded(s[0] + p[4] * (trace - p[5]), p)
    return s[0]


@inlined
def _balance_after(s: Doubles, p: Doubles, trace: float, key: int, total: Doubles) -> None:
    s[0] = _bounded(s[0] + p[4] * trace, p)


@inlined
def _note_post(s: Doubles, p: Doubles, time: float, key: int, total: Doubles) -> None:
    s[1] = time


@inlined
def _compensate(s: Doubles, p: Doubles, time: float, key: int, total: Doubles) -> float:
    """Huyck's rule: learning slows as the cell's total weight nears its target. A spike takes the old weight."""
    weight, share, room = s[0], s[0] / p[3], 10.0 ** min(max(p[2] - total[0] / p[3], -300.0), 300.0)
    change = min(1.0, (1.0 - share) * room) if time - s[1] < p[0] else -min(1.0, share / room)
    s[0] = min(max(share + p[1] * change, 0.0), 1.0) * p[3]
    total[0] += s[0] - weight
    return weight


@inlined
def _bind(s: Doubles, p: Doubles, time: float, key: int, total: Doubles) -> float:
    """Short-term potentiation: firing together adds to the weight, and the addition fades."""
    added = _trace(s, 2, p[3], time)
    s[2], s[3] = min(added + p[1], p[2] - s[0]) if time - s[1] < p[0] else added, time
    return s[0] + added


def own_rule(enter: Callable) -> Rule:
    """`enter(address, state, time)` reaches a user's function, whose address is a parameter. It fails by giving -1."""

    @inlined
    def before(s: Doubles, p: Doubles, time: float, key: int, total: Doubles) -> float:
        return math.nan if enter(int(p[0]), s, time) else s[1]

    @inlined
    def after(s: Doubles, p: Doubles, time: float, key: int, total: Doubles) -> None:
        if enter(int(p[1]), s, time):
            s[0] = math.nan

    return Rule(before, after, ("weight", "passed"), ("before", "after"))


_USE = ("weight", "last", "u")
_RESOURCES = ("U", "recovery", "unfacilitation")
_PAIRS = ("pre_decay", "post_decay", "w_min", "w_max")
_LINES = ("low", "high", "rise", "rise_slope", "fall", "fall_slope")

RULES = {
    "bernoulli": Rule(_bernoulli, _ignore, ("weight",), ("p",)),
    "tsodyks": Rule(_tsodyks, _ignore, (*_USE, "active", "inactive"), (*_RESOURCES, "inactivation")),
    "quantal": Rule(_quantal, _ignore, (*_USE, "empty"), (*_RESOURCES, "n")),
    "stdp": Rule(_depress, _potentiate, ("weight",), (*_PAIRS, "A_plus", "A_minus", "mu_plus", "mu_minus"), True),
    "linear_stdp": Rule(_depress_linearly, _potentiate_linearly, ("weight",), (*_PAIRS[:2], *_LINES), True),
    "vogels": Rule(_balance_before, _balance_after, ("weight",), (*_PAIRS, "eta", "depression"), True),
    "compensatory": Rule(_compensate, _note_post, ("weight", "last_post"), ("window", "rate", "target", "w_max")),
    "binding": Rule(
        _bind, _note_post, ("weight", "last_post", "added", "last"), ("window", "increment", "w_max", "decay")
    ),
    "own": own_rule(call),
}
