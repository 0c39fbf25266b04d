"""Processes whose output depends only on time and seed, computed many steps at a time."""

import zlib
from dataclasses import dataclass
from typing import Any, Self

import nengo
import numpy as np

from isocortex.engine.plan import Saved
from isocortex.engine.sources import BLOCK_STEPS, Stateless

BLOCK_VALUES = 1 << 17


def generator(seed: int, name: str) -> np.random.RandomState:
    """The generator for one named part of a simulation with this seed."""
    return np.random.RandomState([seed, zlib.crc32(name.encode())])


def generator_state(rng: np.random.RandomState) -> np.ndarray:
    _, key, *rest = rng.get_state()
    return np.concatenate([key, rest])


def set_generator_state(rng: np.random.RandomState, state: np.ndarray) -> None:
    rng.set_state(("MT19937", state[:-3].astype(np.uint32), int(state[-3]), int(state[-2]), state[-1]))


def draws_in_blocks(distribution: Any) -> bool:
    """Whether drawing many rows at once gives the same numbers as drawing them one by one."""
    kind = type(distribution)
    return kind is nengo.dists.Gaussian or (kind is nengo.dists.Uniform and not distribution.integer)


@dataclass
class Recipe:
    """Starts a source of this kind."""

    kind: type
    process: Any
    size: int
    dt: float
    name: str

    def __call__(self, seed: int) -> Any:
        return self.kind(self.process, self.size, self.dt, self.process.get_rng(generator(seed, self.name)))


@dataclass
class Clock(Stateless):
    scale: float

    def __call__(self, seed: int) -> Self:
        return self

    def block(self, step: int) -> tuple[np.ndarray, np.ndarray]:
        return np.arange(step, step + BLOCK_STEPS) * self.scale, np.arange(BLOCK_STEPS)


class ProcessSource(Stateless):
    def __init__(self, process: Any, size: int, dt: float, rng: np.random.RandomState) -> None:
        self.process, self.size, self.dt, self.rng = process, size, dt, rng
        self.block_steps = int(np.clip(BLOCK_VALUES // max(size, 1), 1, 1024))

    @staticmethod
    def suits(process: Any, size: int) -> bool:
        return size == process.default_size_out

    def times(self, step: int, count: int = BLOCK_STEPS) -> np.ndarray:
        return np.arange(step, step + count) * self.dt


class WhiteSignal(ProcessSource):
    def __init__(self, process: Any, size: int, dt: float, rng: np.random.RandomState) -> None:
        super().__init__(process, size, dt, rng)
        self._value_at = process.make_step((0,), (size,), dt, rng, {})

    @staticmethod
    def suits(process: Any, size: int) -> bool:
        return True

    def block(self, step: int) -> tuple[np.ndarray, np.ndarray]:
        times = self.times(step, self.block_steps).tolist()
        return np.array([self._value_at(time) for time in times]), np.arange(self.block_steps)


class Presentation(ProcessSource):
    def block(self, step: int) -> tuple[np.ndarray, np.ndarray]:
        inputs = self.process.inputs
        shown = ((self.times(step) - self.dt) / float(self.process.presentation_time) + 1e-7).astype(np.int64)
        shown = shown[shown < shown[0] + self.block_steps]
        return inputs[np.arange(shown[0], shown[-1] + 1) % len(inputs)].reshape(-1, self.size), shown - shown[0]


class Pieces(ProcessSource):
    def __init__(self, process: Any, size: int, dt: float, rng: np.random.RandomState) -> None:
        super().__init__(process, size, dt, rng)
        self._starts, values = zip(*sorted(process.data.items()), strict=True)
        self._table = np.vstack([np.zeros(size), *values])
        self._curve = None
        if process.interpolation != "zero":
            # Nengo's own function is made for the warnings and errors that it gives.
            process.make_step((0,), (size,), dt, rng, {})
            self._curve = process.sp_interpolate.interp1d(
                self._starts, values, process.interpolation, axis=0, bounds_error=False, fill_value=0.0
            )

    @staticmethod
    def suits(process: Any, size: int) -> bool:
        return size == process.default_size_out and not any(map(callable, process.data.values()))

    def block(self, step: int) -> tuple[np.ndarray, np.ndarray]:
        if self._curve is None:
            return self._table, np.searchsorted(self._starts, self.times(step) + 0.5 * self.dt)
        return self._curve(self.times(step, self.block_steps)), np.arange(self.block_steps)


class Samples(ProcessSource):
    """White noise from Nengo's generator. Its state is the generator's at the start of the latest block."""

    def __init__(self, process: Any, size: int, dt: float, rng: np.random.RandomState) -> None:
        super().__init__(process, size, dt, rng)
        self._first, self._table = 1, np.empty((0, size))
        self._state = generator_state(rng)

    def block(self, step: int) -> tuple[np.ndarray, np.ndarray]:
        distribution = self.process.dist
        while step >= self._first + len(self._table):
            self._first, self._state = self._first + len(self._table), generator_state(self.rng)
            if draws_in_blocks(distribution):
                table = distribution.sample(self.block_steps, self.size, rng=self.rng)
            else:
                table = [distribution.sample(n=1, d=self.size, rng=self.rng)[0] for _ in range(self.block_steps)]
            scale = 1.0 / np.sqrt(self.dt) if self.process.scale else 1.0
            self._table = scale * np.reshape(table, (self.block_steps, self.size))
        return self._table, np.arange(step - self._first, len(self._table))

    def get_state(self) -> Saved:
        return {"step": self._first, "generator": self._state}

    def set_state(self, state: Saved) -> None:
        self._first, self._state, self._table = int(state["step"]), state["generator"], self._table[:0]
        set_generator_state(self.rng, self._state)
