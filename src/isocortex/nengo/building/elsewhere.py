"""Stand-ins for the ensembles and decoders that another MPI rank builds."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import nengo
import numpy as np
from nengo.builder import Model


@functools.lru_cache(256)
def unknown(*shape: int) -> np.ndarray:
    """Weights that take no memory, and that would stop a run if they were ever used."""
    return np.broadcast_to(np.nan, shape)


class BuiltElsewhere:
    """Built parameters that are worked out here only if they are asked for."""

    __slots__ = "_build", "_built"

    def __init__(self, build: Callable[[], Any]) -> None:
        self._build, self._built = build, None

    def parameters(self) -> Any:
        self._built = self._built or self._build()
        return self._built

    def __getattr__(self, name: str) -> Any:
        return getattr(self.parameters(), name)

    def __getitem__(self, index: Any) -> Any:
        return self.parameters()[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.parameters())


def built_by_nengo(model: Model, connection: nengo.Connection) -> Any:
    """The parameters of a decoded connection, from the seeds that it has in this model."""
    scratch, post = Model(model.dt), getattr(connection.post_obj, "ensemble", connection.post_obj)
    scratch.seeds, scratch.seeded = model.seeds, model.seeded
    scratch.build(connection.pre_obj)
    if isinstance(post, nengo.Ensemble) and post is not connection.pre_obj:
        scratch.build(post)
    elif post is not connection.pre_obj:
        scratch.sig[post]["in"] = nengo.builder.Signal(shape=post.size_in)
    scratch.build(connection)
    return scratch.params[connection]
