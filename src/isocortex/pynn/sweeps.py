"""Many trials of one network, across cores."""

import math
import operator
from collections.abc import Iterable, Mapping
from typing import Any

import neo
import numpy as np

from isocortex.engine.sweep import Trial, run_trials
from isocortex.errors import OptionError, StateError
from isocortex.progress import Bar
from isocortex.pynn import simulator
from isocortex.pynn.populations import pieces_of


def sweep(
    simtime: float, seeds: Iterable[int] | None = None, parameters: Mapping[Any, Mapping[str, Iterable]] | None = None
) -> list[dict[Any, neo.Segment]]:
    """Run many trials from time zero over one build, leaving the network as it is.

    Trial i has `rng_seed` seeds[i] and, for each population and parameter, value i of its list. The result for a trial
    maps each population that records to its Neo segment.
    """
    state = simulator.state
    if state.steps:
        raise StateError("A sweep starts from time zero. Call reset() first.")
    if not 0 < simtime < math.inf:
        raise OptionError(f"A sweep needs a positive time to run for, not {simtime}.")
    try:
        given = [(cells, name, list(v)) for cells, named in (parameters or {}).items() for name, v in named.items()]
        seeds = None if seeds is None else [operator.index(seed) for seed in seeds]
    except TypeError as error:
        raise OptionError(f"Seeds are a list of whole numbers, and each parameter a list of values: {error}.") from None
    columns = [(piece, name, values) for cells, name, values in given for piece in pieces_of(cells)]
    if any(piece.root not in state.populations for piece, _, _ in columns):
        raise OptionError("A sweep cannot change cells that were made before the last setup().")
    counts = {len(values) for _, _, values in columns} | (set() if seeds is None else {len(seeds)})
    if len(counts) != 1:
        raise OptionError("A sweep needs seeds, parameters or both, with one entry of each for every trial.")
    (count,), steps = counts, int(state.steps_up_to(simtime))

    changed: list[dict[Any, dict[str, np.ndarray]]] = [{} for _ in range(count)]
    for cells, name, values in columns:
        for populations, value in zip(changed, values, strict=True):
            populations[cells.root] = cells.with_changes({name: value}, populations.get(cells.root))
    # A source may need more room for a higher rate, so every trial is looked at before any is made.
    for populations in changed:
        for population, own in populations.items():
            population.group.settings(own)
    engine = state.prepared()
    numbers, trials = {op: number for number, op in enumerate(engine.plan.ops)}, []
    for index, populations in enumerate(changed):
        starts = {numbers[p.group.op]: start for p, own in populations.items() if (start := p.group.start(own))}
        settings = tuple(setting for p, own in populations.items() for setting in p.group.settings(own))
        trials.append(Trial(engine.seed if seeds is None else state.seed_of(seeds[index], 0), starts, settings))

    results = []
    with Bar("Sweeping", count, state.progress_bar) as bar:
        # The engine samples state as a step begins, so the last sample takes one step more.
        for arrays in run_trials(engine.plan, engine.machine.program, steps + 1, trials, engine.threads):
            read = dict(zip(engine.recordings, arrays, strict=True)).__getitem__
            recording = [p for p in state.populations if p.recorder.is_recording()]
            results.append({p: p.recorder.segment(None, np.ones(p.size, bool), steps, read) for p in recording})
            bar.reach(len(results))
    return results
