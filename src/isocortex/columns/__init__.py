"""Column-level algorithms: attractor memories, and cogent confabulation."""

from isocortex.columns.text.model import TextModel

__all__ = ["TextModel"]
