"""An eye that pans and tilts before a mottled wall, on which a disc moves. Angles are in degrees, right and up."""

import math
from typing import Any

import gymnasium
import numpy as np
from scipy import ndimage

from isocortex.checks import number, whole
from isocortex.errors import OptionError, StateError

FIELD, PERIOD = 40.0, 0.01
SMALLEST, LARGEST = 24, 256
# How far from straight ahead the target goes, and the eye.
ROAM, REACH = np.array([60.0, 40.0]), np.array([80.0, 60.0])
# Degrees a second at full effort, and the seconds by which the eye's speed lags its command.
TOP_SPEED, INERTIA = 300.0, 0.01
# Trolands, and the width of the wall's blotches.
WALL, GRAIN = 100.0, 1.5
# Seconds between the target's turns, and how far from the gaze it may start, on each axis.
LEGS, OFFSET = (0.3, 1.5), 0.4 * FIELD
TOLERANCE = FIELD / 10


class PanTiltWorld(gymnasium.Env):
    """The observation is the light on `size` by `size` pixels. The action is pan and tilt speed, from -1 to 1.

    The target runs straight, at a third of `speed` up to all of it, and turns abruptly. Its light is the wall's mean
    times 1 + `contrast`, or by default 2.5 to 5 times brighter or darker. `texture` is the wall's RMS contrast. The
    reward is 1 while the target is within a tenth of the field of view from its centre.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": round(1 / PERIOD)}  # noqa: RUF012

    def __init__(
        self,
        size: int = 48,
        duration: float = 10.0,
        speed: float = 30.0,
        radius: float = 2.0,
        contrast: float | None = None,
        texture: float = 0.1,
        render_mode: str | None = None,
    ) -> None:
        self.size, self.speed = whole("size", size, SMALLEST, LARGEST), number("speed", speed, 0, TOP_SPEED)
        self.radius, self.texture = number("radius", radius, 0, FIELD / 4, True), number("texture", texture, 0, 1)
        self.contrast = None if contrast is None else number("contrast", contrast, -1, 9)
        self._last_step = round(number("duration", duration, PERIOD, 1e9) / PERIOD)
        if render_mode not in (None, "rgb_array"):
            raise OptionError(f"render_mode must be 'rgb_array' or None, not {render_mode!r}.")
        self.render_mode, self._scale = render_mode, size / FIELD
        self.observation_space = gymnasium.spaces.Box(0, 10 * WALL, (size, size), np.float32)
        self.action_space = gymnasium.spaces.Box(-1, 1, (2,), np.float32)
        self._angles = (np.arange(size, dtype=np.float32) - (size - 1) / 2) / self._scale
        self._steps: int | None = None

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[np.ndarray, dict[str, Any]]:
        if options:
            raise OptionError(f"This world takes no options at a reset, but was given {', '.join(map(str, options))}.")
        super().reset(seed=seed)
        rng = self.np_random
        shape = np.ceil(2 * REACH[::-1] * self._scale).astype(int) + self.size + 2
        blotches = ndimage.gaussian_filter(rng.standard_normal(shape, np.float32), GRAIN * self._scale)
        self._wall = np.clip(WALL * (1 + self.texture * blotches / blotches.std()), 0, 9 * WALL)
        drawn = rng.uniform(2.5, 5) ** rng.choice([-1.0, 1.0]) - 1
        self._light = WALL * (1 + float(drawn if self.contrast is None else self.contrast))
        self.target = rng.uniform(-ROAM, ROAM)
        self.gaze = self.target + rng.uniform(-OFFSET, OFFSET, 2)
        self._steps, self._next_turn, self._turning = 0, 0, np.zeros(2)
        return self._view(), self._info()

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if self._steps is None:
            raise StateError("No episode is under way: call reset first.")
        effort = np.asarray(action, float)
        if effort.shape != (2,) or not np.abs(effort).max() <= 1:
            raise OptionError(f"An action is a pan and a tilt, each from -1 to 1, not {action!r}.")
        self._turning += (TOP_SPEED * effort - self._turning) * -math.expm1(-PERIOD / INERTIA)
        self.gaze = np.minimum(np.maximum(self.gaze + PERIOD * self._turning, -REACH), REACH)
        self._move_target(self._steps)
        self._steps += 1
        info = self._info()
        return self._view(), float(info["error"] <= TOLERANCE), False, self._steps >= self._last_step, info

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        grey = 255 * np.minimum(self._view() / (2 * WALL), 1) ** (1 / 2.2)
        return np.dstack([grey.astype(np.uint8)] * 3)

    def _move_target(self, step: int) -> None:
        if step >= self._next_turn:
            rng = self.np_random
            heading, speed = rng.uniform(0, math.tau), rng.uniform(self.speed / 3, self.speed)
            self._stride = PERIOD * speed * np.array([math.cos(heading), math.sin(heading)])
            self._next_turn = step + round(rng.uniform(*LEGS) / PERIOD)
        self._stride[np.abs(self.target + self._stride) > ROAM] *= -1
        self.target = self.target + self._stride

    def _info(self) -> dict[str, Any]:
        return {"gaze": self.gaze.copy(), "target": self.target.copy(), "error": math.dist(self.gaze, self.target)}

    def _view(self) -> np.ndarray:
        (pan, tilt), (x, y) = self.gaze.tolist(), (self.target - self.gaze).tolist()
        (left, across), (top, down) = (divmod(float(a * self._scale), 1) for a in (REACH[0] + pan, REACH[1] - tilt))
        patch = self._wall[int(top) : int(top) + self.size + 1, int(left) : int(left) + self.size + 1]
        rows = patch[:-1] + down * (patch[1:] - patch[:-1])
        wall = rows[:, :-1] + across * (rows[:, 1:] - rows[:, :-1])
        distance = np.sqrt((self._angles - x) ** 2 + (self._angles[:, None] + y) ** 2)
        cover = np.minimum(np.maximum((self.radius - distance) * self._scale + 0.5, 0), 1)
        return np.minimum(wall + cover * (self._light - wall), 10 * WALL)


gymnasium.register("isocortex/PanTilt-v0", "isocortex.models.tracking.world:PanTiltWorld")
