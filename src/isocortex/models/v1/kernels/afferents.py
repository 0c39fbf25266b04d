"""The first half of a subfield's frame: its LGN tile, simple and complex cells, and the message for its neighbours."""

from typing import NamedTuple

from isocortex.engine.cpu.calls import RecordKernel
from isocortex.engine.native.lanes import (
    WIDTH,
    Floats,
    Ints,
    Lanes,
    advance,
    inlined,
    like,
    load,
    maximum,
    minimum,
    store,
    where,
)
from isocortex.models.v1.kernels.layout import (
    ANGLES,
    BOTH_EYES,
    CHANNELS,
    DISPARITIES,
    EYES,
    FINE_PAIRS,
    FIRST_MAGNO,
    FIRST_MATCH,
    FIRST_STEEP,
    GANGLIA,
    GROUPS,
    HALO_COLUMNS,
    HALO_ROWS,
    LAST_STEEP,
    MAGNO_SIDE,
    MAGNO_STEP,
    MESSAGE,
    MOST_DISPARITY,
    PAIRS,
    PEAK,
    SIDE,
    SLOTS,
    SUBFIELD,
    SYNAPSES,
    TILE_COLUMNS,
    TILE_LINE,
    TILE_ROW,
    TILE_ROWS,
    UNTUNED,
    by_eye,
    other_eye,
    synaptic_sum,
)

# Binocular cells reach this many functional columns to each side, and so this many slots in all.
STEREO_HALO = 2
STEREO_LINE = (SIDE + 2 * STEREO_HALO) * EYES
PLACES = SLOTS + 2 * MOST_DISPARITY
BUNDLE = FINE_PAIRS * WIDTH
# The summed squares below which a pair of patches counts as blank.
FAINTEST_PAIR = 1e-3


class Relay(NamedTuple):
    """The two LGNs. `half` of the subfields in each row of `across` belong to the first."""

    parvo: Floats
    magno: Floats
    rows: int
    columns: int
    across: int
    half: int


class Sensing(NamedTuple):
    lgn: Relay
    offsets: Ints
    weights: Floats
    group_ends: Ints
    antiphase: float
    # Each begins with (subfield, row).
    complex_cells: Floats
    messages: Floats
    blobs: Floats
    # Scratch.
    tile: Floats
    monocular: Floats
    own: Floats
    other: Floats
    energies: Floats
    products: Floats


@inlined
def _deal(left: Floats, right: Floats, stride: int, side: int, tile: Floats) -> None:
    """Sort one channel by where each cell lies within its functional column."""
    for y in range(TILE_ROWS * side):
        for x in range(side):
            line = advance(tile, y // side * TILE_ROW + (y % side * side + x) * TILE_LINE)
            for column in range(TILE_COLUMNS):
                line[EYES * column] = left[y * stride + column * side + x]
                line[EYES * column + 1] = right[y * stride + column * side + x]


@inlined
def _cut_tile(lgn: Relay, subfield: int, tile: Floats) -> None:
    top, column = subfield // lgn.across * SUBFIELD, subfield % lgn.across
    source, left, plane = column // lgn.half * EYES, column % lgn.half * SUBFIELD, lgn.rows * lgn.columns
    for channel in range(CHANNELS):
        cells = advance(lgn.parvo, (source * CHANNELS + channel) * plane + top * lgn.columns + left)
        target = advance(tile, channel * SIDE * SIDE * TILE_LINE)
        _deal(cells, advance(cells, CHANNELS * plane), lgn.columns, SIDE, target)
    plane, stride = plane // MAGNO_STEP**2, lgn.columns // MAGNO_STEP
    cells = advance(lgn.magno, source * plane + (top * stride + left) // MAGNO_STEP)
    _deal(cells, advance(cells, plane), stride, MAGNO_SIDE, advance(tile, FIRST_MAGNO * TILE_LINE))


@inlined
def _pair(job: Sensing, ganglia: Floats, pair: int) -> Lanes:
    """One cell of a pair fires at the positive part of this, and its antiphase partner at the negative."""
    return synaptic_sum(ganglia, job.offsets, job.weights, pair * SYNAPSES, SYNAPSES)


@inlined
def _orient(job: Sensing, ganglia: Floats, cells: Floats, message: Floats) -> None:
    untuned = peak = like(0.0, cells)
    for angle in range(ANGLES):
        consensus = like(0.0, cells)
        for minicolumn in range(angle * SLOTS, (angle + 1) * SLOTS):
            edges = like(0.0, cells)
            for group in range(GROUPS):
                on = off = like(0.0, cells)
                for pair in range(job.group_ends[group], job.group_ends[group + 1]):
                    drive = _pair(job, ganglia, minicolumn * PAIRS + pair)
                    on += maximum(drive, 0.0)
                    off -= minimum(drive, 0.0)
                edge = maximum(maximum(on, off) - minimum(on, off) * job.antiphase, 0.0)
                store(cells, (minicolumn * GROUPS + group) * WIDTH, where(on < off, -edge, edge))
                edges += edge
            consensus, peak = consensus + edges * (1 / SLOTS), maximum(edges, peak)
        store(message, angle * WIDTH, consensus)
        untuned += consensus * (1 / ANGLES)
    store(message, PEAK * WIDTH, peak)
    store(message, UNTUNED * WIDTH, untuned)
    store(message, BOTH_EYES * WIDTH, (untuned + other_eye(message, UNTUNED * WIDTH)) * 0.5)


@inlined
def _line_up(job: Sensing, ganglia: Floats, angle: int) -> None:
    """This eye's fine cells in each slot, and the other eye's at each place from far left to far right."""
    for cell in range(SLOTS * FINE_PAIRS):
        pair = (angle * SLOTS + cell // FINE_PAIRS) * PAIRS + cell % FINE_PAIRS
        line = advance(job.monocular, (cell + 1) * STEREO_LINE)
        store(line, 0, _pair(job, advance(ganglia, -STEREO_HALO * EYES), pair))
        store(line, 2 * STEREO_HALO * EYES, _pair(job, advance(ganglia, STEREO_HALO * EYES), pair))
    for place in range(PLACES):
        shifted, energy = place - MOST_DISPARITY + STEREO_HALO * SLOTS, load(job.energies, place * WIDTH)
        for pair in range(FINE_PAIRS):
            at = (shifted % SLOTS * FINE_PAIRS + pair + 1) * STEREO_LINE + shifted // SLOTS * EYES
            drive = other_eye(job.monocular, at)
            store(job.other, place * BUNDLE + pair * WIDTH, drive)
            energy += drive * drive
        store(job.energies, place * WIDTH, energy)
    energy = load(job.energies, PLACES * WIDTH)
    for cell in range(SLOTS * FINE_PAIRS):
        drive = load(job.monocular, (cell + 1) * STEREO_LINE + STEREO_HALO * EYES)
        store(job.own, cell * WIDTH, drive)
        energy += drive * drive
    store(job.energies, PLACES * WIDTH, energy)


@inlined
def _match(job: Sensing, ganglia: Floats, message: Floats) -> None:
    """The binocular energy (L + R)², over the monocular energy L² + R², less one."""
    zero = like(0.0, message)
    for place in range(PLACES + 1):
        store(job.energies, place * WIDTH, zero)
        store(job.products, place * WIDTH, zero)
    for angle in range(FIRST_STEEP, LAST_STEEP + 1):
        _line_up(job, ganglia, angle)
        for shift in range(DISPARITIES):
            other, a, b, c, d = advance(job.other, shift * BUNDLE), zero, zero, zero, zero
            for at in range(0, SLOTS * BUNDLE, 4 * WIDTH):
                a += load(job.own, at) * load(other, at)
                b += load(job.own, at + WIDTH) * load(other, at + WIDTH)
                c += load(job.own, at + 2 * WIDTH) * load(other, at + 2 * WIDTH)
                d += load(job.own, at + 3 * WIDTH) * load(other, at + 3 * WIDTH)
            store(job.products, shift * WIDTH, load(job.products, shift * WIDTH) + (a + b) + (c + d))
    for shift in range(DISPARITIES):
        energy = load(job.energies, PLACES * WIDTH) + FAINTEST_PAIR
        for place in range(shift, shift + SLOTS):
            energy += load(job.energies, place * WIDTH)
        store(job.products, shift * WIDTH, load(job.products, shift * WIDTH) * 2.0 / energy)
    for shift in range(DISPARITIES):
        # What is near lies further left for the right eye, and further right for the left.
        match = by_eye(load(job.products, (DISPARITIES - 1 - shift) * WIDTH), load(job.products, shift * WIDTH))
        store(message, (FIRST_MATCH + shift) * WIDTH, match)


@inlined
def _mean(ganglia: Floats, first: int, last: int) -> Lanes:
    total = like(0.0, ganglia)
    for cell in range(first, last):
        total += load(ganglia, cell * TILE_LINE)
    return total / (last - first)


@RecordKernel
def v1_afferents(first: int, last: int, job: Sensing) -> None:
    for subfield in range(first, last):
        _cut_tile(job.lgn, subfield, job.tile)
        for row in range(subfield * SIDE, (subfield + 1) * SIDE):
            ganglia = advance(job.tile, (row % SIDE + HALO_ROWS) * TILE_ROW + HALO_COLUMNS * EYES)
            message = advance(job.messages, row * MESSAGE * WIDTH)
            _orient(job, ganglia, advance(job.complex_cells, row * ANGLES * SLOTS * GROUPS * WIDTH), message)
            _match(job, ganglia, message)
            store(job.blobs, row * CHANNELS * WIDTH, _mean(ganglia, FIRST_MAGNO, GANGLIA))
            for channel in range(1, CHANNELS):
                colour = _mean(ganglia, channel * SIDE * SIDE, (channel + 1) * SIDE * SIDE)
                store(job.blobs, (row * CHANNELS + channel) * WIDTH, colour)
