"""`isocortex classify`"""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from isocortex.cli.options import Dates, Decimal, Threads
from isocortex.errors import OptionError


def classify(
    train: Annotated[Path, typer.Argument(metavar="TRAIN", help="A CSV file to learn from, or a saved .npz model.")],
    test: Annotated[
        str | None, typer.Argument(metavar="TEST", help="A CSV file to label. With -, standard input.")
    ] = None,
    label: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The column of classes, by name or by number from 1.")
    ] = None,
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="A column to leave out. May be repeated.")
    ] = None,
    keep: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="A column to use though it looks like an identifier.")
    ] = None,
    save: Annotated[Path | None, typer.Option(metavar="FILE", help="Save the model, as .npz.")] = None,
    receptors: Annotated[int | None, typer.Option(help="How many. Default: by the rows, up to 1,000.")] = None,
    epochs: Annotated[float | None, typer.Option(help="How often each row is shown. Default: by the rows.")] = None,
    balance: Annotated[
        float | None, typer.Option(help="From 0, where rows count equally, to 1, where classes do. Default: 0.3.")
    ] = None,
    seed: Annotated[int | None, typer.Option(min=0, help="For the order of rows and the receptors.")] = None,
    decimal: Decimal = None,
    dates: Dates = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON object on a line for each row.")] = False,
    threads: Threads = None,
) -> None:
    """Label the rows of a table with a spiking network, after the insect's sense of smell.

    Learns from TRAIN, and prints a label for each row of TEST. Columns may hold numbers, dates or categories, with
    gaps, and are matched by name. If TEST has labels too, the share that are right goes to stderr.
    """
    from isocortex.files.frames import Frame
    from isocortex.report.destination import checked_destination
    from isocortex.settings import thread_count

    tuning: dict[str, Any] = {"receptors": receptors, "epochs": epochs, "balance": balance}
    learning = {**tuning, "ignore": ignore, "keep": keep, "seed": seed, "save": save}
    is_model = train.suffix.lower() == ".npz"
    if is_model and (given := [name for name, value in learning.items() if value is not None]):
        raise OptionError(f"{train} has learned already, so --{given[0]} does not apply.")
    if test is None and save is None:
        raise OptionError("Name a table to label, or give --save to keep the model.")
    if not is_model and label is None:
        with_names = Frame(train, decimal, dates, ())
        raise OptionError(
            f"Choose the classes with --label from {with_names.table.listed(range(len(with_names.names)))}."
        )
    source, threads = None if test in (None, "-") else Path(str(test)), thread_count(threads)
    for each in (train, source) if save else ():
        save = save and checked_destination(save, each, (".npz",))

    from threadpoolctl import threadpool_limits

    from isocortex.models.olfaction.model import Model, Settings
    from isocortex.models.olfaction.schema import Schema

    settings = Settings(**{name: value for name, value in tuning.items() if value is not None})
    settings.check()
    if is_model:
        model, notes = Model.load(train)
        schema, classes = Schema.saved_with(model.codes, notes), list(map(str, notes["classes"]))
        schema.require_label(label, str(train))
    else:
        known = Frame(train, decimal, dates, [str(label)])
        schema, (examples, labels, classes) = Schema.of(known, str(label), ignore or (), keep or (), _tell)
    if test:
        # A mistake in this file should not wait for the learning.
        table = Frame(source, decimal, dates, schema.needed)
        columns, answers = schema.read(table, str(train), _tell)
    with threadpool_limits(threads):
        if not is_model:
            model = Model.trained(examples, labels, settings, seed or 0, threads)
        if save:
            model.save(save, schema.notes(classes))
        if test:
            schema.tell_of_novelties(model.codes, columns, _tell)
            _print(classes, model.scores(columns, threads), table.lines, answers, as_json)


def _tell(note: str) -> None:
    print(note, file=sys.stderr)


def _print(classes: list[str], scores: Any, lines: list[int], answers: list[str], as_json: bool) -> None:
    from isocortex.files.cells import is_missing

    found = [classes[winner] for winner in scores.argmax(axis=1).tolist()]
    output: Any = sys.stdout
    output.reconfigure(encoding="utf-8", errors="surrogateescape")
    if as_json:
        for line, label, spikes in zip(lines, found, scores.astype(int).tolist(), strict=True):
            print(json.dumps({"line": line, "label": label, "spikes": dict(zip(classes, spikes, strict=True))}))
    else:
        print("\n".join(label.replace("\n", " ") for label in found))
    output.flush()
    pairs = zip(found, answers, strict=False)
    if right := [ours == theirs for ours, theirs in pairs if theirs in classes or not is_missing(theirs)]:
        _tell(f"{sum(right):,} of {len(right):,} labelled rows are right ({sum(right) / len(right):.1%}).")
