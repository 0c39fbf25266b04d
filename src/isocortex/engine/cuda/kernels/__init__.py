"""The loops that a GPU runs around the engine's neuron, synapse and learning functions."""
