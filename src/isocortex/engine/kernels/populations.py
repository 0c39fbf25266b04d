"""Encode, step and decode a tile of neurons in one pass over memory.

A tile is rows of sixteen neurons. Either the lanes are sixteen small populations side by side, which
needs no padding and no sum across lanes, or the whole tile is one population.
A tile of LIF neurons that inhibition holds at rest is skipped, which changes no spike.
"""

import functools

from isocortex.engine.kernels.active import WORD, add_narrow, append_positions, nonzero_bits, store_up_to
from isocortex.engine.kernels.control import SEED, WATCHED
from isocortex.engine.kernels.elementary import first_draw, step_key, without_negligible
from isocortex.engine.kernels.neurons import MODELS
from isocortex.engine.native.kernel import Kernel
from isocortex.engine.native.lanes import (
    WIDTH,
    Doubles,
    Lanes,
    Longs,
    Reals,
    Words,
    advance,
    as_ints,
    bits,
    inlined,
    like,
    load,
    load_each,
    load_first,
    maximum,
    store,
    store_each,
    total,
)

RESTING_MODELS = "lif", "lif_short_step"
LOWEST_VOLTAGE = MODELS["lif"].parameters.index("min_voltage")


def scratch_values(rows: int, dimensions: int) -> int:
    return (dimensions + 1 + 2 * rows) * WIDTH + 3 * WORD


@inlined
def _emit(decoded: Doubles, index: int, stride: int, sums: Lanes) -> None:
    if stride:
        store(decoded, index * stride, sums)
    else:
        decoded[index] = total(sums)


@inlined
def _decode_all(outputs: Reals, length: int, decoders: Reals) -> Lanes:
    sums = like(0.0, decoders)
    for at in range(0, length, WIDTH):
        sums += load(outputs, at) * load(decoders, at)
    return sums


@inlined
def _decode_active(outputs: Reals, length: int, decoders: Reals, decoded: Doubles, count: int) -> None:
    zero = like(0.0, decoders)
    for at in range(length, length + WORD, WIDTH):
        store(outputs, at, zero)
    active, found = as_ints(advance(outputs, length + WORD)), 0
    for at in range(0, length, WORD):
        found = append_positions(active, found, at, nonzero_bits(outputs, at))
    for first in range(0, count, WIDTH):
        even, odd = add_narrow((zero, zero), advance(decoders, first * length), outputs, active, True, 0, found)
        store_up_to(decoded, first, even + odd, count - first)


@inlined
def _is_held_down(limits: Reals, values: Reals, dimensions: int) -> bool:
    """Whether these encoded values surely drive every neuron of the tile below its lowest voltage."""
    highest = load(limits, 0)
    for dimension in range(dimensions):
        value, at = load(values, dimension * WIDTH), (2 * dimension + 1) * WIDTH
        highest += maximum(value * load(limits, at), value * load(limits, at + WIDTH))
    return bits(highest < 0.0) == (1 << WIDTH) - 1


@inlined
def _is_at_rest(state: Reals, state_stride: int, length: int, parameters: Reals) -> bool:
    """For LIF neurons: whether all are at their lowest voltage, and none is refractory."""
    restless, lowest_voltage = 0, load(parameters, LOWEST_VOLTAGE * WIDTH)
    for at in range(0, length, WIDTH):
        restless |= bits(load(state, at) != lowest_voltage) | bits(load(state, at + state_stride) > 0.0)
    return restless == 0


@functools.cache
def population_kernel(model: str) -> Kernel:
    neuron = MODELS[model].step
    state_count, parameter_count = len(MODELS[model].state), len(MODELS[model].parameters)

    def population(
        step: int,
        scratch: Reals,
        control: Longs,
        parameters: Reals,
        streams: Words,  # per lane: the population's stream, then its first neuron's index
        state: Reals,
        state_stride: int,
        length: int,  # rows times lanes
        size: int,  # the neurons among them that exist, when the tile is one population
        stride: int,  # between dimensions of `inputs` and `decoded`; 0 when the tile is one population
        dimensions: int,
        inputs: Doubles,
        encoders: Reals,  # per row: the bias, then each dimension
        has_currents: int,
        currents: Doubles,
        has_outputs: int,
        neuron_outputs: Doubles,
        decoded_count: int,
        by_activity: int,  # decoders are in panels, and only active neurons are visited
        decoders: Reals,
        decoded: Doubles,
        can_rest: int,
        limits: Reals,  # per lane, over its neurons: the highest bias, then each dimension's extreme encoders
        resting: Longs,
    ) -> None:
        for dimension in range(dimensions):
            value = load(inputs, dimension * stride) if stride else like(inputs[dimension], inputs)
            store(scratch, dimension * WIDTH, without_negligible(like(value, scratch)))
        held_down = can_rest and not control[WATCHED] and _is_held_down(limits, scratch, dimensions)
        if held_down and resting[0]:
            # Nothing would change, and the last step left zeros in the outputs.
            return
        outputs = advance(scratch, dimensions * WIDTH)
        constants = load_each(parameters, 0, WIDTH, parameter_count)
        key = step_key(like(control[SEED], streams), load(streams, 0), step)
        index, index_step = load(streams, WIDTH), 1 if stride else WIDTH

        decoded_so_far = 0
        if dimensions == 1 and decoded_count and not (has_currents or by_activity):
            # Most neurons of a large model take this loop, which keeps everything in registers.
            value, sums = load(scratch, 0), like(0.0, scratch)
            for at in range(0, length, WIDTH):
                current = load(encoders, 2 * at) + load(encoders, 2 * at + WIDTH) * value
                before = load_each(state, at, state_stride, state_count)
                output, after = neuron(current, before, constants, first_draw(key, index))
                store_each(state, at, state_stride, after)
                store(outputs, at, output)
                sums += output * load(decoders, at)
                index += index_step
            _emit(decoded, 0, stride, sums)
            decoded_so_far = 1
        else:
            for at in range(0, length, WIDTH):
                row = advance(encoders, at * (dimensions + 1))
                current = load(row, 0)
                for dimension in range(dimensions):
                    current += load(row, (dimension + 1) * WIDTH) * load(scratch, dimension * WIDTH)
                if has_currents:
                    current += load(currents, at) if at + WIDTH <= size else load_first(currents, at, size - at)
                before = load_each(state, at, state_stride, state_count)
                output, after = neuron(current, before, constants, first_draw(key, index))
                store_each(state, at, state_stride, after)
                store(outputs, at, output)
                index += index_step

        if can_rest:
            resting[0] = held_down and _is_at_rest(state, state_stride, length, parameters)
        if has_outputs:
            for at in range(0, size, WIDTH):
                store_up_to(neuron_outputs, at, load(outputs, at), size - at)
        if by_activity:
            _decode_active(outputs, length, decoders, decoded, decoded_count)
        else:
            for which in range(decoded_so_far, decoded_count):
                _emit(decoded, which, stride, _decode_all(outputs, length, advance(decoders, which * length)))

    return Kernel(population, f"population_{model}")
