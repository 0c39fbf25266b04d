"""Which columns of a user's table count, how each is read, and where they are in a second table."""

import re
import reprlib
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from isocortex.errors import FileError, OptionError
from isocortex.files.cells import folded, is_missing, kind_of
from isocortex.files.frames import Frame
from isocortex.files.tables import MOST_LISTED, places_named
from isocortex.models.olfaction.features import Categories, Code, Numbers, code_for

Tell = Callable[[str], None]

IDENTIFIER = re.compile(r"(?i:|#|unnamed.*|(.*[\W_])?(id|idx|key|uuid)|id[\W_].*|index|row|no\.?)|.*[a-z]I[Dd]")
# Whole numbers are serial numbers if none repeats, where measurements as dense would repeat this often.
TELLING_REPEATS = 12
# A column of numbers may hold so many different words, such as "unknown" or "<5".
MOST_WORDS = 5
# Cells that stand for a missing value elsewhere, but may well name a class.
CLASS_NAMES = {"none", "-", "\N{EN DASH}", "\N{EM DASH}"}
FEWEST_TO_JUDGE = 20


class Source(NamedTuple):
    """A column, and how it is read: as "number", "time", "clock" or "text", or one with `words` in two parts."""

    place: int
    kind: str
    words: Sequence[str] = ()

    def read(self, frame: Frame, column: int) -> np.ndarray:
        if self.kind in ("time", "clock"):
            times = frame.times(column, self.kind)
            return np.where(np.isnat(times), np.nan, times.astype(np.int64) / 1e6)
        cells, words = frame.cells(column), set(map(folded, self.words))
        if self.kind == "text":
            return np.array([cell if folded(cell) in words else "" for cell in cells] if words else cells, object)
        cells = ["" if folded(cell) in words else cell for cell in cells] if words else cells
        return frame.table.column_of_numbers(cells, frame.lines, column)


class Examples(NamedTuple):
    """`labels` are places among the classes, which are spelled as in the table."""

    columns: list[np.ndarray]
    labels: np.ndarray
    classes: list[str]


class Schema(NamedTuple):
    """`names` are all the columns of the table that is learned from, and `label` is a place among them."""

    names: list[str]
    has_header: bool
    label: int | None
    sources: list[Source]

    @classmethod
    def of(
        cls, frame: Frame, label: str, ignore: Sequence[str], keep: Sequence[str], tell: Tell
    ) -> tuple["Schema", Examples]:
        target = frame.column(label)
        rows, classes, labels = _classes(frame, target, tell)
        kept, ignored = set(map(frame.column, keep)), {target, *map(frame.column, ignore)}
        if both := kept & ignored:
            raise OptionError(f"Cannot keep {frame.table.listed(both)}, which is the label or is ignored.")
        sources, columns, left_out = [], [], defaultdict(list)
        for place in sorted(set(range(len(frame.names))) - ignored):
            for source, values in _read(frame, place, tell):
                if not (flaw := _flaw(frame.names[place], values[rows], place in kept)):
                    sources.append(source)
                    columns.append(values[rows])
                elif not source.words:
                    left_out[flaw].append(place)
        for flaw, places in left_out.items():
            tell(f"Left out as {flaw}: {frame.table.listed(places)}{' and others' * (len(places) > MOST_LISTED)}.")
        if not sources:
            raise FileError(f"{frame.name} has no column to learn from. Use --keep for one that is no identifier.")
        return cls(frame.names, frame.has_header, target, sources), Examples(columns, labels, classes)

    @classmethod
    def saved_with(cls, codes: list[Code], notes: dict[str, Any]) -> "Schema":
        if table := notes.get("table"):
            return cls(**table | {"sources": [Source(*source) for source in table["sources"]]})
        # The estimator saved it.
        sources = [Source(place, "number" if isinstance(c, Numbers) else "text") for place, c in enumerate(codes)]
        names = notes["columns"] or [f"column {source.place + 1}" for source in sources]
        return cls(names, bool(notes["columns"]), None, sources)

    def notes(self, classes: list[str]) -> dict[str, Any]:
        return {"classes": classes, "columns": self.needed, "table": self._asdict()}

    @property
    def needed(self) -> list[str]:
        """The names that another table's header must have."""
        return [self.names[source.place] for source in self.sources] * self.has_header

    def require_label(self, label: str | None, origin: str) -> None:
        if label is None or self.label is None:
            return
        if label != str(self.label + 1) and folded(label) != folded(self.names[self.label]):
            raise OptionError(f"{origin} has learned the column {self.names[self.label]!r}, not {label!r}.")

    def read(self, frame: Frame, origin: str, tell: Tell) -> tuple[list[np.ndarray], list[str]]:
        """Another table's columns in the order of the sources, and any labels that it has."""
        places = self._places(frame, origin, tell)
        labels = frame.cells(places[self.label]) if self.label is not None and self.label in places else []
        return [source.read(frame, places[source.place]) for source in self.sources], labels

    def tell_of_novelties(self, codes: list[Code], columns: list[np.ndarray], tell: Tell) -> None:
        for source, code, values in zip(self.sources, codes, columns, strict=True):
            if isinstance(code, Categories) and (unknown := values[code.places(values) < 0].tolist()):
                name, example = reprlib.repr(self.names[source.place]), reprlib.repr(unknown[0])
                tell(f"Column {name} has a rare or new category, such as {example}, in {len(unknown):,} of its rows.")

    def _places(self, frame: Frame, origin: str, tell: Tell) -> dict[int, int]:
        """From the columns of the first table to this one's."""
        every = list(range(len(self.names)))
        for places in (every, [place for place in every if place != self.label]):
            if frame.names == [self.names[place] for place in places] or (
                not frame.has_header and len(frame.names) == len(places)
            ):
                if self.has_header and not frame.has_header:
                    tell(f"{frame.name} has no header, so its columns are taken in the order of {origin}.")
                return {place: at for at, place in enumerate(places)}
        if not self.has_header:
            problem = "seems to have a header" if frame.has_header else f"has {len(frame.names):,} columns"
            raise FileError(f"{origin} has {len(every):,} columns with no names, but {frame.name} {problem}.")
        if twice := [name for name in self.needed if self.names.count(name) > 1]:
            raise FileError(f"{origin} has several columns named {twice[0]!r}, so {frame.name} needs the same order.")
        found = dict(zip((source.place for source in self.sources), frame.matching(self.needed, origin), strict=True))
        if self.label is not None and len(labels := places_named(self.names[self.label], frame.names)) == 1:
            found[self.label] = labels[0]
        return found


def _classes(frame: Frame, column: int, tell: Tell) -> tuple[np.ndarray, list[str], np.ndarray]:
    """The rows that have a label, the classes as they are spelled, and the class of each of those rows."""
    cells, where = frame.cells(column), f"Column {frame.table.listed([column])} of {frame.name}"
    spellings = set(cells)
    classes = {cell for cell in spellings if not is_missing(cell)}
    if len(classes) < 2 or any(kind_of(cell) != "number" for cell in classes):
        # Among codes such as EU and SA, NA is one too.
        are_codes = classes and all(re.fullmatch("[A-Z]{2}", cell) for cell in classes)
        classes |= {cell for cell in spellings if folded(cell) in CLASS_NAMES or (cell == "NA" and are_codes)}
    numbers = {name: number for number, name in enumerate(sorted(classes))}
    labels = np.array([numbers.get(cell, -1) for cell in cells])
    rows = np.flatnonzero(labels >= 0)
    if len(classes) < 2:
        raise FileError(f"{where} has {'only one class' if classes else 'no labels'}, so there is nothing to learn.")
    if len(classes) > max(len(rows) / 2, FEWEST_TO_JUDGE):
        raise FileError(f"{where} has {len(classes):,} different values in {len(rows):,} rows, so they are no classes.")
    if len(rows) < len(cells):
        tell(f"Left out for having no label: {len(cells) - len(rows):,} of {len(cells):,} rows.")
    if alike := [name for name, count in Counter(map(folded, numbers)).items() if count > 1]:
        tell(f"{' and '.join(repr(name) for name in numbers if folded(name) == alike[0])} count as different classes.")
    return rows, list(numbers), labels[rows]


def _read(frame: Frame, place: int, tell: Tell) -> list[tuple[Source, np.ndarray]]:
    kind = frame.kind(place)
    if kind != "text":
        source = Source(place, "number" if kind == "missing" else kind)
        try:
            return [(source, source.read(frame, place))]
        except FileError:
            if kind != "number":
                raise
    sources, (words, numbers) = [Source(place, kind)], _words_and_numbers(frame.cells(place))
    if 0 < len(words) <= MOST_WORDS and len(numbers) > 1:
        are_codes = len(numbers) <= min(MOST_WORDS, numbers.total() / 2)
        # A word that comes once among measurements is a slip, which reading them reports.
        if min(words.values()) > 1 or are_codes or words.total() > numbers.total():
            sources = [Source(place, part, sorted(words)) for part in ("number", "text")]
            tell(f"Column {frame.table.listed([place])} holds numbers, and also {', '.join(map(reprlib.repr, words))}.")
        else:
            sources = [Source(place, "number", [word for word, count in words.items() if count > 1])]
    return [(source, source.read(frame, place)) for source in sources]


def _words_and_numbers(cells: list[str]) -> tuple[Counter[str], Counter[str]]:
    """It gives up when the words are too many."""
    words, numbers = Counter[str](), Counter[str]()
    for cell, count in Counter(cells).items():
        if (kind := kind_of(cell)) == "number":
            numbers[cell] = count
        elif kind != "missing":
            words[cell] = count
            if len(words) > MOST_WORDS:
                break
    return words, numbers


def _flaw(name: str, values: np.ndarray, is_kept: bool) -> str:
    """Why a column is of no use, if it is not."""
    distinct = np.unique(values) if values.dtype != object else np.array(list(set(values)), object)
    if len(distinct) == 1:
        return "constant"
    if not code_for(values).width:
        return "identifiers"
    is_named = IDENTIFIER.fullmatch(name)
    # A subject's own code may come back with each visit.
    has_many = len(distinct) > max(FEWEST_TO_JUDGE, len(values) / 5)
    if is_kept or not (len(distinct) >= 0.9 * len(values) or (is_named and has_many)):
        return ""
    if values.dtype == object:
        return "identifiers" if has_many or is_named else ""
    if (distinct % 1 != 0).any():
        return ""
    is_serial = len(distinct) == len(values) and len(values) ** 2 / 2 >= TELLING_REPEATS * (np.ptp(distinct) + 1)
    return "identifiers" if is_serial or is_named else ""
