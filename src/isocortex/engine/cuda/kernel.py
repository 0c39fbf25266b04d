"""Kernels for a GPU. One launch runs many calls of a kernel, each on some of the launch's blocks."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from isocortex.engine.native.kernel import KernelBase

Demand = Callable[[Mapping[str, Any]], float]
# A block's two words in a launch's table: where its call's arguments are, and its share of the call.
ARGUMENTS, SHARE, BLOCK_WORDS = range(3)
# A share is the block's number within the call, plus the call's number of blocks shifted by this.
SHARE_BITS = 32


class DeviceKernel(KernelBase):
    """A function `(step, share, ...)`. `demand` says, from a call's arguments, how many threads it can use.

    One that holds a user's code is not `cached`.
    """

    def __init__(self, function: Callable, demand: Demand, name: str | None = None, cached: bool = True) -> None:
        super().__init__(function, name)
        self.demand, self.cached = demand, cached


def device_kernel(demand: Demand) -> Callable[[Callable], DeviceKernel]:
    return lambda function: DeviceKernel(function, demand)


class Launch(NamedTuple):
    """It works on the step that is `ahead` of the clock, unless that is past the last one wanted."""

    kernel: DeviceKernel
    dtype: np.dtype
    blocks: int
    table: int
    control: int
    ahead: int = 1
