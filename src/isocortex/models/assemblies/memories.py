"""Links between assemblies that form when they fire together: for a moment, or to last."""

import math

from isocortex.checks import number
from isocortex.errors import OptionError
from isocortex.models.assemblies.circuit import IGNITE, THRESHOLD, Circuit, Group, each

# Firing together for this many cycles makes a binding as strong as it can be.
BINDING_CYCLES = 4
LEARNING_RATE, FULL_WEIGHT, SETTLED_SHARE = 0.25, 1.7, 0.75


def _size_of(group: list) -> int:
    if len(sizes := {len(assembly.cells) for assembly in group}) != 1:
        raise OptionError("A memory needs one or more assemblies on each side, all of one size.")
    return sizes.pop()


class Binding:
    """Short-term potentiation. A role that has fired with a filler for four cycles will fire that filler by itself.

    The binding lasts `lifetime` ms from its last use, which must be two cycles long to renew it.
    """

    def __init__(self, circuit: Circuit, roles: Group, fillers: Group, lifetime: float = 1000.0) -> None:
        roles = each(roles)
        most = IGNITE * THRESHOLD / _size_of(roles)
        synapse = circuit.sim.ShortTermPotentiationSynapse(
            weight=0.0,
            delay=circuit.cycle,
            w_max=most,
            increment=most / (BINDING_CYCLES - 1),
            tau=number("lifetime", lifetime, 10 * circuit.cycle) / math.log(IGNITE),
            window=circuit.cycle / 2,
        )
        self.synapses = circuit.plastic(roles, fillers, synapse)


class Association:
    """Compensatory Hebbian learning. A cue that has fired with a target for 20 cycles will fire it from then on.

    Its links to targets that were held silent meanwhile are unlearned.
    """

    def __init__(self, circuit: Circuit, cues: Group, targets: Group) -> None:
        cues, targets = each(cues), each(targets)
        size = _size_of(cues)
        synapse = circuit.sim.CompensatorySynapse(
            weight=0.0,
            delay=circuit.cycle,
            w_max=FULL_WEIGHT * THRESHOLD / size,
            compensate="pre",
            learning_rate=LEARNING_RATE,
            total_weight=SETTLED_SHARE * _size_of(targets),
            window=1.5 * circuit.cycle,
        )
        self.synapses = circuit.plastic(cues, targets, synapse)

    def links(self) -> set[tuple[str, str]]:
        """The names of each cue and a target that it would now fire, read from the weights."""
        cues, targets, strong = self.synapses.sources, self.synapses.targets, self.synapses.weights() >= 1
        return {(cues[i].name, targets[j].name) for i, j in zip(*strong.nonzero(), strict=True)}
