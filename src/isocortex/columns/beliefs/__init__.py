"""George and Hawkins's hierarchy: max-product inference on trees, and learning them from moving images."""

from isocortex.columns.beliefs.hierarchy import Hierarchy
from isocortex.columns.beliefs.tree import Tree

__all__ = ["Hierarchy", "Tree"]
