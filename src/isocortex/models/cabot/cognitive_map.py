"""Which room comes before which. A room is known by its shape, and the order is held in synapses alone."""

from collections.abc import Mapping

from isocortex.models.assemblies import Assembly, Association, Circuit


class CognitiveMap:
    """`noted` fires once when the object in view is to stand for this room, and `entered` on coming into another.

    Each of `questions` asks for the room before an object, and `answered` ends it. `has_goal` then fires steadily if
    the map knows that room, and `arrived` once it is noted. `cleared` ends all activity, but not what was learned.
    """

    def __init__(
        self,
        circuit: Circuit,
        objects: Mapping[str, Assembly],
        noted: Assembly,
        entered: Assembly,
        questions: Mapping[str, Assembly],
        answered: Assembly,
        cleared: Assembly,
    ) -> None:
        circuit.area = "map"
        self.here, self.last, self.cues, self.before, self.sought = ({} for _ in range(5))
        for name, seen in objects.items():
            found = circuit.all_of(f"note {name}", [seen, noted])
            self.here[name] = circuit.persistent(f"here: {name}", found, [entered, cleared])
            left = circuit.all_of(f"leave {name}", [self.here[name], entered])
            self.last[name] = circuit.persistent(f"last room: {name}", left, [entered, cleared])
            self.cues[name] = circuit.assembly(f"room of {name}")
            self.before[name] = circuit.assembly(f"room before has {name}")
        self._association = Association(circuit, self.cues.values(), self.before.values())
        self.is_linking = circuit.any_of("linking rooms", self.before.values())

        # While this room and the last are both known, the one's cue fires with the other, and with no other.
        knows_here = circuit.any_of("this room is known", self.here.values())
        knows_last = circuit.any_of("the last room is known", self.last.values())
        for name in objects:
            circuit.excite(circuit.all_of(f"learn cue {name}", [self.here[name], knows_last]), self.cues[name])
            teacher = circuit.all_of(f"learn answer {name}", [self.last[name], knows_here])
            circuit.excite(teacher, self.before[name])
            circuit.inhibit(teacher, [self.before[other] for other in objects if other != name])

        asking, arrivals = circuit.persistent("asking the map", questions.values(), answered), []
        for name in objects:
            circuit.excite(circuit.persistent(f"ask about {name}", questions[name], answered), self.cues[name])
            recalled = circuit.all_of(f"recall {name}", [self.before[name], asking])
            self.sought[name] = circuit.persistent(f"seek {name}", recalled, cleared)
            arrivals.append(circuit.all_of(f"arrive at {name}", [self.sought[name], self.here[name]]))
        self.has_goal = circuit.any_of("a room is sought", self.sought.values())
        self.arrived = circuit.any_of("arrived", arrivals)

    def learned(self) -> dict[str, str]:
        """For each object, what the weights say is in the room before. It is left out unless there is one answer."""
        links, known = self._association.links(), {}
        for name, cue in self.cues.items():
            if len(answers := [other for other, room in self.before.items() if (cue.name, room.name) in links]) == 1:
                known[name] = answers[0]
        return known
