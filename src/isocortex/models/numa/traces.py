"""Traces of jobs, and their files."""

import itertools
import os
import re
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from isocortex.errors import FileError, OptionError
from isocortex.files.atomic import replacing
from isocortex.files.frames import Frame

# The words by which each column is known. A file with no header has them in this order.
NAMES = {
    "arrival": r"arrival|arrive[sd]|submit(ted)?|submission|release|timestamp|^time$|^t$",
    "work": r"work|duration|run ?time|service|length|cost",
    "home": r"home|node|socket",
    "memory": r"^mem(ory)?( (share|fraction|bound(ness)?|intensity))?$",
}
MOST_NODES = 256
# Fourth powers of times must stay finite.
LEAST_WORK, LONGEST = 1e-30, 1e30
RULES = {
    "arrival": ("a finite time", lambda values: np.abs(values) <= LONGEST),
    "work": ("a time above 0", lambda values: (values >= LEAST_WORK) & (values <= LONGEST)),
    "home": (f"a node from 0 to {MOST_NODES - 1}", lambda values: np.isin(values, np.arange(MOST_NODES))),
    "memory": ("a share from 0 to 1", lambda values: (values >= 0) & (values <= 1)),
}


@dataclass(frozen=True)
class Trace:
    """For each job: when it arrives, how long it runs at home, the node that holds its data, and the share of that
    time which it spends on memory. Jobs may be in any order, and those that arrive together keep theirs.
    """

    arrivals: np.ndarray
    works: np.ndarray
    homes: np.ndarray
    memory: np.ndarray

    @classmethod
    def of(cls, arrivals: Any, works: Any, homes: Any, memory: Any = 1.0) -> Self:
        columns = np.array(np.broadcast_arrays(arrivals, works, homes, memory), float)
        if columns.ndim != 2 or not columns.size:
            raise OptionError("A trace needs a list of one job or more.")
        return cls(*columns)

    def __post_init__(self) -> None:
        columns = self.arrivals, self.works, self.homes, self.memory
        for (role, (wanted, is_right)), values in zip(RULES.items(), columns, strict=True):
            if np.shape(values) != (len(self),) or not is_right(values).all():
                raise OptionError(f"The {role} of each job must be {wanted}.")

    def __len__(self) -> int:
        return len(self.arrivals)

    @classmethod
    def read(cls, frame: Frame, **chosen: str | None) -> Self:
        """`chosen` names the column for any of arrival, work, home and memory, which may be "" for none.

        Dates count in seconds.
        """
        chosen = {role: name if role == "memory" else name or None for role, name in chosen.items()}
        places = {role: frame.column(name) for role, name in chosen.items() if name}
        for role in NAMES:
            if chosen.get(role) is None and (place := _column_for(frame, role, set(places.values()))) is not None:
                places[role] = place
        columns = []
        for role, (wanted, is_right) in RULES.items():
            if role == "memory" and role not in places:
                continue
            if role == "arrival" and frame.kind(places[role]) in ("time", "clock"):
                times = frame.times(places[role], frame.kind(places[role]))
                columns.append((times - np.fmin.reduce(times)) / np.timedelta64(1, "s"))
            else:
                columns.append(frame.numbers(places[role]))
            if len(wrong := np.flatnonzero(~is_right(columns[-1]))):
                cell, name = frame.cells(places[role])[wrong[0]], frame.names[places[role]]
                raise frame.table.error(frame.lines[wrong[0]], f"{cell!r} in column {name!r} is not {wanted}")
        return cls.of(*columns)

    def save(self, path: str | os.PathLike[str]) -> None:
        columns = self.arrivals, self.works, self.homes.astype(int), self.memory
        write_columns(path, dict(zip(NAMES, columns, strict=True)))


def write_columns(path: str | os.PathLike[str], columns: dict[str, np.ndarray]) -> None:
    rows = zip(*(map(repr, column.tolist()) for column in columns.values()), strict=True)
    with replacing(path) as file:
        file.writelines(f"{','.join(row)}\n".encode() for row in itertools.chain([list(columns)], rows))


def _column_for(frame: Frame, role: str, taken: set[int]) -> int | None:
    words = [" ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)).lower() for name in frame.names]
    found = [place for place, name in enumerate(words) if re.search(rf"\b({NAMES[role]})\b", name)]
    if not frame.has_header and len(words) in (3, 4):
        found = [place for place, name in enumerate(list(NAMES)[: len(words)]) if name == role]
    found = [place for place in found if place not in taken]
    found = [place for place in found if words[place] == role] or found
    if len(found) == 1 or (role == "memory" and not found):
        return found[0] if found else None
    problem = "several columns" if found else "no column"
    listed = frame.table.listed(found or range(len(words)))
    raise FileError(f"{frame.name} has {problem} for each job's {role}. Choose among {listed} with --{role}.")
