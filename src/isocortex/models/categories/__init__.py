"""Learning categories of binary features, with fatiguing neurons and compensatory synapses."""

from isocortex.models.categories.learner import CategoryLearner
from isocortex.models.categories.network import CategoryNetwork

__all__ = ["CategoryLearner", "CategoryNetwork"]
