"""Action selection by spreading activation, after Maes (1989)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from isocortex.errors import OptionError
from isocortex.models.assemblies.circuit import Assembly, Circuit, Group, each
from isocortex.models.assemblies.machines import FLUSH

# What a module gains in a cycle for each wanted fact that it adds, and loses for each met goal that it would undo.
SUPPORT, CONFLICT = 0.55, -0.35


@dataclass(frozen=True)
class Module:
    """Something to do when all that it `needs` is true. It is expected to make `adds` true and `deletes` false."""

    name: str
    needs: tuple[str, ...] = ()
    adds: tuple[str, ...] = ()
    deletes: tuple[str, ...] = ()


class Planner:
    """After each `tick`, at most one assembly of `chosen` fires, once.

    Activation spreads back from each goal that is not met, through the modules that add it, to those of their needs
    that are false, one link a cycle. A module that is able to run gathers activation from every wanted fact that it
    adds, and the first to reach its threshold inhibits the rest. Ties go to the earlier module.

    Facts and goals are assemblies that fire steadily, from the tick until the choice. A name with no assembly in
    `facts` is never true. The choice comes 6 cycles after the tick, and one later for each link, or not at all if
    `until` fires first.
    """

    def __init__(
        self,
        circuit: Circuit,
        modules: Sequence[Module],
        facts: Mapping[str, Assembly],
        goals: Mapping[str, Assembly],
        tick: Assembly,
        until: Group = (),
        name: str = "planner",
    ) -> None:
        if unknown := {fact for module in modules for fact in module.needs} - facts.keys():
            raise OptionError(f"Modules need facts that have no assembly: {sorted(unknown)}.")
        added = dict.fromkeys(fact for module in modules for fact in module.adds)
        if unknown := goals.keys() - added.keys():
            raise OptionError(f"No module adds the goals {sorted(unknown)}.")
        # The tick wipes what is wanted, since a loop of modules would keep itself going.
        self.wanted = {fact: circuit.any_of(f"{name}: want {fact}", (), unless=tick) for fact in added}
        for fact in (fact for fact in added if fact in facts):
            circuit.inhibit(facts[fact], self.wanted[fact])
        for fact, goal in goals.items():
            circuit.excite(goal, self.wanted[fact])
        for effect, need in dict.fromkeys((a, n) for m in modules for a in m.adds for n in m.needs if n in added):
            circuit.excite(self.wanted[effect], self.wanted[need])
        self.met = {
            fact: circuit.all_of(f"{name}: met {fact}", [goal, facts[fact]])
            for fact, goal in goals.items()
            if fact in facts
        }

        activations = [self._activation(circuit, f"{name}: {module.name}", module, facts, tick) for module in modules]
        self.chosen = {
            module.name: circuit.any_of(f"{name}: {module.name}", activations[k], unless=activations[:k])
            for k, module in enumerate(modules)
        }
        decided = circuit.persistent(f"{name}: decided", [*self.chosen.values(), *each(until)], on=True)
        # It is ended a cycle late, so that it hides the spikes with which the tick empties the modules.
        circuit.excite(tick, decided)
        circuit.inhibit(tick, decided, cycles=2)
        circuit.inhibit([decided, tick, *self.chosen.values()], self.chosen.values())

    def _activation(
        self, circuit: Circuit, name: str, module: Module, facts: Mapping[str, Assembly], tick: Assembly
    ) -> Assembly:
        activation, needs = circuit.assembly(f"{name}: activation", integrating=True), [facts[n] for n in module.needs]
        circuit.connect(tick, activation, FLUSH)
        for fact in module.adds:
            reason = circuit.all_of(f"{name}: for {fact}", [self.wanted[fact], *needs], unless=tick)
            circuit.connect(reason, activation, SUPPORT)
            for undone in (undone for undone in module.deletes if undone in self.met):
                conflict = circuit.all_of(
                    f"{name}: for {fact}, against {undone}", [self.wanted[fact], self.met[undone], *needs], unless=tick
                )
                circuit.connect(conflict, activation, CONFLICT)
        return activation
