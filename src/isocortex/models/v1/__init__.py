"""A full-scale primary visual cortex of minicolumns that join simple cells to small attractors."""

from isocortex.models.v1.cortex import FULL_SCALE, V1
from isocortex.models.v1.percepts import Percepts

__all__ = ["FULL_SCALE", "V1", "Percepts"]
