"""Spaun: one network of spiking neurons that sees a task and writes the answer (Eliasmith et al. 2012; Choo 2018)."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from isocortex.models.spaun.subject import Spaun

__all__ = ["Spaun"]


def __getattr__(name: str) -> Any:
    """Imported on first use, so that a task can be checked before NumPy and Nengo have loaded."""
    if name != "Spaun":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from isocortex.models.spaun.subject import Spaun

    return Spaun
