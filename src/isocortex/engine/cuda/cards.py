"""What the engine needs of a GPU, and finding one."""

import abc
import functools
import importlib.util
import os
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from isocortex.engine.cuda.kernel import Launch
from isocortex.errors import OptionError


class Buffer(Protocol):
    """Memory on the card, which lasts as long as this object."""

    address: int
    size: int


class Card(abc.ABC):
    """Copies and graphs take effect in the order in which they were asked for."""

    # In a block, and the most blocks that one call of a kernel gets.
    threads: int
    most_blocks: int

    @abc.abstractmethod
    def allocate(self, size: int) -> Buffer: ...

    @abc.abstractmethod
    def upload(self, address: int, values: np.ndarray) -> None: ...

    @abc.abstractmethod
    def download(self, values: np.ndarray, address: int) -> None:
        """Returns when the values are there."""

    @abc.abstractmethod
    def graph(self, launches: Sequence[Launch]) -> Callable[[], None]:
        """A function that starts these launches, and need not wait for them."""

    @abc.abstractmethod
    def adopt(self, own: Any) -> Callable:
        """From a `user_code.OwnFunction`, a function of a record and a step that kernels can call."""


@functools.cache
def card() -> Card:
    if importlib.util.find_spec("numba_cuda") is None:
        raise OptionError("device='cuda' needs numba-cuda. In Isocortex's folder, run: pip install '.[cuda]'")
    if os.environ.get("NUMBA_ENABLE_CUDASIM") == "1":
        from isocortex.engine.cuda.simulated import SimulatedCard

        return SimulatedCard()
    from isocortex.engine.cuda.driver import RealCard

    return RealCard()
