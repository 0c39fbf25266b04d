"""The agent in its world, taking commands."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from isocortex.models.bridge import Loop
from isocortex.models.cabot import control
from isocortex.models.cabot.agent import Agent
from isocortex.models.cabot.commands import EXPLORE, checked
from isocortex.models.cabot.layout import Pose
from isocortex.models.cabot.world import ACTIONS, World

# A command is over when the action neurons have been silent for this many frames.
STILL_FRAMES = 4
# The agent's own timers stop it well before this, unless it has been damaged.
MOST_FRAMES = 3000
STALLED, UNENDING = "stalled", "unending"
MESSAGES = {
    control.DONE: "Done.",
    control.REFUSED: "CABot did not understand.",
    control.NOT_IN_SIGHT: "CABot turned full circle and saw no {last_word}.",
    control.NOT_ON_MAP: f"That room is not on CABot's map. Say '{EXPLORE}' first.",
    control.NO_WAY: "CABot gave up: it found no way to its goal.",
    control.NO_EXAMPLE: "CABot sees no object to learn from. Turn it toward one first.",
    STALLED: "CABot stopped without reaching its goal.",
    UNENDING: f"CABot was stopped after {MOST_FRAMES:,} frames without reaching its goal.",
}


class Frame(NamedTuple):
    """What the agent saw from a pose, the assemblies that then fired, and what it did."""

    command: str
    pose: Pose
    picture: np.ndarray
    active: list[str]
    actions: tuple[str, ...]


class Outcome(NamedTuple):
    """`ending` is the agent's own view of how it went, `pose` is where it stopped, and `learned` is its map then."""

    command: str
    ending: str
    frames: list[Frame]
    pose: Pose
    learned: dict[str, str]

    @property
    def done(self) -> bool:
        return self.ending == control.DONE

    @property
    def message(self) -> str:
        return MESSAGES[self.ending].format(last_word=self.command.split()[-1])

    @property
    def actions(self) -> list[str]:
        return [action for frame in self.frames for action in frame.actions]


class Session:
    """`seed` picks the layout and the pose. `pace` is as for `Loop`."""

    def __init__(self, agent: Agent | None = None, seed: int = 0, pace: float | None = None) -> None:
        self.agent = agent or Agent()
        self.world = World(self.agent.camera)
        self.loop = Loop(self.world, self.agent, pace)
        self.reset(seed)

    def reset(self, seed: int | None = None, keep_brain: bool = False, **options: Any) -> None:
        """Begin in a new world, or in the `layout` and at the `pose` given."""
        self.loop.reset(seed, options, keep_brain)

    def command(self, text: str, watch: Callable[[Frame], None] | None = None) -> Outcome:
        """Say it, and run until the agent keeps still. `watch` is shown each frame."""
        command = checked(text, self.agent.categories)
        self.agent.say(words := command.split())
        frames, last_move = list[Frame](), len(words)
        while len(frames) < min(last_move + STILL_FRAMES, MOST_FRAMES):
            frames.append(self.step(command))
            if frames[-1].actions:
                last_move = len(frames)
            if watch:
                watch(frames[-1])
        endings = [name for name in self.agent.control.endings if name in self.agent.active]
        ending = endings[0] if endings else UNENDING if len(frames) == MOST_FRAMES else STALLED
        return Outcome(command, ending, frames, self.world.pose, self.agent.control.map.learned())

    def step(self, command: str = "") -> Frame:
        pose, picture = self.world.pose, self.loop.observation
        flags = self.loop.step().action
        actions = tuple(action for action, flag in zip(ACTIONS, flags, strict=True) if flag)
        return Frame(command, pose, picture, self.agent.active, actions)
