"""What a stretch of ink looks like: how much edge of each direction, and how much ink, lie in each part of it."""

from typing import NamedTuple

from isocortex.engine.cpu.calls import RecordKernel
from isocortex.engine.native.lanes import (
    WIDTH,
    Floats,
    Ints,
    inlined,
    like,
    load,
    maximum,
    minimum,
    store,
    total,
    where,
)

ROWS, COLUMNS = 24, WIDTH
BANDS, STRIPES, PLANES = 6, 5, 9
FEATURES = PLANES * BANDS * STRIPES
# The patch has a border for the gradients, and the grid of its corners one more row and column.
STRIDE = COLUMNS + 3
# The first piece, the piece after the last, and the box around them.
FIRST, END, LEFT, RIGHT, TOP, BOTTOM, SEGMENT_FIELDS = range(7)


class Looking(NamedTuple):
    """`pieces` is an image that gives each inked pixel its piece, and the others -1."""

    pieces: Ints
    width: int
    segments: Ints
    # The smallest window, so that a dot is not blown up.
    least: float
    band_weights: Floats
    stripe_weights: Floats
    features: Floats
    sums: Floats
    corners: Floats
    patch: Floats
    pooled: Floats


@inlined
def _sum_ink(job: Looking, at: int, width: int, height: int) -> None:
    """For each point of the box, the ink above it and to its left."""
    first, end, sums = job.segments[at + FIRST], job.segments[at + END], job.sums
    for x in range(width + 1):
        sums[x] = 0
    for y in range(height):
        row, ink = (job.segments[at + TOP] + y) * job.width + job.segments[at + LEFT], 0
        sums[(y + 1) * (width + 1)] = 0
        for x in range(width):
            ink += (job.pieces[row + x] >= first) & (job.pieces[row + x] < end)
            sums[(y + 1) * (width + 1) + x + 1] = sums[y * (width + 1) + x + 1] + ink


@inlined
def _resample(job: Looking, width: int, height: int) -> None:
    tall = max(height, job.least, 0.5 * width)
    across, down = max(width, job.least, 0.45 * tall) / (COLUMNS - 1.5), tall / (ROWS - 1.5)
    for row in range(ROWS + 3):
        y = min(max(height / 2 + (row - ROWS / 2 - 1) * down, 0.0), height - 1e-6)
        above, lower = int(y) * (width + 1), y - int(y)
        for column in range(STRIDE):
            x = min(max(width / 2 + (column - COLUMNS / 2 - 1) * across, 0.0), width - 1e-6)
            at, right = above + int(x), x - int(x)
            top = job.sums[at] + right * (job.sums[at + 1] - job.sums[at])
            bottom = job.sums[at + width + 1] + right * (job.sums[at + width + 2] - job.sums[at + width + 1])
            job.corners[row * STRIDE + column] = top + lower * (bottom - top)
    for at in range(0, (ROWS + 2) * STRIDE, WIDTH):
        ink = load(job.corners, at + STRIDE + 1) - load(job.corners, at + STRIDE)
        store(job.patch, at, (ink - load(job.corners, at + 1) + load(job.corners, at)) * (1 / (across * down)))


@inlined
def _pool(job: Looking) -> None:
    patch = job.patch
    for at in range(PLANES * BANDS):
        store(job.pooled, at * WIDTH, like(0.0, patch))
    for row in range(ROWS):
        up, own, down = row * STRIDE, (row + 1) * STRIDE, (row + 2) * STRIDE
        falling, rising = load(patch, down + 2) - load(patch, up), load(patch, up + 2) - load(patch, down)
        x = 2 * (load(patch, own + 2) - load(patch, own)) + falling + rising
        y = 2 * (load(patch, down + 1) - load(patch, up + 1)) + falling - rising
        # A gradient is split between the two nearest of eight directions.
        slanted, none = 1.414 * minimum(abs(x), abs(y)), like(0.0, patch)
        planes = (
            maximum(x - abs(y), 0.0),
            maximum(-x - abs(y), 0.0),
            maximum(y - abs(x), 0.0),
            maximum(-y - abs(x), 0.0),
            where((x > 0) & (y > 0), slanted, none),
            where((x > 0) & (y < 0), slanted, none),
            where((x < 0) & (y > 0), slanted, none),
            where((x < 0) & (y < 0), slanted, none),
            maximum(load(patch, own + 1), 0.0),
        )
        for band in range(BANDS):
            weight = job.band_weights[band * ROWS + row]
            if weight > 0:
                for plane in range(PLANES):
                    at = (plane * BANDS + band) * WIDTH
                    store(job.pooled, at, load(job.pooled, at) + planes[plane] * weight)


@RecordKernel
def look(count: int, row_size: int, job: Looking) -> None:
    for segment in range(count):
        at = segment * SEGMENT_FIELDS
        width = job.segments[at + RIGHT] - job.segments[at + LEFT]
        height = job.segments[at + BOTTOM] - job.segments[at + TOP]
        _sum_ink(job, at, width, height)
        _resample(job, width, height)
        _pool(job)
        for band in range(PLANES * BANDS):
            for stripe in range(STRIPES):
                pooled = total(load(job.pooled, band * WIDTH) * load(job.stripe_weights, stripe * WIDTH))
                job.features[segment * row_size + band * STRIPES + stripe] = pooled
