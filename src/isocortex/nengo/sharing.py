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
    given: list[Any] = [dt, seed, *(each.seed for each in (network, *network.all_networks))]
    given += [(each.n_neurons, each.dimensions, each.seed) for each in network.all_ensembles]
    arrays = [getattr(each, name) for each in network.all_ensembles for name in ("encoders", "intercepts", "max_rates")]
    arrays += [getattr(each.transform, "init", None) for each in network.all_connections]
    digest = zlib.crc32(repr(given).encode())
    for value in (value for value in arrays if isinstance(value, np.ndarray)):
        digest = zlib.crc32(value.tobytes(), digest)
    for node in network.all_nodes:
        digest = zlib.crc32(str(describe(node.output, foreign=True)).encode(), digest)
    problem = "The ranks have different networks. Seed any random numbers that the script draws."
    world().require_same("making a simulator", digest, problem)


def require_one_rank(feature: str) -> None:
    if world().size > 1:
        raise StateError(f"{feature} needs the whole model, which no one rank has. Run it without MPI.")
