"""Kernels, and the loading of their machine code."""

import ctypes
import functools
import inspect
import os
import struct
import threading
from collections.abc import Callable
from typing import Any

import llvmlite
import llvmlite.binding as llvm
import numpy as np

from isocortex.engine.native.cache import cached_code
from isocortex.engine.native.lanes import Reals

SIGNATURE = (None, ctypes.c_void_p, ctypes.c_int64, ctypes.c_void_p)
_loading = threading.Lock()


class KernelBase:
    """A function whose parameters, after the first two, come from a block of 64-bit words.

    `variant` is the arguments with which it was made, if it is one of a family.
    """

    def __init__(self, function: Callable[..., None], name: str | None = None, variant: tuple = ()) -> None:
        self.function, self.variant = function, variant
        self.name = name or function.__name__
        parameters = list(inspect.signature(function).parameters.values())
        self.parameters = tuple(parameter.name for parameter in parameters[2:])
        self._floats = [index for index, parameter in enumerate(parameters[2:]) if parameter.annotation is float]
        self._has_precision = any(parameter.annotation is Reals for parameter in parameters)

    def precision(self, dtype: Any) -> np.dtype:
        return np.dtype(dtype if self._has_precision else np.float64)

    def words(self, arguments: dict[str, Any]) -> list[Any]:
        """The arguments in order, with floats as their bit patterns."""
        words = [arguments[name] for name in self.parameters]
        for index in self._floats:
            words[index] = struct.unpack("q", struct.pack("d", words[index]))[0]
        return words


class Kernel(KernelBase):
    """For the CPU: a function `(step, scratch, ...)`."""

    # Patterns for any source that the code depends on besides the engine's.
    sources: tuple[str, ...] = ()

    @functools.cache  # noqa: B019
    def address(self, dtype: Any = np.float64) -> int:
        """Where the code is, loading or compiling it first if need be."""
        with _loading:
            return _load(self, self.precision(dtype))

    def __call__(self, **arguments: Any) -> None:
        """Run once in float64, outside any program and without the GIL. Arrays must be contiguous."""
        words = [word.ctypes.data if isinstance(word, np.ndarray) else word for word in self.words(arguments)]
        ctypes.CFUNCTYPE(*SIGNATURE)(self.address())(struct.pack(f"{len(words)}q", *words), 0, None)


@functools.cache
def _processor() -> tuple[str, str]:
    """The processor's name and features. Numba's variables override them, to try a narrower instruction set."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    if name := os.environ.get("NUMBA_CPU_NAME"):
        return name, os.environ.get("NUMBA_CPU_FEATURES", "")
    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:
        features = ""
    return llvm.get_host_cpu_name(), os.environ.get("NUMBA_CPU_FEATURES", features)


def has_wide_registers() -> bool:
    return "+avx512f" in _processor()[1].split(",")


def _target() -> llvm.TargetMachine:
    name, features = _processor()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    relocation = "static" if target.name.startswith("x86") else "pic" if target.name.startswith("ppc") else "default"
    return target.create_target_machine(name, features, opt=3, reloc=relocation, codemodel="jitdefault", jit=True)


@functools.cache
def _linker() -> llvm.ExecutionEngine:
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target())


@functools.cache
def _load(kernel: Kernel, dtype: np.dtype) -> int:
    symbol = f"isocortex_{kernel.name}_{dtype.name}"

    def compiled() -> bytes:
        from isocortex.engine.native.compiler import compile_kernel

        return compile_kernel(kernel.function, dtype, symbol, _target())

    code = cached_code(
        symbol, (_processor(), llvm.get_process_triple(), llvmlite.__version__), compiled, kernel.sources
    )
    _linker().add_object_file(llvm.ObjectFileRef.from_data(code))
    _linker().finalize_object()
    return _linker().get_function_address(symbol)
