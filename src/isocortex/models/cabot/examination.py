"""All 13 commands in one layout, judged by what the body did. The agent must also hold that it has succeeded."""

import math

import numpy as np

from isocortex.models.cabot.commands import AREAS, COMPOUND, EXPLORE, FACE, FORMS, GO, OBJECTS, PRIMITIVE
from isocortex.models.cabot.session import Session

MOVES = dict(
    zip(
        (*PRIMITIVE, *COMPOUND),
        (["forward"], ["backward"], ["left"], ["right"], ["left", "forward"], ["right", "forward"]),
        strict=True,
    )
)
# One turn of the body. It is measured to the shape's axis, which can be some degrees from the centre of its picture.
FACING_TOLERANCE = math.radians(15)


def examine(session: Session, rng: np.random.Generator) -> dict[str, bool]:
    """Whether each command works, in a random layout.

    The agent explores from a random pose, and is then sent to each room in turn from wherever it stands. The other
    commands each start at a random pose, which for turning toward a form is in a room that has one.
    """
    session.reset(int(rng.integers(2**63)))
    return _every_command(session, rng)


def examine_lesions(session: Session, rng: np.random.Generator) -> dict[str, dict[str, bool]]:
    """The same with each area silenced in turn, once the intact agent has learned the map."""
    session.reset(int(rng.integers(2**63)))
    session.command(EXPLORE)
    results = {}
    for area in AREAS:
        session.agent.silence([area])
        results[area] = _every_command(session, rng)
    session.agent.silence([])
    return results


def _every_command(session: Session, rng: np.random.Generator) -> dict[str, bool]:
    layout, results = session.world.layout, {}
    outcome = session.command(EXPLORE)
    rooms = {layout.room_at(*frame.pose[:2]) for frame in outcome.frames} - {None}
    results[EXPLORE] = outcome.done and len(rooms) == len(layout.rooms) and outcome.learned == layout.before()
    for name in rng.permutation(OBJECTS).tolist():
        outcome = session.command(GO.format(name))
        room = layout.room_at(*outcome.pose[:2])
        results[outcome.command] = (
            outcome.done and room is not None and layout.shapes[room].name == layout.before()[name]
        )
    for command, moves in MOVES.items():
        session.reset(keep_brain=True, layout=layout, pose=layout.random_pose(rng))
        outcome = session.command(command)
        results[command] = outcome.done and outcome.actions == moves
    for form in FORMS:
        results[FACE.format(form)] = _faces(session, form, rng)
    return results


def _faces(session: Session, form: str, rng: np.random.Generator) -> bool:
    layout = session.world.layout
    while True:
        pose = layout.random_pose(rng)
        if (shape := layout.shapes[layout.room_at(pose.x, pose.y) or 0]).form == form:
            break
    session.reset(keep_brain=True, layout=layout, pose=pose)
    outcome = session.command(FACE.format(form))
    x, y, heading = outcome.pose
    error = math.remainder(math.atan2(shape.y - y, shape.x - x) - heading, math.tau)
    return outcome.done and abs(error) <= FACING_TOLERANCE and (x, y) == pose[:2]
