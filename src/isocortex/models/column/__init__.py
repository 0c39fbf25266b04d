"""A spiking cortical column, Izhikevich's polychronous network, and a search for their polychronous groups."""

from isocortex.models.column.anatomy import column_circuit
from isocortex.models.column.cascades import Group
from isocortex.models.column.circuit import Circuit
from isocortex.models.column.groups import activations, find_groups
from isocortex.models.column.network import Network

__all__ = ["Circuit", "Group", "Network", "activations", "column_circuit", "find_groups"]
