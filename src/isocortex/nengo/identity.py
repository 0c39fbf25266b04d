"""What tells one built Nengo model from another, object by object. Input functions and values are free to change."""

import zlib
from typing import Any

import nengo
import numpy as np
from nengo.transforms import SparseMatrix
from scipy import sparse

from isocortex.engine.checkpoint import Identity, signature
from isocortex.nengo.building.cache import describe
from isocortex.nengo.building.elsewhere import BuiltElsewhere
from isocortex.nengo.building.model import KINDS
from isocortex.ranks import world


def object_names(model: Any) -> dict[Any, str]:
    """Names such as "ensemble 3", for a model from any builder."""
    if hasattr(model, "names"):
        return {obj: name for obj, name in model.names.items() if isinstance(obj, tuple(KINDS.values()))}
    listed = {kind: [obj for obj in model.params if isinstance(obj, base)] for kind, base in KINDS.items()}
    return {obj: f"{kind} {number}" for kind, objects in listed.items() for number, obj in enumerate(objects)}


def _values(array: Any) -> np.ndarray:
    return array.data if isinstance(array, SparseMatrix) or sparse.issparse(array) else array


def identify(model: Any) -> Identity:
    names, described = object_names(model), {}

    def shared(value: Any) -> Any:
        if id(value) not in described:
            described[id(value)] = value, describe(value, foreign=True)
        return described[id(value)][1]

    def end(view: Any) -> tuple:
        obj = getattr(view, "obj", view) if isinstance(view, nengo.base.ObjView) else view
        owner = obj.ensemble if isinstance(obj, nengo.ensemble.Neurons) else getattr(obj, "connection", obj)
        picks = np.arange(max(obj.size_in, obj.size_out))[view.slice].tolist() if view is not obj else None
        return names.get(owner), isinstance(obj, nengo.ensemble.Neurons), picks

    digests, signatures = [], []
    for obj in names:
        built = model.params[obj]
        structure: tuple
        numbers: tuple = ()
        built = None if isinstance(built, BuiltElsewhere) else built
        if isinstance(obj, nengo.Ensemble):
            structure = obj.n_neurons, obj.dimensions, shared(obj.neuron_type), shared(obj.noise)
            numbers = getattr(built, "scaled_encoders", None), getattr(built, "bias", None)
        elif isinstance(obj, nengo.Connection):
            structure = end(obj.pre), end(obj.post), shared(obj.synapse), shared(obj.learning_rule_type)
            numbers = (getattr(built, "weights", None),)
        elif isinstance(obj, nengo.Probe):
            structure = end(obj.target), obj.attr, shared(obj.synapse), shared(obj.sample_every)
        else:
            structure = obj.size_in, obj.size_out
        digests.append(zlib.crc32(str(describe(structure)).encode()))
        signatures.append(signature(*(_values(array) for array in numbers if array is not None)))
    # The rank that built an object has its numbers.
    gathered = np.array(world().gather("a checkpoint", np.reshape(signatures, (-1, 2))))
    known = gathered[gathered[..., 1].argmax(axis=0), np.arange(len(names))]
    return Identity(list(names.values()), np.array(digests, np.uint32), known)
