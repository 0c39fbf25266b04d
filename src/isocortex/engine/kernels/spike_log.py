"""Each block of cells appends its spikes to a log, from which synapses and Python read them.

An entry is the step and the cell in one word. A block's header holds where its log is, then a ring with a
note for each recent step: where the log ended and, if they are few, a copy of the step's entries, so that another core
needs only that note. A log that nears its limit asks the run to pause, so no spike is ever dropped.
"""

from isocortex.engine.kernels.control import PAUSE
from isocortex.engine.native.kernel import Kernel
from isocortex.engine.native.lanes import Longs, Reals, advance, inlined, longs_at, lowest_bit, prefetch

CELL_BITS = 26
CELL_MASK = (1 << CELL_BITS) - 1
LOG, LIMIT, STEP_MASK, BLOCKS, SPACING, NOTE_WORDS = range(6)
NOTES = 16
# A note's count is NOT_COPIED if its entries are only in the log.
END, COUNT, COPY, NOT_COPIED = 0, 1, 2, -1


@inlined
def note_of(header: Longs, step: int) -> Longs:
    return advance(header, NOTES + (step & header[STEP_MASK]) * header[NOTE_WORDS])


@inlined
def log_end(header: Longs, step: int) -> int:
    return note_of(header, step)[END]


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
    note, first = note_of(header, step), log_end(header, step - 1)
    fits = end - first <= header[NOTE_WORDS] - COPY
    note[END], note[COUNT] = end, end - first if fits else NOT_COPIED
    for index in range(end - first if fits else 0):
        note[COPY + index] = longs_at(header[LOG])[first + index]
    if end > header[LIMIT]:
        control[PAUSE] = 1


@inlined
def spikes_of(headers: Longs, block: int, step: int) -> tuple[Longs, int]:
    """A block's entries for this step, and how many there are."""
    header = advance(headers, block * headers[SPACING])
    note = note_of(header, step)
    if note[COUNT] != NOT_COPIED:
        return advance(note, COPY), note[COUNT]
    first = log_end(header, step - 1)
    return advance(longs_at(header[LOG]), first), note[END] - first


@Kernel
def fetch_notes(step: int, scratch: int, workspace: Longs, count: int, wanted: Longs) -> None:
    """Ask for the notes that will be read later in this step. `wanted` is pairs of header position and lag."""
    for index in range(count):
        note = note_of(advance(workspace, wanted[2 * index]), step - wanted[2 * index + 1])
        prefetch(note, 0)
        prefetch(note, 8)
