"""What the agent can do, as modules of a Maes planner, and the facts that they need."""

from collections.abc import Mapping, Sequence

from isocortex.models.assemblies import Assembly, Circuit, Module
from isocortex.models.cabot.commands import COLOURS, FORMS

# The goal of each command that needs no sight. It is met once its module has run.
DEEDS = {
    **{"move forward": "stepped forward", "move backward": "stepped back"},
    **{"turn left": "turned left", "turn right": "turned right"},
    **{"move left": "moved left", "move right": "moved right"},
}
SURVEYED, MOVED_ON, CLOSED_IN = "surveyed", "moved on", "closed in"
NOTE, CLOSE_IN = "note the room", "close in"


def modules(things: Sequence[str]) -> dict[Module, str | None]:
    """Each with the action that it fires."""
    table: dict[Module, str | None] = {
        Module("step forward", (), ("stepped forward",)): "forward",
        Module("step back", (), ("stepped back",)): "backward",
        Module(NOTE, ("object ahead",), (SURVEYED,)): None,
        Module("go through the door", (SURVEYED, "door ahead"), (MOVED_ON,), (SURVEYED,)): "forward",
        Module(CLOSE_IN, ("something ahead",), (CLOSED_IN,)): "forward",
    }
    for side in ("left", "right"):
        table[Module(f"turn {side}", (), (f"turned {side}",))] = side
        table[Module(f"step {side}", (f"turned {side}",), (f"moved {side}",))] = "forward"
    for thing in things:
        first = (SURVEYED,) if thing == "door" else ()
        for side in ("left", "right"):
            table[Module(f"turn {side} to {thing}", (*first, f"{thing} {side}"), (f"{thing} ahead",))] = side
        table[Module(search(thing), (*first, f"no {thing}"), (f"{thing} left", f"{thing} right"))] = "right"
    return table


def search(thing: str) -> str:
    return f"look for {thing}"


def things_in_view(circuit: Circuit, seen: Mapping[str, Assembly], categories: Sequence[str]) -> dict[str, Assembly]:
    """An object is any recognised form, and "something" is any patch of a shape's colour."""
    return {
        **{name: seen[name] for name in (*FORMS, *categories)},
        "object": circuit.any_of("see an object", [seen[form] for form in FORMS]),
        "something": circuit.any_of("see something", [seen[colour] for colour in COLOURS]),
        "door": seen["green"],
    }


def whereabouts(circuit: Circuit, seen: Mapping[str, Assembly], things: Mapping[str, Assembly]) -> dict[str, Assembly]:
    """Of each thing, one is true: it is left, right, ahead, or not in view."""
    facts, always = {}, circuit.persistent("always", on=True)
    for thing, visible in things.items():
        sides = {side: seen[f"{'door' if thing == 'door' else 'shape'} {side}"] for side in ("left", "right")}
        for side, lies_there in sides.items():
            facts[f"{thing} {side}"] = circuit.all_of(f"{thing} {side}", [visible, lies_there])
        facts[f"{thing} ahead"] = circuit.all_of(f"{thing} ahead", visible, unless=sides.values())
        facts[f"no {thing}"] = circuit.all_of(f"no {thing}", always, unless=visible)
    return facts
