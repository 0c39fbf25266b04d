"""Scanned pages, their smudging, and the scoring of what is read."""

import os
import re
import shutil
import subprocess
import tempfile
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from isocortex.files.datasets import required_copy
from isocortex.models.reader.page import blobs_of
from isocortex.models.reader.smudges import smudge

# A page's name starts with its book's letter. Constants were tuned on these books, never on the others.
TUNING_BOOKS = "acefh"
MARGIN = 0.06
PLAIN = str.maketrans({"\u2018": "'", "\u2019": "'", "\u201c": '"', "\u201d": '"', "\u2014": "-", "\u2013": "-"})


def pages() -> list[Path]:
    return sorted(required_copy("scans", "a027.png").parent.glob("*.png"))


def transcript(page: Path) -> str:
    return page.with_suffix(".txt").read_text("utf-8")


def smudged(page: Path, kind: str, share: float, rng: np.random.Generator) -> Image.Image:
    """With this share of the letter-sized blobs smudged. A blob may be part of a letter, or several that touch."""
    darkness = 1 - np.asarray(Image.open(page).convert("L"), np.float32) / 255
    blobs = blobs_of(darkness > 0.5)
    unit = blobs.letter_height
    is_letter = (blobs.heights > 0.7 * unit) & (blobs.heights < 2.6 * unit) & (blobs.widths < 3 * unit)
    for box in blobs.boxes[is_letter & (rng.random(len(is_letter)) < share)]:
        smudge(darkness, tuple(box + MARGIN * unit * np.array([-1, 1, -1, 1])), kind, rng)
    return Image.fromarray(darkness < 0.5)


def has_tesseract() -> bool:
    return bool(shutil.which("tesseract"))


def tesseract(image: Image.Image) -> str | None:
    """None where it is not installed. Words that it leaves broken at the ends of lines are joined, as ours are."""
    if not has_tesseract():
        return None
    with tempfile.TemporaryDirectory() as folder:
        image.save(path := Path(folder, "page.png"))
        # Its own threads slow it down on few cores.
        line, environment = ["tesseract", str(path), "stdout", "--dpi", "300"], os.environ | {"OMP_THREAD_LIMIT": "1"}
        done = subprocess.run(line, env=environment, capture_output=True, check=True)
    return re.sub(r"(?<=\w)-\n+", "", done.stdout.decode())


def normalised(text: str) -> str:
    """With single spaces, and one kind each of quote and dash."""
    return " ".join(unicodedata.normalize("NFC", text).translate(PLAIN).split())


def errors(wanted: str, found: str) -> dict[str, list[int]]:
    """The edits, and the transcript's length, in characters and in words. Case and punctuation count."""
    wanted, found = normalised(wanted), normalised(found)
    pairs = {"characters": (list(wanted), list(found)), "words": (wanted.split(), found.split())}
    return {name: [edit_distance(*pair), len(pair[0])] for name, pair in pairs.items()}


def edit_distance(first: Sequence[str], second: Sequence[str]) -> int:
    others, steps = np.array(second, str), np.arange(len(second) + 1)
    row = steps
    for number, item in enumerate(first, 1):
        row = np.append(number, np.minimum(row[1:] + 1, row[:-1] + (others != item)))
        row = np.minimum.accumulate(row - steps) + steps
    return int(row[-1])
