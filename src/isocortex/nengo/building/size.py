"""Refuse a network that cannot fit in memory, before any of it is built."""

import math

import nengo

from isocortex.memory import require_memory

# Lower bounds, in bytes: what building and compiling keep for a neuron, for each of its dimensions, and for a weight.
NEURON, NEURON_DIMENSION, WEIGHT = 100, 24, 12


def require_room(network: nengo.Network) -> None:
    size = sum(node.size_in * WEIGHT for node in network.all_nodes)
    for ensemble in network.all_ensembles:
        neurons = 0 if isinstance(ensemble.neuron_type, nengo.Direct) else ensemble.n_neurons
        size += neurons * (NEURON + NEURON_DIMENSION * ensemble.dimensions)
    for connection in network.all_connections:
        transform = connection.transform
        if isinstance(transform, nengo.Dense) and isinstance(transform.init, nengo.dists.Distribution):
            size += WEIGHT * math.prod(transform.shape)
        if connection.solver.weights and isinstance(connection.pre_obj, nengo.Ensemble):
            size += WEIGHT * connection.pre_obj.n_neurons * getattr(connection.post_obj, "n_neurons", 0)
    require_memory(size, "This model")
