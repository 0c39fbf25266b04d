"""Memories for vectors: integrators whose input can be shut off."""

import nengo

from isocortex.models.spaun.brain.parts import Array, Signal, all_of, filtered, link, none_of, total, unit
from isocortex.models.spaun.sizes import Size

FEEDBACK_SYNAPSE = 0.1
LOADING_GAIN = 7.0
# The trace of a write, and the levels of it above which the copy goes on and the buffer stays awake.
TRACE_SYNAPSE, COPYING, AWAKE = 0.06, 0.22, 0.14


class GatedMemory(nengo.Network):
    """Follows `input` while any of the `loading` signals is on, and holds its value otherwise."""

    def __init__(self, label: str, count: int, size: Size, radius: float, *loading: Signal) -> None:
        super().__init__(label=label)
        with self:
            self.store = Array("store", count, size.memory, radius, synapse=FEEDBACK_SYNAPSE, regularisation=0.02)
            difference = Array("difference", count, size.relay, 0.6 * radius).open_while(*loading)
            self.input, self.output = difference.input, self.store.output
            difference.fed(self.output, -1)
            self.store.fed(self.output).fed(difference.output, LOADING_GAIN)


class Register(nengo.Network):
    """Takes `input` into a buffer while `write` and the `strobe` are on, and shows it once they are not.

    The input may therefore be a function of the output. `clear` empties it.
    """

    def __init__(self, label: str, size: Size, radius: float, strobe: Signal) -> None:
        super().__init__(label=label)
        with self:
            self.write, self.clear = total(), total()
            writing = all_of("writing", self.write, strobe)
            trace = filtered(writing, TRACE_SYNAPSE)
            copying = unit("copying", 4 * COPYING, (trace, 4), (writing, -5))
            buffer = GatedMemory("buffer", size.dimensions, size, radius, writing)
            buffer.store.silenced_by(none_of("asleep", total((writing, 1), (trace, 0.5 / AWAKE))))
            held = GatedMemory("held", size.dimensions, size, radius, copying, self.clear)
            link(buffer.output, held.input)
            self.input, self.output = buffer.input, held.output
