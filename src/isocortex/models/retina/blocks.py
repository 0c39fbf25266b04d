"""The blocks of COREM (Martínez-Cañada et al. 2016). Times are in ms, and distances in degrees."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from isocortex.checks import number, whole
from isocortex.errors import OptionError
from isocortex.models.retina.kernels import steps
from isocortex.models.retina.signals import Fixed, Signal, as_signal, constant

# The most by which the widths of neighbouring filters differ, in a blur that varies over the image.
WIDTH_RATIO = 2**0.5
NARROWEST, WIDEST = 1e-3, 1e3


def lowpass(signal: Any, tau: float, order: int = 0) -> Signal:
    """An exponential filter or, with an order n, a gamma filter that peaks at `tau`: n + 1 stages of tau / n."""
    tau, order = number("tau", tau, 0, 1e9, above=True), whole("order", order, 0, 64)
    for _ in range(order + 1):
        signal = Signal(steps.LOWPASS, (as_signal(signal),), (tau / max(order, 1),))
    return signal


def blur(signal: Any, sigma: Any) -> Signal:
    """A Gaussian filter. `sigma` may be a map, such as one that grows away from a fovea."""
    signal = as_signal(signal)
    if np.ndim(sigma) == 0:
        sigma = number("sigma", sigma, 0, WIDEST)
        return Signal(steps.BLUR, (signal,), (sigma,)) if sigma else signal
    sigmas = Fixed(sigma).values
    least, most = (number("sigma", float(extreme), NARROWEST, WIDEST) for extreme in (sigmas.min(), sigmas.max()))
    widths = np.geomspace(least, most, 1 + math.ceil(math.log(most / least, WIDTH_RATIO)))
    # Each pixel mixes the two nearest widths so that the variance is its own.
    shares = (np.interp(np.square(sigmas, dtype=float), widths**2, chosen) for chosen in np.eye(len(widths)))
    first, *others = (blur(signal, width) * share for width, share in zip(widths, shares, strict=True))
    return sum(others, first)


def clip(signal: Any, low: float | None = None, high: float | None = None) -> Signal:
    limits = -math.inf if low is None else constant("low", low), math.inf if high is None else constant("high", high)
    if limits[0] > limits[1]:
        raise OptionError(f"low must not be above high, but {low} is above {high}.")
    return Signal(steps.CLIP, (as_signal(signal),), limits)


def rectify(signal: Any, threshold: float = 0.0, slope: float = 1.0, offset: float = 0.0, power: float = 1.0) -> Signal:
    """(slope · max(signal, threshold) + offset) ** power."""
    clipped = clip(signal, threshold)
    return (clipped if (slope, offset) == (1, 0) else slope * clipped + offset) ** power


def sigmoid(signal: Any, middle: float = 0.0, slope: float = 1.0, top: float = 1.0) -> Signal:
    """top / (1 + exp(-slope · (signal - middle)))."""
    return top / (1 + Signal(steps.EXPONENTIAL, ((middle - as_signal(signal)) * slope,)))


def piecewise(signal: Any, inputs: Sequence[float], outputs: Sequence[float]) -> Signal:
    """Straight lines between points, and level beyond them, as `numpy.interp`."""
    if len(inputs) != len(outputs) or len(inputs) < 2 or not (np.diff(inputs) > 0).all():
        raise OptionError("piecewise takes two or more rising inputs, and an output for each.")
    first, *others = (
        (clip(signal, x0, x1) - x0) * ((y1 - y0) / (x1 - x0))
        for (x0, y0), (x1, y1) in pairwise(zip(inputs, outputs, strict=True))
    )
    return sum(others, first) + outputs[0]


def compartment(current: Any, channels: Iterable[tuple[Any, Any]], capacitance: float = 1.0) -> Signal:
    """The potential V of C dV/dt = current + Σ g (E - V). Each channel is a conductance g and its reversal potential E.

    A channel that reverses at rest shunts: it lowers the gain and shortens the time constant.
    """
    capacitance, conductance = number("capacitance", capacitance, 1e-9, 1e9), 0.0
    for own, reversal in channels:
        conductance = conductance + own
        if not (isinstance(reversal, int | float) and reversal == 0):
            current = current + own * reversal
    return Signal(steps.COMPARTMENT, (as_signal(current), as_signal(conductance)), (capacitance,))


def plasticity(signal: Any, fast: float = 0.5, level: float = 6.0, tau: float = 12e3, floor: float = 1e-3) -> Signal:
    """The offset P of short-term plasticity, to add to a signal x before its nonlinearity.

    Each ms P moves by the share `fast` towards k |x|, and k relaxes to `level` / |x|. |x| counts as at least `floor`.
    """
    size = clip(abs(as_signal(signal)), number("floor", floor, 0, above=True))
    wanted = lowpass(level / size, tau) * size
    return wanted if number("fast", fast, 1e-9, 1) == 1 else lowpass(wanted, -1 / math.log1p(-fast))


def spikes(rate: Any, noise: float = 0.0) -> Signal:
    """A ganglion cell at each pixel, firing at `rate` Hz and at most once a step.

    `noise` is the intervals' coefficient of variation: 0 is regular, and 1 is a Poisson process.
    """
    return Signal(steps.SPIKES, (as_signal(rate),), (number("noise", noise, 0, 1),))
