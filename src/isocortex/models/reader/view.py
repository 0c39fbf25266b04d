"""An HTML view of what was seen and what was inferred. It needs no network and runs no code."""

import base64
import io
import os
from collections.abc import Iterable
from html import escape

from PIL import Image

from isocortex.files.atomic import replacing
from isocortex.models.reader.reading import Reading, Word
from isocortex.report.page import HEAD

STYLE = """<style>
body { max-width: 100rem }
section { display: grid; grid-template-columns: repeat(auto-fit, minmax(24rem, 1fr)); gap: 2rem }
.scan { position: relative; align-self: start; border: 1px solid #d5dbe5 } .scan img { display: block }
.scan svg { position: absolute; inset: 0; fill: #f5a30055; stroke: #d97700; stroke-width: 2 }
.text { font: 1.05rem/2 Georgia, serif; white-space: pre-line } mark { background: #ffd98a }
ruby { white-space: nowrap }
rt { font: .7rem ui-monospace, monospace; color: #58657a } .doubt { text-decoration: underline dotted #b3261e }
</style>"""
LEGEND = """<p class="note"><mark>Marked</mark> letters were inferred. Above each such word is what the attractors alone
saw, with * for a blot and _ for no ink. A <span class="doubt">dotted</span> word is in doubt: point at it for the
alternatives.</p>"""
SURE = 0.9


def section(name: str, reading: Reading) -> str:
    picture, (height, width) = io.BytesIO(), reading.ink.shape
    Image.fromarray(~reading.ink).save(picture, "png")
    boxes = [
        box for word in reading.words for box, is_new in zip(word.boxes, word.inferred, strict=True) if box and is_new
    ]
    marks = "".join(f'<rect x="{a}" y="{c}" width="{b - a}" height="{d - c}"/>' for a, b, c, d in boxes)
    inferred, letters = sum(sum(word.inferred) for word in reading.words), sum(len(word.text) for word in reading.words)
    text = "".join(escape(word.before) + _word(word) for word in reading.words) + escape(reading.after)
    return (
        f"<h2>{escape(name)}</h2><p>{len(reading.words):,} words; {inferred:,} of {letters:,} letters inferred.</p>"
        f'<section><div class="scan"><img alt="The page" src="data:image/png;base64,'
        f'{base64.b64encode(picture.getvalue()).decode()}"><svg viewBox="0 0 {width} {height}">{marks}</svg></div>'
        f'<div class="text">{text.strip()}</div></section>'
    )


def write_view(path: str | os.PathLike[str], sections: Iterable[str]) -> None:
    with replacing(path) as file:
        for part in (HEAD, STYLE, "<title>Isocortex read</title><h1>Seen and inferred</h1>", LEGEND, *sections):
            file.write(f"{part}\n".encode(errors="replace"))


def _word(word: Word) -> str:
    pairs = zip(map(escape, word.text), word.inferred, strict=True)
    text = "".join(f"<mark>{letter}</mark>" if is_new else letter for letter, is_new in pairs)
    if word.alternatives[0][1] < SURE:
        others = ", ".join(f"{other} {chance:.0%}" for other, chance in word.alternatives)
        text = f'<span class="doubt" title="{escape(others)}">{text}</span>'
    return f"<ruby>{text}<rt>{escape(word.seen)}</rt></ruby>" if any(word.inferred) else text
