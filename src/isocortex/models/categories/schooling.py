"""Teach the agent a category from examples, and examine it elsewhere, judging by where its body turns."""

import math
from collections.abc import Collection

import numpy as np

from isocortex.errors import OptionError
from isocortex.models.cabot.commands import FACE, LESSONS, OBJECTS
from isocortex.models.cabot.control import NOT_IN_SIGHT
from isocortex.models.cabot.examination import FACING_TOLERANCE
from isocortex.models.cabot.layout import Layout, Shape
from isocortex.models.cabot.session import Outcome, Session


def visit(session: Session, name: str, rng: np.random.Generator) -> Shape:
    """Put the agent at a random pose in the room of this object, in a new layout. It keeps what it has learned."""
    if name not in OBJECTS:
        raise OptionError(f"The objects are {', '.join(OBJECTS)}, not {name!r}.")
    layout = Layout.random(rng)
    while True:
        pose = layout.random_pose(rng)
        if (shape := layout.shapes[layout.room_at(pose.x, pose.y) or 0]).name == name:
            session.reset(keep_brain=True, layout=layout, pose=pose)
            return shape


def show(session: Session, word: str, name: str, is_member: bool, rng: np.random.Generator) -> Outcome:
    """One example: the agent turns to the object, and is told whether it is one."""
    session.command(FACE.format(visit(session, name, rng).form))
    return session.command(LESSONS[not is_member].format(word))


def teach(session: Session, word: str, members: Collection[str], rounds: int, rng: np.random.Generator) -> None:
    """Each round shows all four objects, in a random order."""
    for _ in range(rounds):
        for name in rng.permutation(OBJECTS).tolist():
            show(session, word, name, name in members, rng)


def picks(session: Session, word: str, name: str, rng: np.random.Generator) -> bool | None:
    """Whether it turns to this object as one of the category, or searches in vain. None if it does neither."""
    shape = visit(session, name, rng)
    outcome = session.command(FACE.format(word))
    x, y, heading = outcome.pose
    error = math.remainder(math.atan2(shape.y - y, shape.x - x) - heading, math.tau)
    if outcome.done and abs(error) <= FACING_TOLERANCE:
        return True
    return False if outcome.ending == NOT_IN_SIGHT else None
