"""The remaining useful life of machines, from their sensors (Human Brain Project D11.4.4, section 4.2.3)."""

from isocortex.models.rul.histories import Histories, matching_histories, training_histories, true_lives
from isocortex.models.rul.model import LifeModel

__all__ = ["Histories", "LifeModel", "matching_histories", "training_histories", "true_lives"]
