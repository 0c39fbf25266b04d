"""Running text for training: UTF-8, plain or compressed, without the notices around a Project Gutenberg book."""

import bz2
import gzip
import io
import lzma
import os
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from isocortex.errors import FileError
from isocortex.files.lines import LONGEST_LINE

CHUNK = 1 << 22
OPENERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ\x00": lzma.open}
NAME, LONGEST_NOTICE, LONGEST_PARAGRAPH = "Project Gutenberg", 30_000, 400
BOOK_START = re.compile(r"\*\*\* ?START OF TH(?:E|IS) PROJECT GUTENBERG[^*]{0,300}\*\*\*")
BOOK_END = re.compile(r"\n(?:\*\*\* ?END OF TH(?:E|IS) PROJECT GUTENBERG|End of (?:[Tt]he )?Project Gutenberg)")
ADVICE = "Text must be UTF-8, plain or compressed by gzip, bzip2 or xz."


def read_text(path: str | os.PathLike[str]) -> Iterator[str]:
    """The text in chunks of a few megabytes, which end with a paragraph or else with a line."""
    try:
        yield from map(_without_notices, _chunks(path))
    except UnicodeDecodeError as error:
        raise FileError(f"{path} is not UTF-8 text. {ADVICE}") from error
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or "it is truncated or damaged"
        raise FileError(f"Cannot read {path}: {reason}.") from error


def _chunks(path: str | os.PathLike[str]) -> Iterator[str]:
    with Path(path).open("rb") as raw:
        start = raw.peek(6)
        opener = next((opener for signature, opener in OPENERS.items() if start.startswith(signature)), None)
        file, rest = io.TextIOWrapper(opener(raw) if opener else raw, "utf-8-sig"), ""
        while fresh := file.read(CHUNK):
            text = rest + fresh
            if "\0" in fresh:
                raise FileError(f"{path} is not UTF-8 text. {ADVICE}")
            _require_short_lines(text, path)
            end = len(text) if len(fresh) < CHUNK else text.rfind("\n\n", CHUNK // 2) + 1 or text.rfind("\n") + 1
            yield text[:end]
            rest = text[end:]
        yield rest


def _require_short_lines(text: str, path: str | os.PathLike[str]) -> None:
    start = 0
    while len(text) - start >= LONGEST_LINE:
        if not (start := text.rfind("\n", start, start + LONGEST_LINE) + 1):
            raise FileError(f"{path} has a line of over {LONGEST_LINE:,} characters, which is the limit.")


def _without_notices(text: str) -> str:
    """Drop the lines that mark a book's start and end, and what lies between them and the nearby mentions of NAME."""
    spans: list[tuple[int, int]] = []
    for mark in BOOK_START.finditer(text):
        named = text.find(NAME, max(0, mark.start() - LONGEST_NOTICE, *(end for _, end in spans[-1:])), mark.start())
        spans.append((mark.start() if named < 0 else text.rfind("\n", 0, named) + 1, mark.end()))
    for mark in BOOK_END.finditer(text):
        following = BOOK_START.search(text, mark.end(), reach := mark.end() + LONGEST_NOTICE)
        last = max(mark.end(), text.rfind(NAME, mark.end(), following.start() if following else reach))
        ends = (
            text.find("\n\n", last, following.end() if following else last + LONGEST_PARAGRAPH),
            text.find("\n", last),
            len(text),
        )
        spans.append((mark.start(), next(end for end in ends if end >= 0)))
    kept, at = [], 0
    for start, end in sorted(spans):
        kept.append(text[at : max(at, start)])
        at = max(at, end)
    return "\n\n".join([*kept, text[at:]])
