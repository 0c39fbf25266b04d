"""Each block of cells appends its spikes to a log, from which synapses and Python read them.

An entry is the step and the cell in one word. A block's header holds where its log is, then a ring of where the log
ended after each recent step. A log that nears its limit asks the run to pause, so no spike is ever dropped.
"""

from isocortex.engine.kernels.control import PAUSE
from isocortex.engine.native.lanes import Longs, Reals, advance, inlined, longs_at, lowest_bit

CELL_BITS = 26
CELL_MASK = (1 << CELL_BITS) - 1
LOG, LIMIT, STEP_MASK, BLOCKS, SPACING = range(5)
ENDS = 16


@inlined
def log_end(header: Longs, step: int) -> int:
    return header[ENDS + (step & header[STEP_MASK])]


@inlined
def append_spike(header: Longs, end: int, step: int, cell: int) -> int:
    longs_at(header[LOG])[end] = (step << CELL_BITS) | cell
    return end + 1


@inlined
def append_lanes(header: Longs, end: int, step: int, first_cell: int, fired: int, counts: Reals) -> int:
    while fired:
        lane = lowest_bit(fired)
        fired &= fired - 1
        for _ in range(int(counts[lane])):
            end = append_spike(header, end, step, first_cell + lane)
    return end


@inlined
def close_step(control: Longs, header: Longs, step: int, end: int) -> None:
    header[ENDS + (step & header[STEP_MASK])] = end
    if end > header[LIMIT]:
        control[PAUSE] = 1


@inlined
def spikes_of(headers: Longs, block: int, step: int) -> tuple[Longs, int]:
    """A block's entries for this step, and how many there are."""
    header = advance(headers, block * headers[SPACING])
    first = log_end(header, step - 1)
    return advance(longs_at(header[LOG]), first), log_end(header, step) - first
