"""Action selection: the basal ganglia choose one rule, and the thalamus carries it out."""

from collections.abc import Sequence
from typing import NamedTuple

import nengo

from isocortex.models.spaun.brain.areas import Area
from isocortex.models.spaun.brain.parts import FAST, Signal, Units, link, total

# Utilities: of a rule that applies, what each unmet condition takes from that, and of doing nothing.
APPLIES, UNMET, IDLE = 1.0, 1.4, 0.35
NUCLEI = {"Str": ("strD1", "strD2"), "STN": ("stn",), "GPe": ("gpe",), "GPi": ("gpi",)}


class Rule(NamedTuple):
    """When all of `needs` and none of `unless` are on, switch on `effects`. `bonus` adds to the rule's utility."""

    needs: Sequence[Signal]
    effects: Sequence[Signal]
    unless: Sequence[Signal] = ()
    bonus: Signal = None


class Selection(nengo.Network):
    """The rule that leads as `acting` comes on is kept until it goes off, so a rule may undo its own conditions."""

    def __init__(self, rules: dict[str, Rule], acting: Signal) -> None:
        super().__init__(label="selection")
        count, self.names = len(rules), list(rules)
        with self:
            utilities = total(size=count + 1)
            link(nengo.Node([APPLIES - UNMET * len(rule.needs) for rule in rules.values()] + [IDLE]), utilities)
            ganglia = nengo.networks.BasalGanglia(count + 1, label="basal ganglia")
            _place_nuclei(ganglia)
            link(utilities, ganglia.input, synapse=FAST)
            with Area("thalamus"):
                thalamus = nengo.networks.Thalamus(count + 1, label="relay")
                link(ganglia.output, thalamus.input, synapse=FAST)
                chosen = Units("chosen", count, 0.35).competing(3.0).persistent().fed(thalamus.output[:count])
                self.chosen = chosen.open_while(acting).output
            for index, rule in enumerate(rules.values()):
                for signals, weight in ((rule.needs, UNMET), (rule.unless, -UNMET)):
                    for signal in signals:
                        link(signal, utilities[index], weight)
                if rule.bonus is not None:
                    link(rule.bonus, utilities[index])
                for effect in rule.effects:
                    link(self.chosen[index], effect)


def _place_nuclei(ganglia: nengo.networks.BasalGanglia) -> None:
    for name, parts in NUCLEI.items():
        with ganglia:
            area = Area(name)
        for part in parts:
            ganglia.networks.remove(getattr(ganglia, part))
            area.networks.append(getattr(ganglia, part))
