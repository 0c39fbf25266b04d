"""Read a page: see it, let words and sentences choose, pass what they expect back down, and read it again."""

import os
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from PIL import Image
from threadpoolctl import threadpool_limits

from isocortex.checks import whole
from isocortex.columns.text.layers import Layers
from isocortex.columns.text.model import TextModel
from isocortex.columns.text.recent import Recent
from isocortex.errors import FileError, OptionError
from isocortex.files.images import Picture, read_image
from isocortex.models.reader.characters import Characters
from isocortex.models.reader.damage import FEWEST_BLOTS, Damage
from isocortex.models.reader.expectation import Letter, expecting, letters_of, measured
from isocortex.models.reader.graph import graph_of
from isocortex.models.reader.kernels.shapes import BOTTOM, LEFT
from isocortex.models.reader.layout import lines_of
from isocortex.models.reader.page import Blobs, upright_ink
from isocortex.models.reader.seeing import legibility, see, see_again
from isocortex.models.reader.sentences import choose
from isocortex.models.reader.sighting import Sighting
from isocortex.models.reader.wording import plain_words, tidied
from isocortex.models.reader.words import WordSearch

ROUNDS = 2
PLAINLY_LEGIBLE, BARELY_LEGIBLE = 0.75, 0.5


class Word(NamedTuple):
    """`seen` is what the attractors alone made of its letters: * for a blot, and _ where there was no ink.

    `boxes` has (left, right, top, bottom) for each letter, or None, in the page's `ink`.
    """

    before: str
    text: str
    seen: str
    alternatives: list[tuple[str, float]]
    boxes: list[tuple[int, ...] | None]

    @property
    def inferred(self) -> list[bool]:
        """For each letter, whether it is not what was seen."""
        return [letter != seen for letter, seen in zip(self.text.lower(), self.seen.lower(), strict=True)]


@dataclass(frozen=True)
class Reading:
    """`text` has a line for each paragraph. `ink` is the page as it was read: upright, and perhaps rescaled."""

    text: str
    words: list[Word] = field(repr=False)
    after: str = field(repr=False)
    ink: np.ndarray = field(repr=False)


def read(page: str | os.PathLike[str] | Image.Image, model: TextModel, feedback: int = ROUNDS) -> Reading:
    """Read a PNG, JPEG or TIFF file, or an image. Expectation is passed down up to `feedback` times."""
    if model.links != "distance":
        raise OptionError("Reading a page needs a model whose links are by distance, not by position.")
    rounds, is_image = whole("feedback", feedback, 0, 10), isinstance(page, Image.Image)
    grey = (Picture(page) if isinstance(page, Image.Image) else read_image(page, tiff=True)).grey()
    characters = Characters.shipped()
    # Lines are shared among our own threads, and their sums then do not depend on the number of cores.
    with threadpool_limits(1):
        blobs, sightings = _best_way_up(grey, characters, model.threads)
        if not sightings:
            raise FileError(f"No lines of print in Latin letters were found in {'the image' if is_image else page}.")
        first, damage, letters = sightings, Damage(characters.sizes), list[list[Letter]]()
        damage, recent = measured(damage, sightings, letters), Recent(model.layers.lexicon)
        for turn in range(rounds + 1):
            is_whole = not damage.erased and sum(each.blotted > 0.5 for word in letters for each in word) < FEWEST_BLOTS
            if turn > 1 and is_whole:
                break
            if turn and letters:
                characters, damage = expecting(characters, sightings, letters), measured(damage, sightings, letters)
                sightings, recent = see_again(sightings, characters, model.threads), _recalled(model.layers, letters)
            words, after, letters = _confabulate(model, recent, sightings, damage, first)
    text = "".join(word.before + word.text for word in words) + after
    return Reading(text.strip(), words, after, blobs.labels > 0)


def _best_way_up(grey: Image.Image, characters: Characters, threads: int) -> tuple[Blobs, list[Sighting]]:
    """Turn the page only if it does not read well. There are no sightings if it reads well no way."""
    tried = []
    for turn in (0, 180, 90, 270):
        blobs = upright_ink(grey.rotate(turn, expand=True))
        sightings = see(lines_of(blobs), characters, threads)
        tried.append((legibility(sightings), blobs, sightings))
        if tried[-1][0] > PLAINLY_LEGIBLE:
            break
    best, blobs, sightings = max(tried, key=lambda each: each[0] + 0.05 * (each is tried[0]))
    return blobs, sightings if best > BARELY_LEGIBLE else []


def _confabulate(
    model: TextModel, recent: Recent, sightings: list[Sighting], damage: Damage, first: list[Sighting]
) -> tuple[list[Word], str, list[list[Letter]]]:
    plain = plain_words(sightings)
    if len(plain) == 1:
        return [], tidied(plain[0].before), []
    graph = graph_of(sightings, plain, damage)
    search = WordSearch(graph, model.threads)
    chosen = choose(model.layers, recent, search, graph, plain, model.threads)
    starts, ends = np.array([[each.start, each.end] for each in chosen]).T
    paths = search.aligned(starts, ends, [each.word for each in chosen])
    words, letters = [], []
    for each, path, number in zip(chosen, paths, np.ravel(np.searchsorted(graph.hinges, starts)) - 1, strict=True):
        own = letters_of(each, path, search.letters, sightings)
        before = plain[number].before if each.start <= graph.firsts[number] else " "
        text, seen = "".join(letter.character for letter in own), "".join(letter.seen(first) for letter in own)
        words.append(Word(tidied(before), text, seen, each.alternatives, [_box(each, sightings) for each in own]))
        letters.append(own)
    return words, tidied(plain[-1].before), letters


def _box(letter: Letter, sightings: list[Sighting]) -> tuple[int, ...] | None:
    if letter.segment < 0:
        return None
    line, box = sightings[letter.line].pieces.line, sightings[letter.line].segments[letter.segment, LEFT : BOTTOM + 1]
    return tuple(np.add(box, [line.left, line.left, line.top, line.top]).tolist())


def _recalled(layers: Layers, letters: list[list[Letter]]) -> Recent:
    """The words that were seen clearly in every letter."""
    clear = (word for word in letters if all(letter.chance > 0.5 for letter in word))
    counts = Counter("".join(letter.character for letter in word).lower().replace("\u2019", "'") for word in clear)
    recent = Recent(layers.lexicon)
    recent.note(list(counts), layers.lexicon.numbers(list(counts)), 2.0 * np.array(list(counts.values())))
    return recent
