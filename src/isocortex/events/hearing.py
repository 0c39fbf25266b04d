"""Sound localisation by delay lines and coincidence detectors (the report's figure 48)."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from isocortex.checks import whole
from isocortex.errors import OptionError
from isocortex.events.arrays import as_stream, joined
from isocortex.events.network import Network


class Localiser:
    """In its input, x is the frequency band, and `c` is 0 for the left ear and 1 for the right.

    delays: for each detector, how many microseconds later than the right ear the left one hears its sound.
    """

    def __init__(self, bands: int, delays: Sequence[int] = (-30, 0, 30), window: int = 15, refractory: int = 0) -> None:
        self.delays = [whole("A delay", delay, -(2**31) + 1) for delay in delays]
        if not self.delays:
            raise OptionError("Give at least one delay.")
        network = self._network = Network((bands, 1), 2)
        left, right = (network.select(network.input, ear) for ear in range(2))
        detectors = [
            network.coincide(
                network.delay(left, -delay) if delay < 0 else left,
                network.delay(right, delay) if delay > 0 else right,
                window,
                refractory,
            )
            for delay in self.delays
        ]
        self._output = network.stack(detectors)
        network.record(self._output)

    def run(self, events: Any) -> np.ndarray:
        """The detectors' spikes so far. `c` is the number of the detector."""
        return joined(self._network.run(chunk)[self._output] for chunk in as_stream(events))

    def finish(self) -> np.ndarray:
        """The spikes caused by what is still in the delay lines."""
        return self._network.finish()[self._output]
