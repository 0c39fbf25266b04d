"""The whole pathway, from two frames to percepts, with its subfields shared among threads and MPI ranks."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import xxhash

from isocortex.checks import checked_shape, whole
from isocortex.columns.threads import in_parts
from isocortex.engine.alignment import aligned_zeros
from isocortex.engine.cpu.calls import Call
from isocortex.engine.native.lanes import WIDTH
from isocortex.errors import OptionError
from isocortex.memory import require_memory
from isocortex.models.v1 import receptive_fields
from isocortex.models.v1.attractor import Tuning, attractor, box, inputs, trained_tuning
from isocortex.models.v1.eyes import Eyes, Ganglia, as_frame
from isocortex.models.v1.kernels.afferents import BUNDLE, PLACES, STEREO_LINE, Sensing, v1_afferents
from isocortex.models.v1.kernels.layout import (
    ANGLES,
    AXES,
    CHANNELS,
    DISPARITIES,
    ELEMENTS,
    EYES,
    FINE_PAIRS,
    GROUPS,
    MESSAGE,
    SIDE,
    SLOTS,
    SUBFIELD,
    TILE_ROW,
    TILE_ROWS,
)
from isocortex.models.v1.kernels.minicolumns import Concluding, v1_minicolumns
from isocortex.models.v1.laterals import Board
from isocortex.models.v1.percepts import Outputs, Percepts, checked_place, unfolded
from isocortex.ranks import world
from isocortex.settings import thread_count

FULL_SCALE = 14 * SUBFIELD, 14 * SUBFIELD
MOST_SIDE, MOST_STEPS = 8192, 50
MINICOLUMNS = EYES * SIDE * SIDE * ANGLES * SLOTS
BYTES_PER_SUBFIELD = 800_000
# Antiphase inhibition, and the parts of the divisor that makes responses independent of contrast.
ANTIPHASE, FLOOR, RIVAL_SHARE = 2.0, 0.002, 0.1

type Monitor = Callable[[Percepts], object]


def _floats(*shape: int) -> Any:
    return aligned_zeros(shape, np.float32)


class V1:
    """Subfields of 64 by 64 pixels that cover frames of `shape`. Each attractor takes `steps` steps a frame."""

    def __init__(
        self,
        shape: tuple[int, int] = FULL_SCALE,
        threads: int | None = None,
        steps: int = 5,
        tuning: Tuning | None = None,
    ) -> None:
        self.shape = height, width = checked_shape(shape, MOST_SIDE)
        self.grid = -(-height // SUBFIELD), -(-width // SUBFIELD)
        self.columns = -(-height // SIDE), -(-width // SIDE)
        self.subfields = count = self.grid[0] * self.grid[1]
        self.minicolumns, self.frames = count * MINICOLUMNS, 0
        self.attractor, self.tuning = attractor(), tuning or trained_tuning()
        self._box = box(self.attractor.weights, self.tuning, whole("steps", steps, 1, MOST_STEPS))
        self._threads, self._world = thread_count(threads), world()
        require_memory(count * BYTES_PER_SUBFIELD, f"A V1 of {count:,} subfields", "Scale the frames down.")
        self._own = range(*(count * rank // self._world.size for rank in (self._world.rank, self._world.rank + 1)))
        self._eyes, self._board = Eyes(self.shape, self.grid, self._threads), Board(self.columns, self.grid)
        cells = receptive_fields.simple_cells()
        ends = np.cumsum([0, *(group.pairs for group in receptive_fields.GROUPS)], dtype=np.int32)
        self._wiring: Any = cells.tile_offsets(), cells.weights, ends, ANTIPHASE
        self._complex_cells = _floats(count, SIDE, ANGLES, SLOTS, GROUPS, WIDTH)
        self._monitors: dict[object, tuple[Monitor, list[tuple[int, int]] | None]] = {}

    def see(self, left: Any, right: Any = None, expectation: Any = None) -> Percepts:
        """Frames are sRGB or grey. Without `right`, both eyes see the same.

        `expectation` is from -1 to 1 for each (row, column, angle) of the functional columns, or broadcasts to that.
        """
        given = self._given(left, right, expectation)
        outputs = self._run(*given)
        self._share("V1's percepts", outputs.minicolumns, outputs.depths, outputs.blobs)
        percepts = Percepts(outputs, self.shape, self.tuning.boundary, self.frames)
        self.frames += 1
        for monitor, places in list(self._monitors.values()):
            for message in [percepts] if places is None else (percepts.subfield(*place) for place in places):
                monitor(message)
        return percepts

    def subscribe(self, monitor: Monitor, subfields: Iterable[tuple[int, int]] | None = None) -> Callable[[], object]:
        """Call `monitor` with each frame's percepts: all at once, or those of each (row, column) of `subfields`.

        The result is a function that ends the subscription.
        """
        if not callable(monitor):
            raise OptionError(f"A monitor must be a function that takes percepts, not {monitor!r}.")
        key = object()
        self._monitors[key] = monitor, None if subfields is None else [checked_place(p, self.grid) for p in subfields]
        return lambda: self._monitors.pop(key, None)

    def ganglia(self, left: Any, right: Any = None) -> Ganglia:
        """What the eyes send for these frames."""
        self._eyes.look(*self._frames(left, right), range(self.subfields))
        return self._eyes.ganglia()

    def cells(self, left: Any, right: Any = None, expectation: Any = None) -> np.ndarray:
        """The cell behind each element of each attractor, as (eye, row, column, angle, slot, 32)."""
        require_memory(8 * self.minicolumns * ELEMENTS, "Keeping every minicolumn's cells")
        kept = _floats(self.subfields, SIDE, ANGLES, SLOTS, ELEMENTS, WIDTH)
        self._run(*self._given(left, right, expectation), kept)
        self._share("V1's cells", kept)
        kept = kept.reshape(*self.grid, *kept.shape[1:])
        return np.stack([unfolded(kept, eye, self.columns) for eye in range(EYES)])

    def states(self, left: Any, right: Any = None, expectation: Any = None) -> np.ndarray:
        """Where each attractor starts, in the shape of `cells`. `attractor.recall` takes them on from there."""
        rests, gains = inputs(self.tuning)
        return np.clip(self.cells(left, right, expectation) * gains + rests, -1, 1)

    def _frames(self, left: Any, right: Any) -> tuple[np.ndarray, np.ndarray]:
        frame = as_frame(left, self.shape, "left")
        return frame, frame if right is None else as_frame(right, self.shape, "right")

    def _given(self, left: Any, right: Any, expectation: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        given = *self._frames(left, right), self._expected(expectation)
        if self._world.size > 1:
            digests = self.shape, self._box.steps, self.tuning, [xxhash.xxh3_64_digest(each.data) for each in given]
            self._world.require_same("showing V1 a frame", digests, "Every rank must show the same V1 the same frames.")
        return given

    def _expected(self, expectation: Any) -> np.ndarray:
        (down, across), shape = self.grid, (*self.columns, ANGLES)
        laid_out = _floats(down, across, SIDE, ANGLES, SIDE, EYES)
        if expectation is not None:
            try:
                values = np.broadcast_to(np.asarray(expectation, np.float32), shape)
            except (TypeError, ValueError) as error:
                raise OptionError(f"The expectation must be numbers that broadcast to the shape {shape}.") from error
            if not np.abs(values).max() <= 1:
                raise OptionError("The expectation must be from -1 to 1.")
            values = np.pad(values, [(0, -shape[0] % SIDE), (0, -shape[1] % SIDE), (0, 0)])
            laid_out[...] = values.reshape(down, SIDE, across, SIDE, ANGLES, 1).transpose(0, 2, 1, 4, 3, 5)
        return laid_out

    def _run(self, left: np.ndarray, right: np.ndarray, expected: Any, kept: Any = None) -> Outputs:
        sizes = (ANGLES, SLOTS, AXES), (2,), (CHANNELS,), (MESSAGE,)
        outputs = Outputs(*(np.empty((*self.grid, SIDE, *size, WIDTH), np.float32) for size in sizes))
        (percepts, depths, blobs, messages), own = outputs, self._own

        def sense(first: int, last: int) -> None:
            tile, monocular = TILE_ROWS * TILE_ROW, (SLOTS * FINE_PAIRS + 2) * STEREO_LINE
            sizes = tile, monocular, SLOTS * BUNDLE, PLACES * BUNDLE, *[(PLACES + 1) * WIDTH] * 2
            parts: Any = *self._wiring, self._complex_cells, messages, blobs, *map(_floats, sizes)
            Call(v1_afferents, Sensing(self._eyes.lgn, *parts))(own.start + first, own.start + last)

        def conclude(first: int, last: int) -> None:
            size = ELEMENTS * WIDTH
            cells = (_floats(size), 0) if kept is None else (kept[own.start + first :], size)
            scratch = map(_floats, (size, size, DISPARITIES * WIDTH))
            parts: Any = FLOOR, RIVAL_SHARE, self._complex_cells, expected, percepts, depths, *cells, *scratch
            job = Concluding(self._board.laterals, self._box, *parts)
            Call(v1_minicolumns, job)(own.start + first, own.start + last)

        self._eyes.look(left, right, own)
        in_parts(sense, len(own), self._threads, 2)
        self._share("V1's lateral messages", messages)
        self._board.post(messages)
        in_parts(conclude, len(own), self._threads, 2)
        return outputs

    def _share(self, purpose: str, *arrays: np.ndarray) -> None:
        """Fill in the other ranks' subfields."""
        for array in arrays if self._world.size > 1 else ():
            rows = array.reshape(self.subfields, -1)
            np.concatenate(self._world.gather(purpose, rows[self._own.start : self._own.stop]), out=rows)
