"""Encode, step and decode neurons, with their output held in shared memory.

A *segment* is a population, or one part of a large one. A block takes a tile of one or more whole segments.
"""

import functools

from isocortex.engine.cuda.kernel import DeviceKernel
from isocortex.engine.cuda.kernels.blocks import team_sum, tiles
from isocortex.engine.cuda.words import THREADS, get, get_each, put, put_each, shared_memory, sync, thread, threads
from isocortex.engine.kernels.control import SEED
from isocortex.engine.kernels.elementary import first_draw, step_key
from isocortex.engine.kernels.neurons import MODELS
from isocortex.engine.native.lanes import Doubles, Ints, Longs, Reals, Words, advance, inlined, like, total
from isocortex.engine.passes.fuse import PART

SHARED_VALUES = PART + THREADS


@inlined
def _decode(
    outputs: Reals, bounds: Ints, segments: int, team: int, decoders: Reals, count: int, decoded: Doubles
) -> None:
    """`count` values for each segment. Only the decoders of active neurons are read."""
    each = threads() // team
    member, own = divmod(thread(), each)
    for first in range(0, segments * count, each):
        index, value = first + own, total(like(0.0, decoders))
        if index < segments * count:
            segment, which = divmod(index, count)
            neuron, end = member + bounds[segment] - bounds[0], bounds[segment + 1] - bounds[0]
            weights = advance(decoders, bounds[0] * count + which)
            while neuron < end:
                if outputs[neuron] != 0.0:
                    value += outputs[neuron] * weights[neuron * count]
                neuron += team
        value = team_sum(advance(outputs, PART), value, member == 0, each, team)
        if index < segments * count and member == 0:
            decoded[index] = value


@functools.cache
def population_kernel(model: str) -> DeviceKernel:
    neuron = MODELS[model].step
    state_count, parameter_count = len(MODELS[model].state), len(MODELS[model].parameters)

    def population(
        step: int,
        share: int,
        control: Longs,
        values: Doubles,
        parameters: Reals,
        streams: Words,  # for each population
        size: int,  # of each population
        neuron_count: int,
        state: Reals,  # by variable, then neuron
        segment_count: int,
        segments_per_tile: int,
        bounds: Ints,  # each segment's first neuron, then the end
        dimensions: int,
        inputs: Doubles,
        encoders: Reals,  # the biases, then each dimension
        has_currents: int,
        currents: Longs,  # for each population: where they are among `values`
        has_outputs: int,
        neuron_outputs: Longs,  # likewise
        decoded_count: int,
        team: int,
        decoders: Reals,  # by neuron
        decoded: Doubles,
    ) -> None:
        outputs, constants = shared_memory(state, SHARED_VALUES), get_each(parameters, 0, 1, parameter_count)
        for tile in tiles(share, (segment_count + segments_per_tile - 1) // segments_per_tile):
            own = advance(bounds, tile * segments_per_tile)
            segments = min(segments_per_tile, segment_count - tile * segments_per_tile)
            for at in range(own[0] + thread(), own[segments], threads()):
                member, index = divmod(at, size)
                before, current = get_each(state, at, neuron_count, state_count), get(encoders, at)
                for dimension in range(dimensions):
                    value = like(inputs[member * dimensions + dimension], encoders)
                    current = current + get(encoders, (dimension + 1) * neuron_count + at) * value
                if has_currents:
                    current = current + like(values[currents[member] + index], encoders)
                key = step_key(like(control[SEED], streams), get(streams, member), step)
                output, after = neuron(current, before, constants, first_draw(key, like(index, streams)))
                put_each(state, at, neuron_count, after)
                put(outputs, at - own[0], output)
                if has_outputs:
                    put(values, neuron_outputs[member] + index, like(output, values))
            sync()
            results = advance(decoded, tile * segments_per_tile * decoded_count)
            _decode(outputs, own, segments, team, decoders, decoded_count, results)
            sync()

    def demand(given: dict) -> int:
        return THREADS * -(-given["segment_count"] // given["segments_per_tile"])

    return DeviceKernel(population, demand, f"population_{model}")  # type: ignore[arg-type]
