"""The lockstep: a brain runs for one period, and then its environment takes one step."""

import contextlib
import itertools
import time
from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np
from gymnasium import spaces

from isocortex.checks import number, whole
from isocortex.errors import OptionError, StateError

# A paced loop makes up for delays under this many seconds. After a longer one it starts afresh, and does not race.
LONGEST_CATCH_UP = 0.1


class Brain(Protocol):
    period: float
    """Simulated seconds for each step of the environment."""

    def reset(self) -> None: ...

    def step(self, observation: Any, reward: float) -> Any:
        """Run for one period, and give the action."""


class Step(NamedTuple):
    """An action and what came of it. `time` is in simulated seconds since the episode began."""

    time: float
    action: Any
    observation: Any
    reward: float
    terminated: bool
    truncated: bool
    info: dict[str, Any]


class Loop:
    """`pace` is simulated seconds per second of the wall clock, so 1 is real time. With None, nothing waits.

    `late` counts the steps of this episode that were ready only after their time.
    """

    def __init__(self, environment: Any, brain: Brain, pace: float | None = None) -> None:
        self.environment, self.brain = environment, brain
        self.pace = None if pace is None else number("pace", pace, 0, above=True)
        self.observation: Any = None
        self.steps = self.late = 0
        self._reward, self._due, self._is_open = 0.0, 0.0, False

    def reset(self, seed: int | None = None, options: dict | None = None, keep_brain: bool = False) -> dict[str, Any]:
        """Begin an episode, and give the environment's info. A brain that is kept goes on with what it has learned."""
        self.observation, info = self.environment.reset(seed=seed, options=options)
        if not keep_brain:
            self.brain.reset()
        self.steps = self.late = 0
        self._reward, self._is_open = 0.0, True
        return info

    def step(self) -> Step:
        if not self._is_open:
            raise StateError("No episode is under way: call reset first.")
        began = time.perf_counter()
        action = _member_of(self.environment.action_space, self.brain.step(self.observation, self._reward))
        if self.pace is not None:
            self._wait(began, self.brain.period / self.pace)
        self.observation, reward, terminated, truncated, info = self.environment.step(action)
        self.steps, self._reward, self._is_open = self.steps + 1, float(reward), not (terminated or truncated)
        now = self.steps * self.brain.period
        return Step(now, action, self.observation, self._reward, bool(terminated), bool(truncated), info)

    def episode(
        self,
        seed: int | None = None,
        max_steps: int | None = None,
        options: dict | None = None,
        keep_brain: bool = False,
    ) -> Iterator[Step]:
        """Reset, and then step until the environment ends the episode or `max_steps` are taken."""
        most = None if max_steps is None else whole("max_steps", max_steps, 0, 2**62)
        self.reset(seed, options, keep_brain)
        return itertools.islice(self._remaining(), most)

    def _remaining(self) -> Iterator[Step]:
        while self._is_open:
            yield self.step()

    def _wait(self, began: float, seconds: float) -> None:
        # Each time follows from the last, so that the errors of sleep do not add up.
        follows = self.steps and began - self._due < LONGEST_CATCH_UP
        self._due = (self._due if follows else began) + seconds
        if (spare := self._due - time.perf_counter()) > 0:
            time.sleep(spare)
        else:
            self.late += 1


def _member_of(space: spaces.Space, action: Any) -> Any:
    """Gymnasium's own test refuses a right value of another type, such as float64 for a box of float32."""
    member = action
    if isinstance(space, spaces.Discrete) and isinstance(action, bool | np.bool_):
        member = int(action)
    elif isinstance(space, spaces.Box) and np.issubdtype(space.dtype, np.floating):
        with contextlib.suppress(TypeError, ValueError):
            member = np.array(action, space.dtype, ndmin=len(space.shape))
    if not space.contains(member):
        advice = " gymnasium.wrappers.ClipAction holds values within its bounds." * isinstance(space, spaces.Box)
        raise OptionError(f"The brain gave the action {action!r}, which is not in the environment's {space}.{advice}")
    return member
