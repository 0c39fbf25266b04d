"""One step of Izhikevich's cell, before any reset. `arriving` is the sum of the weights that reach it."""

from isocortex.engine.native.lanes import inlined

PEAK = 30.0


@inlined
def half_steps(v: float, u: float, a: float, b: float, arriving: float, dt: float) -> tuple[float, float]:
    """As in Izhikevich (2006): weights act as a current for one step, which the potential takes in two halves."""
    drive = 140.0 - u + arriving / dt
    v += 0.5 * dt * ((0.04 * v + 5.0) * v + drive)
    v += 0.5 * dt * ((0.04 * v + 5.0) * v + drive)
    return v, u + dt * a * (b * v - u)


@inlined
def whole_step(v: float, u: float, a: float, b: float, arriving: float, dt: float) -> tuple[float, float]:
    """As in PyNN's `Izhikevich`: Euler's method, with weights as jumps."""
    return v + dt * ((0.04 * v + 5.0) * v + 140.0 - u) + arriving, u + dt * a * (b * v - u)
