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
    "Feed",
    "Feedback",
    "Light",
    "Retina",
    "Signal",
    "Spikes",
    "blur",
    "cat_x_cells",
    "clip",
    "compartment",
    "lowpass",
    "piecewise",
    "plasticity",
    "primate_cones",
    "rectify",
    "sigmoid",
    "spikes",
    "standard",
]
