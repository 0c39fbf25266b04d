"""A trained model's parts, and their file."""

import os
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from isocortex.columns.confabulation.kernels.tables import Table
from isocortex.columns.confabulation.knowledge import Knowledge
from isocortex.columns.confabulation.recall import Confabulator
from isocortex.columns.confabulation.strengths import Arrays, strengths_of
from isocortex.columns.text.counts import Counts
from isocortex.columns.text.kernels.spellings import Tree
from isocortex.columns.text.letters import Letters
from isocortex.columns.text.lexicon import Lexicon
from isocortex.columns.threads import in_order
from isocortex.errors import FileError
from isocortex.files.archive import read_archive, write_archive

KIND, VERSION = "text model", 1


@dataclass(frozen=True)
class Layers:
    """The counts, and all that follows from them."""

    counts: Counts
    lexicon: Lexicon
    sentences: Confabulator
    letters: Letters

    @classmethod
    def of(cls, counts: Counts, threads: int) -> Self:
        words, knowledge = counts.words, counts.knowledge

        def sentences() -> Confabulator:
            is_number = np.array([word[:1].isdigit() for word in words])
            return Confabulator(knowledge, strengths_of(knowledge, is_number, threads))

        def lexicon() -> Lexicon:
            pairs = knowledge.tables["pairs"]
            seen = np.bincount(pairs.targets // knowledge.places, pairs.counts, len(words))
            return Lexicon.of(words, np.log(seen / counts.tokens))

        jobs: list[Any] = [sentences, lexicon, lambda: Letters.of(words, knowledge.links)]
        made = list(in_order(lambda job: job(), jobs, threads))
        return cls(counts, made[1], made[0], made[2])

    def save(self, path: str | os.PathLike[str]) -> None:
        counts, lexicon = self.counts, self.lexicon
        header = {"links": counts.knowledge.links, "sentences": counts.sentences, "words": counts.tokens}
        arrays = {"spelled": lexicon.spelled, "weights": lexicon.weights, "cases": counts.cases}
        arrays |= _under("tree", lexicon.tree._asdict()) | {"alphabet": self.letters.alphabet}
        for name, layer in (("sentences", self.sentences), ("letters", self.letters.confabulator)):
            arrays |= _under(f"{name}/strengths", layer.strengths)
            for table, parts in layer.knowledge.tables.items():
                arrays |= _under(f"{name}/counts/{table}", parts._asdict())
        write_archive(path, KIND, VERSION, header | {"stop_words": sorted(counts.stop_words)}, arrays, mapped=True)

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> Self:
        header, arrays = read_archive(path, KIND, VERSION)
        try:
            lexicon = Lexicon(arrays["spelled"], arrays["weights"], Tree(**_within("tree", arrays)))
            sentences, letters = (_layer(header["links"], _within(name, arrays)) for name in ("sentences", "letters"))
            totals = header["sentences"], header["words"]
            counts = Counts(
                lexicon.words, frozenset(header["stop_words"]), arrays["cases"], sentences.knowledge, *totals
            )
            return cls(counts, lexicon, sentences, Letters(arrays["alphabet"], letters))
        except (KeyError, TypeError) as error:
            raise FileError(f"{path} is a damaged {KIND}: it lacks {error}.") from error


def _under(folder: str, arrays: Arrays) -> Arrays:
    return {f"{folder}/{name}": array for name, array in arrays.items()}


def _within(folder: str, arrays: Arrays) -> dict[str, Any]:
    return {name.removeprefix(f"{folder}/"): array for name, array in arrays.items() if name.startswith(f"{folder}/")}


def _layer(links: str, arrays: Arrays) -> Confabulator:
    counts, strengths = _within("counts", arrays), _within("strengths", arrays)
    tables = {name: Table(**_within(name, counts)) for name in dict.fromkeys(key.split("/")[0] for key in counts)}
    return Confabulator(Knowledge(links, strengths["is_stop"].view(bool), tables), strengths)
