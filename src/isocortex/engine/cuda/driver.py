"""A real card, through CUDA's driver. It is the first that CUDA_VISIBLE_DEVICES leaves."""

import ctypes
import functools
import importlib.metadata
import threading
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from cuda.bindings import driver

from isocortex.engine.cuda.cards import Card
from isocortex.engine.cuda.kernel import DeviceKernel, Launch
from isocortex.engine.cuda.words import THREADS
from isocortex.engine.native.cache import cached_code
from isocortex.errors import DeviceError, TooLargeError

SOURCES = "cuda/*.py", "cuda/kernels/*.py", "passes/fuse.py"
OLDEST_CAPABILITY = 7, 5
ENTRY_TYPES = ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64


def _checked(function: Callable, *arguments: Any) -> Any:
    status, *results = function(*arguments)
    if status == driver.CUresult.CUDA_ERROR_OUT_OF_MEMORY:
        raise TooLargeError("This model needs more memory than the GPU has free.")
    if status != driver.CUresult.CUDA_SUCCESS:
        raise DeviceError(f"CUDA's {function.__name__} gave {status.name}.")
    return results[0] if results else None


class Allocation:
    def __init__(self, address: int, size: int) -> None:
        self.address, self.size = address, size


class RealCard(Card):
    threads, most_blocks = THREADS, 1 << 16

    def __init__(self) -> None:
        try:
            _checked(driver.cuInit, 0)
            device = _checked(driver.cuDeviceGet, 0)
        except (DeviceError, RuntimeError, OSError) as error:
            # The bindings raise their own errors when the driver's library is missing.
            cause = str(error).strip().splitlines()[0]
            raise DeviceError(f"device='cuda' needs an NVIDIA GPU and its driver, and found none. {cause}") from None
        attributes = driver.CUdevice_attribute
        self.capability = (
            _checked(driver.cuDeviceGetAttribute, attributes.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device),
            _checked(driver.cuDeviceGetAttribute, attributes.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device),
        )
        self.name = _checked(driver.cuDeviceGetName, 256, device).partition(b"\0")[0].decode()
        if self.capability < OLDEST_CAPABILITY:
            raise DeviceError(f"device='cuda' needs compute capability 7.5 or later, which the {self.name} lacks.")
        self._context, self._lock = _checked(driver.cuDevicePrimaryCtxRetain, device), threading.RLock()
        self._stream = self._call(driver.cuStreamCreate, driver.CUstream_flags.CU_STREAM_NON_BLOCKING)

    def _call(self, function: Callable, *arguments: Any) -> Any:
        """From any thread. The lock keeps other threads' work out of a graph that is being captured."""
        with self._lock:
            _checked(driver.cuCtxSetCurrent, self._context)
            return _checked(function, *arguments)

    def _release_with(self, owner: Any, release: Callable, handle: Any) -> None:
        def quietly() -> None:
            # Nothing can be done about a failure here, and after one the card frees all with the process.
            driver.cuCtxSetCurrent(self._context)
            release(handle)

        weakref.finalize(owner, quietly).atexit = False

    def allocate(self, size: int) -> Allocation:
        allocation = Allocation(int(self._call(driver.cuMemAlloc, size)), size)
        self._release_with(allocation, driver.cuMemFree, allocation.address)
        return allocation

    def upload(self, address: int, values: np.ndarray) -> None:
        # From ordinary memory, this returns once the driver has its own copy.
        self._call(driver.cuMemcpyHtoDAsync, address, values.ctypes.data, values.nbytes, self._stream)

    def download(self, values: np.ndarray, address: int) -> None:
        with self._lock:
            self._call(driver.cuMemcpyDtoHAsync, values.ctypes.data, address, values.nbytes, self._stream)
            self._call(driver.cuStreamSynchronize, self._stream)

    @functools.cache  # noqa: B019
    def _function(self, kernel: DeviceKernel, dtype: np.dtype) -> Any:
        symbol = f"isocortex_{kernel.name}_{dtype.name}"

        def compiled() -> bytes:
            from isocortex.engine.cuda.compiler import assemble, compile_ptx

            return assemble(compile_ptx(kernel, dtype, symbol, self.capability), self.capability)

        target = self.capability, *map(importlib.metadata.version, ("numba-cuda", "cuda-bindings"))
        code = cached_code(symbol, target, compiled, SOURCES) if kernel.cached else compiled()
        return self._call(driver.cuModuleGetFunction, self._call(driver.cuModuleLoadData, code), symbol.encode())

    def graph(self, launches: Sequence[Launch]) -> Callable[[], None]:
        functions = [self._function(launch.kernel, launch.dtype) for launch in launches]
        with self._lock:
            # Relaxed, since the collector may free another model's memory meanwhile.
            self._call(
                driver.cuStreamBeginCapture, self._stream, driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
            )
            try:
                for function, launch in zip(functions, launches, strict=True):
                    shape, arguments = (
                        (launch.blocks, 1, 1, THREADS, 1, 1),
                        (launch.table, launch.control, launch.ahead),
                    )
                    self._call(driver.cuLaunchKernel, function, *shape, 0, self._stream, (arguments, ENTRY_TYPES), 0)
            finally:
                captured = self._call(driver.cuStreamEndCapture, self._stream)
        runnable = self._call(driver.cuGraphInstantiate, captured, 0)
        self._call(driver.cuGraphDestroy, captured)

        def start() -> None:
            self._call(driver.cuGraphLaunch, runnable, self._stream)

        self._release_with(start, driver.cuGraphExecDestroy, runnable)
        return start

    def adopt(self, own: Any) -> Callable:
        from isocortex.engine.cuda.compiler import callable_from_kernels

        return callable_from_kernels(own, self.capability)
