"""Control: it turns a parsed command into goals, joins the planner to the map, and decides when to stop."""

from collections.abc import Sequence

from isocortex.models.assemblies import Assembly, Circuit, Clock, Planner, Timer
from isocortex.models.cabot import plans, rhythm
from isocortex.models.cabot.cognitive_map import CognitiveMap
from isocortex.models.cabot.commands import EXPLORE, FACE, FORMS, GO, OBJECTS
from isocortex.models.cabot.parser import Parser
from isocortex.models.cabot.vision import Vision

DONE, REFUSED, NOT_IN_SIGHT, NOT_ON_MAP, NO_WAY = "done", "not understood", "not in sight", "not on map", "no way"
NO_EXAMPLE = "no example"
TURNS_IN_A_CIRCLE, STEPS_WHEN_LOST, FRAMES_IN_A_ROOM = 24, 4, 200
# The first room is noted twice, which closes the ring.
NOTES_IN_A_TOUR = len(OBJECTS) + 1


class Control:
    """A command ends when one of `endings` ignites, which stops every goal. The next word clears it."""

    def __init__(
        self, circuit: Circuit, clock: Clock, parser: Parser, vision: Vision, categories: Sequence[str]
    ) -> None:
        self._circuit, self._phases, self._parser, circuit.area = circuit, clock.phases, parser, "control"
        names = DONE, REFUSED, NOT_IN_SIGHT, NOT_ON_MAP, NO_WAY, NO_EXAMPLE
        self.endings = {name: circuit.persistent(name, stopped_by=parser.heard) for name in names}
        self._stop = [parser.heard, *self.endings.values()]
        circuit.excite(parser.refused, self.endings[REFUSED])
        self.goals = {deed: self._held(f"goal: {deed}", command) for command, deed in plans.DEEDS.items()}
        facing = {f"{t} ahead": self._held(f"goal: {t} ahead", FACE.format(t)) for t in (*FORMS, *categories)}
        self.goals |= facing

        self._travelling = circuit.any_of("travelling", (), unless=self._stop)
        self.lost = circuit.persistent("lost", stopped_by=self._stop)
        self.goals[plans.MOVED_ON] = circuit.all_of("goal: moved on", self._travelling, unless=self.lost)
        self.goals[plans.CLOSED_IN] = circuit.all_of("goal: closed in", [self._travelling, self.lost])
        seen = vision.facts
        self.in_corridor = circuit.persistent("in a corridor", seen["yellow"])
        # With its nose to a curtain the agent cannot tell which side it is on.
        unsure = seen["yellow"], seen["only green"]
        self._entered = circuit.all_of("entered a room", [self.in_corridor, self._phases[rhythm.SEEN]], unless=unsure)
        circuit.inhibit(self._entered, self.in_corridor)

        self._plan(vision, categories)
        self._give_up(circuit.any_of("facing", facing.values()))
        self._travel(vision)

    def _held(self, name: str, *commands: str) -> Assembly:
        return self._circuit.persistent(name, [self._parser.understood[command] for command in commands], self._stop)

    def _plan(self, vision: Vision, categories: Sequence[str]) -> None:
        circuit, heard = self._circuit, self._parser.heard
        circuit.area = "planner"
        self._things = plans.things_in_view(circuit, vision.facts, categories)
        self.facts = plans.whereabouts(circuit, vision.facts, self._things)
        remembered = {deed: circuit.persistent(f"have {deed}", stopped_by=heard) for deed in plans.DEEDS.values()}
        # A corridor has nothing to survey.
        remembered[plans.SURVEYED] = circuit.persistent("have surveyed", self.in_corridor, [heard, self._entered])
        self.facts |= remembered
        self.actions = plans.modules(list(self._things))
        tick, until = self._phases[rhythm.PLAN], self._phases[rhythm.LAST_CHOICE]
        self.planner = Planner(circuit, list(self.actions), self.facts, self.goals, tick, until)
        for module in self.actions:
            circuit.excite(self.planner.chosen[module.name], [remembered[f] for f in module.adds if f in remembered])
        circuit.excite(self.planner.met.values(), self.endings[DONE])
        circuit.area = "control"

    def _give_up(self, facing: Assembly) -> None:
        """A whole turn in vain ends a search. A traveller first steps toward the room's middle and looks again."""
        circuit, chosen = self._circuit, self.planner.chosen
        progress = [self._parser.heard, self._entered, chosen[plans.NOTE]]
        searches = [chosen[plans.search(thing)] for thing in self._things]
        moved = Timer(circuit, "closed in enough", STEPS_WHEN_LOST, chosen[plans.CLOSE_IN], progress).expired
        circle = Timer(circuit, "turned full circle", TURNS_IN_A_CIRCLE, searches, [*progress, moved]).expired
        circuit.excite(circuit.all_of("searched in vain", [circle, facing]), self.endings[NOT_IN_SIGHT])
        circuit.excite(circuit.all_of("lost the way", [circle, self._travelling]), self.lost)
        circuit.excite(circuit.all_of("nothing to go by", [circle, self.lost]), self.endings[NO_WAY])
        circuit.inhibit([moved, self.in_corridor], self.lost)
        busy = circuit.any_of("busy", [facing, self._travelling])
        frame = circuit.all_of("a busy frame", [busy, self._phases[0]])
        circuit.excite(
            Timer(circuit, "out of patience", FRAMES_IN_A_ROOM, frame, progress).expired, self.endings[NO_WAY]
        )

    def _travel(self, vision: Vision) -> None:
        circuit, parser, noted = self._circuit, self._parser, self.planner.chosen[plans.NOTE]
        objects = {name: vision.facts[name] for name in OBJECTS}
        questions, answered = (
            {name: parser.understood[GO.format(name)] for name in OBJECTS},
            self._phases[rhythm.RECALLED],
        )
        self.map = CognitiveMap(circuit, objects, noted, self._entered, questions, answered, parser.heard)
        circuit.area = "control"
        self.exploring, seeking = self._held("exploring", EXPLORE), self._held("seeking", *map(GO.format, OBJECTS))
        circuit.excite([self.exploring, self.map.has_goal], self._travelling)
        unknown = circuit.all_of("the map has no answer", [seeking, answered], unless=self.map.has_goal)
        circuit.excite(unknown, self.endings[NOT_ON_MAP])

        tour = Timer(circuit, "noted every room", NOTES_IN_A_TOUR, noted, parser.heard).expired
        toured = circuit.persistent("toured", tour, self._stop)
        mapped = circuit.all_of("mapped", [toured, self.exploring, self.map.is_linking])
        circuit.excite([mapped, self.map.arrived], self.endings[DONE])
        in_vain = circuit.all_of("toured in vain", [toured, self._phases[rhythm.SEEN]])
        circuit.excite(in_vain, self.endings[NO_WAY])
