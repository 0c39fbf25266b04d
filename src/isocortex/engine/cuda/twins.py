"""Most tasks are the same on every device. This finds the GPU's kernel for each of the CPU's."""

import functools
from collections.abc import Mapping
from typing import Any

from isocortex.engine.cuda.cards import card
from isocortex.engine.cuda.kernel import DeviceKernel
from isocortex.engine.cuda.kernels import cells, exchange, linear, synapses
from isocortex.engine.kernels.plasticity import own_rule
from isocortex.engine.native.kernel import KernelBase
from isocortex.engine.native.lanes import inlined

SINGLE = {
    kernel.name: kernel
    for kernel in (
        *(linear.elementwise, linear.matrix_vector, linear.outer, exchange.feed, exchange.noise, exchange.record),
        *(exchange.sample, cells.poisson, cells.scheduled, synapses.deliver_rows, synapses.deliver_kernel),
    )
}


def twin_of(kernel: KernelBase, given: Mapping[str, Any]) -> DeviceKernel:
    if isinstance(kernel, DeviceKernel):
        return kernel
    match kernel.function.__name__, kernel.variant:
        case "cells", (membrane, parts):
            return cells.cells_kernel(membrane, parts)
        case "own_cells", _:
            return _own_cells(given["function"])
        case "plastic", ("own", presynaptic):
            return _own_plastic(int(given["parameters"][0, 0 if presynaptic else 1]), presynaptic)
        case "plastic", (rule, presynaptic):
            return synapses.plastic_kernel(rule, presynaptic)
    return SINGLE[kernel.name]


def _own_function(address: int) -> Any:
    from isocortex.engine.native.user_code import COMPILED

    return card().adopt(COMPILED[address])


@functools.cache
def _own_cells(address: int) -> DeviceKernel:
    return cells.own_cells_kernel(_own_function(address))


@functools.cache
def _own_plastic(address: int, presynaptic: bool) -> DeviceKernel:
    function = _own_function(address)
    rule = own_rule(inlined(lambda address, record, number: function(record, number)))
    return synapses.own_plastic_kernel(rule, presynaptic)
