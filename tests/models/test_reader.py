import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from fables import FONT, STORY, page
from PIL import Image, ImageOps

from isocortex.columns import TextModel
from isocortex.errors import FileError
from isocortex.models.reader import read
from isocortex.models.reader.alphabet import MEANINGS
from isocortex.models.reader.characters import Learner
from isocortex.models.reader.training.__main__ import example_set, first_guess
from isocortex.reproduce.text import books, scans


@pytest.fixture(scope="module")
def model():
    return TextModel().train_text(STORY)


def error(wanted, found, unit="characters"):
    edits, length = scans.errors(wanted, found)[unit]
    return edits / length


def in_shadow(image):
    return Image.fromarray((np.asarray(image) * np.linspace(0.4, 0.9, image.width) + 15).astype(np.uint8))


def on_nothing(image):
    return Image.merge("LA", [Image.new("L", image.size), ImageOps.invert(image)])


PAGES = {
    "plain": page,
    "small": lambda: page(size=22),
    "large": lambda: page(size=110),
    "columns": lambda: page(columns=2),
    "tilted": lambda: page().rotate(-4, Image.Resampling.BICUBIC, expand=True, fillcolor=255),
    "shadow": lambda: in_shadow(page()),
    "upside down": lambda: page().rotate(180),
    "sideways": lambda: page().rotate(90, expand=True),
    "negative": lambda: ImageOps.invert(page()),
    "transparent": lambda: on_nothing(page()),
}


@pytest.mark.parametrize("kind", PAGES)
def test_pages_are_read(kind, model):
    assert error(STORY, read(PAGES[kind](), model, feedback=0).text) < 0.01


@pytest.mark.parametrize(("damage", "shown"), [("blot", "*"), ("grey", "*"), ("erased", "_")])
def test_damaged_letters_are_inferred(damage, shown, model):
    reading = read(page(damage=damage), model)
    assert error(STORY, reading.text, "words") < 0.06
    assert sum(word.seen.count(shown) for word in reading.words) > 50


def test_what_is_plain_to_see_outweighs_the_lexicon(model):
    text = "In 1859 Quentin paid $42 (or more) for sixty zebras; why? Nobody knows!"
    assert read(page(text), model).text == text


def test_lines_of_one_height_are_capitals_or_digits(model):
    for text in ("STOP", "1234 5678 9012 " * 4 + "10 11 100"):
        assert read(page(text), model).text == text


def test_a_word_broken_at_the_end_of_a_line_is_joined(model):
    text = "He opened the door of the castle and listened with great pa- tience to the miller."
    assert "great patience to" in read(page(text), model).text


@pytest.mark.parametrize("size", [(1, 1), (400, 300)])
@pytest.mark.parametrize("level", [0, 200, 255])
def test_a_blank_page_is_refused(size, level, model):
    with pytest.raises(FileError, match="No lines of print"):
        read(Image.new("L", size, level), model)


def test_fuzzed_pages_give_text_or_a_message(model):
    rng, whole = np.random.default_rng(0), np.asarray(page(damage="blot"))
    for _ in range(25):
        top, left = rng.integers(80, 500), rng.integers(1200)
        part = whole[top : top + rng.integers(5, 160), left : left + rng.integers(5, 400)].copy()
        part[rng.random(part.shape) < rng.choice([0, 0.01, 0.2])] = 0
        try:
            reading = read(Image.fromarray(part), model)
            assert all(len(word.text) == len(word.seen) == len(word.boxes) for word in reading.words)
        except FileError as problem:
            assert "No lines of print" in str(problem)


def test_the_command_prints_text_and_writes_a_view(model, tmp_path):
    model.save(tmp_path / "model")
    page(damage="blot").save(scan := tmp_path / "<b>&.tif")
    command = [
        sys.executable,
        "-m",
        "isocortex",
        "read",
        scan,
        "--model",
        tmp_path / "model",
        "--html",
        tmp_path / "v.html",
    ]
    assert error(STORY, subprocess.run(command, capture_output=True, check=True).stdout.decode()) < 0.02
    view = (tmp_path / "v.html").read_text("utf-8")
    assert "&lt;b&gt;&amp;.tif" in view and view.count("<rect") == view.count("<mark>") - 1 > 50


def test_training_teaches_the_attractors(tmp_path):
    (tmp_path / "a.ttf").write_bytes(FONT.read_bytes())
    rng = np.random.default_rng(0)
    features, forms, sizes = example_set([tmp_path], 25, rng)
    guess, features = first_guess(features[400:], forms[400:], sizes[400:], rng), features.astype(np.float32)
    learner = Learner(replace(guess, bases=np.linalg.qr(rng.normal(size=guess.bases.shape))[0].astype(np.float32)))
    for _ in range(40):
        batch = rng.integers(400, len(forms), 256)
        learner.learn_forms(features[batch], forms[batch], 1e-2)
    for characters in (guess, learner.characters):
        chances = characters.race(characters.states(features[:400]))
        assert np.mean(chances.argmax(axis=1) == MEANINGS[forms[:400]]) > 0.7


def test_edit_distance():
    assert [scans.edit_distance(list(a), list(b)) for a, b in (("kitten", "sitting"), ("", "ab"), ("ab", ""))] == [
        3,
        2,
        2,
    ]


def test_a_real_scan_is_read_clean_and_smudged(shared_data, monkeypatch):
    monkeypatch.setenv("ISOCORTEX_DATA", str(shared_data))
    model, scan = TextModel().train(books.books(["blackmore"])), shared_data / "scans" / "c041.png"
    assert error(scans.transcript(scan), read(scan, model).text) < 0.01
    smudged = scans.smudged(scan, "blot", 0.2, np.random.default_rng(0))
    assert error(scans.transcript(scan), read(smudged, model).text, "words") < 0.12
