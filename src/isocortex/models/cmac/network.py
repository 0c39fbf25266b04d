"""The spiking CMAC (Human Brain Project D11.4.4, section 4.2.1), in standard types for any PyNN backend.

An input neuron stands for one level of one input. A hidden neuron stands for a tile: it hears the levels inside the
tile, and fires only if every input that its layer reads is there. It is the clock of a memory cell, whose output it
shares with the rest of its layer.
"""

from typing import Any

import numpy as np

from isocortex.models.cmac.cells import (
    FIXED_TRIAL,
    PLASTIC_TRIAL,
    TICK,
    TIMESTEP,
    Cells,
    run_trials,
    send,
    starts_of,
    wire,
)

LEVELS_PER_TILE = 16
# A cell holds whole milliseconds. Layers round the reference differently, so that their mean holds the fraction too.
ROUNDINGS = TIMESTEP * np.array([0, 1, -1, 2])


class Network:
    """Hidden neuron i is in layer `owners[i]`, and hears the LEVELS_PER_TILE input neurons from each of `firsts[i]`.

    `rates` are the hidden neurons' rates of STDP. With None there is none.
    """

    def __init__(
        self, sim: Any, levels: int, owners: np.ndarray, firsts: np.ndarray, weights: np.ndarray, rates: Any = None
    ) -> None:
        self._sim, self._inputs = sim, sim.Population(levels, sim.SpikeSourceArray(), label="inputs")
        self.cells = Cells(sim, owners, weights, rates, firsts.shape[1])
        self._trial = FIXED_TRIAL if rates is None else PLASTIC_TRIAL
        heard = np.add.outer(firsts, np.arange(LEVELS_PER_TILE)).reshape(len(owners), -1)
        wire(sim, self._inputs, self.cells.clocks, heard.ravel(), np.arange(heard.size) // heard.shape[1], 1.0, TICK)
        if rates is not None:
            self._lesson, self._reference = (sim.Population(1, sim.SpikeSourceArray()) for _ in range(2))
            shifts = np.resize(ROUNDINGS, self.cells.outputs.size)
            self.cells.add_teachers(self._lesson, self._reference, 0, shifts=shifts)
        self.cells.outputs.record("spikes")

    def present(self, levels: np.ndarray, references: np.ndarray | None = None) -> np.ndarray:
        """A trial for each row of input neurons. Gives each layer's answer in ms, or NaN if it has no such tile."""
        sim, starts = self._sim, starts_of(self._sim, len(levels), self._trial)
        send(sim, self._inputs, levels.ravel(), np.repeat(starts, levels.shape[1]))
        if references is not None:
            line = np.zeros(len(starts), int)
            send(sim, self._lesson, line, starts)
            send(sim, self._reference, line, starts + np.round(references / TIMESTEP) * TIMESTEP)
        return run_trials(sim, self.cells.outputs, len(levels), self._trial) + TIMESTEP
