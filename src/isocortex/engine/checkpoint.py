"""Checkpoint files: a simulation's logical state, its recordings, and enough about its model to tell it from others."""

import functools
import os
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from isocortex.engine.cluster.state import Division
from isocortex.engine.simulation import Simulation, State
from isocortex.errors import FileError
from isocortex.files.archive import read_archive, write_archive
from isocortex.files.nested import Packer, unpack
from isocortex.ranks import world

KIND, VERSION = "checkpoint", 1
# Solved weights differ in their last digits between machines, so signatures are compared loosely.
SIGNATURE_TOLERANCE = 1e-6


class Identity(NamedTuple):
    """For each object of a model: its name, a digest of its structure, and a signature and size of its numbers."""

    names: list[str]
    digests: np.ndarray
    signatures: np.ndarray


class Checkpoint(NamedTuple):
    state: State
    dt: float
    dtype: str
    # What the model's unseeded objects drew their seeds from.
    build_seed: int | None
    identity: Identity
    # The samples of each probe by name, which begin after step `recorded_from`.
    recorded: dict[str, np.ndarray]
    recorded_from: int


@functools.lru_cache(64)
def _pattern(size: int) -> np.ndarray:
    return np.cos(np.arange(size) ** 1.5)


def signature(*arrays: np.ndarray) -> tuple[float, float]:
    """A number that changes with any of the values but hardly with their rounding, and the size to judge it by."""
    total = size = 0.0
    for array in arrays:
        values = np.ravel(array)
        total, size = total + float(values @ _pattern(values.size)), size + float(np.sqrt(values @ values))
    return total, size


def write_checkpoint(path: str | os.PathLike[str], checkpoint: Checkpoint) -> None:
    packer = Packer()
    fields = checkpoint._asdict() | {"state": checkpoint.state._asdict(), "identity": checkpoint.identity._asdict()}

    def write() -> None:
        write_archive(path, KIND, VERSION, {"contents": packer.pack(fields)}, packer.arrays())

    world().first("writing a checkpoint", write)


def read_checkpoint(path: str | os.PathLike[str]) -> Checkpoint:
    header, arrays = world().first("reading a checkpoint", lambda: read_archive(path, KIND, VERSION))
    try:
        fields = unpack(header["contents"], arrays)
        return Checkpoint(**fields | {"state": State(**fields["state"]), "identity": Identity(**fields["identity"])})
    except (LookupError, TypeError, ValueError, RecursionError) as error:
        raise FileError(f"{path} is damaged: {error!r}.") from error


def difference(checkpoint: Checkpoint, identity: Identity, simulation: Simulation) -> str | None:
    """How the checkpoint's model differs from this one, in words, if it does."""
    saved, own_sizes = checkpoint.identity, Division(simulation.plan).sizes
    if checkpoint.dt != simulation.plan.dt:
        return f"its time step is {checkpoint.dt:g} s, not {simulation.plan.dt:g} s"
    if saved.names != identity.names:
        return (
            _unmatched(dict.fromkeys(saved.names), dict.fromkeys(identity.names)) or "its objects are in another order"
        )
    distance = np.abs(saved.signatures[:, 0] - identity.signatures[:, 0])
    for differs, how in (
        (saved.digests != identity.digests, "is defined differently"),
        (
            distance > SIGNATURE_TOLERANCE * identity.signatures[:, 1],
            "has other weights or parameters, or was built from another seed",
        ),
    ):
        if differs.any():
            return f"its {identity.names[differs.argmax()]} {how}"
    sizes = {name: values.size for name, values in checkpoint.state.variables.items()}
    return _unmatched(sizes, own_sizes)


def _unmatched(saved: Mapping[str, object], present: Mapping[str, object]) -> str | None:
    for name in (*saved, *present):
        if name not in saved or name not in present:
            return f"it has no {name}" if name not in saved else f"this model has no {name}"
        if saved[name] != present[name]:
            return f"its {name} has another size"
    return None
