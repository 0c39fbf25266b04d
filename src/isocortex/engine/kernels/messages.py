"""Pass values and spikes between ranks. MPI is called from the step loop, by the thread that leads it."""

from isocortex.engine.kernels.control import LAST_SHARED, LAST_STEP, SPINS_BEFORE_YIELDING
from isocortex.engine.kernels.spike_log import CELL_BITS, LOG, close_step, log_end, spikes_of
from isocortex.engine.native.kernel import Kernel
from isocortex.engine.native.lanes import Longs, advance, call, inlined, longs_at

# MPI's functions and handles, and the system's way to yield.
SEND, RECEIVE, TEST, WORD_TYPE, COMMUNICATOR, YIELD = range(6)
# A message's words. It is sent or received, lies at an offset, and has room for a request of any MPI's size.
ACTION, PEER, OFFSET, LENGTH, REQUEST, MESSAGE_FIELDS = range(6)


@inlined
def _trade(mpi: Longs, messages: Longs, count: int, words: Longs, scratch: Longs) -> None:
    for index in range(count):
        message = advance(messages, index * MESSAGE_FIELDS)
        place, request = advance(words, message[OFFSET]), advance(message, REQUEST)
        call(mpi[message[ACTION]], place, message[LENGTH], mpi[WORD_TYPE], message[PEER], 0, mpi[COMMUNICATOR], request)
    for index in range(count):
        scratch[0] = spins = 0
        while not scratch[0]:
            call(mpi[TEST], advance(messages, index * MESSAGE_FIELDS + REQUEST), scratch, advance(scratch, 1))
            spins += 1
            # A test takes as long as some tens of bare spins.
            if 32 * spins > SPINS_BEFORE_YIELDING and not scratch[0]:
                call(mpi[YIELD])


@Kernel
def trade_values(step: int, scratch: Longs, mpi: Longs, messages: Longs, count: int, workspace: Longs) -> None:
    _trade(mpi, messages, count, workspace, scratch)


@inlined
def _pack(outgoing: Longs, at: int, headers: Longs, first_block: int, end_block: int, since: int, step: int) -> int:
    """Write how many spikes these blocks had in the steps after `since`, and then the spikes."""
    start = at
    for each in range(since + 1, step + 1):
        for block in range(first_block, end_block):
            spikes, count = spikes_of(headers, block, each)
            for index in range(count):
                outgoing[at + 1 + index] = spikes[index]
            at += count
    outgoing[start] = at - start
    return at + 1


@inlined
def _unpack(incoming: Longs, at: int, control: Longs, header: Longs, since: int, step: int) -> int:
    end, last, log = log_end(header, since), at + incoming[at], longs_at(header[LOG])
    for each in range(since + 1, step + 1):
        while at < last and incoming[at + 1] >> CELL_BITS == each:
            log[end] = incoming[at + 1]
            at, end = at + 1, end + 1
        close_step(control, header, each, end)
    return at + 1


@Kernel
def trade_spikes(
    step: int,
    scratch: Longs,
    control: Longs,
    workspace: Longs,
    window: int,
    own_count: int,
    own: Longs,  # per emitter: its first header, and which of its blocks are this rank's
    mirror_count: int,
    mirrors: Longs,  # per block of another rank, in order of rank: its header, and where that rank's message lies
    mpi: Longs,
    messages: Longs,
    count: int,
    buffer: Longs,  # this rank's message, then room for each other's
) -> None:
    """Once in a window of steps, and as a run ends. Until then the other ranks' steps stand as silent."""
    since = control[LAST_SHARED]
    if step - since < window and step != control[LAST_STEP]:
        for index in range(mirror_count):
            header = advance(workspace, mirrors[2 * index])
            close_step(control, header, step, log_end(header, step - 1))
        return
    at = 0
    for index in range(own_count):
        at = _pack(buffer, at, advance(workspace, own[3 * index]), own[3 * index + 1], own[3 * index + 2], since, step)
    for index in range(count):
        if messages[index * MESSAGE_FIELDS + ACTION] == SEND:
            messages[index * MESSAGE_FIELDS + LENGTH] = at
    _trade(mpi, messages, count, buffer, scratch)
    for index in range(mirror_count):
        at = max(at, mirrors[2 * index + 1])
        at = _unpack(buffer, at, control, advance(workspace, mirrors[2 * index]), since, step)
    control[LAST_SHARED] = step
