"""A circuit of blocks, running on images."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from isocortex.checks import checked_shape, number, whole
from isocortex.engine.alignment import aligned_zeros
from isocortex.engine.cpu.calls import Call, run_together, team_of
from isocortex.engine.native.lanes import WIDTH
from isocortex.errors import DivergedError, OptionError
from isocortex.memory import require_memory
from isocortex.models.retina import circuits
from isocortex.models.retina.kernels import steps
from isocortex.models.retina.program import Program
from isocortex.models.retina.signals import Feedback, Fixed, Light, Signal
from isocortex.progress import Bar
from isocortex.settings import thread_count

LONGEST_SIDE = 8192
BRIGHTEST = 1e12
# Pixel-steps in one call of the kernel, and the fewest that are worth waking more threads for.
BATCH, LEAST_SHARED = 1 << 20, 1 << 17
PIXELS_PER_THREAD = 16384
# The search for a steady state: shares by which feedback moves in a round, and the change at which it ends.
DAMPINGS, STEADY, MOST_ROUNDS = (0.5, 0.1, 0.02, 0.004), 1e-5, 30


class Spikes(NamedTuple):
    """In order of time, in ms. Cells are numbered by layer, then row, then column."""

    cells: np.ndarray
    times: np.ndarray


def joined(parts: list[Spikes]) -> Spikes:
    return parts[0] if len(parts) == 1 else Spikes(*map(np.concatenate, zip(*parts, strict=True)))


class Retina:
    """`circuit` names the signals that can be read; those made by `spikes` are the `layers` of ganglion cells.

    Light is linear, in trolands for the circuits that ship. Unless `adapt` comes first, the retina starts out adapted
    to the mean of the first light that it sees.
    """

    def __init__(
        self,
        shape: tuple[int, int],
        circuit: Mapping[str, Signal] | None = None,
        dt: float = 1.0,
        pixels_per_degree: float = 5.0,
        seed: int = 0,
        threads: int | None = None,
    ) -> None:
        self.shape = checked_shape(shape, LONGEST_SIDE)
        self.circuit = circuits.standard() if circuit is None else circuit
        if not (
            isinstance(self.circuit, Mapping) and {*(isinstance(s, Signal) for s in self.circuit.values())} == {True}
        ):
            raise OptionError("A circuit is a dictionary of signals by name.")
        self.dt, self._pixels = number("dt", dt, 1e-3, 1e3), math.prod(self.shape)
        program = self._program = Program(
            self.circuit, self._pixels, self.dt, number("pixels_per_degree", pixels_per_degree, 1e-3, 1e4)
        )
        names = {signal: name for name, signal in self.circuit.items()}
        self.layers = tuple(names[layer] for layer in program.layers)
        self.size = len(self.layers) * self._pixels
        require_memory(
            4 * (program.size + 4 * self._pixels + 2 * self.size),
            f"A retina of {self.shape[0]} by {self.shape[1]} pixels",
        )
        self._images, self._constants = aligned_zeros(program.size, np.float32), program.constants()
        self._lights = [
            (self._image(s), np.array(s.settings, np.float32)) for s in program.signals if isinstance(s, Light)
        ]
        self._batch = max(BATCH // max(self._pixels, 1024), 1)
        self._fired = np.zeros((self._batch, len(self.layers), -(-self._pixels // WIDTH)), np.int16)
        self._cells, self._totals = np.empty(self._batch * self.size, np.int64), np.zeros(self._batch, np.int64)
        self._random = np.array([[0] * WIDTH, range(WIDTH)], np.uint32)
        self._diverged, self._transposed = np.zeros(1, np.int64), aligned_zeros(self._pixels, np.float32)
        self._alone = self._team(1)
        self._together = self._team(max(min(thread_count(threads), self._pixels // PIXELS_PER_THREAD), 1))
        self.reset(seed)

    @property
    def time(self) -> float:
        return round(self._steps * self.dt, 9)

    def __getitem__(self, name: str) -> np.ndarray:
        """A named signal's present image. That of a layer of ganglion cells is its rate in Hz."""
        if name not in self.circuit:
            raise OptionError(f"This retina has no signal {name!r}. It has {', '.join(map(repr, self.circuit))}.")
        signal = self.circuit[name]
        image = self._image(signal.inputs[0] if signal.kind == steps.SPIKES else signal)
        if not np.isfinite(image).all():
            raise self._divergence(f"The signal {name!r}")
        return image.clip(0, 1000 / self.dt) if signal.kind == steps.SPIKES else image.copy()

    def reset(self, seed: int | None = None) -> None:
        """Go back to time zero, adapted to nothing. A new seed gives the ganglion cells other phases and noise."""
        if seed is not None:
            self._random[0] = whole("seed", seed, 0, 2**32 - 1)
        self._steps, self._is_adapted = 0, False
        self._clear()

    def adapt(self, light: Any) -> None:
        """Take the state that an endless look at this light would leave. No time passes."""
        light, loops = self._checked(light), [s for s in self._program.signals if isinstance(s, Feedback)]
        try:
            for damping in DAMPINGS:
                self._clear()
                self._show(light)
                self._constants[:] = self._program.constants(damping)
                if self._settles(loops, damping):
                    self._is_adapted = True
                    return
        finally:
            self._constants[:], self._diverged[0] = self._program.constants(), 0
        self._is_adapted = False
        raise DivergedError(
            "The circuit has no steady state in this light. Look for a division by zero, a compartment with no leak, "
            "or a Feedback that needs a better guess."
        )

    def run(self, duration: float, light: Any = None) -> Spikes:
        """Go on for `duration` ms. `light` is a number, or a grey or RGB image; by default the last."""
        count = self._begin(duration, light)
        if count <= self._batch:
            return self._advance(count)
        parts = []
        with Bar("Retina", count) as bar:
            for done in range(0, count, self._batch):
                parts.append(self._advance(min(self._batch, count - done)))
                bar.reach(done)
        return joined(parts)

    def trace(self, name: str, duration: float, light: Any = None) -> np.ndarray:
        """As `run`, but gives a signal's image after each step."""
        count = self._begin(duration, light)
        require_memory(4 * count * self._pixels, "This trace")
        images = np.empty((count, *self[name].shape), np.float32)
        for image in images:
            self._advance(1)
            image[:] = self[name]
        return images

    def counts(self, spikes: Spikes) -> np.ndarray:
        """How often each cell fired, by layer, row and column."""
        return np.bincount(spikes.cells, minlength=self.size).reshape(-1, *self.shape)

    def _begin(self, duration: float, light: Any) -> int:
        count = round(number("duration", duration, 0, 1e12) / self.dt)
        if abs(duration / self.dt - count) > 1e-6:
            raise OptionError(f"duration must be a whole number of steps of {self.dt:g} ms, not {duration:g} ms.")
        if light is not None:
            light = self._checked(light)
            if not self._is_adapted:
                self.adapt(
                    np.broadcast_to(light.mean(axis=(0, 1), dtype=float), (*self.shape, 3))
                    if light.ndim == 3
                    else light.mean(dtype=float)
                )
            self._show(light)
        elif not self._is_adapted:
            raise OptionError("The retina has seen no light yet. Give it some.")
        return count

    def _advance(self, count: int) -> Spikes:
        first = self._steps + 1
        self._step(count)
        self._steps += count
        if self._diverged[0]:
            raise self._divergence("A ganglion cell's rate")
        times = np.arange(first, first + count) * self.dt
        times = (times if self.dt.is_integer() else times.round(9)).repeat(self._totals[:count])
        return Spikes(self._cells[: len(times)].copy(), times)

    def _step(self, count: int) -> None:
        run_together(self._together if count * self._pixels >= LEAST_SHARED else self._alone, count, self._steps)

    def _settles(self, loops: list[Feedback], damping: float) -> bool:
        for _ in range(MOST_ROUNDS):
            before = [self._image(loop).copy() for loop in loops]
            # An odd number, lest a swing between two states look like rest.
            for _ in range(round(2 / damping) | 1):
                self._step(1)
            if self._diverged[0] or not all(np.abs(self._image(s)).max() < 1e15 for s in self.circuit.values()):
                return False
            changes = [
                (np.abs(self._image(loop) - old).max(), np.abs(old).max())
                for loop, old in zip(loops, before, strict=True)
            ]
            if all(change <= STEADY * max(size, 1e-3) for change, size in changes):
                return True
        return False

    def _clear(self) -> None:
        self._images[:], self._diverged[0] = 0, 0
        rng = np.random.default_rng([int(self._random[0, 0]), self._steps])
        for signal in self._program.signals:
            if isinstance(signal, Feedback):
                self._image(signal)[:] = signal.guess
            elif isinstance(signal, Fixed):
                if any(
                    side not in (1, own) for side, own in zip(signal.values.shape[::-1], self.shape[::-1], strict=False)
                ):
                    raise OptionError(
                        f"The circuit has a map of shape {signal.values.shape}, but the retina is {self.shape}."
                    )
                self._image(signal)[:] = signal.values
        for layer in self._program.layers:
            # Each cell starts at a random point of an interval, so that they do not all fire together.
            (noise,), (place, which) = layer.settings, rng.random((2, *self.shape))
            late = 1 - noise + noise * rng.exponential(size=self.shape)
            self._image(layer)[:] = np.where(which < noise, late, (1 - place) * (1 - noise))

    def _checked(self, light: Any) -> np.ndarray:
        light = np.asarray(light)
        if light.dtype.kind not in "biuf" or light.shape not in ((), self.shape, (*self.shape, 3)):
            raise OptionError(
                f"Light is a number, or numbers of shape {self.shape} or {(*self.shape, 3)}, "
                f"not {light.dtype.name} of shape {light.shape}."
            )
        if not 0 <= float(light.min()) <= float(light.max()) <= BRIGHTEST:
            raise OptionError(f"Light must be from 0 to {BRIGHTEST:g} everywhere, and not NaN.")
        return light

    def _show(self, light: np.ndarray) -> None:
        for image, weights in self._lights:
            image[:] = light @ weights if light.ndim == 3 else light * weights.sum()

    def _image(self, signal: Signal) -> np.ndarray:
        place = self._program.places[signal]
        return self._images[place : place + self._pixels].reshape(self.shape)

    def _team(self, size: int) -> list[Call]:
        program, calls = self._program, []
        for member in team_of(size):
            strips, panel = (aligned_zeros(n, np.float32) for n in (program.strip_size, WIDTH * max(self.shape)))
            fields: Any = (
                *(member, *self.shape, len(program.starts) - 1, program.starts, program.table, self._constants),
                *(self._images, self._transposed, strips, panel),
                *(len(self.layers), self._fired, self._cells, self._totals, self._random, self._diverged),
            )
            calls.append(Call(steps.retina_steps, steps.Job(*fields)))
        return calls

    def _divergence(self, what: str) -> DivergedError:
        return DivergedError(
            f"{what} is NaN or infinite at {self.time:g} ms. Look for a division by zero, or a loop that is unstable "
            "at this time step."
        )
