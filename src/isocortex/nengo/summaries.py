"""Describe a simulator and its probes for the report."""

from dataclasses import replace
from typing import Any

import nengo
import numpy as np

from isocortex.nengo.simulator import Simulator
from isocortex.report.journal import MOST_PROBES, Journal, Probe, Summary
from isocortex.report.pictures import SPIKES, VALUES, WEIGHTS, picture_of


def model_size(network: Any) -> dict[str, int]:
    if not isinstance(network, nengo.Network):
        return {}
    ensembles = network.all_ensembles
    return {
        "neurons": sum(int(e.n_neurons) for e in ensembles if not isinstance(e.neuron_type, nengo.Direct)),
        "ensembles": len(ensembles),
        "nodes": len(network.all_nodes),
        "connections": len(network.all_connections),
    }


def summarize(sim: Simulator, number: int, size: dict[str, int], earlier_steps: int, journal: Journal) -> Summary:
    """`earlier_steps` were taken before the last reset."""
    probes = sim.model.probes
    return Summary(
        number=number,
        label=getattr(sim.model.toplevel, "label", None),
        size=size,
        dt=float(sim.dt),
        dtype=sim.dtype.name,
        threads=sim.threads,
        simulated_seconds=float((earlier_steps + sim.n_steps) * sim.dt),
        # A simulator whose first reset fails is closed before it has a build time.
        build_seconds=getattr(sim, "build_seconds", 0.0),
        run_seconds=sim.run_seconds,
        time_shares=sim.time_shares(),
        probe_count=len(probes),
        probes=[_describe(sim, probe, journal.wants_pictures) for probe in probes[:MOST_PROBES]],
    )


def _describe(sim: Simulator, probe: nengo.Probe, pictured: bool) -> Probe:
    period = max(1.0, (probe.sample_every or 0) / sim.dt)
    interval = float(period * sim.dt)
    described = Probe(probe.label, f"{probe.attr} of {_name(probe.target)}", _kind(probe), (0,), interval)
    try:
        samples = sim.data[probe]
        # Counted back from the end, because probes can be cleared during a run.
        start = (sim.n_steps // period - len(samples) + 1) * interval
        with np.errstate(all="ignore"):
            picture = picture_of(samples, described.kind, start, interval) if pictured else None
        return replace(described, shape=samples.shape, picture=picture)
    except Exception as error:  # This runs inside the script's call of `close`, which must not fail for our sake.
        return replace(described, problem=str(error) or type(error).__name__)


def _kind(probe: nengo.Probe) -> str:
    if probe.attr in ("weights", "scaled_encoders", "delta"):
        return WEIGHTS
    from_neurons = isinstance(probe.obj, nengo.ensemble.Neurons) and probe.attr in ("output", "spikes")
    return SPIKES if from_neurons and probe.synapse is None and probe.obj.ensemble.neuron_type.spiking else VALUES


def _name(target: Any) -> str:
    """Nengo's own names for unlabelled objects hold memory addresses."""
    if isinstance(target, nengo.base.ObjView):
        return f"part of {_name(target.obj)}"
    if isinstance(target, nengo.ensemble.Neurons):
        return f"the neurons of {_name(target.ensemble)}"
    if isinstance(target, nengo.connection.LearningRule):
        return f"{type(target.learning_rule_type).__name__} on {_name(target.connection)}"
    if label := getattr(target, "label", None):
        return f'{type(target).__name__} "{label}"'
    if isinstance(target, nengo.Connection):
        return f"the connection from {_name(target.pre_obj)} to {_name(target.post_obj)}"
    return f"an unlabelled {type(target).__name__}"
