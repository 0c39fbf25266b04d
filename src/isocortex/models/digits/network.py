"""The digit network in spiking neurons, written in Nengo."""

import nengo
import numpy as np

from isocortex.models.convnet.layers import Layer
from isocortex.models.convnet.transforms import transform_of
from isocortex.models.digits.framing import SIDE

FULL_RATE = 800.0  # Hz, for an activity of 1
SYNAPSE = 0.005  # seconds
READOUT_SYNAPSE = 0.02
PRESENTATION = 0.06


class DigitNetwork(nengo.Network):
    """Hold an image (784 values from 0 to 1, light on dark) in `pixels`, and the largest of `scores` names it."""

    def __init__(self, layers: list[Layer], image: np.ndarray | None = None) -> None:
        super().__init__(label="digits", seed=0)
        *hidden, readout = layers
        with self:
            self.pixels = nengo.Node(np.zeros(SIDE * SIDE) if image is None else image.ravel(), label="pixels")
            source = self.pixels
            shape: tuple[int, ...] = (SIDE, SIDE, 1)
            for index, layer in enumerate(hidden):
                # Pixels are steady and lie between 0 and 1. Later layers get spikes, already in Hz.
                scale, synapse = (FULL_RATE, None) if index == 0 else (1, SYNAPSE)
                transform, shape = transform_of(layer, scale, shape)
                neurons = _neurons(FULL_RATE * np.broadcast_to(layer.bias, shape).ravel(), f"layer {index + 1}")
                nengo.Connection(source, neurons, transform=transform, synapse=synapse)
                source = neurons
            total = nengo.Node(size_in=len(readout.bias), label="scores")
            nengo.Connection(source, total, transform=readout.weights.T / FULL_RATE, synapse=None)
            self.scores = nengo.Probe(total, synapse=READOUT_SYNAPSE)


def _neurons(bias: np.ndarray, label: str) -> nengo.ensemble.Neurons:
    neuron_type, gain = nengo.SpikingRectifiedLinear(), nengo.dists.Choice([1])
    return nengo.Ensemble(len(bias), 1, neuron_type=neuron_type, gain=gain, bias=bias, label=label).neurons
