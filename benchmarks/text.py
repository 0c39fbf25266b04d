"""Training, opening, restoring and reading through the commands, beside a bigram decoder and Tesseract.

Usage: python benchmarks/text.py. ISOCORTEX_DATA must hold books/ and scans/.
"""

import json
import re
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from isocortex.columns import TextModel
from isocortex.reproduce.text import books, scans
from isocortex.reproduce.text.bigrams import Bigrams

SENTENCES, PEER_SENTENCES = 20_000, 2000


def timed(action, *arguments):
    start = time.perf_counter()
    return action(*arguments), time.perf_counter() - start


def command(*arguments, given=""):
    line = [sys.executable, "-m", "isocortex", *map(str, arguments)]
    return timed(lambda: subprocess.run(line, input=given, stdout=subprocess.PIPE, text=True, check=True).stdout)


def restoring(path):
    rng = np.random.default_rng(0)
    sentences = books.drawn(books.sentences_of(books.books(books.TEST_AUTHORS)), SENTENCES, rng)
    damaged = [books.damaged(sentence, 0.2, rng) for sentence in sentences]
    model, seconds = timed(TextModel.open, path)
    print(f"open: {seconds:.2f} s")
    print(f"restore one line, as a command: {command('text', 'restore', path, given='th*')[1]:.2f} s")
    runs = {
        "bigram Viterbi": timed(Bigrams(model).restore, "\n".join(damaged[:PEER_SENTENCES])),
        "restore, in Python": timed(model.restore, "\n".join(damaged)),
        "restore, as a command": command("text", "restore", path, given="\n".join(damaged)),
    }
    for name, (text, seconds) in runs.items():
        count = len(lines := text.split("\n"))
        grades = np.array(books.graded(sentences[:count], damaged[:count], lines))
        right = f"{books.share_right(grades):.1%} of words, {np.mean(grades[:, 0] == grades[:, 1]):.1%} of sentences"
        print(f"{name}: {count / seconds:,.0f} sentences/s; {right}")
    gaps = re.sub(r"\S+", lambda word: "[?]" if rng.random() < 0.2 else word[0], "\n".join(sentences[:5000]))
    print(f"20% of words lost: {5000 / timed(model.restore, gaps)[1]:,.0f} sentences/s")


def reading(path):
    pages = scans.pages()
    command("read", pages[-1], "--model", path)
    print(f"read one page, as a command: {command('read', pages[-1], '--model', path)[1]:.2f} s")
    print(f"read all pages: {command('read', *pages, '--model', path)[1] / len(pages):.2f} s each")
    if scans.has_tesseract():
        print(f"Tesseract: {np.mean([timed(scans.tesseract, Image.open(page))[1] for page in pages]):.2f} s each")


def main():
    with tempfile.TemporaryDirectory() as folder:
        path, files = Path(folder, "model"), books.books(books.TEST_AUTHORS, by_them=False)
        command("text", "train", Path(folder, "small"), files[0])
        command("text", "restore", Path(folder, "small"), given="w*rm")
        output, seconds = command("text", "train", path, *files, "--json")
        sizes, peak = json.loads(output), resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20
        print(f"train: {seconds:.1f} s, {sizes['sentences'] / seconds:,.0f} sentences/s, {peak:.1f} GiB; {sizes}")
        print(f"file: {path.stat().st_size / 1e6:.0f} MB")
        restoring(path)
        reading(path)


if __name__ == "__main__":
    main()
