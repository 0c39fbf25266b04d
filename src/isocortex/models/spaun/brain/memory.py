"""Working memory: the list that is being read, and the three that came before it."""

import nengo

from isocortex.models.spaun.brain.algebra import LIST, relay
from isocortex.models.spaun.brain.clock import Clock
from isocortex.models.spaun.brain.parts import Signal, link, total
from isocortex.models.spaun.brain.storage import Register
from isocortex.models.spaun.sizes import Size
from isocortex.models.spaun.vocabulary import Vocabulary, binding_with, real

# Ordinal serial encoding (Choo and Eliasmith 2010). With each item, the rehearsed store grows until its neurons
# saturate, which favours the first items; the fading store shrinks, which favours the last.
REHEARSAL, FADING = 1.3, 0.6
REHEARSED_SHARE, FADING_SHARE = 0.42, 0.62
REHEARSED_RADIUS, FADING_RADIUS = 3.5, 2.5


class WorkingMemory(nengo.Network):
    """`clear` starts a list and `store` adds the item to it. `push` moves it to `lists[0]`, and those on by one.

    For counting, `zero` puts 0 in the last list, and `increment` adds one to the last two.
    """

    def __init__(self, size: Size, vocabulary: Vocabulary, item: Signal, clock: Clock) -> None:
        super().__init__(label="working memory")
        with self:
            self.clear, self.store, self.push, self.zero, self.increment = (total() for _ in range(5))
            self.current = total(size=size.dimensions)
            for label, radius, kept, share in (
                ("rehearsed", REHEARSED_RADIUS, REHEARSAL, REHEARSED_SHARE),
                ("fading", FADING_RADIUS, FADING, FADING_SHARE),
            ):
                register = Register(label, size, radius, clock.act)
                link(item, register.input)
                link(register.output, register.input, kept)
                link(register.output, self.current, share)
                link(self.store, register.write)
                link(self.clear, register.clear)

            registers = [Register(f"list {number}", size, LIST, clock.act) for number in (1, 2, 3)]
            self.lists = [register.output for register in registers]
            link(self.current, registers[0].input)
            for register in registers:
                link(self.push, register.write)
            for newer, register in zip(self.lists, registers[1:], strict=False):
                link(relay("push", size, newer, self.push), register.input)
                counted = relay("increment", size, register.output, self.increment, radius=LIST / 2)
                link(counted, register.input, binding_with(vocabulary.add))
                link(self.increment, register.write)
            link(self.zero, registers[2].input, real(vocabulary.single_digits[:1]).T)
            link(self.zero, registers[2].write)
