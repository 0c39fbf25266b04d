import itertools
import lzma
import re
from pathlib import Path

import numpy as np
import pytest
from fables import STORY, random_text

from isocortex.columns import TextModel
from isocortex.columns.confabulation.recall import Lattice
from isocortex.columns.text.lexicon import Lexicon
from isocortex.columns.text.tokens import LOST_LETTER, tokenize
from isocortex.errors import OptionError
from isocortex.reproduce.text import books
from isocortex.reproduce.text.bigrams import Bigrams


@pytest.fixture(scope="module", params=["distance", "position"])
def model(request):
    return TextModel(request.param).train_text(STORY)


def test_case_punctuation_and_whole_words_are_kept(model):
    damaged = '\ufeff*he m*ller [?] down to t*e RI*ER.\r\n\r\n"We m*st ask the stranger from *ondon," sa** she. 2*3\n'
    restored = (
        '\ufeffThe miller walked down to the RIVER.\r\n\r\n"We must ask the stranger from London," said she. 2*3\n'
    )
    assert model.restore(damaged) == restored
    assert model.restore("*e op*ned the d**r\n* don'* kn*w") == "he opened the door\ni don't know"
    assert model.restore("i don? kno? [?] mr br?wn", marker="?") == "i dont know whether mr brown"


def test_markers_that_hide_no_letter_stay(model):
    for text in ("* * *\r\n", "the *river* and 3*x + 2*3", "Пр*вет", "a*" * 5000):
        assert model.restore(text) == text
    assert model.restore("Was it the ri?er? So sa?d th? Miller.", "?") == "Was it the river? So said the Miller."
    assert model.restore('He said, "*ust ask. I don*t know."') == 'He said, "Must ask. I don\'t know."'


def test_a_start_is_completed(model):
    assert model.complete("He opened the")[0].startswith("He opened the door and listened with great")
    assert model.complete("He op*ned [?]")[0].startswith("He opened the door")
    assert len(model.complete("He", longest=3)[0].split()) <= 4


def test_alternatives_are_ranked_and_sum_to_one():
    model = TextModel().train_text("I saw the cat.\n" * 5 + "I saw the cot.\n" * 2 + "We cut it.")
    (repair,) = model.alternatives("I saw the c*t.")
    words, chances = zip(*repair.alternatives, strict=True)
    assert (repair.start, repair.end, words) == (10, 13, ("cat", "cot", "cut"))
    assert sum(chances) == pytest.approx(1)
    assert model.complete("I saw the", most=2) == ["I saw the cat", "I saw the cot"]


def test_a_far_word_decides_in_either_direction():
    filler = "and it was as it had to be"
    lines = [f"{cue} {filler} {word} {filler} {cue}s" for cue, word in (("milk", "cat"), ("sleep", "cot"))]
    model = TextModel().train_text("\n".join(lines * 5 + ["other words go here too and there"] * 50))
    for cue, word in (("milk", "cat"), ("sleep", "cot")):
        assert f" {word} " in model.restore(f"{cue} {filler} c*t {filler}")
        assert f" {word} " in model.restore(f"{filler} c*t {filler} {cue}s")


def test_new_words_come_from_the_text_itself_or_from_letter_links(model):
    assert model.restore("Then Zabulon came. So Za*ul*n left.").endswith("Zabulon left.")
    assert re.fullmatch("they call[a-z]ng", model.restore("they call*ng"))


def test_the_wave_finds_the_best_of_all_chains():
    rng = np.random.default_rng(0)
    layer = TextModel().train_text(random_text(rng, 300, 12, 8)).layers.sentences
    for _ in range(20):
        symbols, evidence = rng.integers(1, len(layer.knowledge.is_stop), (4, 2)), rng.normal(size=(4, 2))
        best = layer.choose(Lattice(np.array([4]), np.full(4, 2), symbols.ravel(), evidence.ravel())).totals[0]
        picks = (np.array(list(itertools.product(range(2), repeat=4))) + 2 * np.arange(4)).ravel()
        chains = Lattice(np.full(16, 4), np.ones(64, int), symbols.ravel()[picks], evidence.ravel()[picks])
        # Chains that end in the same two symbols are merged, which may lose a little.
        assert -0.5 < best - layer.choose(chains).totals.max() < 1e-9


def test_the_tree_finds_what_a_regular_expression_finds():
    rng = np.random.default_rng(1)
    words = sorted({"", *("".join(rng.choice(list("abé"), rng.integers(1, 7))) for _ in range(400))})
    weights = rng.normal(size=len(words))
    patterns = ["".join(rng.choice([*"abé", LOST_LETTER], rng.integers(1, 8))) for _ in range(200)]
    queries, found, _ = Lexicon.of(words, weights).matches(patterns, 3)
    for query, pattern in enumerate(patterns):
        fitting = [at for at, word in enumerate(words) if re.fullmatch(pattern.replace(LOST_LETTER, "."), word)]
        assert found[queries == query].tolist() == sorted(fitting, key=lambda at: -weights[at])[:3]


def test_trained_sentences_of_any_length_come_back_by_position():
    rng = np.random.default_rng(2)
    text = random_text(rng, 100, 3000, 60)
    sentences = [words for words in tokenize(text).sentences() if len(words) % 20 > 8]
    given = "\n".join(" ".join("[?]" if at % 5 in (1, 3) else w for at, w in enumerate(words)) for words in sentences)
    assert TextModel("position").train_text(text).restore(given) == "\n".join(map(" ".join, sentences))


def test_fuzzed_text_changes_only_at_its_markers(model):
    rng, parts = np.random.default_rng(3), [*"aTé7***'.  \n\r?-\"ß\u0130", "the", "*" * 70, " water "]
    for _ in range(150):
        text = "".join(parts[at] for at in rng.integers(len(parts), size=rng.integers(30)))
        assert re.fullmatch(re.escape(text).replace(r"\*", r"[\w*]"), model.restore(text))
        assert "[?]" not in model.restore(text + " [?][?]")


def test_threads_change_nothing():
    rng = np.random.default_rng(4)
    text = random_text(rng, 400)
    damaged = books.damaged(text, 0.3, rng)
    assert len({TextModel(threads=count).train_text(text).restore(damaged) for count in (1, 3)}) == 1


@pytest.mark.parametrize("links", ["distance", "position"])
def test_a_model_in_format_1_opens_and_trains_on(links, tmp_path):
    packed = Path(__file__).parent / "formats" / f"text-model-1-{links}.xz"
    (tmp_path / "model").write_bytes(lzma.decompress(packed.read_bytes()))
    model = TextModel.open(tmp_path / "model")
    assert model.restore("He op*ned the [?].") == "He opened the door."
    assert model.train_text("She ran.").summary()["words"] == 7 + 2


def test_bad_options_are_refused(model):
    for action in (lambda: model.restore("a", "ab"), lambda: model.complete(" . "), lambda: TextModel().restore("a")):
        with pytest.raises(OptionError):
            action()


def test_it_beats_bigrams_on_another_author(shared_data, monkeypatch):
    monkeypatch.setenv("ISOCORTEX_DATA", str(shared_data))
    model, sentences = (
        TextModel().train(books.books(["blackmore"])),
        books.sentences_of(books.books(["meredith"]))[:500],
    )
    ours, peer = (
        books.share_right(np.array(books.without_letters(each, sentences, 0.2, np.random.default_rng(0))))
        for each in (model, Bigrams(model))
    )
    assert ours > peer + 0.015 > 0.8
