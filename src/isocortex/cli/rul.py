"""`isocortex rul`"""

import csv
import json
import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from isocortex.cli.options import Dates, Decimal, Threads
from isocortex.errors import OptionError
from isocortex.settings import thread_count

if TYPE_CHECKING:
    import numpy as np

    from isocortex.models.rul import LifeModel

PLOTTED_UNITS, PLOTTED_ROWS = 12, 100


def rul(
    train: Annotated[Path, typer.Argument(metavar="TRAIN", help="Units that ran until they failed, or a saved .npz.")],
    test: Annotated[
        Path | None, typer.Argument(metavar="TEST", help="Units in service, with the same columns.")
    ] = None,
    spiking: Annotated[bool, typer.Option("--spiking", help="Use the spiking CMAC.")] = False,
    rule: Annotated[
        str | None, typer.Option(metavar="trend|stdp", help="Use the spiking CMAC with this rule. Default: trend.")
    ] = None,
    cap: Annotated[
        float | None, typer.Option(help="The longest life to predict. Default: near 60% of the median; 125 on C-MAPSS.")
    ] = None,
    unit: Annotated[str | None, typer.Option(metavar="COLUMN", help="The column that names the unit.")] = None,
    time: Annotated[str | None, typer.Option(metavar="COLUMN", help="The column of cycles, times or dates.")] = None,
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="A column to leave out. May be repeated.")
    ] = None,
    truth: Annotated[Path | None, typer.Option(metavar="FILE", help="The true lives, to score against.")] = None,
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a .png, .svg or .pdf plot.")] = None,
    save: Annotated[Path | None, typer.Option(metavar="FILE", help="Save the trained model as .npz.")] = None,
    seed: Annotated[int | None, typer.Option(min=0, max=10**9, help="Picks other tiles. Default: 0.")] = None,
    decimal: Decimal = None,
    dates: Dates = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON list.")] = False,
    threads: Threads = None,
) -> None:
    """Predict the remaining useful life of machines from their sensors, with a CMAC.

    Reads C-MAPSS files, or tables with a row for each unit and time. Prints CSV: each test unit, and the life that it
    has left after its last row.
    """
    from isocortex.report.destination import checked_destination

    is_saved, threads = train.suffix.lower() == ".npz", thread_count(threads)
    training = {"spiking": spiking or None, "rule": rule, "cap": cap, "unit": unit, "time": time, "ignore": ignore}
    if is_saved and (given := [name for name, value in (training | {"seed": seed}).items() if value is not None]):
        raise OptionError(f"--{given[0]} is for training, but {train} is trained already.")
    if test is None and (plot or truth or not save):
        raise OptionError("Name a table of units to predict for, or give --save alone to keep the model.")
    for source in filter(None, (train, test, truth)):
        plot = plot and checked_destination(plot, source, (".png", ".svg", ".pdf"))
        save = save and checked_destination(save, source, (".npz",))

    from isocortex.files.frames import Frame
    from isocortex.models.rul import LifeModel, matching_histories, training_histories, true_lives

    if is_saved:
        model = LifeModel.load(train)
        model.regressor.threads, columns = threads, model.columns
    else:
        failed = training_histories(Frame(train, decimal, dates), unit, time, ignore or ())
        columns = failed.columns
    # A mistake in these files should not wait for the training.
    running = matching_histories(Frame(test, decimal, dates), columns, str(train)) if test else None
    lives = true_lives(Frame(truth, decimal), running.units) if truth and running else None
    if not is_saved:
        model = LifeModel.trained(failed, rule or ("trend" if spiking else None), cap, seed or 0, threads)
    if save:
        model.save(save)
    print(_described(model), file=sys.stderr)
    if running is None:
        return
    predicted = model.predict(running)
    _print(running.units, predicted, model.cap, as_json)
    if lives is not None:
        print(f"RMSE {((predicted - lives) ** 2).mean() ** 0.5:.4g} against {truth}, not capped.", file=sys.stderr)
    if plot:
        from isocortex.report.lives import plot_lives

        urgent = predicted.argsort(kind="stable")[:PLOTTED_UNITS]
        plot_lives(plot, running.units, predicted, lives, model.courses(running, urgent, PLOTTED_ROWS))


def _described(model: "LifeModel") -> str:
    columns, regimes = model.columns, len(model.sensors.centres)
    clock = "rows" if columns.time is None else f"days of {columns.time!r}" if columns.has_dates else repr(columns.time)
    traits = "".join(f", {name!r}" for name in (*columns.fixed, *columns.categories))
    return (
        f"Units are in {columns.unit!r}. Life is counted in {clock}, up to {model.cap:g}. "
        f"Used {len(columns.sensors)} sensors{traits}{f' in {regimes} operating regimes' * (regimes > 1)}."
    )


def _print(units: list[str], lives: "np.ndarray", cap: float, as_json: bool) -> None:
    from isocortex.files.cells import as_text

    output: Any = sys.stdout
    digits = max(0, 3 - math.floor(math.log10(cap)))
    rows = [(unit, f"{life:.{digits}f}") for unit, life in zip(units, lives, strict=True)]
    if as_json:
        print(json.dumps([{"unit": unit, "rul": float(life)} for unit, life in rows]))
    else:
        output.reconfigure(encoding="utf-8", errors="surrogateescape")
        csv.writer(output, lineterminator="\n").writerows([("unit", "rul"), *((as_text(u), life) for u, life in rows)])
