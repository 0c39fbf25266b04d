"""Many threads append to one log. A step's spikes lie in no fixed order, but those of one cell are neighbours.

A note's count is that of the places taken so far, less one. Its end is whole only when the step is.
"""

from isocortex.engine.cuda.kernels.blocks import leads
from isocortex.engine.cuda.words import add_to, pointer_at
from isocortex.engine.kernels.control import LAST_STEP, PAUSE
from isocortex.engine.kernels.spike_log import CELL_BITS, COUNT, END, LIMIT, LOG, NOT_COPIED, log_end, note_of
from isocortex.engine.native.lanes import Longs, advance, inlined


@inlined
def open_step(share: int, header: Longs, step: int) -> None:
    """Also makes the next step's note ready."""
    if leads(share):
        add_to(note_of(header, step), END, log_end(header, step - 1))
        following = note_of(header, step + 1)
        following[END], following[COUNT] = 0, NOT_COPIED


@inlined
def take_places(control: Longs, header: Longs, step: int, count: int) -> Longs:
    first = log_end(header, step - 1) + add_to(note_of(header, step), COUNT, count) - NOT_COPIED
    add_to(note_of(header, step), END, count)
    if first + count > header[LIMIT]:
        control[PAUSE], control[LAST_STEP] = 1, step
    return advance(pointer_at(header[LOG], header), first)


@inlined
def append_spikes(control: Longs, header: Longs, step: int, cell: int, count: int) -> None:
    if count > 0:
        places = take_places(control, header, step, count)
        for index in range(count):
            places[index] = (step << CELL_BITS) | cell


@inlined
def spikes_in(header: Longs, step: int) -> tuple[Longs, int]:
    first = log_end(header, step - 1)
    return advance(pointer_at(header[LOG], header), first), log_end(header, step) - first
