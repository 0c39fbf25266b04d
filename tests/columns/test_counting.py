import re
from collections import Counter

import numpy as np
import pytest
from fables import STORY, random_text

from isocortex.columns import TextModel
from isocortex.columns.confabulation.tables import sources_of
from isocortex.columns.text.tokens import LOST_LETTER, LOST_WORD, tokenize
from isocortex.errors import OptionError


def named_links(model):
    """Each table as a Counter of (source, target), with units as (word, place) and phrases as pairs of them."""
    counts = model.layers.counts
    tables, places = counts.knowledge.tables, counts.knowledge.places
    units = [(word, place) for word in counts.words for place in range(places)]
    phrases = [(units[a], units[b]) for a, b in zip(sources_of(tables["pairs"]), tables["pairs"].targets, strict=True)]
    named = {}
    for name, table in tables.items():
        sources = phrases if name.startswith("phrase") or name in ("triples", "fours", "marks") else units
        targets = phrases if name.endswith("phrase") or name in ("triples", "fours") else units
        rows = zip(sources_of(table), table.targets, table.counts, strict=True)
        named[name] = Counter({(sources[a], b if name == "marks" else targets[b]): n for a, b, n in rows})
    return named


def test_links_by_distance_are_counted_as_defined():
    text = random_text(np.random.default_rng(0), 60)
    found, wanted = (
        named_links(TextModel().train_text(text)),
        {name: Counter() for name in ("pairs", "skips", "far", "triples", "fours")},
    )
    for line in text.lower().replace(",", "").split("\n\n"):
        units = [(word, 0) for word in ["", *line.split(), ""]]
        phrases = list(zip(units, units[1:], strict=False))  # noqa: RUF007
        for name, items, distance in (
            ("pairs", units, 1),
            ("skips", units, 2),
            ("triples", phrases, 1),
            ("fours", phrases, 2),
        ):
            wanted[name].update(zip(items, items[distance:], strict=False))
        for distance in range(3, 20):
            pairs = zip(units, units[distance:], strict=False)
            wanted["far"].update(pair for pair in pairs if not {pair[0][0], pair[1][0]} & {"", "the", "of", "a"})
    assert found.pop("marks").total() == text.count(",")
    assert found == wanted


def test_links_by_position_join_every_two_places():
    text = random_text(np.random.default_rng(1), 30)
    found, words, phrases = named_links(TextModel("position", ["the"]).train_text(text)), Counter(), Counter()
    for line in map(str.split, text.lower().replace(",", "").split("\n\n")):
        for start in range(0, len(line), 20):
            units = [(word, place) for place, word in enumerate(["", *line[start : start + 20], ""])]
            pairs = [(a, b) for a in units for b in units if b[1] == a[1] + 1]
            words.update((a, b) for a in units for b in units if b[1] > a[1] + 1 and "the" not in (a[0], b[0]))
            phrases.update((a, b) for a in pairs for b in pairs if b[0][1] > a[0][1])
    assert (found["symbol_symbol"], found["phrase_phrase"]) == (words, phrases)


@pytest.mark.parametrize("links", ["distance", "position"])
def test_merged_continued_and_batched_models_are_the_joint_one_to_the_byte(links, tmp_path, monkeypatch):
    rng, paths = np.random.default_rng(2), [tmp_path / f"{number}.txt" for number in range(4)]
    for path in paths:
        path.write_text(random_text(rng, 40), "utf-8")
    TextModel(links, threads=1).train(paths).save(tmp_path / "joint")
    TextModel(links).train(paths[2:]).save(tmp_path / "half")
    TextModel.open(tmp_path / "half").train(paths[:2]).save(tmp_path / "continued")
    TextModel(links).train(paths[:2]).merge(TextModel.open(tmp_path / "half")).save(tmp_path / "merged")
    monkeypatch.setattr("isocortex.columns.text.counts.BATCH", {links: 1})
    TextModel(links, threads=3).train(paths[::-1]).save(tmp_path / "batched")
    assert len({(tmp_path / name).read_bytes() for name in ("joint", "continued", "merged", "batched")}) == 1


def test_unlike_models_are_not_merged():
    for other, message in ((TextModel("position"), "by position"), (TextModel(stop_words="a b"), "stop words")):
        with pytest.raises(OptionError, match=message):
            TextModel().train_text(STORY).merge(other.train_text(STORY))


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        ("Mr. Brown came. J. Smith didn\u2019t!", "mr brown came|j smith didn't"),
        ('"What?" said he. "Go," she said.', "what said he|go she said"),
        (
            "He came to the\r\nhouse.\r\n\r\nchapter two\r\n\r\nIt cost 3.50",
            "he came to the house|chapter two|it cost 3 50",
        ),
        ("one bare line\nand another", "one bare line|and another"),
        ("A Heading\nThe 'text' below", "a heading|the text below"),
        ("ÉTÉ à Zürich—да", "été à zürich да"),
    ],
)
def test_sentences_are_found(text, sentences):
    assert "|".join(map(" ".join, tokenize(text).sentences())) == sentences


def test_fuzzed_text_is_cut_as_a_regular_expression_cuts_it():
    rng, parts = np.random.default_rng(3), [*"aB7é*'. \n\r[]?-\"\0\U0001f600", "[?]", "Mr", "\U0001d49c"]
    for _ in range(400):
        text = "".join(parts[at] for at in rng.integers(len(parts), size=rng.integers(40)))
        tokens, wanted = tokenize(text, "*"), list(re.finditer(r"\[\?\]|[\w*]+(?:'[\w*]+)*", text))
        assert list(zip(tokens.starts, tokens.ends, strict=True)) == [each.span() for each in wanted]
        spelled = [each[0].lower().replace("*", LOST_LETTER).replace("[?]", LOST_WORD) for each in wanted]
        assert [tokens.words[number] for number in tokens.numbers] == spelled
        assert len(set(tokens.words)) == len(tokens.words)
