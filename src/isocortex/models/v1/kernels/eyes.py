"""Ganglion cells, for a band of rows of one eye's half of the visual field at a time."""

from typing import NamedTuple

from isocortex.engine.cpu.calls import RecordKernel
from isocortex.engine.native.lanes import WIDTH, Floats, advance, inlined, like, load, store
from isocortex.models.v1.kernels.layout import CHANNELS, EYES, HALO_COLUMNS, HALO_ROWS, MAGNO_STEP, SIDE

BAND = 32
# How far each blur reaches: the parvo centre, the magno centre (also the parvo surround), and the colour centres.
FINE_REACH, REACH, COLOUR_REACH = 3, 12, 6
TAPS = 2 * REACH + 1


class Looking(NamedTuple):
    left: Floats
    right: Floats
    height: int
    width: int
    # The column at which the right half of the field starts.
    middle: int
    # These are (half of the field, eye, [channel,] row, column).
    parvo: Floats
    magno: Floats
    rows: int
    columns: int
    opponency: Floats
    blurs: Floats
    surround: float
    # Scratch, in lines of `columns + 2 * REACH`.
    cones: Floats
    lines: Floats


@inlined
def _absorb(job: Looking, frame: Floats, top: int, left: int) -> None:
    """Opponent signals for a band. Beyond the frame, its nearest pixel is repeated."""
    span, m = job.columns + 2 * REACH, job.opponency
    plane = (BAND + 2 * REACH) * span
    a, b, c, d, e, f, g, h, i = m[0], m[1], m[2], m[3], m[4], m[5], m[6], m[7], m[8]
    for row in range(BAND + 2 * REACH):
        pixels = advance(frame, 3 * job.width * min(max(top + row, 0), job.height - 1))
        line = advance(job.cones, row * span)
        for column in range(span):
            at = 3 * min(max(left + column, 0), job.width - 1)
            red, green, blue = pixels[at], pixels[at + 1], pixels[at + 2]
            line[column] = a * red + b * green + c * blue
            line[column + plane] = d * red + e * green + f * blue
            line[column + 2 * plane] = g * red + h * green + i * blue


@inlined
def _smooth(source: Floats, stride: int, taps: Floats, reach: int, target: Floats, count: int) -> None:
    for at in range(0, count, WIDTH):
        total = like(0.0, source)
        for tap in range(REACH - reach, REACH + reach + 1):
            total += load(source, at + tap * stride) * taps[tap]
        store(target, at, total)


@inlined
def _blur(job: Looking, source: Floats, blur: int, reach: int, target: Floats) -> None:
    span, taps = job.columns + 2 * REACH, advance(job.blurs, blur * TAPS)
    _smooth(source, span, taps, reach, job.lines, span)
    _smooth(job.lines, 1, taps, reach, target, job.columns)


@RecordKernel
def v1_ganglia(first: int, last: int, job: Looking) -> None:
    span, plane = job.columns + 2 * REACH, job.rows * job.columns
    wide = advance(job.lines, span + WIDTH)
    for part in range(first, last):
        band, source = part // (2 * EYES), part % (2 * EYES)
        top, left = band * BAND - HALO_ROWS * SIDE, source // EYES * job.middle - HALO_COLUMNS * SIDE
        _absorb(job, job.right if source % EYES else job.left, top - REACH, left - REACH)
        for row in range(band * BAND, (band + 1) * BAND):
            cones = advance(job.cones, row % BAND * span)
            parvo = advance(job.parvo, source * CHANNELS * plane + row * job.columns)
            _blur(job, cones, 0, FINE_REACH, parvo)
            _blur(job, cones, 1, REACH, wide)
            for at in range(0, job.columns, WIDTH):
                store(parvo, at, load(parvo, at) - load(wide, at) * job.surround)
            for channel in range(1, CHANNELS):
                opponent = advance(cones, channel * (BAND + 2 * REACH) * span)
                _blur(job, opponent, 2, COLOUR_REACH, advance(parvo, channel * plane))
            if row % MAGNO_STEP == MAGNO_STEP // 2:
                magno = advance(job.magno, (source * job.rows + row) // MAGNO_STEP * (job.columns // MAGNO_STEP))
                for column in range(job.columns // MAGNO_STEP):
                    magno[column] = wide[column * MAGNO_STEP + MAGNO_STEP // 2]
