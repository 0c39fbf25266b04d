"""A retina of composable filters, nonlinearities, shunts and adaptation, which ends in ganglion spikes."""

from isocortex.models.retina.blocks import (
    blur,
    clip,
    compartment,
    lowpass,
    piecewise,
    plasticity,
    rectify,
    sigmoid,
    spikes,
)
from isocortex.models.retina.circuits import cat_x_cells, primate_cones, standard
from isocortex.models.retina.feed import Feed
from isocortex.models.retina.model import Retina, Spikes
from isocortex.models.retina.signals import Feedback, Light, Signal

__all__ = [
    *("Retina", "Spikes", "Feed", "Signal", "Light", "Feedback", "standard", "primate_cones", "cat_x_cells"),
    *("blur", "clip", "compartment", "lowpass", "piecewise", "plasticity", "rectify", "sigmoid", "spikes"),
]  # fmt: skip
