import bz2
import gzip
import json
import lzma
import subprocess
import sys

import numpy as np
import pytest
from fables import STORY, random_text
from jobs import launch

from isocortex.columns import TextModel
from isocortex.errors import FileError
from isocortex.files.texts import read_text


def text(*arguments, given=b""):
    return subprocess.run(
        [sys.executable, "-m", "isocortex", "text", *map(str, arguments)], input=given, capture_output=True
    )


def refusal(done):
    assert done.returncode == 1 and not done.stdout
    return done.stderr.decode().splitlines()[-1].removeprefix("isocortex: ")


@pytest.fixture
def story(tmp_path):
    (tmp_path / "story.txt").write_text(STORY)
    return tmp_path / "story.txt"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    TextModel().train_text(STORY).save(path := tmp_path_factory.mktemp("text") / "model")
    return path


def test_train_merge_complete_and_restore(story, model, tmp_path):
    assert json.loads(text("train", tmp_path / "a", story, "--json").stdout)["sentences"] == 8
    assert text("merge", tmp_path / "b", tmp_path / "a", model).returncode == 0
    assert text("train", tmp_path / "a", story).returncode == 0
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert text("complete", model, "He opened").stdout.startswith(b"He opened the door")
    given = "\ufeffThe m*ller walked\r\n\r\n\rto the [?] — café".encode()
    assert text("restore", model, given=given).stdout.startswith(b"\xef\xbb\xbfThe miller walked\r\n\r\n\rto the ")
    rows = text("restore", model, "--json", "--marker", "?", given=b"fine\nthe ri?er\n").stdout.splitlines()
    (repair,) = json.loads(rows[1])["repairs"]
    assert (repair["column"], repair["damaged"], repair["alternatives"][0]["word"]) == (4, "ri?er", "river")


def test_a_line_is_answered_before_the_next_comes(model):
    command = [sys.executable, "-m", "isocortex", "text", "restore", model]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write(b"The wa*er\n")
        assert process.stdout.readline() == b"The water\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"", "is empty"), (b"\x89PNG\xff\xfe", "not UTF-8"), (b"a\0b", "not UTF-8"), (b"a " * 600_000, "a line of over")],
    ids=["empty", "binary", "zeros", "long"],
)
def test_bad_text_is_refused(content, message, model, tmp_path):
    assert message in refusal(text("restore", model, given=content))
    (tmp_path / "bad").write_bytes(content)
    with pytest.raises(FileError, match=message):
        TextModel().train(tmp_path / "bad")


def test_no_file_is_overwritten_by_mistake(story, model, tmp_path):
    assert "not an Isocortex text model" in refusal(text("train", story, model))
    assert "would be lost" in refusal(text("merge", story, model, model))
    assert "other links" in refusal(text("train", model, story, "--links", "position"))
    assert story.read_text() == STORY


def test_a_killed_run_leaves_the_earlier_model(story, model):
    before = model.read_bytes()
    script = (
        "import os, sys, numpy; from isocortex.cli import main; write = numpy.lib.format.write_array;"
        "numpy.lib.format.write_array = lambda to, each, **_: os._exit(9) if each.size > 900 else write(to, each);"
        "main()"
    )
    assert subprocess.run([sys.executable, "-c", script, "text", "train", model, story]).returncode == 9
    assert model.read_bytes() == before


def test_a_damaged_model_is_refused_or_unharmed(model, tmp_path):
    rng, whole, path = np.random.default_rng(0), model.read_bytes(), tmp_path / "damaged"
    wanted, refused = TextModel.open(model).alternatives("t** wa**r [?]"), 0
    for trial in range(60):
        damaged, place = bytearray(whole), int(rng.integers(-6000, 6000) if trial % 2 else rng.integers(len(whole)))
        damaged[place] ^= 1 << rng.integers(8)
        path.unlink(missing_ok=True)
        path.write_bytes(damaged[:place] if trial % 10 == 0 else damaged)
        try:
            assert TextModel.open(path).alternatives("t** wa**r [?]") == wanted
        except FileError:
            refused += 1
    assert refused > 30


@pytest.mark.parametrize("packing", [gzip, bz2, lzma])
def test_compressed_books_lose_their_notices(packing, tmp_path):
    book = "{1}\r\nTerms\r\n*** START OF {0} A ***\r\nOnce.\r\n*** END OF {0}\r\nLicence of {1}.\r\n\r\n"
    book = book.format("THE PROJECT GUTENBERG", "Project Gutenberg")
    (tmp_path / "book").write_bytes(packed := packing.compress(f"Mine\n{book * 2}too".encode("utf-8-sig")))
    assert "".join(read_text(tmp_path / "book")).split() == ["Mine", "Once.", "Once.", "too"]
    (tmp_path / "book").write_bytes(packed[:-9])
    with pytest.raises(FileError, match="truncated or damaged"):
        list(read_text(tmp_path / "book"))


def test_chunks_lose_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr("isocortex.files.texts.CHUNK", 300)
    (tmp_path / "text").write_text(whole := random_text(np.random.default_rng(0), 200), "utf-8")
    assert "".join(read_text(tmp_path / "text")) == whole


def test_ranks_train_the_same_model(tmp_path):
    rng, paths = np.random.default_rng(1), [tmp_path / f"{number}.txt" for number in range(4)]
    for path in paths:
        path.write_text(random_text(rng, 50), "utf-8")
    TextModel().train(paths).save(tmp_path / "alone")
    for files in (paths[:3], paths[3:]):
        done = launch(3, "-m", "isocortex", "text", "train", tmp_path / "ranks", *files)
        assert done.returncode == 0 and done.stdout.count("sentences") == 1, done.stderr
    assert (tmp_path / "ranks").read_bytes() == (tmp_path / "alone").read_bytes()
