"""`isocortex recognize`, from files to printed digits, in spikes on the engine."""

import json
import struct
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from isocortex.cli import main
from isocortex.files.datasets import load_sample_digits
from isocortex.files.idx import read_idx

SAMPLES = load_sample_digits(10)[0].astype(np.uint8)


def idx(images):
    return struct.pack(">4I", 2051, *images.shape) + images.astype(np.uint8).tobytes()


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["isocortex", "recognize", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code, capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    (tmp_path / "two.idx").write_bytes(idx(SAMPLES[[4, 0]]))
    Image.fromarray(255 - 15 * SAMPLES[7]).resize((90, 90)).save("seven.png")
    return command


def test_samples_are_read_when_no_image_is_given(run):
    assert run() == (0, "0\n1\n2\n3\n4\n5\n6\n7\n8\n9\n")


def test_digits_come_in_the_order_given_on_any_number_of_threads(run):
    for threads in (1, 2):
        assert run("seven.png", "two.idx", "seven.png", "--threads", threads) == (0, "7\n4\n0\n7\n")


def test_json_says_where_each_digit_came_from(run):
    assert json.loads(run("--json", "two.idx", "seven.png")[1]) == [
        {"file": "two.idx", "index": 0, "digit": 4},
        {"file": "two.idx", "index": 1, "digit": 0},
        {"file": "seven.png", "index": 0, "digit": 7},
    ]


def test_mnist_test_digits_are_read(run, shared_data):
    status, output = run(shared_data / "mnist/t10k-images-idx3-ubyte.gz", "--threads", 2)
    accuracy = np.mean(np.array(output.split(), int) == read_idx(shared_data / "mnist/t10k-labels-idx1-ubyte.gz"))
    print(f"MNIST test accuracy: {accuracy:.2%}")
    assert status == 0
    assert accuracy >= 0.99


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("absent.png", "Cannot read absent.png"),
        (".", "Cannot read ."),
        ("empty", "empty is empty"),
        ("text.png", "text.png is not a PNG, JPEG or IDX file"),
        ("gap.idx", "Image 1 (counting from 0) of gap.idx is blank"),
        ("--threads=0", "threads must be a whole number"),
    ],
)
def test_bad_input_gives_one_message_and_no_digits(run, tmp_path, argument, message):
    (tmp_path / "empty").touch()
    (tmp_path / "text.png").write_text("seven")
    (tmp_path / "gap.idx").write_bytes(idx(np.array([SAMPLES[0], 0 * SAMPLES[0]])))
    status, output = run("seven.png", argument)
    assert status.startswith(f"isocortex: {message}")
    assert output == ""


def test_help_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "isocortex", "recognize", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--threads" in result.stdout
    assert "numpy" not in result.stderr
