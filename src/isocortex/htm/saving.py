"""Save any HTM model, with all that its next steps depend on."""

import dataclasses
import functools
import os
from typing import Any, ClassVar

from isocortex.errors import FileError, StateError
from isocortex.files.archive import read_archive, write_archive
from isocortex.files.nested import Packer, unpack

KIND, VERSION = "HTM model", 1


class Model:
    """A dataclass of parameters, which stay fixed, and state. A copy or a pickle holds only those."""

    kinds: ClassVar[dict[str, type["Model"]]] = {}

    def __init_subclass__(cls) -> None:
        if cls.__module__.startswith(__package__ or ""):
            cls.kinds[cls.__name__] = cls

    def __setattr__(self, name: str, value: Any) -> None:
        if name[0] != "_" and name in vars(self):
            raise AttributeError(f"{name} is fixed once a {type(self).__name__} is made.")
        super().__setattr__(name, value)

    def __reduce__(self) -> tuple:
        return _restored, (type(self), self._parameters(), self.get_state())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write atomically, for `isocortex.htm.load`."""
        packer = Packer(_parts_of)
        write_archive(path, KIND, VERSION, {"model": packer.pack(self)}, packer.arrays())

    def get_state(self) -> dict[str, Any]:
        return {}

    def set_state(self, state: dict[str, Any]) -> None:
        """Only on a model that has just been made with the same parameters."""

    def _parameters(self) -> dict[str, Any]:
        """The thread count belongs to the machine, and changes no result."""
        model: Any = self
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(model) if field.name != "threads"}


def load(path: str | os.PathLike[str], threads: int | None = None) -> Any:
    """Open what a model's `save` wrote. It goes on bit for bit."""
    header, arrays = read_archive(path, KIND, VERSION)
    makers = {name: functools.partial(_restored, kind, threads=threads) for name, kind in Model.kinds.items()}
    try:
        return unpack(header["model"], arrays, makers)
    except (LookupError, TypeError, ValueError, RecursionError) as error:
        raise FileError(f"{path} is damaged: {error}") from error


def _parts_of(value: Any) -> tuple[str, list] | None:
    if not isinstance(value, Model):
        return None
    if Model.kinds.get(type(value).__name__) is not type(value):
        raise StateError(f"A {type(value).__name__} is your own class, so it cannot be saved. Pickle it instead.")
    return type(value).__name__, [value._parameters(), value.get_state()]


def _restored(kind: Any, parameters: dict[str, Any], state: dict[str, Any], threads: int | None = None) -> Model:
    has_threads = any(field.name == "threads" for field in dataclasses.fields(kind))
    model = kind(**parameters, **({"threads": threads} if has_threads else {}))
    model.set_state(state)
    return model
