"""The ventral stream: from pixels to the symbol seen, its style and, for a photograph, its class."""

import nengo
import numpy as np
from nengo.dists import Choice

from isocortex.models.convnet.layers import Layer, load_layers
from isocortex.models.convnet.transforms import Shape, transform_of
from isocortex.models.spaun import sights, trained
from isocortex.models.spaun.brain.areas import Area
from isocortex.models.spaun.brain.parts import FAST, Signal, Units, link, none_of, total

# Of the mean brightness. The thinnest handwritten 1 has twice this.
DARK = 0.012
SCORE_SYNAPSE, RACE_SYNAPSE = 0.015, 0.012
# Scales a score so that a clear winner stands at about 1.
SCORE_RANGE = 6.0
# Nengo derives a peak rate from the gain, and warns where that alone would not make a neuron fire.
UNIT_GAIN = 100.0


class Pathway(nengo.Network):
    """Trained layers as LIF neurons. Pixels arrive as currents, and only spikes pass between layers."""

    def __init__(self, label: str, layers: list[Layer], pixels: Signal, shape: Shape, areas: tuple[str, ...]) -> None:
        super().__init__(label=label)
        *hidden, readout = layers
        neuron_type, gain = nengo.LIF(trained.TAU_RC, trained.TAU_REF), Choice([UNIT_GAIN])
        self.layers: list[nengo.ensemble.Neurons] = []
        with self:
            source, scale, synapse = pixels, trained.GAIN, None
            for layer, area in zip(hidden, areas, strict=True):
                transform, shape = transform_of(layer, scale / UNIT_GAIN, shape)
                bias = trained.RESTING_CURRENT + trained.GAIN * np.broadcast_to(layer.bias, shape).ravel()
                with Area(area):
                    cells = nengo.Ensemble(len(bias), 1, neuron_type=neuron_type, gain=gain, bias=bias).neurons
                link(source, cells, transform, synapse)
                source, scale, synapse = cells, trained.GAIN / trained.FULL_RATE, FAST
                self.layers.append(cells)
            weights = readout.weights - readout.weights.mean(axis=1, keepdims=True)
            self.scores = total((source, weights.T / trained.FULL_RATE), size=len(readout.bias))


class Vision(nengo.Network):
    """`symbols` has a unit for each of `sights.SYMBOLS`. One of them wins, and stays on, while `attending` is."""

    def __init__(self, eye: Signal) -> None:
        super().__init__(label="vision")
        with self:
            self.attending = total()
            channels = np.arange(eye.size_out).reshape(-1, 3).T
            grey = total(*((eye[channel.tolist()], 1 / 3) for channel in channels), size=eye.size_out // 3)
            shape = (*sights.SHAPE[:2], 1)
            self.form = Pathway("form", load_layers(trained.SYMBOL_WEIGHTS), grey, shape, ("V1", "V2", "V4"))
            self.photographs = Pathway(
                "objects", load_layers(trained.OBJECT_WEIGHTS), eye, sights.SHAPE, ("V1", "V2", "V4", "IT")
            )
            with Area("V1"):
                brightness = np.full((1, grey.size_out), 1 / grey.size_out)
                self.lit = Units("lit", 1, DARK, 0.5 / DARK).fed(grey, brightness).output
            with Area("IT"):
                symbols = Units("symbols", len(sights.SYMBOLS), 0.3).competing(3.5).persistent()
                link(self.form.scores, symbols.drive, 1 / SCORE_RANGE, SCORE_SYNAPSE)
                idle = none_of("idle", self.attending)
                # As this inhibition wanes, the best score is the first to cross the threshold.
                link(idle, symbols.drive, -np.ones((len(sights.SYMBOLS), 1)), RACE_SYNAPSE)
                self.symbols = symbols.silenced_by(idle).output
            self.digits = self.symbols[:10]

    def __getitem__(self, symbol: str) -> Signal:
        return self.symbols[sights.SYMBOLS.index(symbol)]
