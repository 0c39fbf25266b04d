"""Save a running network, and go on from there in a script that builds the same one."""

import os
from typing import Any

import numpy as np
from pyNN.parameters import ArrayParameter

from isocortex.engine.checkpoint import Checkpoint, Identity, difference, read_checkpoint, signature, write_checkpoint
from isocortex.engine.kernels.spike_log import CELL_BITS
from isocortex.errors import FileError, StateError
from isocortex.pynn import simulator
from isocortex.pynn.convolution import KernelBundle
from isocortex.pynn.sharing import digest
from isocortex.ranks import world

FRONT_END = "pynn"
ODD_WORD = 0x9E3779B97F4A7C15


def _wiring(bundle: Any) -> int:
    """A sum over synapses, so that it is the same however ranks share them."""
    keys = (bundle.rows.sources() << CELL_BITS | bundle.rows.targets()).astype(np.uint64) * np.uint64(ODD_WORD)
    own = int((keys ^ keys >> np.uint64(29)).sum())
    return sum(bundle.rows.ranks.gather("a checkpoint", own)) % 2**64


def _plain(values: np.ndarray) -> Any:
    return [each.value for each in values] if values.dtype == object else values


def identify(state: simulator.State) -> Identity:
    """By what each object was when it first ran. Inputs are free to differ, and later changes are part of the state."""
    names, digests, signatures = [], [], []
    for population in state.populations:
        numbers = [v for v in population.original.values() if v.dtype != object and population.celltype.injectable]
        names.append(population.group.name)
        digests.append(digest(population.size, type(population.celltype).__name__))
        signatures.append(signature(*(np.nan_to_num(values, posinf=0.0) for values in numbers)))
    for projection in state.projections:
        ends = [(bundle.pre.root.group.name, bundle.post.root.group.name) for bundle in projection.bundles]
        wiring = [_wiring(bundle) for bundle in projection.bundles if not isinstance(bundle, KernelBundle)]
        names.append(projection.name)
        digests.append(digest(ends, projection.receptor_type, type(projection.synapse_type).__name__, *wiring))
        signatures.append(projection.signature)
    return Identity(names, np.array(digests, np.uint32), np.array(signatures).reshape(-1, 2))


def _changes(state: simulator.State, with_data: bool) -> dict[str, Any]:
    sources = state.electrodes.sources if state.electrodes else []
    modified = np.any(world().gather("a checkpoint", [projection.modified for projection in state.projections]), axis=0)
    return {
        "seed": state.rng_seed,
        "segment": state.segment_counter,
        "parameters": [{name: _plain(values) for name, values in p.parameters.items()} for p in state.populations],
        "initial": [{name: lazy.evaluate() for name, lazy in p.initial_values.items()} for p in state.populations],
        "recorders": [population.recorder.get_state(with_data) for population in state.populations],
        "synapses": [
            [bundle.settings() for bundle in p.bundles] if was else None
            for p, was in zip(state.projections, modified, strict=True)
        ],
        "currents": [
            (s.values, *((s.recorded_from, s.samples()) if with_data else (state.steps, ()))) for s in sources
        ],
    }


def save_checkpoint(path: str | os.PathLike[str], recorded_data: bool = True) -> None:
    """Save all that the next steps depend on, and this segment's data unless it is streamed or not wanted."""
    state = simulator.state
    engine = state.prepared()
    for projection in state.projections:
        if not all(world().gather("a checkpoint", all(bundle.is_settled() for bundle in projection.bundles))):
            raise StateError(
                f"Spikes from before {projection.title} was made or had its delays set are still on their way. "
                "Run a little longer."
            )
    saved = engine.get_state()
    saved.helpers[FRONT_END] = _changes(state, recorded_data and state.record_to is None)
    write_checkpoint(path, Checkpoint(saved, engine.plan.dt, str(state.dtype), None, identify(state), {}, 0))


def load_checkpoint(path: str | os.PathLike[str]) -> None:
    """Go on from a checkpoint of the network that has just been built, with its parameters and what it recorded."""
    state, checkpoint = simulator.state, read_checkpoint(path)
    if FRONT_END not in checkpoint.state.helpers:
        raise FileError(f"{path} is not a checkpoint of a PyNN network.")
    changes, engine = checkpoint.state.helpers[FRONT_END], state.prepared()
    sources = state.electrodes.sources if state.electrodes else []
    problem = difference(checkpoint, identify(state), engine)
    if not problem and [list(values) for values, _, _ in changes["currents"]] != [list(s.values) for s in sources]:
        problem = "its current sources differ"
    if problem:
        raise FileError(f"{path} is a checkpoint of another network: {problem}.")
    if checkpoint.dtype != str(state.dtype):
        raise FileError(f"{path} was saved with dtype={checkpoint.dtype!r}; this network has {str(state.dtype)!r}.")

    state.restart(checkpoint.state.seed)
    state.rng_seed, state.segment_counter, state.running = changes["seed"], changes["segment"], True
    for population, parameters, initial in zip(
        state.populations, changes["parameters"], changes["initial"], strict=True
    ):
        population.set(
            **{k: [ArrayParameter(row) for row in v] if isinstance(v, list) else v for k, v in parameters.items()}
        )
        population.initialize(**initial)
    for projection, settings in zip(state.projections, changes["synapses"], strict=True):
        for bundle, own in zip(projection.bundles, settings or (), strict=False):
            bundle.restore(own)
            projection.modified = True
    for source, (values, _, _) in zip(sources, changes["currents"], strict=True):
        source.set_parameters(**values)
    refills = [p.recorder.set_state(saved) for p, saved in zip(state.populations, changes["recorders"], strict=True)]
    engine = state.prepared()
    engine.set_state(checkpoint.state)
    for refill in refills:
        refill()
    for source, (_, first, samples) in zip(sources, changes["currents"], strict=True):
        if source.recorder is not None:
            source.recorded_from = first if len(samples) else state.steps
            engine.recordings[source.recorder].restore(samples)
