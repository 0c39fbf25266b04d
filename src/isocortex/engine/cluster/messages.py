"""The tasks that pass values and spikes between ranks."""

import ctypes
import functools
import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from isocortex.engine.kernels.messages import RECEIVE, SEND, trade_spikes, trade_values
from isocortex.engine.plan import Op, Variable, View
from isocortex.engine.programs.layout import CONTROL, At, Layout
from isocortex.engine.programs.pathways import Wiring
from isocortex.engine.programs.tasks import add_tasks, function_address, waiting_functions
from isocortex.engine.spiking import Emitter
from isocortex.errors import TooLargeError
from isocortex.ranks import world

TRADE_NANOSECONDS = 1000
# There is room for every cell to fire at every step of a window, though only the pages in use take memory.
MOST_WINDOW_WORDS = 1 << 28
MOST_MESSAGE_WORDS = 2**31 - 1


class Message(NamedTuple):
    action: int
    peer: int
    offset: int
    length: int


@dataclass(eq=False, slots=True)
class Exchange(Op):
    """Send parts of the source, and receive parts of the output."""

    source: View
    output: Variable
    messages: list[Message]

    @property
    def reads(self) -> tuple[View, ...]:
        return (self.source,)


@functools.cache
def _mpi() -> np.ndarray:
    job: Any = world()
    # The library's functions are found through the module that is linked to it.
    library = ctypes.CDLL(job.mpi.__file__)
    functions = [function_address(f) for f in (library.MPI_Isend, library.MPI_Irecv, library.MPI_Test)]
    handles = [job.mpi.INT64_T.handle, job.comm.handle]
    return np.array([*functions, *handles, waiting_functions()[0]], np.uint64).view(np.int64)


def _words(messages: list[Message]) -> dict[str, Any]:
    """Receiving goes first, so that a message finds its place ready."""
    table = [(*message, 0) for message in sorted(messages, key=lambda message: message.action == SEND)]
    return {"lane": 0, "mpi": _mpi(), "messages": np.array(table, np.int64), "count": len(table), "workspace": At(0)}


def add_trade(layout: Layout, stage: float, messages: list[Message]) -> None:
    """Offsets are positions in the workspace."""
    layout.add(stage, trade_values, "Other ranks", TRADE_NANOSECONDS, **_words(messages))


@add_tasks.register
def _exchange(op: Exchange, layout: Layout, stage: int, inputs: list[int]) -> None:
    starts = {SEND: inputs[0], RECEIVE: layout.of(op.output) if op.output.size else 0}
    add_trade(layout, stage, [m._replace(offset=m.offset + starts[m.action]) for m in op.messages])


def add_completion(layout: Layout, stage: float, position: int, cuts: tuple[int, ...]) -> None:
    """Give every rank the whole of a vector, of which each has the part between two cuts."""
    rank, parts = world().rank, [(position + first, end - first) for first, end in itertools.pairwise(cuts)]
    peers = [peer for peer in range(len(parts)) if peer != rank]
    sent, received = [Message(SEND, p, *parts[rank]) for p in peers], [Message(RECEIVE, p, *parts[p]) for p in peers]
    add_trade(layout, stage, sent + received)


def spike_window(shortest_delays: Mapping[Emitter, int]) -> int:
    """The steps between exchanges: the shortest delay, unless that many steps could overfill the buffer."""
    most = sum(op.size * op.most_spikes for op in shortest_delays)
    return max(1, min([*shortest_delays.values(), MOST_WINDOW_WORDS // most])) if most else 1


def add_spike_trade(layout: Layout, stage: float, wiring: Mapping[Emitter, Wiring], window: int) -> None:
    """For the emitters whose spikes other ranks need."""
    rank, ranks = world().rank, range(world().size)
    room = [sum(1 + window * op.most_spikes * (op.cuts[r + 1] - op.cuts[r]) for op in wiring) for r in ranks]
    if max(room) > MOST_MESSAGE_WORDS:
        raise TooLargeError("One rank's cells could spike more often in a step than a message holds. Use more ranks.")
    peers, own, mirrors = [peer for peer in ranks if peer != rank], [], []
    offsets = dict(zip(peers, itertools.accumulate(room[r] for r in (rank, *peers)), strict=False))
    for wires in wiring.values():
        if mine := [index for index, block in enumerate(wires.blocks) if block.is_own]:
            own.append((wires.headers[0], mine[0], mine[-1] + 1))
        mirrors += [(h, offsets[b.mirrored]) for b, h in zip(wires.blocks, wires.headers, strict=True) if not b.is_own]
    messages = [Message(SEND, peer, 0, 0) for peer in peers] + [Message(RECEIVE, p, offsets[p], room[p]) for p in peers]
    layout.add(
        stage,
        trade_spikes,
        "Other ranks",
        TRADE_NANOSECONDS / window,
        control=CONTROL,
        window=window,
        own_count=len(own),
        own=np.array(own, np.int64),
        mirror_count=len(mirrors),
        mirrors=np.array(sorted(mirrors, key=lambda mirror: mirror[1]), np.int64),
        buffer=np.empty(sum(room), np.int64),
        **_words(messages),
    )
