"""Describe a network and what it recorded for the report."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from isocortex.pynn.simulator import State
from isocortex.report.journal import MOST_PROBES, Probe, Summary
from isocortex.report.pictures import SPIKES, VALUES, Picture, picture_of, raster_of
from isocortex.settings import thread_count

# A recording's shape, and the function that draws it.
Contents = tuple[tuple[int, ...], Callable[[], Picture | None]]


def summarize(state: State, number: int, pictured: bool) -> Summary:
    recorded = [(population, name) for population in state.populations for name in population.recorder.names()]
    return Summary(
        number=number,
        label=None,
        size={
            "neurons": sum(int(p.size) for p in state.populations if p.celltype.injectable),
            "spike sources": sum(int(p.size) for p in state.populations if not p.celltype.injectable),
            "populations": len(state.populations),
            "projections": len(state.projections),
            "synapses": sum(projection.size() for projection in state.projections),
        },
        dt=state.dt * 1e-3,
        dtype=str(state.dtype),
        threads=thread_count(state.threads),
        simulated_seconds=float(state.simulated_seconds),
        build_seconds=state.build_seconds,
        run_seconds=state.run_seconds,
        time_shares={} if state.engine is None else state.engine.machine.time_shares(),
        probe_count=len(recorded),
        probes=[_describe(state, population, name, pictured) for population, name in recorded[:MOST_PROBES]],
    )


def _describe(state: State, population: Any, name: str, pictured: bool) -> Probe:
    kind, interval = (SPIKES, state.dt) if name == "spikes" else (VALUES, population.recorder.sampling_interval)
    described = Probe(None, f"{name} of {population.title}", kind, (0,), float(interval) * 1e-3)
    try:
        read = _present if state.running else _before_reset
        for shape, draw in read(state, population.recorder, name):
            with np.errstate(all="ignore"):
                return replace(described, shape=shape, picture=draw() if pictured else None)
    except Exception as error:  # This runs inside the script's next `setup`, which must not fail for our sake.
        return replace(described, problem=str(error) or type(error).__name__)
    return described


def _present(state: State, recorder: Any, name: str) -> Iterator[Contents]:
    if name == "spikes":
        recorded, span = np.flatnonzero(recorder.population.group.op.recorded), (state.time_of(recorder.start), state.t)
        cells, times = recorder.spikes()
        yield _raster(cells, times, recorded, span, state.dt)
    else:
        yield _traces(recorder.traces(name), state.time_of(recorder.start), recorder.sampling_interval)


def _before_reset(state: State, recorder: Any, name: str) -> Iterator[Contents]:
    for segment in list(recorder.cache)[-1:]:
        if name == "spikes" and len(trains := segment.spiketrains):
            (cells, times), span = trains.multiplexed, (float(trains.t_start), float(trains.t_stop))
            yield _raster(cells, times.magnitude, np.asarray(trains.all_channel_ids), span, state.dt)
        for signal in segment.analogsignals:
            if signal.name == name:
                yield _traces(signal.magnitude, float(signal.t_start), float(signal.sampling_period))


def _raster(cells: Any, times: Any, recorded: np.ndarray, span: tuple[float, float], dt: float) -> Contents:
    shape = round((span[1] - span[0]) / dt), len(recorded)

    def draw() -> Picture | None:
        samples = (np.rint((times - span[0]) / dt).astype(np.int64) - 1).clip(0)
        return raster_of(samples, np.searchsorted(recorded, cells), shape, (span[0] + dt) * 1e-3, dt * 1e-3)

    return shape, draw


def _traces(samples: np.ndarray, start: float, interval: float) -> Contents:
    return samples.shape, functools.partial(picture_of, samples, VALUES, start * 1e-3, interval * 1e-3)
