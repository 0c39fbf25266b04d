"""CABot3's world as a Gymnasium environment."""

import math
from typing import Any

import gymnasium
import numpy as np

from isocortex.checks import whole
from isocortex.errors import OptionError, StateError
from isocortex.models.cabot.camera import photograph
from isocortex.models.cabot.layout import Layout, Pose

ACTIONS = "forward", "backward", "left", "right"
STRIDE, TURN = 0.5, math.radians(15)
SMALLEST_CAMERA, LARGEST_CAMERA, FRAMES_PER_SECOND = 20, 50, 10


class World(gymnasium.Env):
    """The observation is an RGB picture. The action has a flag for each of `ACTIONS`; with none, the body stays still.

    The reward is 1 for entering a room for the first time. An episode does not end. `reset` draws a layout and a pose,
    unless its options give a `layout` or a `pose`.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": FRAMES_PER_SECOND}  # noqa: RUF012
    layout: Layout
    pose: Pose

    def __init__(self, camera: int = SMALLEST_CAMERA, render_mode: str | None = None) -> None:
        if render_mode not in (None, "rgb_array"):
            raise OptionError(f"render_mode must be None or 'rgb_array', not {render_mode!r}.")
        self.camera, self.render_mode = whole("camera", camera, SMALLEST_CAMERA, LARGEST_CAMERA), render_mode
        self.observation_space = gymnasium.spaces.Box(0, 255, (camera, camera, 3), np.uint8)
        self.action_space = gymnasium.spaces.MultiBinary(len(ACTIONS))
        self.visited: set[int | None] = set()

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        options = options or {}
        if unknown := options.keys() - {"layout", "pose"}:
            raise OptionError(f"The world's options are layout and pose, not {', '.join(sorted(unknown))}.")
        layout = options.get("layout") or Layout.random(self.np_random)
        pose = Pose(*options["pose"]) if "pose" in options else layout.random_pose(self.np_random)
        if not (np.isfinite(pose).all() and math.dist(layout.nearest_free(pose.x, pose.y), pose[:2]) < 1e-9):
            raise OptionError(f"The body does not fit at {tuple(pose)}.")
        self.layout, self.pose, self.visited = layout, pose, {None, layout.room_at(pose.x, pose.y)}
        return self._view(), self._info()

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict]:
        if not self.visited:
            raise StateError("The world has no layout until it is reset.")
        if np.shape(action) != (len(ACTIONS),) or not set(flags := np.asarray(action).tolist()) <= {0, 1}:
            raise OptionError(f"An action is a 0 or 1 for each of {', '.join(ACTIONS)}, not {action!r}.")
        (forward, backward, left, right), (x, y, heading) = flags, self.pose
        if left != right:
            heading = math.remainder(heading + TURN * (left - right), math.tau)
        if stride := STRIDE * (forward - backward):
            x, y = self.layout.nearest_free(x + stride * math.cos(heading), y + stride * math.sin(heading))
        self.pose = Pose(x, y, heading)
        info = self._info()
        reward = float(info["room"] not in self.visited)
        self.visited.add(info["room"])
        return self._view(), reward, False, False, info

    def render(self) -> Any:
        return self._view() if self.render_mode else None

    def _view(self) -> np.ndarray:
        return photograph(self.layout, self.pose, self.camera)

    def _info(self) -> dict[str, Any]:
        return {"pose": self.pose, "room": self.layout.room_at(self.pose.x, self.pose.y)}
