"""Find the tiles that an input falls in, and learn their weights."""

import math
from typing import NamedTuple

from isocortex.engine.cpu.calls import RecordKernel
from isocortex.engine.native.lanes import WIDTH, Doubles, Ints, Longs, advance, floor, inlined, like, load, store


class Layers(NamedTuple):
    """Each layer owns `mask + 1` weights. `inputs` lists the `read` inputs that some layer reads.

    `offsets` and `strides` are by group of WIDTH layers, input and layer. A stride is 0 where the layer does not look.
    """

    layers: int
    mask: int
    read: int
    inputs: Ints
    offsets: Doubles
    strides: Doubles


@inlined
def respond(tiling: Layers, weights: Doubles, point: Doubles, addresses: Doubles) -> float:
    """The point is in tile widths, from 0 up. `addresses` receives those of its weights, and needs WIDTH to spare."""
    for first in range(0, tiling.layers, WIDTH):
        tiles = like(0.0, point)
        for place in range(tiling.read):
            at = first * tiling.read + place * WIDTH
            tiles += floor(load(tiling.offsets, at) + point[tiling.inputs[place]]) * load(tiling.strides, at)
        store(addresses, first, tiles)
    total = 0.0
    for layer in range(tiling.layers):
        address = layer * (tiling.mask + 1) + (int(addresses[layer]) & tiling.mask)
        addresses[layer] = address
        total += weights[address]
    return total


@inlined
def _correct(tiling: Layers, weights: Doubles, addresses: Doubles, change: float) -> None:
    share = change / tiling.layers
    for layer in range(tiling.layers):
        weights[int(addresses[layer])] += share


class Samples(NamedTuple):
    """Points are rows of `width`. `values` are their targets, or receive the responses."""

    tiling: Layers
    weights: Doubles
    width: int
    points: Doubles
    values: Doubles
    addresses: Doubles


class Lesson(NamedTuple):
    samples: Samples
    order: Longs
    alpha: float
    # All that each sample has added so far.
    corrections: Doubles


@RecordKernel
def recall(count: int, first: int, samples: Samples) -> None:
    for row in range(first, first + count):
        point = advance(samples.points, row * samples.width)
        samples.values[row] = respond(samples.tiling, samples.weights, point, samples.addresses)


@RecordKernel
def learn(count: int, first: int, lesson: Lesson) -> None:
    """Albus's rule, less a penalty on what the sample has added before. That is dual ascent on ridge regression."""
    tiling, weights, width, points, targets, addresses = lesson.samples
    for turn in range(first, first + count):
        row = lesson.order[turn]
        error = targets[row] - respond(tiling, weights, advance(points, row * width), addresses)
        change = (error - lesson.alpha * lesson.corrections[row]) / (1.0 + lesson.alpha)
        lesson.corrections[row] += change
        _correct(tiling, weights, addresses, change)


class Choices(NamedTuple):
    """Each case is `options` points in a row, of which one was chosen. `samples` has addresses for a whole case."""

    samples: Samples
    order: Longs
    options: int
    chosen: Ints
    rate: float


@RecordKernel
def learn_choices(count: int, unused: int, choices: Choices) -> None:
    """Softmax regression over the options, with one set of weights for all."""
    tiling, weights, width, points, scores, addresses = choices.samples
    for turn in range(count):
        case, highest, total = choices.order[turn], -math.inf, 0.0
        for option in range(choices.options):
            point = advance(points, (case * choices.options + option) * width)
            scores[option] = respond(tiling, weights, point, advance(addresses, option * tiling.layers))
            highest = max(highest, scores[option])
        for option in range(choices.options):
            scores[option] = math.exp(scores[option] - highest)
            total += scores[option]
        for option in range(choices.options):
            change = choices.rate * ((option == choices.chosen[case]) - scores[option] / total)
            _correct(tiling, weights, advance(addresses, option * tiling.layers), change)
