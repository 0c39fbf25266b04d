"""`isocortex read`"""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from isocortex.cli.options import Threads
from isocortex.errors import FileError


def read(
    pages: Annotated[list[Path], typer.Argument(metavar="PAGE...", help="Scans, as PNG, JPEG or TIFF.")],
    model: Annotated[Path, typer.Option("--model", metavar="MODEL", help="A file that `isocortex text train` wrote.")],
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a view of what was seen and what was inferred.")
    ] = None,
    feedback: Annotated[int, typer.Option(help="How often to pass expectation down and read again.")] = 2,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON object for each page, with its words.")] = False,
    threads: Threads = None,
) -> None:
    """Read a scanned page of print, and restore its smudged and missing letters.

    Prints a line for each paragraph, and an empty line between pages.
    """
    from isocortex.columns import TextModel
    from isocortex.models import reader
    from isocortex.progress import Bar
    from isocortex.report.destination import checked_destination

    for source in (*pages, model):
        html = html and checked_destination(html, source)
    language, sections, unread = TextModel.open(model, threads), [], 0
    output: Any = sys.stdout
    output.reconfigure(encoding="utf-8")
    with Bar("Reading", len(pages)) as bar:
        for number, page in enumerate(pages):
            bar.reach(number)
            try:
                reading = reader.read(page, language, feedback)
            except FileError as error:
                if len(pages) == 1:
                    raise
                print(f"isocortex: {error}", file=sys.stderr)
                unread += 1
                continue
            if as_json:
                words = [word._asdict() for word in reading.words]
                print(json.dumps({"file": str(page), "text": reading.text, "words": words}), flush=True)
            else:
                print("\n" * bool(number) + reading.text, flush=True)
            if html:
                sections.append(reader.section(page.name, reading))
    if html and sections:
        reader.write_view(html, sections)
    if unread:
        raise FileError(f"{unread} of {len(pages)} pages could not be read.")
