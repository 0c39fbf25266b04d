"""Compile a kernel with Numba into object code that needs nothing from Numba to run."""

import inspect
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, overload

from isocortex.engine.native import lanes, lowering

OPTIONS: Any = {
    "error_model": "numpy",
    "forceinline": True,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}
_registered = 0


def compile_kernel(function: Callable[..., None], dtype: np.dtype, symbol: str, target: llvm.TargetMachine) -> bytes:
    """Object code for the C function `void symbol(int64 *arguments, int64 step, void *scratch)`."""
    global _registered
    for helper in lanes.INLINED[_registered:]:
        _register(helper)
    _registered = len(lanes.INLINED)

    body = numba.njit(**OPTIONS)(function)
    unpack = unpacker(parameter_types(function, dtype), intrinsic)

    @numba.cfunc(types.void(types.CPointer(types.int64), types.int64, types.int64), error_model="numpy")
    def entry(arguments: Any, step: int, scratch: int) -> None:
        body(*unpack(arguments, step, scratch))

    module = llvm.parse_assembly(entry.inspect_llvm())
    for value in (*module.functions, *module.global_variables):
        if value.name == entry.native_name:
            value.name = symbol
        elif not value.is_declaration:
            value.linkage = "internal"
    passes = llvm.create_new_module_pass_manager()
    passes.add_global_dead_code_eliminate_pass()
    passes.run(module, llvm.create_pass_builder(target, llvm.create_pipeline_tuning_options()))
    outside = [f.name for f in module.functions if f.is_declaration and not f.name.startswith("llvm.")]
    if outside:
        raise TypeError(f"The kernel {function.__name__} may not raise or allocate, yet it needs {outside}.")
    return target.emit_object(module)


def _register(helper: Callable) -> None:
    """For the CPU alone, since a GPU's compiler would take a general registration for its own."""
    overload(helper, jit_options=OPTIONS, strict=False, target="cpu")(lambda *arguments: helper)


def parameter_types(function: Callable, dtype: np.dtype) -> list[types.Type]:
    return [_type(parameter.annotation, dtype) for parameter in inspect.signature(function).parameters.values()]


def _type(annotation: Any, dtype: np.dtype) -> types.Type:
    if annotation in (int, float):
        return types.int64 if annotation is int else types.float64
    if issubclass(annotation, tuple):
        return types.BaseTuple.from_types(
            [_type(kind, dtype) for kind in annotation.__annotations__.values()], annotation
        )
    return types.CPointer(numba.from_dtype(dtype if annotation is lanes.Reals else lanes.ELEMENTS[annotation]))


def unpacker(kinds: list[types.Type], as_intrinsic: Callable) -> Any:
    """An intrinsic that gives a kernel's parameters: the step, the scratch area, then one word of the block each.

    The word of a named tuple is the address of a block of its own.
    """
    result = types.Tuple(kinds)

    def generate(context: Any, builder: ir.IRBuilder, _: Any, values: list[ir.Value]) -> ir.Value:
        block, *words = values
        words += [builder.load(builder.gep(block, [lowering.I64(index)])) for index in range(len(kinds) - 2)]
        return from_words(context, builder, result, words)

    def from_words(context: Any, builder: ir.IRBuilder, whole: Any, words: list[ir.Value]) -> ir.Value:
        fields = []
        for word, kind in zip(words, whole, strict=True):
            if isinstance(kind, types.BaseTuple):
                block = builder.inttoptr(word, lowering.I64.as_pointer())
                inner = [builder.load(builder.gep(block, [lowering.I64(index)])) for index in range(len(kind))]
                fields.append(from_words(context, builder, kind, inner))
            elif isinstance(kind, types.CPointer):
                fields.append(lowering.as_pointer(builder, word, context.get_value_type(kind)))
            else:
                fields.append(builder.bitcast(word, context.get_value_type(kind)))
        return context.make_tuple(builder, whole, fields)

    @as_intrinsic
    def unpack(typing_context: Any, arguments: Any, step: Any, scratch: Any) -> Any:
        return result(arguments, step, scratch), generate

    return unpack
