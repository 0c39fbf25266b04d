"""Softmax regression on sparse inputs, and the listing of sets of cells."""

import math
from typing import NamedTuple

from isocortex.engine.cpu.calls import RecordKernel
from isocortex.engine.kernels.elementary import exp
from isocortex.engine.native.lanes import (
    WIDTH,
    Floats,
    Ints,
    Longs,
    advance,
    inlined,
    like,
    load,
    lowest_bit,
    maximum,
    store,
    total,
)

# Below this, a class has no chance, and its share would be a slow denormal number.
HOPELESS = -40.0


class Readout(NamedTuple):
    """Weights are by input, in rows of `stride`. Chances are by record."""

    stride: int
    rate: float
    weights: Floats
    starts: Longs
    inputs: Ints
    # Per record: the classes known so far, and the one to learn, which is negative for none.
    known: Longs
    classes: Longs
    chances: Floats
    errors: Floats


@inlined
def _infer(readout: Readout, inputs: Ints, count: int, known: int, chances: Floats) -> None:
    for at in range(0, known, WIDTH):
        sums = like(0.0, chances)
        for index in range(count):
            sums += load(readout.weights, inputs[index] * readout.stride + at)
        store(chances, at, sums)
    highest = -math.inf
    for kind in range(known):
        highest = max(highest, chances[kind])
    for at in range(0, known, WIDTH):
        store(chances, at, exp(maximum(load(chances, at) - highest, HOPELESS)))
    for kind in range(known, readout.stride):
        chances[kind] = 0.0
    sums = like(0.0, chances)
    for at in range(0, known, WIDTH):
        sums += load(chances, at)
    for at in range(0, known, WIDTH):
        store(chances, at, load(chances, at) / total(sums))


@RecordKernel
def read_out(records: int, unused: int, readout: Readout) -> None:
    for record in range(records):
        inputs, count = advance(readout.inputs, readout.starts[record]), readout.starts[record + 1]
        count -= readout.starts[record]
        chances, known = advance(readout.chances, record * readout.stride), readout.known[record]
        _infer(readout, inputs, count, known, chances)
        if readout.classes[record] >= 0 and count:
            # Dividing by the active inputs makes the rate the same for any of their numbers.
            rate = readout.rate / count
            for at in range(0, known, WIDTH):
                store(readout.errors, at, load(chances, at) * -rate)
            readout.errors[readout.classes[record]] += rate
            for at in range(0, known, WIDTH):
                error = load(readout.errors, at)
                for index in range(count):
                    place = inputs[index] * readout.stride + at
                    store(readout.weights, place, load(readout.weights, place) + error)


class Listing(NamedTuple):
    columns: int
    cells_per_column: int
    sets: Longs
    cells: Ints


@RecordKernel
def list_cells(records: int, unused: int, listing: Listing) -> None:
    count = 0
    for record in range(records):
        for column in range(listing.columns):
            word = listing.sets[record * listing.columns + column]
            while word:
                listing.cells[count] = column * listing.cells_per_column + lowest_bit(word)
                word ^= 1 << lowest_bit(word)
                count += 1
