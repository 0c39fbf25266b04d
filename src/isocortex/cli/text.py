"""`isocortex text`"""

import json
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from isocortex.cli.options import Threads
from isocortex.errors import FileError, OptionError

if TYPE_CHECKING:
    from isocortex.columns import TextModel
    from isocortex.columns.text.restoring import Restored

BLOCK_CHARACTERS, PATIENCE_SECONDS = 1 << 20, 0.25
Model = Annotated[Path, typer.Argument(metavar="MODEL", help="A file that `isocortex text train` wrote.")]
Summary = Annotated[bool, typer.Option("--json", help="Print the model's sizes as JSON.")]
text = typer.Typer(no_args_is_help=True, help="Train a confabulation model, and restore or complete text with it.")


@text.command()
def train(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="The model to make, or to add to if it exists.")],
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="UTF-8 text: plain, .gz, .bz2 or .xz.")],
    links: Annotated[
        str | None,
        typer.Option(
            metavar="distance|position",
            help="Links shared by distance, the default, suit new text. Those by position recall trained sentences.",
        ),
    ] = None,
    stop_words: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The words that make no far links. Default: common English.")
    ] = None,
    as_json: Summary = False,
    threads: Threads = None,
) -> None:
    """Count the links between the words and phrases of some text.

    MODEL is replaced only once training has ended. Under mpiexec, the ranks share the files.
    """
    from isocortex.columns import TextModel
    from isocortex.files.texts import read_text
    from isocortex.report.destination import checked_destination

    for file in files:
        checked_destination(model, file, ())
    trained = TextModel(links or "distance", "".join(read_text(stop_words)) if stop_words else None, threads)
    if model.exists():
        wanted, trained = trained, TextModel.open(model, threads)
        if (links and links != trained.links) or (stop_words and wanted.stop_words != trained.stop_words):
            raise OptionError(f"{model} has other links or stop words, which cannot change. Train a new model.")
    _save(trained.train(files), model, as_json)


@text.command()
def merge(
    output: Annotated[Path, typer.Argument(metavar="OUTPUT", help="A new file, or one of the models.")],
    models: Annotated[list[Path], typer.Argument(metavar="MODEL...", help="The models to add up.")],
    as_json: Summary = False,
    threads: Threads = None,
) -> None:
    """Add up models. The result is exactly the model that training on all their text would give."""
    from isocortex.columns import TextModel
    from isocortex.report.destination import checked_destination

    checked_destination(output, None, ())
    merged, *others = (TextModel.open(path, threads) for path in models)
    if output.exists() and not any(output.samefile(path) for path in models):
        raise OptionError(f"{output} exists and would be lost. To add to it, name it among the models too.")
    for other in others:
        merged.merge(other)
    _save(merged, output, as_json)


@text.command()
def complete(
    model: Model,
    start: Annotated[str, typer.Argument(metavar="START", help="The first words of a sentence.")],
    alternatives: Annotated[int, typer.Option(help="How many sentences to print, best first.")] = 1,
    longest: Annotated[int, typer.Option(help="The most words to add.")] = 20,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON list of the sentences.")] = False,
) -> None:
    """Finish a sentence."""
    from isocortex.columns import TextModel

    sentences = TextModel.open(model).complete(start, alternatives, longest)
    print(json.dumps(sentences) if as_json else "\n".join(sentences))


@text.command()
def restore(
    model: Model,
    marker: Annotated[str, typer.Option(help="The character that stands for a lost letter.")] = "*",
    as_json: Annotated[
        bool, typer.Option("--json", help="Print a JSON object for each line, with ranked alternatives.")
    ] = False,
    threads: Threads = None,
) -> None:
    """Fill in lost letters (*) and lost words ([?]), from standard input to standard output.

    Everything else is passed on as it is, line for line.
    """
    from isocortex.columns import TextModel
    from isocortex.files.lines import Lines

    restorer, is_empty = TextModel.open(model, threads).restorer(marker, 5 * as_json), True
    lines = Lines(None, verbatim=True)
    for block in lines.blocks(BLOCK_CHARACTERS, PATIENCE_SECONDS):
        is_empty = is_empty and not block.lstrip("\ufeff").strip()
        if not (is_empty and lines.is_exhausted):
            restored = restorer(block)
            sys.stdout.buffer.write((_as_json(block, restored) if as_json else restored.text).encode())
            sys.stdout.flush()
    if is_empty:
        raise FileError("Standard input is empty. Pipe in the text to restore.")


def _as_json(block: str, restored: "Restored") -> str:
    import io

    repairs, start, rows = restored.repairs[::-1], 0, []
    for old, new in zip(*(io.StringIO(each, newline="") for each in (block, restored.text)), strict=True):
        own = []
        while repairs and repairs[-1].start < start + len(old):
            first, end, alternatives = repairs.pop()
            ranked = [{"word": word, "chance": round(chance, 4)} for word, chance in alternatives]
            own.append({"column": first - start, "damaged": block[first:end], "alternatives": ranked})
        rows.append(json.dumps({"text": new.rstrip("\r\n"), "repairs": own}) + "\n")
        start += len(old)
    return "".join(rows)


def _save(model: "TextModel", path: Path, as_json: bool) -> None:
    from isocortex.ranks import world

    # So that the unfinished file is removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    model.save(path)
    if not world().rank:
        sizes = model.summary()
        described = "{sentences:,} sentences, {words:,} words ({lexicon:,} different), {links:,} links"
        print(json.dumps(sizes) if as_json else f"{path}: {described.format(**sizes)}")
