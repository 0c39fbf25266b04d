"""Elementary functions and random numbers on lanes. A call into libm would handle one value at a time."""

import math

from isocortex.engine.native.lanes import (
    Lanes,
    exponent,
    floor,
    inlined,
    is_double,
    like,
    maximum,
    minimum,
    polynomial,
    power_of_two,
    sqrt,
    where,
)

# ln 2 in two parts; the first has so few bits that a whole multiple of it is exact.
LN2_HIGH = 355 / 512
LN2_LOW = -2.121944400546905827679e-4
LOG2_E = 1 / math.log(2)
SQRT2 = math.sqrt(2)
EXPM1_DOUBLE = tuple(1 / math.factorial(order) for order in range(1, 14))
EXPM1_SINGLE = EXPM1_DOUBLE[:7]
ATANH_DOUBLE = tuple(2 / order for order in range(1, 23, 2))
ATANH_SINGLE = ATANH_DOUBLE[:5]
SINE = tuple((-1) ** (order // 2) / math.factorial(order) for order in range(1, 15, 2))
GOLDEN = 0x9E3779B9
# Smaller values would make denormal products, which some processors handle a hundred times slower.
NEGLIGIBLE_SINGLE = 1e-30
NEGLIGIBLE_DOUBLE = 1e-250


@inlined
def _split_exp(x: Lanes) -> tuple[Lanes, Lanes]:
    """exp(x) as scale * (1 + excess), with scale a power of two."""
    limit = 700.0 if is_double(x) else 80.0
    x = minimum(maximum(x, -limit), limit)
    whole = floor(x * LOG2_E + 0.5)
    rest = x - whole * LN2_HIGH - whole * LN2_LOW
    series = polynomial(rest, EXPM1_DOUBLE) if is_double(x) else polynomial(rest, EXPM1_SINGLE)
    return power_of_two(whole), rest * series


@inlined
def exp(x: Lanes) -> Lanes:
    scale, excess = _split_exp(x)
    return scale * excess + scale


@inlined
def expm1(x: Lanes) -> Lanes:
    scale, excess = _split_exp(x)
    return scale * excess + (scale - 1.0)


@inlined
def log(x: Lanes) -> Lanes:
    """For positive normal x."""
    whole = exponent(x * SQRT2)
    rest = x * power_of_two(-whole)
    ratio = (rest - 1.0) / (rest + 1.0)
    square = ratio * ratio
    series = polynomial(square, ATANH_DOUBLE) if is_double(x) else polynomial(square, ATANH_SINGLE)
    return whole * LN2_HIGH + (ratio * series + whole * LN2_LOW)


@inlined
def log1p(x: Lanes) -> Lanes:
    rounded = 1.0 + x
    return log(rounded) + (x - (rounded - 1.0)) / rounded


@inlined
def without_negligible(x: Lanes) -> Lanes:
    return where(abs(x) < (NEGLIGIBLE_DOUBLE if is_double(x) else NEGLIGIBLE_SINGLE), 0.0, x)


@inlined
def scramble(word: Lanes) -> Lanes:
    """A bijection on 32-bit words in which every input bit affects every output bit (Wellons's constants)."""
    word = (word ^ (word >> 16)) * 0x21F0AAAD
    word = (word ^ (word >> 15)) * 0x735A2D97
    return word ^ (word >> 15)


@inlined
def step_key(seed: Lanes, stream: Lanes, step: int) -> Lanes:
    return scramble(scramble(scramble(seed + (step >> 32)) ^ stream) + (step & 0xFFFFFFFF))


@inlined
def first_draw(key: Lanes, index: Lanes) -> Lanes:
    """Random bits that depend only on seed, stream, step and index, whichever thread asks."""
    return scramble(scramble(index + key) ^ (key * GOLDEN))


@inlined
def next_draw(draw: Lanes) -> Lanes:
    return scramble(draw + GOLDEN)


@inlined
def uniform(draw: Lanes, template: Lanes) -> Lanes:
    """Strictly between 0 and 1."""
    return (like(draw >> 9, template) + 0.5) * 2.0**-23


@inlined
def small_uniform(draw: Lanes, template: Lanes) -> Lanes:
    """Above 0 and at most 1, and fine enough near 0 to be compared with a tiny probability."""
    return (like(draw >> 1, template) + 0.5) * 2.0**-31


@inlined
def normal(draw: Lanes, template: Lanes) -> Lanes:
    """Box and Muller's method; half a turn of the sine has the distribution of a whole turn."""
    angle = (uniform(next_draw(draw), template) - 0.5) * math.pi
    radius = sqrt(-2.0 * log(small_uniform(draw, template)))
    return radius * angle * polynomial(angle * angle, SINE)
