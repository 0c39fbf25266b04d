"""The cognitive cycle. Each new symbol starts one, and so does the wish to go on thinking."""

import nengo

from isocortex.models.spaun.brain.parts import Sequence, Signal, Units, any_of, link, none_of, total, unit

# Seconds to let vision settle, to choose an action, to write memories, and to keep the action while they close.
LOOK, DECIDE, ACT, REST = 0.05, 0.07, 0.085, 0.025
URGE_SYNAPSE = 0.02


class Clock(nengo.Network):
    """`attending` is on for the latter part of a cycle that a symbol started."""

    def __init__(self, lit: Signal) -> None:
        super().__init__(label="clock")
        with self:
            self.thinking, self.waiting = total(), total()
            cycle = Sequence("cycle", LOOK, DECIDE, ACT, REST)
            look, decide, self.act, rest, _ = cycle.phases
            link(decide, cycle.stop)
            self.acting = any_of("acting", self.act, rest)
            self.running = any_of("running", look, decide, self.act, rest)
            noticed = Units("noticed", 1).persistent().fed(decide).fed(none_of("dark", lit), -4).output
            between = none_of("between", decide, self.act, rest)
            self.attending = Units("attending", 1).persistent().fed(noticed).fed(between, -4).output
            link(unit("onset", 0.5, (lit, 1), (noticed, -2)), cycle.start)
            obstacles = (self.waiting, -1), (self.running, -1), (lit, -1)
            link(unit("urge", 0.5, (self.thinking, 1), *obstacles, synapse=URGE_SYNAPSE), cycle.start)
