"""Find the tiles that an input falls in, and learn their weights."""

import math
from typing import NamedTuple

from isocortex.engine.cpu.calls import RecordKernel
from isocortex.engine.native.lanes import Doubles, Ints, Longs, advance, inlined


class Layers(NamedTuple):
    """Each layer reads `order` inputs, and owns `mask + 1` weights. The three tables are by layer and place."""

    layers: int
    order: int
    mask: int
    inputs: Ints
    offsets: Doubles
    strides: Longs


@inlined
def locate(tiling: Layers, point: Doubles, addresses: Longs) -> None:
    """The point is in tile widths, from 0 up."""
    for layer in range(tiling.layers):
        tile = 0
        for at in range(layer * tiling.order, (layer + 1) * tiling.order):
            tile += int(point[tiling.inputs[at]] + tiling.offsets[at]) * tiling.strides[at]
        addresses[layer] = layer * (tiling.mask + 1) + (tile & tiling.mask)


@inlined
def respond(tiling: Layers, weights: Doubles, point: Doubles, addresses: Longs) -> float:
    locate(tiling, point, addresses)
    total = 0.0
    for layer in range(tiling.layers):
        total += weights[addresses[layer]]
    return total


@inlined
def _correct(tiling: Layers, weights: Doubles, addresses: Longs, change: float) -> None:
    share = change / tiling.layers
    for layer in range(tiling.layers):
        weights[addresses[layer]] += share


class Samples(NamedTuple):
    """Points are rows of `width`. `values` are their targets, or receive the responses."""

    tiling: Layers
    weights: Doubles
    width: int
    points: Doubles
    values: Doubles
    addresses: Longs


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
