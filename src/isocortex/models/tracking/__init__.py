"""A pan-tilt eye that follows a moving target, through the retina's spikes and a spiking map."""

from isocortex.models.tracking.network import Oculomotor
from isocortex.models.tracking.tracker import Tracker, track
from isocortex.models.tracking.world import PanTiltWorld

__all__ = ["Oculomotor", "PanTiltWorld", "Tracker", "track"]
