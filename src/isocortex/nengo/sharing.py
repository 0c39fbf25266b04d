"""How a network is shared among MPI ranks. Each builds only its own ensembles and their decoders."""

import zlib
from typing import Any

import nengo
import numpy as np

from isocortex.engine.cluster.placement import place
from isocortex.engine.passes.prune import prune
from isocortex.errors import StateError
from isocortex.nengo.building.cache import describe
from isocortex.nengo.building.model import PlanModel
from isocortex.nengo.lowering.operators import lower
from isocortex.ranks import world

COMPARED = {
    nengo.Ensemble: (
        *("n_neurons", "dimensions", "radius", "encoders", "intercepts", "max_rates", "gain", "bias"),
        *("eval_points", "neuron_type", "noise"),
    ),
    nengo.Connection: ("transform", "synapse", "function", "eval_points", "solver", "learning_rule_type"),
    nengo.Node: ("output",),
}


def ensembles_elsewhere(network: nengo.Network, dt: float) -> set[nengo.Ensemble]:
    """Found from an outline of the model: a build in which every ensemble is another rank's."""
    random_state, outline = np.random.get_state(), PlanModel(dt, "outline")
    outline.elsewhere = set(network.all_ensembles)
    outline.build_network(network, None, 1, direct=True)
    np.random.set_state(random_state)
    owners = place(prune(lower(outline, keep_all=False)[0].plan), world().size, {}).owners
    built: dict[Any, Any] = outline.built
    return {each for each in outline.elsewhere if each in built and owners[built[each].stages[0]] != world().rank}


def require_same_network(network: Any, dt: float, seed: int | None) -> None:
    """By the values that a script gives. Its functions cannot be compared."""
    if world().size == 1 or not isinstance(network, nengo.Network):
        return
    numbers = {obj: number for number, obj in enumerate(network.all_objects)}
    described: dict[int, tuple[Any, str]] = {}
    digest = zlib.crc32(repr((dt, seed, network.seed)).encode())
    for obj in numbers:
        names = next((names for kind, names in COMPARED.items() if isinstance(obj, kind)), ())
        parts = [numbers.get(obj.pre_obj), numbers.get(obj.post_obj)] if isinstance(obj, nengo.Connection) else []
        for value in (getattr(obj, name) for name in ("seed", *names)):
            if id(value) not in described:
                described[id(value)] = value, str(describe(value, foreign=True))
            parts.append(described[id(value)][1])  # type: ignore[arg-type]
        digest = zlib.crc32(repr(parts).encode(), digest)
    problem = "The ranks have different networks. Seed any random numbers that the script draws."
    world().require_same("making a simulator", digest, problem)


def require_one_rank(feature: str) -> None:
    if world().size > 1:
        raise StateError(f"{feature} needs the whole model, which no one rank has. Run it without MPI.")
