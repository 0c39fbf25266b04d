"""Two eyes with parvo and magno ganglion cells, and the chiasm, which sorts their fibres by half of the field."""

from typing import Any, NamedTuple

import numpy as np

from isocortex.columns.threads import in_parts
from isocortex.engine.alignment import aligned_zeros
from isocortex.engine.cpu.calls import Call
from isocortex.errors import OptionError
from isocortex.files.srgb import LUMA
from isocortex.models.v1.kernels.afferents import Relay
from isocortex.models.v1.kernels.eyes import BAND, COLOUR_REACH, FINE_REACH, REACH, Looking, v1_ganglia
from isocortex.models.v1.kernels.layout import CHANNELS, EYES, HALO_COLUMNS, HALO_ROWS, MAGNO_STEP, SIDE, SUBFIELD

# From sRGB to lightness, red against green, and blue against yellow.
OPPONENCY = np.array([LUMA, [1, -1, 0], [-0.5, -0.5, 1]], np.float32)
PARVO_SIGMA, MAGNO_SIGMA, COLOUR_SIGMA, SURROUND = 1.0, 3.8, 2.0, 0.2
OVERLAP = HALO_ROWS * SIDE, HALO_COLUMNS * SIDE
# Resampling leaves values a little outside the range.
LEEWAY = 1e-3


class Ganglia(NamedTuple):
    """`parvo` is (eye, channel, height, width), and `magno` (eye, height / 4, width / 4)."""

    parvo: np.ndarray
    magno: np.ndarray


def as_frame(image: Any, shape: tuple[int, int], name: str) -> np.ndarray:
    """As (height, width, 3) of float32 from 0 to 1."""
    image = np.asarray(image)
    if image.shape not in (shape, (*shape, 3)):
        raise OptionError(f"The {name} frame must have the shape {shape} or {(*shape, 3)}, not {image.shape}.")
    if image.dtype.kind == "u" and image.itemsize <= 2:
        image = image / np.float32(np.iinfo(image.dtype).max)
    elif image.dtype.kind not in "fbiu" or not (image.min() >= -LEEWAY and image.max() <= 1 + LEEWAY):
        raise OptionError(f"The {name} frame must hold numbers from 0 to 1, or be of type uint8 or uint16.")
    return np.ascontiguousarray(np.broadcast_to(image.reshape(*shape, -1), (*shape, 3)), np.float32)


def blurs() -> np.ndarray:
    distances = np.abs(np.arange(-REACH, REACH + 1))
    sizes = (PARVO_SIGMA, FINE_REACH), (MAGNO_SIGMA, REACH), (COLOUR_SIGMA, COLOUR_REACH)
    taps = np.array([np.exp(-0.5 * (distances / sigma) ** 2) * (distances <= reach) for sigma, reach in sizes])
    return (taps / taps.sum(axis=1, keepdims=True)).astype(np.float32)


class Eyes:
    """`lgn` holds both eyes' fibres for each half of the field. The halves overlap, and extend beyond the frame."""

    def __init__(self, shape: tuple[int, int], grid: tuple[int, int], threads: int) -> None:
        self._shape, self._threads, self._blurs, half = shape, threads, blurs(), -(-grid[1] // 2)
        rows, columns = grid[0] * SUBFIELD + 2 * OVERLAP[0], half * SUBFIELD + 2 * OVERLAP[1]
        parvo: Any = aligned_zeros((2, EYES, CHANNELS, rows, columns), np.float32)
        magno: Any = aligned_zeros((2, EYES, rows // MAGNO_STEP, columns // MAGNO_STEP), np.float32)
        self.lgn = Relay(parvo, magno, rows, columns, grid[1], half)

    def look(self, left: np.ndarray, right: np.ndarray, subfields: range) -> None:
        """Fill the rows that these subfields need."""
        lgn, span = self.lgn, self.lgn.columns + 2 * REACH
        top = subfields.start // lgn.across * SUBFIELD
        bottom = -(-subfields.stop // lgn.across) * SUBFIELD + 2 * OVERLAP[0]
        start, stop = (row // BAND * 2 * EYES for row in (top, bottom))

        def work(first: int, last: int) -> None:
            scratch = (aligned_zeros(lines * span, np.float32) for lines in (CHANNELS * (BAND + 2 * REACH), 3))
            given: Any = left, right, *self._shape, lgn.half * SUBFIELD, *lgn[:4], OPPONENCY, self._blurs, SURROUND
            Call(v1_ganglia, Looking(*given, *scratch))(start + first, start + last)

        in_parts(work, stop - start, self._threads, max(1, 4096 // span))

    def ganglia(self) -> Ganglia:
        """The two halves, joined again."""

        def joined(halves: np.ndarray, step: int) -> np.ndarray:
            (top, left), (height, width) = (-(np.negative(each) // step) for each in (OVERLAP, self._shape))
            return np.concatenate(halves[..., top : top + height, left:-left], axis=-1)[..., :width]

        return Ganglia(joined(self.lgn.parvo, 1), joined(self.lgn.magno, MAGNO_STEP))
