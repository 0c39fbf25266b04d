"""How blocks and threads divide a call's work, and how they stop a run."""

from typing import Any

from isocortex.engine.cuda.kernel import SHARE_BITS, device_kernel
from isocortex.engine.cuda.words import sync, thread, threads
from isocortex.engine.kernels.control import CLOCK, FAULT, LAST_STEP
from isocortex.engine.native.lanes import Longs, Pointer, inlined

NUMBER_MASK = (1 << SHARE_BITS) - 1


@inlined
def tiles(share: int, count: int) -> range:
    """This block's, of this many pieces of work."""
    return range(share & NUMBER_MASK, count, share >> SHARE_BITS)


@inlined
def items(share: int, count: int) -> range:
    """This thread's, of this many."""
    return range((share & NUMBER_MASK) * threads() + thread(), count, (share >> SHARE_BITS) * threads())


@inlined
def leads(share: int) -> bool:
    """True in one thread of the call."""
    return (share & NUMBER_MASK) == 0 and thread() == 0


@inlined
def team_sum(partials: Pointer, value: Any, is_first: bool, stride: int, count: int) -> Any:
    """Gives the first of `count` threads the sum of their values, in a fixed order. The whole block must call it."""
    if count > 1:
        partials[thread()] = value
        sync()
        for member in range(1, count if is_first else 0):
            value += partials[thread() + member * stride]
        sync()
    return value


@inlined
def fail(control: Longs, step: int, fault: int) -> None:
    """Later steps have been launched already, but they will do nothing."""
    if not control[FAULT]:
        control[FAULT] = fault
    control[LAST_STEP] = step


@device_kernel(lambda given: 1)
def tick(step: int, share: int, control: Longs, steps: int) -> None:
    if leads(share):
        control[CLOCK] = min(step + steps, control[LAST_STEP])
