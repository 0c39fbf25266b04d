"""A session as one HTML file that plays it back."""

import os
from collections.abc import Sequence

import numpy as np

from isocortex.models.cabot import rhythm
from isocortex.models.cabot.camera import FIELD_OF_VIEW
from isocortex.models.cabot.session import Outcome, Session
from isocortex.report.player import packed, write_player


def write_replay(path: str | os.PathLike[str], session: Session, outcomes: Sequence[Outcome]) -> None:
    """The outcomes, of which there must be some, are of commands in the session's present layout."""
    agent, layout = session.agent, session.world.layout
    frames = [frame for outcome in outcomes for frame in outcome.frames]
    names = {assembly.name: area for area, group in agent.watched.items() for assembly in group}
    numbers = {name: number for number, name in enumerate(names)}
    # The world has few colours, so a byte names each.
    colours, pixels = np.unique([frame.picture @ [1 << 16, 1 << 8, 1] for frame in frames], return_inverse=True)
    contents = {
        "period": rhythm.PERIOD,
        "neurons": agent.neurons,
        "camera": {"size": agent.camera, "field": FIELD_OF_VIEW, "colours": colours.tolist(), "pixels": packed(pixels)},
        "rooms": layout.rooms,
        "corridors": layout.corridors,
        "curtains": layout.curtains(),
        "shapes": [{**shape._asdict(), "base": shape.corners()[:3, :2].tolist()} for shape in layout.shapes],
        "assemblies": list(names.items()),
        "commands": [
            {"text": each.command, "frames": len(each.frames), "message": each.message, "map": each.learned}
            for each in outcomes
        ],
        "frames": [
            {
                "pose": np.round(frame.pose, 3).tolist(),
                "active": [numbers[name] for name in frame.active],
                "actions": frame.actions,
            }
            for frame in frames
        ],
    }
    write_player(path, __name__, "; ".join(outcome.command for outcome in outcomes), contents)
