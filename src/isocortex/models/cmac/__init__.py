"""The STDP memory cell, and the classical and spiking CMAC. Each is imported on first use, as some are slow to."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from isocortex.models.cmac.cells import Memory
    from isocortex.models.cmac.classical import CMAC
    from isocortex.models.cmac.spiking import SpikingCMAC

__all__ = ["CMAC", "Memory", "SpikingCMAC"]
_MODULES = {"CMAC": "classical", "Memory": "cells", "SpikingCMAC": "spiking"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"{__name__} has no {name!r}.")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
