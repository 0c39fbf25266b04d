"""Step a table of blocks over images.

A stage is one blur, or a run of blocks that work pixel by pixel. Such a run takes the image a strip at a time, so that
what passes between its blocks stays in the nearest cache.
"""

from typing import NamedTuple

from isocortex.engine.cpu.calls import Member, RecordKernel, wait_for_all
from isocortex.engine.kernels.elementary import (
    exp,
    expm1,
    first_draw,
    log,
    small_uniform,
    step_key,
    without_negligible,
)
from isocortex.engine.native.lanes import (
    WIDTH,
    Floats,
    Lanes,
    Longs,
    Shorts,
    Words,
    advance,
    bits,
    inlined,
    like,
    load,
    load_each,
    lowest_bit,
    maximum,
    minimum,
    store,
    where,
)

LINEAR, PRODUCT, QUOTIENT, CLIP, POWER, EXPONENTIAL, LOWPASS, SLOW_LOWPASS, COMPARTMENT, SPIKES, BLUR = range(11)
# A block's row in the table. The next three are the starts of images; a negative one is minus the start of a strip.
KIND, OUTPUT, FIRST, SECOND, LAYER, COLUMNS = range(6)
CONSTANTS = 16
STRIP = 512
# Added to what is blurred, so that the tails of its recursion never become denormal.
FAINT = 1e-20


class Job(NamedTuple):
    member: Member
    height: int
    width: int
    stages: int
    # The first block of each stage, and the end of the last.
    starts: Longs
    table: Longs
    constants: Floats
    images: Floats
    transposed: Floats
    # This thread's own.
    strips: Floats
    panel: Floats
    # A bit for each step, layer and ganglion cell.
    layers: int
    fired: Shorts
    # The same as a list, and how many of it belong to each step.
    cells: Longs
    totals: Longs
    # The seed in every lane, then each lane's number.
    random: Words
    # Becomes 1 if a rate is not finite.
    diverged: Longs


@inlined
def _share(job: Job, count: int) -> tuple[int, int]:
    """This thread's part of a range, in whole groups of lanes."""
    groups, number, members = (count + WIDTH - 1) // WIDTH, job.member.number, job.member.members
    return groups * number // members * WIDTH, min(groups * (number + 1) // members * WIDTH, count)


@inlined
def _recur(state: tuple, x: Lanes, c: tuple) -> tuple:
    """Two complex poles, each as its real and imaginary part."""
    a, b, p, q = state
    return (x - b * c[1]) + a * c[0], a * c[1] + b * c[0], (x - q * c[3]) + p * c[2], p * c[3] + q * c[2]


@inlined
def _weighted(total: Lanes, state: tuple, c: tuple) -> Lanes:
    return total + state[0] * c[4] + state[1] * c[5] + state[2] * c[6] + state[3] * c[7]


@inlined
def _blur_down(job: Job, source: Floats, target: Floats, rows: int, columns: int, k: Floats) -> None:
    """Deriche's filter down each column, with the edge pixel repeated beyond it. The result is transposed."""
    first, end = _share(job, columns)
    panel, c = job.panel, (k[0], k[1], k[2], k[3], k[4], k[5], k[6], k[7])
    for column in range(first, end, WIDTH):
        x = load(source, column) + FAINT
        state = x * k[8], x * k[9], x * k[10], x * k[11]
        for row in range(rows):
            x = load(source, row * columns + column) + FAINT
            state = _recur(state, x, c)
            store(panel, row * WIDTH, _weighted(x * k[12], state, c))
        state = x * k[8], x * k[9], x * k[10], x * k[11]
        for row in range(rows - 1, -1, -1):
            state = _recur(state, load(source, row * columns + column) + FAINT, c)
            store(panel, row * WIDTH, _weighted(load(panel, row * WIDTH), state, c))
        for lane in range(min(WIDTH, end - column)):
            line, values = advance(target, (column + lane) * rows), advance(panel, lane)
            for row in range(rows):
                line[row] = values[row * WIDTH]


@inlined
def _spike(job: Job, step: int, fired: Shorts, layer: int, start: int, count: int, images: tuple, k: Floats) -> None:
    """Each cell counts down, at its rate, what is left of an interval whose mean is 1."""
    left, rates = images
    seeds, numbers = load_each(job.random, 0, WIDTH, 2)
    key, per_step, noise = step_key(seeds, like(layer, seeds), step), k[0], k[1]
    for at in range(0, count, WIDTH):
        rate, present = load(rates, at), (1 << min(count - at, WIDTH)) - 1
        now = load(left, at) - minimum(maximum(rate * per_step, 0.0), 1.0)
        spikes = bits(now <= 0.0) & present
        if spikes:
            interval = like(1.0, now)
            if noise:
                interval -= noise * (1.0 + log(small_uniform(first_draw(key, numbers + (start + at)), now)))
            now = where(now <= 0.0, now + interval, now)
        if bits(rate - rate != 0.0) & present:
            job.diverged[0] = 1
        store(left, at, now)
        fired[(start + at) // WIDTH] = spikes


@inlined
def _transform(kind: int, count: int, out: Floats, first: Floats, second: Floats, k: Floats) -> None:
    """A NaN in gives a NaN out, so that it is found where results are read."""
    a, b, c = k[0], k[1], k[2]
    if kind == LINEAR:
        for at in range(0, count, WIDTH):
            store(out, at, load(first, at) * a + (load(second, at) * b + c))
    elif kind == PRODUCT:
        for at in range(0, count, WIDTH):
            store(out, at, load(first, at) * load(second, at))
    elif kind == QUOTIENT:
        for at in range(0, count, WIDTH):
            store(out, at, load(first, at) / load(second, at))
    elif kind == CLIP:
        for at in range(0, count, WIDTH):
            store(out, at, minimum(b, maximum(a, load(first, at))))
    elif kind == POWER:
        for at in range(0, count, WIDTH):
            x = load(first, at)
            store(out, at, where(x > 1e-37, exp(log(minimum(maximum(x, 1e-37), 1e37)) * a), b) + x * 0.0)
    elif kind == EXPONENTIAL:
        for at in range(0, count, WIDTH):
            x = load(first, at)
            store(out, at, exp(x) + x * 0.0)
    elif kind == LOWPASS:
        for at in range(0, count, WIDTH):
            store(out, at, without_negligible(load(out, at) * b + load(first, at) * a))
    elif kind == SLOW_LOWPASS:
        # What rounding drops from a small change is carried to the next step.
        for at in range(0, count, WIDTH):
            old = load(out, at)
            change = without_negligible((load(first, at) - old) * a + load(second, at))
            new = old + change
            store(out, at, new)
            store(second, at, change - (new - old))
    else:
        for at in range(0, count, WIDTH):
            old, conductance = load(out, at), load(second, at)
            span = where(conductance != 0.0, -expm1(conductance * -a) / conductance, a)
            store(out, at, without_negligible(old + (load(first, at) - conductance * old) * span))


@inlined
def _image(job: Job, place: int, start: int) -> Floats:
    return advance(job.images, place + start) if place >= 0 else advance(job.strips, -place)


@inlined
def _by_pixel(job: Job, step: int, fired: Shorts, first_block: int, end_block: int) -> None:
    first, end = _share(job, job.height * job.width)
    words = (job.height * job.width + WIDTH - 1) // WIDTH
    for start in range(first, end, STRIP):
        count = min(STRIP, end - start)
        for block in range(first_block, end_block):
            row, k = advance(job.table, block * COLUMNS), advance(job.constants, block * CONSTANTS)
            out, given = _image(job, row[OUTPUT], start), _image(job, row[FIRST], start)
            if row[KIND] == SPIKES:
                _spike(job, step, advance(fired, row[LAYER] * words), row[LAYER], start, count, (out, given), k)
            else:
                _transform(row[KIND], count, out, given, _image(job, row[SECOND], start), k)


@inlined
def _list_spikes(job: Job, count: int, words: int) -> None:
    end = 0
    for step in range(count):
        first = end
        for layer in range(job.layers):
            fired, cell = advance(job.fired, (step * job.layers + layer) * words), layer * job.height * job.width
            for word in range(words):
                left = fired[word] & ((1 << WIDTH) - 1)
                while left:
                    job.cells[end] = cell + word * WIDTH + lowest_bit(left)
                    left, end = left & (left - 1), end + 1
        job.totals[step] = end - first


@RecordKernel
def retina_steps(count: int, first_step: int, job: Job) -> None:
    words = (job.height * job.width + WIDTH - 1) // WIDTH
    for step in range(count):
        fired = advance(job.fired, step * job.layers * words)
        for stage in range(job.stages):
            block = job.starts[stage]
            row = advance(job.table, block * COLUMNS)
            if row[KIND] == BLUR:
                source, target = advance(job.images, row[FIRST]), job.transposed
                rows, columns = job.height, job.width
                for _ in range(2):
                    _blur_down(job, source, target, rows, columns, advance(job.constants, block * CONSTANTS))
                    source, target, rows, columns = target, advance(job.images, row[OUTPUT]), columns, rows
                    wait_for_all(job.member)
            else:
                _by_pixel(job, first_step + step, fired, block, job.starts[stage + 1])
                wait_for_all(job.member)
    if job.member.number == 0:
        _list_spikes(job, count, words)
