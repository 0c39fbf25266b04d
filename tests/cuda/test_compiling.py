"""Every kernel compiles to PTX for an H100, and on to its machine code, with no card."""

import numpy as np
import pytest
from device_models import on_post, on_pre, quadratic

from isocortex.engine.cuda import twins
from isocortex.engine.cuda.kernels import blocks, cells, linear, populations, synapses
from isocortex.engine.kernels.membranes import MEMBRANES
from isocortex.engine.kernels.neurons import MODELS
from isocortex.engine.kernels.plasticity import RULES
from isocortex.engine.kernels.receptors import PARTS
from isocortex.engine.native import user_code

pytest.importorskip("numba_cuda", reason="numba-cuda has no build for this system")
from isocortex.engine.cuda import compiler

HOPPER = 9, 0
KERNELS = [
    *(blocks.tick, linear.sums, linear.windowed, *twins.SINGLE.values()),
    *map(populations.population_kernel, MODELS),
    *(cells.cells_kernel(membrane, ("conductance", "delta")) for membrane in MEMBRANES),
    # A cell's kernel is composed of its parts, so this one holds all.
    cells.cells_kernel("conducting", tuple(PARTS)),
    cells.cells_kernel("leaky", ()),
    *(synapses.plastic_kernel(rule, before) for rule in RULES if rule != "own" for before in (True, False)),
]


def compiled(kernel, dtype):
    ptx = compiler.compile_ptx(kernel, np.dtype(dtype), "tested", HOPPER)
    assert ".target sm_90" in ptx
    assert ".entry tested(" in ptx
    assert compiler.assemble(ptx, HOPPER).startswith(b"\x7fELF")
    return ptx


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel.name)
def test_kernel_compiles(kernel):
    for dtype in {kernel.precision(np.float32), np.dtype(np.float64)}:
        compiled(kernel, dtype)


def test_float32_neurons_do_no_arithmetic_in_float64():
    ptx = compiled(populations.population_kernel("lif"), np.float32)
    assert [operation for operation in ("add", "mul", "fma.rn", "div.rn") if f"{operation}.f64" in ptx] == []


def test_users_own_functions_compile(monkeypatch):
    monkeypatch.setattr(
        twins, "_own_function", lambda address: compiler.callable_from_kernels(user_code.COMPILED[address], HOPPER)
    )
    cell = user_code.compile_cell(quadratic, ["excitatory", "current", "v", "bias"], 0.1)
    compiled(twins._own_cells(cell.address), np.float64)
    for function in (on_pre, on_post):
        event = user_code.compile_event(function, ["weight", "_passed", "last"], 0.1, function is on_pre)
        compiled(twins._own_plastic(event.address, function is on_pre), np.float32)
