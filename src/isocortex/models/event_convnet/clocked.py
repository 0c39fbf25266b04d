"""The same ConvNet in PyNN, with a fixed time step (the report's section 4.4.1.3)."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from isocortex import pynn
from isocortex.checks import number
from isocortex.errors import OptionError
from isocortex.events import ConvNet, Decision, as_events, in_order, joined, make_events, spike_times
from isocortex.events.convnet import PARAMETERS, decide
from isocortex.events.stages import LARGEST

sim: Any = pynn
# After a recording, so many steps for each layer let its last spikes through.
STEPS_PER_LAYER = 2


def signed_neuron(cell: Any, dt: float) -> bool:
    """A PyNN spike has no sign, so a neuron is two cells with one state. Each reports the crossings of its `sign`."""
    drain = cell.leak * dt
    cell.v = max(cell.v - min(max(cell.v, -drain), drain) + cell.excitatory + cell.inhibitory, cell.floor)
    cell.wait -= dt
    side = 1.0 if cell.v > 0 else -cell.signed
    if cell.v * side < cell.threshold:
        return False
    if cell.wait > 1e-9:
        cell.v = side * cell.threshold
        return False
    cell.v, cell.wait = (cell.v - side * cell.threshold) * cell.subtracts, cell.refractory
    return side == cell.sign


def _built(model: ConvNet, source: Any, slowdown: float) -> list[Any]:
    """Pooling is folded into the next kernel. A channel's negative and positive cells are neighbours."""
    names = *PARAMETERS, "sign", "floor", "signed", "subtracts"
    kind = sim.cell_type(signed_neuron, dict.fromkeys(names, 0.0), {"v": 0.0, "wait": 0.0})
    signs, milliseconds = np.array([-1.0, 1.0] if model.signed else [1.0]), slowdown / 1000
    populations, shape, pool = [source], model.size[::-1], 1
    for layer, neurons in zip(model.layers, model.neurons, strict=True):
        kernel = layer.kernel.repeat(pool, 0).repeat(pool, 1).repeat(len(signs), 3)
        if len(populations) > 1:
            kernel = (kernel[:, :, :, None] * signs[:, None]).reshape(*kernel.shape[:2], -1, kernel.shape[3])
        connector = sim.ConvolutionConnector(kernel, shape, layer.stride * pool)
        if connector.post_shape[1::-1] != neurons.shape[:2]:
            raise OptionError("For PyNN, each pooling must divide its maps evenly.")
        cells = *connector.post_shape[:2], neurons.shape[2], len(signs)
        values = layer.threshold, layer.leak / milliseconds, layer.refractory * milliseconds
        arrays = [np.broadcast_to(np.asarray(value, float)[..., None], cells).ravel() for value in values]
        floor = -LARGEST if layer.floor is None else layer.floor
        settings = (
            *arrays,
            np.broadcast_to(signs, cells).ravel(),
            floor,
            float(model.signed),
            float(model.reset == "subtract"),
        )
        populations.append(sim.Population(len(arrays[0]), kind(**dict(zip(names, settings, strict=True)))))
        sim.Projection(populations[-2], populations[-1], connector, sim.StaticSynapse())
        shape, pool = connector.post_shape[:2], layer.pool
    return populations[1:]


def classify_clocked(
    model: ConvNet,
    recordings: Sequence[np.ndarray],
    slowdown: float = 1.0,
    timestep: float = 1.0,
    threads: int | None = None,
) -> list[Decision]:
    """Play the recordings `slowdown` times slower, to neurons as much slower, in steps of `timestep` milliseconds.

    Times in the results are those of the recordings. This replaces any PyNN network that has been set up.
    """
    if model.network.has_delays:
        raise OptionError("Only a ConvNet with no feedback can be run in PyNN.")
    step = 1000 * number("timestep", timestep, 0, above=True) / number("slowdown", slowdown, 0, above=True)
    recordings = [as_events(events).copy() for events in recordings]
    firsts, ends = [int(events["t"][0]) if len(events) else 0 for events in recordings], [0]
    for events, first in zip(recordings, firsts, strict=True):
        events["t"] += int(np.ceil(ends[-1] * step)) - first
        ends.append(max(int(events["t"].max(initial=0) / step), ends[-1]) + STEPS_PER_LAYER * len(model.neurons) + 2)
    sim.setup(timestep=timestep, min_delay=timestep, threads=threads)
    trains = spike_times(joined(recordings), model.size, polarities=model.polarities, start=0, slowdown=slowdown)
    populations = _built(model, sim.Population(len(trains), sim.SpikeSourceArray(spike_times=trains)), slowdown)
    populations[-1].record("spikes")
    for end in ends[1:]:
        sim.run_until(end * timestep)
        for population in populations:
            population.initialize(v=0.0, wait=0.0)
    trains = populations[-1].get_data("spikes").segments[0].spiketrains
    sim.end()
    steps = np.rint(np.concatenate([train.magnitude for train in trains]) / timestep).astype(np.int64)
    labels, signs = np.divmod(np.repeat(np.arange(len(trains)), list(map(len, trains))), 1 + model.signed)
    spikes, decisions = in_order(make_events(steps, 0, 0, signs | (not model.signed), labels)), []
    for own, start, first in zip(
        np.split(spikes, spikes["t"].searchsorted(ends[1:-1], "right")), ends, firsts, strict=False
    ):
        own["t"] = first + np.rint((own["t"] - start) * step)
        decisions.append(decide(own, model.labels, first))
    return decisions
