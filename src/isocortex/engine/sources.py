"""Inputs that users give as values: a constant, one row per step, or a function of time."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from isocortex.engine.plan import Feed, Plan, Saved, Term, Variable
from isocortex.errors import OptionError

BLOCK_STEPS = 4096


class Stateless:
    """A source or routine that needs nothing saved."""

    def get_state(self) -> Saved:
        return {}

    def set_state(self, state: Saved) -> None:
        pass


@dataclass
class Given(Stateless):
    """A user's input. Rows of a series start at the step after `start`; a function is called once for each step."""

    values: Any
    size: int
    dt: float
    name: str
    start: int = 0

    def __post_init__(self) -> None:
        if not callable(self.values):
            self.values = self._checked(self.values)

    def __call__(self, seed: int) -> Self:
        return self

    def tabulated(self, steps: int) -> "Given":
        if not callable(self.values):
            return self
        rows = [self.block(step)[0] for step in range(1, steps + 1)]
        return Given(np.vstack(rows) if rows else 0.0, self.size, self.dt, self.name)

    def block(self, step: int) -> tuple[np.ndarray, np.ndarray]:
        if callable(self.values):
            return self._checked(np.ravel(self.values(step * self.dt))), np.zeros(1, np.int64)
        if self.values.ndim == 1:
            return self.values, np.zeros(BLOCK_STEPS, np.int64)
        if step - self.start > len(self.values):
            raise OptionError(f"The input for {self.name} has {len(self.values)} rows, one per step, and has run out.")
        return self.values, np.arange(step - self.start - 1, len(self.values))

    def _checked(self, values: Any) -> np.ndarray:
        try:
            array = np.array(values, np.float64)
            array = np.full(self.size, array) if array.shape in ((), (1,)) else array
        except (TypeError, ValueError) as error:
            raise OptionError(f"The input for {self.name} is not numbers: {error}") from error
        if array.ndim > 2 or array.shape[-1] != self.size:
            raise OptionError(
                f"The input for {self.name} has shape {array.shape}. Give {self.size} values, "
                f"an array of shape (steps, {self.size}), or a function of time."
            )
        if not np.isfinite(array).all():
            raise OptionError(f"The input for {self.name} has a NaN or an infinity.")
        return array


@dataclass
class Missing(Stateless):
    """Stands where an input or a function has yet to be given."""

    name: str

    def __call__(self, seed: int) -> Any:
        return self

    def block(self, step: int) -> tuple[np.ndarray, np.ndarray]:
        raise OptionError(f"Give an input for {self.name} before running.")


def with_feeds(plan: Plan, inputs: Iterable[tuple[Variable, Callable, str]]) -> tuple[Plan, dict[Variable, Feed]]:
    """A copy of the plan in which these variables come from feeds, each with its start and name."""
    feeds = {v: Feed(Variable(v.size) if v.summed else v, start, name) for v, start, name in inputs}
    terms = [term for term in plan.terms if term.target.variable not in feeds]
    terms += [Term(variable.all, feed.output.all) for variable, feed in feeds.items() if variable.summed]
    ops = [op for op in plan.ops if not (op.writes and op.writes[0] in feeds)]
    return Plan(plan.dt, terms, [*feeds.values(), *ops], list(plan.watched)), feeds
