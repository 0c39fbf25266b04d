"""The fractional spike count (D11.4.4, 4.5.4): the number of spikes, plus how near the neuron came to another."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from isocortex.checks import number
from isocortex.errors import OptionError
from isocortex.models.binam.cells import Bench, Neuron, least_share

# Of a long train, only so many of the last spikes are tried.
MOST_MOMENTS = 4


class Response(NamedTuple):
    """`left` is the potential at the end, as a share of the way from rest to the threshold."""

    whole: np.ndarray
    fraction: np.ndarray
    left: np.ndarray


def fractional_spike_count(
    neurons: Sequence[Neuron], times: Any, duration: float = 100.0, timestep: float = 0.1
) -> np.ndarray:
    """For each neuron, when input spikes arrive at these times in ms. Its whole part is the number of spikes."""
    if len({neuron.cell for neuron in neurons}) != 1:
        raise OptionError("Give one or more neurons, all of one kind of cell.")
    times = np.array([number("A spike time", time, 0) for time in np.ravel(times)])
    parameters = {name: np.array([each.parameters[name] for each in neurons]) for name in neurons[0].parameters}
    weights, heard = np.array([each.weight for each in neurons]), np.zeros(len(neurons), int)
    timing = number("duration", duration, 0, 1e5, above=True), number("timestep", timestep, 0.001, 1)
    response = respond(Bench(neurons[0].cell, parameters, weights, [times], heard, *timing), rounds=3)
    return response.whole + response.fraction


def point_of_no_return(p: Mapping[str, Any]) -> Any:
    """The threshold. An AdEx cell's is where its exponential current outgrows the leak."""
    v = p["v_thresh"]
    if "delta_T" not in p:
        return v
    for _ in range(30):
        v = p["v_thresh"] + p["delta_T"] * np.log(np.maximum((v - p["v_rest"]) / p["delta_T"], math.e))
    return np.where(p["v_reset"] < v, np.minimum(v, p["v_spike"]), p["v_spike"])


def respond(bench: Bench, rounds: int) -> Response:
    """The fraction is one less the smallest kick that adds a spike, as a share of the kick that surely would.

    Kicks are tried where a refractory period ends or, in a silent neuron, at the peak of its potential. Each of the
    `rounds` finds them 16 times as finely; with none, the fraction is 0.
    """
    size, dt, population = len(bench.weights), bench.timestep, bench.run(variables=["spikes", "v"])
    p = {name: np.broadcast_to(value, size) for name, value in bench.parameters.items()}
    cells, times = population.get_spikes()
    v = population.get_data("v").segments[0].analogsignals[0].magnitude
    counts, top = np.bincount(cells, minlength=size), point_of_no_return(p)
    order, silent = np.argsort(cells, kind="stable"), np.flatnonzero(counts == 0)
    latest = order[np.cumsum(counts)[cells[order]] - np.arange(len(order)) <= MOST_MOMENTS]
    cells, times = cells[latest], times[latest]
    owners = np.append(cells, silent)
    moments = np.append(times + np.ceil(p["tau_refrac"][cells] / dt - 1e-9) * dt, v[:, silent].argmax(axis=0) * dt)
    spans = top[owners] - np.append(p["v_reset"][cells], p["v_rest"][silent])

    def adds_a_spike(cases: np.ndarray, shares: np.ndarray) -> np.ndarray:
        return bench.chosen(owners[cases]).counts((moments[cases], shares * spans[cases])) > counts[owners[cases]]

    fractions = np.zeros(size)
    np.maximum.at(fractions, owners, 1 - least_share(adds_a_spike, len(owners), rounds))
    return Response(counts, fractions, (v[-1] - p["v_rest"]) / (top - p["v_rest"]))
