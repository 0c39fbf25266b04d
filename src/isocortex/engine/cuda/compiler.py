"""Compile a kernel with numba-cuda into PTX, and that into a card's machine code. No card is needed."""

import contextlib
import math
import re
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any
from unittest import mock

import numba
import numba.cuda as cuda
import numpy as np
from cuda.bindings import nvjitlink
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.cuda import extending

from isocortex.engine.cuda import words
from isocortex.engine.cuda.kernel import ARGUMENTS, BLOCK_WORDS, SHARE, DeviceKernel
from isocortex.engine.kernels.control import CLOCK, LAST_STEP
from isocortex.engine.native import lanes, lowering
from isocortex.engine.native.compiler import parameter_types, unpacker
from isocortex.engine.native.lowering import I32, I64, LanesType, Site, pointee, returning, word
from isocortex.engine.native.user_code import OwnFunction
from isocortex.errors import OptionError

# numba-cuda 0.30 overloads a function that NumPy 2.5 has dropped.
with mock.patch.object(np, "row_stack", lambda arrays: np.vstack(arrays), create=True):
    from numba.cuda import ufuncs
    from numba.cuda.np import arrayobj  # noqa: F401

SHARED_SPACE = 3
LONGS = types.CPointer(types.int64)
_registered = 0


@extending.register_model(LanesType)
class LaneModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, kind: LanesType) -> None:
        super().__init__(manager, kind, lowering.element_type(manager, kind))


word(words.get, pointee)(lowering.load)
word(words.put, returning(types.void))(lowering.store)
word(words.get_each, lowering.each_type, literal=True)(lowering.load_each)
word(words.put_each, returning(types.void))(lowering.store_each)
word(words.pointer_at, lambda _, template: template)(lowering.pointer_at)
word(words.as_doubles, returning(types.CPointer(types.float64)))(lowering.reinterpret)


@word(words.thread, returning(types.int64), ((),))
def _thread(site: Site) -> ir.Value:
    return site.builder.zext(site.intrinsic("llvm.nvvm.read.ptx.sreg.tid.x", I32), I64)


@word(words.threads, returning(types.int64), ((),))
def _threads(site: Site) -> ir.Value:
    return I64(words.THREADS)


@word(words.sync, returning(types.void), ((),))
def _sync(site: Site) -> None:
    site.intrinsic("llvm.nvvm.barrier0", ir.VoidType())


@word(words.shared_memory, lambda template, count: template if hasattr(count, "literal_value") else None, literal=True)
def _shared_memory(site: Site) -> ir.Value:
    pointer = site.values[0].type
    array = ir.ArrayType(pointer.pointee, site.kinds[1].literal_value)
    memory = cgutils.add_global_variable(site.builder.module, array, "isocortex_shared", SHARED_SPACE)
    memory.linkage, memory.align, memory.initializer = "internal", 8, ir.Constant(array, ir.Undefined)
    return site.builder.bitcast(site.builder.addrspacecast(memory, array.as_pointer()), pointer)


@word(words.add_to, lambda pointer, *_: pointer.dtype)
def _add_to(site: Site) -> ir.Value:
    place = site.builder.gep(site.values[0], [site.integer(1)])
    value = site.context.cast(site.builder, site.values[2], site.kinds[2], site.result)
    if site.result == types.int64:
        return site.builder.atomic_rmw("add", place, value, "monotonic")
    return site.builder.call(cuda.nvvmutils.declare_atomic_add_float64(site.builder.module), (place, value))


def _like_math(function: Callable) -> Callable:
    return lambda context, builder, call, values: context.get_function(function, call)(builder, values)


# Users' functions are written with NumPy, of which numba-cuda lacks these.
for _name in ("exp", "expm1", "log1p", "sqrt", "fabs"):
    ufuncs.ufunc_db().setdefault(getattr(np, _name), {"d->d": _like_math(getattr(math, _name))})
ufuncs.ufunc_db().setdefault(np.abs, {"d->d": _like_math(math.fabs)})


def _aiming_at(capability: tuple[int, int]) -> contextlib.AbstractContextManager:
    """numba-cuda would ask a card which instructions its inner functions may use, even when it is told."""
    return mock.patch(
        "numba.cuda.dispatcher.get_current_device", lambda: SimpleNamespace(compute_capability=capability)
    )


def compile_ptx(kernel: DeviceKernel, dtype: np.dtype, symbol: str, capability: tuple[int, int]) -> str:
    """For the kernel `void symbol(int64 *table, int64 *control, int64 ahead)`: see `Launch`."""
    global _registered
    for helper in lanes.INLINED[_registered:]:
        extending.register_jitable(forceinline=True)(helper)
    _registered = len(lanes.INLINED)
    body = cuda.jit(device=True, forceinline=True)(kernel.function)
    unpack = unpacker(parameter_types(kernel.function, dtype), extending.intrinsic)

    def entry(table: Any, control: Any, ahead: int) -> None:
        step, own = control[CLOCK] + ahead, lanes.advance(table, BLOCK_WORDS * cuda.blockIdx.x)
        arguments = unpack(words.pointer_at(own[ARGUMENTS], own), step, own[SHARE])
        if step <= control[LAST_STEP]:
            body(*arguments)

    signature = types.void(LONGS, LONGS, types.int64)
    with _aiming_at(capability):
        ptx, _ = cuda.compile_ptx(entry, signature, cc=capability, launch_bounds=words.THREADS)
    (name,) = re.findall(r"\.entry (\w+)", ptx)
    return ptx.replace(name, symbol)


def assemble(ptx: str, capability: tuple[int, int]) -> bytes:
    """A driver may be older than the compiler, and could then not read its PTX."""
    linker, text = nvjitlink.create(1, ["-arch=sm_{}{}".format(*capability)]), ptx.encode()
    try:
        nvjitlink.add_data(linker, nvjitlink.InputType.PTX, text, len(text), "kernel")
        nvjitlink.complete(linker)
        code = bytearray(nvjitlink.get_linked_cubin_size(linker))
        nvjitlink.get_linked_cubin(linker, code)
    finally:
        nvjitlink.destroy(linker)
    return bytes(code)


def callable_from_kernels(own: OwnFunction, capability: tuple[int, int]) -> Any:
    """Kernels cannot catch exceptions, so the call is made by hand, and its status read."""
    kinds = numba.from_dtype(own.record), types.CPointer(types.float64), types.float64
    around = cuda.jit(device=True)(own.around(cuda.jit(device=True)(own.function)))
    try:
        with _aiming_at(capability):
            compiled = around.compile_device(kinds, types.int64)
    except Exception as error:
        raise OptionError(f"{own.function.__name__} cannot be compiled for a GPU.\n{error}") from None

    def generate(context: Any, builder: ir.IRBuilder, _: Any, values: list[ir.Value]) -> ir.Value:
        context.active_code_library.add_linking_library(compiled.library)
        arguments = builder.bitcast(values[0], context.get_value_type(kinds[0])), *values
        status, result = context.call_internal_no_propagate(builder, compiled.fndesc, compiled.signature, arguments)
        return builder.select(status.is_error, I64(-1), result)

    @extending.intrinsic
    def attempt(typing_context: Any, values: Any, number: Any) -> Any:
        return types.int64(*kinds[1:]), generate

    return attempt
