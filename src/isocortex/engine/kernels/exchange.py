"""Values entering and leaving a simulation: tables, noise, Python functions and recordings."""

from isocortex.engine.kernels.active import store_up_to
from isocortex.engine.kernels.control import FAULT, RAISED, SEED
from isocortex.engine.kernels.elementary import first_draw, normal, step_key, uniform
from isocortex.engine.native.kernel import Kernel
from isocortex.engine.native.lanes import (
    WIDTH,
    Doubles,
    Longs,
    Reals,
    Words,
    advance,
    call,
    doubles_at,
    inlined,
    like,
    load,
    longs_at,
)

# The words that Python shares with a feed, and with a recorder.
TABLE, ROW_OF_STEP, FIRST_STEP, SHOWN_ROW = range(4)
BUFFER, SAMPLES = range(2)
# The functions of Python's C API that `python` is given, in order.
PYTHON_API = ("PyGILState_Ensure", "PyFloat_FromDouble", "PyObject_CallOneArg", "Py_DecRef", "PyGILState_Release")


@Kernel
def feed(step: int, scratch: int, shared: Longs, out: Doubles, count: int) -> None:
    row = longs_at(shared[ROW_OF_STEP])[step - shared[FIRST_STEP]]
    if row != shared[SHOWN_ROW]:
        shared[SHOWN_ROW] = row
        values = advance(doubles_at(shared[TABLE]), row * count)
        for at in range(count):
            out[at] = values[at]


@Kernel
def noise(
    step: int,
    scratch: Reals,
    control: Longs,
    streams: Words,  # per lane: the stream, then the first index
    gaussian: int,
    hold: int,
    offset: float,
    scale: float,
    out: Doubles,
    count: int,
) -> None:
    key = step_key(like(control[SEED], streams), load(streams, 0), (step + hold - 1) // hold)
    template = like(0.0, scratch)
    for at in range(0, count, WIDTH):
        draw = first_draw(key, load(streams, WIDTH) + at)
        value = normal(draw, template) if gaussian else uniform(draw, template)
        store_up_to(out, at, like(value, out) * scale + offset, count - at)


@Kernel
def python(
    step: int,
    scratch: int,
    control: Longs,
    api: Longs,
    function: Longs,
    dt: float,
    out: Doubles,
    count: int,
    blame: int,
) -> None:
    """Call `function(time)`, then check that `out` is finite. An exception stays pending until the run returns."""
    if control[FAULT]:
        return
    lock = call(api[0])
    time = call(api[1], step * dt)
    result = call(api[2], function[0], time) if time else 0
    call(api[3], time)
    call(api[3], result)
    call(api[4], lock)
    if not result:
        control[FAULT] = RAISED
    for at in range(count):
        if out[at] - out[at] != 0.0:
            out[at] = 0.0
            control[FAULT] = blame if result else RAISED


@inlined
def is_due(count: int, period: float) -> bool:
    return period <= 1.0 or count % period < 1.0


@Kernel
def record(
    step: int, scratch: int, control: Longs, shared: Longs, period: float, phase: int, values: Doubles, count: int
) -> None:
    if control[FAULT] or not is_due(step + phase, period):
        return
    sample = advance(doubles_at(shared[BUFFER]), shared[SAMPLES] * count)
    for at in range(count):
        sample[at] = values[at]
    shared[SAMPLES] += 1
