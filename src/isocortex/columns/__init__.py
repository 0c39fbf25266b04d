"""Column-level algorithms: attractor memories, and cogent confabulation."""

from isocortex.columns.attractors import Attractors
from isocortex.columns.text.model import TextModel
from isocortex.columns.willshaw import Willshaw

__all__ = ["Attractors", "TextModel", "Willshaw"]
