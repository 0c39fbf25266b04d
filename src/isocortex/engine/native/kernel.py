"""Kernels, and the disk cache of their machine code.

Numba's own cache is not used: it misses edits to helpers in other files, its index can be corrupted by
processes that compile at once, and loading from it costs a second of start-up. Here each kernel is one
immutable file, named by a digest of the engine's source and the processor.
"""

import contextlib
import ctypes
import functools
import hashlib
import inspect
import os
import struct
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding as llvm
import numpy as np

from isocortex.engine.native.lanes import Reals
from isocortex.errors import FileError
from isocortex.files.atomic import replacing
from isocortex.settings import cache_folder

SIGNATURE = (None, ctypes.c_void_p, ctypes.c_int64, ctypes.c_void_p)
DIGEST_BYTES = 32
_loading = threading.Lock()


class Kernel:
    """A function `(step, scratch, ...)`; its other parameters come from a block of 64-bit words."""

    def __init__(self, function: Callable[..., None], name: str | None = None) -> None:
        self.function = function
        self.name = name or function.__name__
        parameters = list(inspect.signature(function).parameters.values())
        self.parameters = tuple(parameter.name for parameter in parameters[2:])
        self._floats = [index for index, parameter in enumerate(parameters[2:]) if parameter.annotation is float]
        self._has_precision = any(parameter.annotation is Reals for parameter in parameters)
        self._addresses: dict[Any, int] = {}

    def address(self, dtype: Any = np.float64) -> int:
        """Where the code is, loading or compiling it first if need be."""
        if dtype not in self._addresses:
            precision = np.dtype(dtype if self._has_precision else np.float64)
            with _loading:
                self._addresses[dtype] = _load(self, precision)
        return self._addresses[dtype]

    def words(self, arguments: dict[str, Any]) -> list[Any]:
        """The arguments in order, with floats as their bit patterns."""
        words = [arguments[name] for name in self.parameters]
        for index in self._floats:
            words[index] = struct.unpack("q", struct.pack("d", words[index]))[0]
        return words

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
def _folder() -> Path:
    digest = hashlib.sha256(repr((_processor(), llvm.get_process_triple(), llvmlite.__version__)).encode())
    engine = Path(__file__).parent.parent
    for source in sorted([*engine.glob("kernels/*.py"), *engine.glob("native/*.py")]):
        digest.update(source.read_bytes())
    numba_folder = None if os.environ.get("ISOCORTEX_CACHE") else os.environ.get("NUMBA_CACHE_DIR")
    root = Path(numba_folder, "isocortex") if numba_folder else cache_folder()
    return root / "kernels" / digest.hexdigest()[:20]


@functools.cache
def _announce() -> None:
    print("isocortex: compiling kernels for this machine; later runs reuse them.", file=sys.stderr, flush=True)


@functools.cache
def _load(kernel: Kernel, dtype: np.dtype) -> int:
    symbol = f"isocortex_{kernel.name}_{dtype.name}"
    path = _folder() / f"{symbol}.bin"
    code = _read(path)
    if code is None:
        _announce()
        from isocortex.engine.native.compiler import compile_kernel

        code = compile_kernel(kernel.function, dtype, symbol, _target())
        # Without a writable cache every process compiles, and says so.
        with contextlib.suppress(OSError, FileError):
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as file:
                file.write(hashlib.sha256(code).digest() + code)
    _linker().add_object_file(llvm.ObjectFileRef.from_data(code))
    _linker().finalize_object()
    return _linker().get_function_address(symbol)


def _read(path: Path) -> bytes | None:
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    digest, code = stored[:DIGEST_BYTES], stored[DIGEST_BYTES:]
    return code if hashlib.sha256(code).digest() == digest else None
