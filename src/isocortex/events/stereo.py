"""Disparity from events that coincide on the same row of two cameras."""

from typing import Any

import numpy as np

from isocortex.checks import number, whole
from isocortex.engine.cpu.calls import Call, run_together
from isocortex.engine.native.lanes import WIDTH
from isocortex.errors import OptionError
from isocortex.events.arrays import EVENT, MOST_SIDE, Gate, Size, checked_size
from isocortex.events.kernels import stereo as kernel
from isocortex.events.kernels.addresses import aligned
from isocortex.events.processor import STEP, Processor
from isocortex.memory import require_memory
from isocortex.settings import thread_count

# The later event's time; the place in camera 0; and x in camera 1 minus x in camera 0.
MATCH = np.dtype([*EVENT.descr[:4], ("disparity", "i2")])
MEMORIES_PER_CLAIM, MOST_DISPARITY = 3, 2**14
LONGEST_EPOCH, MEMORIES_PER_EPOCH, FEWEST_FOR_THREADS = 1 << 22, 40, 10_000


def _nearest_cells(pixels: int, spacing: int) -> np.ndarray:
    cells, within = np.divmod(np.arange(pixels) + spacing, spacing)
    return np.stack([cells, np.where(2 * within < spacing, cells - 1, cells + 1)], axis=1)


class Stereo(Processor):
    """It takes the events of two rectified cameras, with the camera in `c`, as `merged` gives them.

    disparities: the least and the greatest.
    window: events of one polarity coincide within so many microseconds, and count for more the closer they are.
    memory: the time constant of the disparity cells, in microseconds.
    threshold: the support that a winner needs, in perfect coincidences.
    spacing: disparity cells lie so many pixels apart, and the nearest four pool their support.
    """

    dtype = MATCH

    def __init__(
        self,
        size: Size,
        disparities: tuple[int, int],
        window: int = 2000,
        memory: int = 30_000,
        threshold: float = 0.0,
        spacing: int = 6,
        threads: int | None = None,
    ) -> None:
        super().__init__(Gate(checked_size(size), 2))
        if np.shape(disparities) != (2,):
            raise OptionError(f"disparities must be the least and the greatest, not {disparities!r}.")
        least = whole("The least disparity", disparities[0], -MOST_DISPARITY, MOST_DISPARITY)
        self.disparities = least, whole("The greatest disparity", disparities[1], least, MOST_DISPARITY)
        self._window, self._memory = whole("window", window, 16, LONGEST_EPOCH), whole("memory", memory, 100)
        self._threshold, self._spacing = number("threshold", threshold, 0, 1e9), whole("spacing", spacing, 1, MOST_SIDE)
        # A camera's disparity cells hear only of its own events, so each camera can have a thread.
        shares = [(0, 0), (1, 1)] if thread_count(threads) > 1 else [(0, 1)]
        self._calls = [Call(kernel.find_winners, self._matcher(*cameras)) for cameras in shares]
        status: Any = np.zeros(kernel.STATUS_WORDS, np.int64)
        first, second = self._calls[0].record.winners, self._calls[-1].record.winners
        claims = self.size[0], aligned(2 * self.size[0] * self.size[1], np.int64), MEMORIES_PER_CLAIM * self._memory
        self._listing = Call(
            kernel.list_matches, kernel.Listing(status, least, len(shares) - 1, first, second, *claims)
        )

    def _matcher(self, first_camera: int, last_camera: int) -> kernel.Matcher:
        (least, most), (width, height), spacing = self.disparities, self.size, self._spacing
        lanes, margin = ((most - least) // WIDTH + 1) * WIDTH, max(-least, 0)
        line = ((margin + width + max(least + lanes, 0)) // WIDTH + 1) * WIDTH
        grid_row = ((width - 1) // spacing + 3) * lanes
        grid = ((height - 1) // spacing + 3) * grid_row
        grids = np.array([[0], [(last_camera - first_camera) * grid]])
        require_memory(32 * height * line + 8 * grid, "Stereo with this sensor and so many disparities")
        epoch, fine = min(LONGEST_EPOCH, MEMORIES_PER_EPOCH * self._memory), 1 << kernel.FINE_BITS
        in_use, softness = np.arange((lanes // 64 + 1) * 64) <= most - least, self._window / kernel.STEEPNESS
        arrays: dict[str, Any] = {
            "status": aligned(kernel.STATUS_WORDS, np.int64),
            "in_use": np.packbits(in_use, bitorder="little").view(np.int64),
            "scales": (softness * in_use).astype(np.float32),
            "lines": np.arange(4 * height) * line + margin,
            "fired": aligned(4 * height * line, np.float32, kernel.LONG_AGO),
            "columns": _nearest_cells(width, spacing) * lanes,
            "rows": _nearest_cells(height, spacing)[:, None] * grid_row + grids,
            "support": aligned(grid + grids.max(), np.float32),
            "coarse_growth": np.exp(np.arange(0, epoch, fine) / self._memory),
            "fine_growth": np.exp(np.arange(fine) / self._memory),
            "sums": aligned(kernel.BATCH * lanes + 64, np.float32),
            "best": aligned((kernel.BATCH + 1) * WIDTH, np.float32),
            "winners": np.zeros(STEP + 1, np.int32),
        }
        sizes: Any = {"lanes": lanes, "fired_size": len(arrays["fired"]), "support_size": len(arrays["support"])}
        times: Any = {"softness": softness, "epoch_length": epoch, "memory": self._memory}
        cameras: Any = {"first_camera": first_camera, "last_camera": last_camera}
        return kernel.Matcher(
            width=width, least=least, threshold=self._threshold, **cameras, **sizes, **times, **arrays
        )

    def _process(self, events: np.ndarray, results: np.ndarray) -> int:
        for call in (*self._calls, self._listing):
            call.record.status[: kernel.EPOCH] = events.ctypes.data, results.ctypes.data
        for team in [self._calls] if len(events) >= FEWEST_FOR_THREADS else [[call] for call in self._calls]:
            run_together(team, len(events))
        self._listing(len(events))
        return int(self._listing.record.status[kernel.FOUND])
