"""The text model that users hold."""

import contextlib
import functools
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Self

import numpy as np

from isocortex.checks import whole
from isocortex.columns.confabulation.knowledge import WIRINGS
from isocortex.columns.text.counts import Counts, add_counts, batches, count_texts
from isocortex.columns.text.kernels.tokens import ENDED, LOWER, TITLE
from isocortex.columns.text.layers import Layers
from isocortex.columns.text.restoring import MOST_ALTERNATIVES, Repair, Restorer
from isocortex.columns.text.stop_words import STOP_WORDS
from isocortex.columns.text.style import case_chances, in_case
from isocortex.columns.text.tokens import Tokens, tokenize
from isocortex.columns.threads import in_order
from isocortex.errors import FileError, OptionError
from isocortex.files.texts import read_text
from isocortex.progress import Bar
from isocortex.ranks import world
from isocortex.settings import thread_count

OPEN_END = re.compile(r"""(\w-|[(\u201c\u2018]|\s["'])\Z""")
File = str | os.PathLike[str]


class TextModel:
    """Cogent confabulation over letters, letter pairs, words and phrases.

    `links` are shared by "distance", which suits new text, or are specific to each "position" in a sentence, which
    recalls the sentences that were trained. `stop_words` make no links of their own over a distance.
    """

    def __init__(
        self, links: str = "distance", stop_words: Iterable[str] | None = None, threads: int | None = None
    ) -> None:
        if links not in WIRINGS:
            raise OptionError(f"links must be {' or '.join(map(repr, WIRINGS))}, not {links!r}.")
        given = STOP_WORDS[links] if stop_words is None else stop_words
        stops = frozenset(tokenize(given if isinstance(given, str) else " ".join(given)).words)
        self._threads = thread_count(threads)
        self._counts, self._layers = count_texts([], links, stops, 1), None  # type: Counts, Layers | None

    @classmethod
    def open(cls, path: File, threads: int | None = None) -> Self:
        """The file is mapped into memory, not copied."""
        model, layers = cls.__new__(cls), Layers.open(path)
        model._counts, model._layers, model._threads = layers.counts, layers, thread_count(threads)
        return model

    def save(self, path: File) -> None:
        """Write atomically. Of MPI ranks, the first writes."""
        world().first("saving a text model", lambda: self.layers.save(path))

    @property
    def links(self) -> str:
        return self._counts.knowledge.links

    @property
    def stop_words(self) -> frozenset[str]:
        return self._counts.stop_words

    @property
    def threads(self) -> int:
        return self._threads

    @property
    def layers(self) -> Layers:
        if not self._counts.tokens:
            raise OptionError("This model has not been trained. On MPI ranks, only the first holds what was trained.")
        self._layers = self._layers or Layers.of(self._counts, self._threads)
        return self._layers

    def summary(self) -> dict[str, int]:
        counts = self._counts
        sizes = {"lexicon": len(counts.words) - 1, "links": counts.knowledge.link_count}
        return {"sentences": counts.sentences, "words": counts.tokens, **sizes}

    def train(self, files: File | Sequence[File]) -> Self:
        """Add the counts of these UTF-8 files, plain or compressed. MPI ranks share them; the first gets the sum."""
        paths, job = [files] if isinstance(files, str | os.PathLike) else list(files), world()
        for path in paths:
            if not Path(path).exists():
                raise FileError(f"Cannot read {path}: No such file or directory.")
        own: list[Counts] = []
        job.each("counting links", lambda: own.append(self._count(self._own_tokens(paths))))
        total = job.reduce("merging counts", own.pop(), functools.partial(add_counts, threads=self._threads))
        return self._add(total) if total else self

    def train_text(self, text: str) -> Self:
        """Add the counts of a string."""
        return self._add(self._count([_with_words(tokenize(text), "The text")]))

    def merge(self, other: "TextModel") -> Self:
        """Add another model's counts. The result is exactly that of training on both texts."""
        return self._add(other._counts)

    def restorer(self, marker: str = "*", alternatives: int = 0) -> Restorer:
        """A function that restores one stretch of a text after another."""
        return Restorer(self.layers, marker, alternatives, self._threads)

    def restore(self, text: str, marker: str = "*") -> str:
        """Replace each `marker` by a letter, and each [?] by a word. All else stays as it is."""
        return self.restorer(marker)(text).text

    def alternatives(self, text: str, most: int = 5, marker: str = "*") -> list[Repair]:
        """For each damaged word, the `most` likeliest readings with their chances."""
        return self.restorer(marker, whole("most", most, 1, MOST_ALTERNATIVES))(text).repairs

    def complete(self, start: str, most: int = 1, longest: int = 20) -> list[str]:
        """Up to `most` sentences that begin with `start`, best first. Each adds at most `longest` words."""
        if "*" in start or "[?]" in start:
            # With a gap after it, so that the start is not taken for a whole sentence.
            start = self.restore(f"{start.rstrip()} [?]").rpartition(" ")[0]
        layers, start = self.layers, start.rstrip()
        tokens = _with_words(tokenize(start), "The start")
        symbols = [] if tokens.marks[-1] == ENDED else layers.lexicon.numbers(tokens.sentences()[-1]).tolist()
        limits = whole("most", most, 1, MOST_ALTERNATIVES), whole("longest", longest, 1, 1000)
        is_cased, sentences = start != start.lower(), []
        for ending in layers.sentences.complete(symbols, *limits):
            chances = case_chances(layers.counts.cases, np.array(ending, int))
            is_title = is_cased & (chances[:, TITLE] > chances[:, LOWER])
            is_title[: int(is_cased and not symbols)] = True
            words = (in_case(layers.lexicon.words[at], int(each)) for at, each in zip(ending, is_title, strict=True))
            rest = " ".join(words).upper() if start.isupper() and len(start) > 2 else " ".join(words)
            sentences.append(start + " " * bool(rest and not OPEN_END.search(start)) + rest)
        return sentences

    def _add(self, counts: Counts) -> Self:
        self._counts, self._layers = add_counts(self._counts, counts, self._threads), None
        return self

    def _count(self, texts: Iterable[Tokens]) -> Counts:
        # Sums of like size are added first, as in a binary counter, so that the time does not grow as a square.
        sums = [count_texts([], self.links, self.stop_words, 1)]
        for batch in batches(texts, self.links):
            sums.append(count_texts(batch, self.links, self.stop_words, self._threads))
            while len(sums) > 1 and sums[-2].tokens < 1.5 * sums[-1].tokens:
                sums.append(add_counts(sums.pop(-2), sums.pop(), self._threads))
        while len(sums) > 1:
            sums.append(add_counts(sums.pop(-2), sums.pop(), self._threads))
        return sums[0]

    def _own_tokens(self, paths: list[File]) -> Iterator[Tokens]:
        """Ranks take turns at files or, if those are too few, at chunks."""
        job, has_words = world(), dict.fromkeys(paths, False)
        by_file = len(paths) >= job.size
        own = paths[job.rank :: job.size] if by_file else paths

        def chunks(bar: Bar) -> Iterator[str]:
            for done, path in enumerate(own):
                for number, text in enumerate(read_text(path)):
                    has_words[path] = has_words[path] or any(map(str.isalnum, text))
                    if by_file or (done + number) % job.size == job.rank:
                        yield text
                if not has_words[path]:
                    raise FileError(f"{path} is empty: it has no words.")
                bar.reach(done + 1)

        with Bar("Training", len(own)) as bar, contextlib.closing(chunks(bar)) as texts:  # type: ignore[type-var]
            yield from in_order(tokenize, texts, self._threads)


def _with_words(tokens: Tokens, name: str) -> Tokens:
    if not tokens.words:
        raise OptionError(f"{name} has no words.")
    return tokens
