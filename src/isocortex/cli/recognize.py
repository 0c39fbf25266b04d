"""`isocortex recognize`"""

import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from isocortex.cli.options import Threads
from isocortex.settings import thread_count

SAMPLE_COUNT = 10


def recognize(
    images: Annotated[
        list[Path] | None,
        typer.Argument(metavar="IMAGE", help="PNG or JPEG files of one digit each, or IDX files of many."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON list of file, index and digit.")] = False,
    threads: Threads = None,
) -> None:
    """Read handwritten digits with spiking neurons.

    Prints one digit per line, in the order given. With no IMAGE, reads ten of the handwritten digits that
    scikit-learn ships.
    """
    threads = thread_count(threads)

    import numpy as np

    from isocortex.files.datasets import load_sample_digits
    from isocortex.models.digits.preparation import prepare_arrays, prepare_file

    # Every file is read first, so that a bad one cannot leave the output short or out of step.
    if images:
        stacks = [(str(path), prepare_file(path)) for path in _with_progress(images, len(images), "Reading")]
    else:
        samples, labels = load_sample_digits(SAMPLE_COUNT)
        written = " ".join(map(str, labels))
        print(f"No image given. Reading scikit-learn's handwritten samples of {written}.", file=sys.stderr)
        stacks = [("sklearn.datasets.load_digits", prepare_arrays(samples))]

    from isocortex.models.digits import recognition

    prepared = np.concatenate([stack for _, stack in stacks])
    digits = list(_with_progress(recognition.recognize(prepared, threads), len(prepared), "Simulating"))
    if as_json:
        places: Iterable[dict[str, Any]] = (
            {"file": name, "index": index} for name, stack in stacks for index in range(len(stack))
        )
        print(json.dumps([{**place, "digit": digit} for place, digit in zip(places, digits, strict=True)]))
    else:
        print(*digits, sep="\n")


def _with_progress[Item](items: Iterable[Item], total: int, description: str) -> Iterable[Item]:
    if not sys.stderr.isatty():
        return items

    from rich.console import Console
    from rich.progress import track

    return track(items, description, total, console=Console(stderr=True), transient=True)
