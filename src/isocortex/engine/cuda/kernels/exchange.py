"""Values entering and leaving a simulation. Tables come, and recordings go, in batches of steps."""

from isocortex.engine.cuda.kernel import device_kernel
from isocortex.engine.cuda.kernels.blocks import items, leads
from isocortex.engine.cuda.words import get, pointer_at, put
from isocortex.engine.kernels.control import FAULT, SEED
from isocortex.engine.kernels.elementary import first_draw, normal, step_key, uniform
from isocortex.engine.kernels.exchange import BUFFER, FIRST_STEP, ROW_OF_STEP, SAMPLES, TABLE, is_due
from isocortex.engine.native.lanes import WIDTH, Doubles, Ints, Longs, Reals, Words, like


@device_kernel(lambda given: given["count"])
def feed(step: int, share: int, shared: Longs, out: Doubles, count: int) -> None:
    row, table = pointer_at(shared[ROW_OF_STEP], shared)[step - shared[FIRST_STEP]], pointer_at(shared[TABLE], out)
    for at in items(share, count):
        out[at] = table[row * count + at]


@device_kernel(lambda given: given["count"])
def noise(
    step: int,
    share: int,
    control: Longs,
    precision: Reals,
    streams: Words,
    gaussian: int,
    hold: int,
    offset: float,
    scale: float,
    out: Doubles,
    count: int,
) -> None:
    key = step_key(like(control[SEED], streams), get(streams, 0), (step + hold - 1) // hold)
    for at in items(share, count):
        draw, template = first_draw(key, get(streams, WIDTH) + at), like(0.0, precision)
        put(out, at, like(normal(draw, template) if gaussian else uniform(draw, template), out) * scale + offset)


@device_kernel(lambda given: given["count"])
def record(
    step: int, share: int, control: Longs, shared: Longs, period: float, phase: int, values: Doubles, count: int
) -> None:
    """Odd and even steps count samples in different words, so that no thread reads the one being written."""
    taken, due = shared[SAMPLES + (step & 1)], is_due(step + phase, period) and not control[FAULT]
    buffer = pointer_at(shared[BUFFER], values)
    for at in items(share, count if due else 0):
        buffer[taken * count + at] = values[at]
    if leads(share):
        shared[SAMPLES + (~step & 1)] = taken + due


@device_kernel(lambda given: given["count"])
def sample(
    step: int, share: int, values: Reals, places: Ints, out: Doubles, count: int, period: int, phase: int
) -> None:
    for at in items(share, count if (step + phase) % period == 0 else 0):
        out[at] = values[places[at]]
