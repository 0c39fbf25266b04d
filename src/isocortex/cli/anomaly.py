"""`isocortex anomaly`"""

import csv
import json
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from isocortex.cli.options import Dates, Decimal, Threads
from isocortex.errors import FileError, OptionError

if TYPE_CHECKING:
    from isocortex.files.series import Series

ADDED = "anomaly_score", "alarm"
SECONDS_BETWEEN_SAVES = 60


def anomaly(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A CSV file. With - or none, standard input.")] = "-",
    value: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="A column to watch. May be repeated. Default: all.")
    ] = None,
    time_column: Annotated[str | None, typer.Option("--time", metavar="COLUMN", help="The column of times.")] = None,
    state: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Go on from this file if it exists, and save to it.")
    ] = None,
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a .png, .svg or .pdf plot.")] = None,
    decimal: Decimal = None,
    dates: Dates = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON object on a line for each row.")] = False,
    threads: Threads = None,
) -> None:
    """Score a time series with Hierarchical Temporal Memory.

    Prints each row as it comes, with an anomaly_score from 0 to 1 and an alarm of 0 or 1. It learns as it goes, and
    raises no alarm in the first 150 rows.
    """
    from isocortex.files.series import Series
    from isocortex.files.tables import Table
    from isocortex.report.destination import checked_destination

    if file == "-" and sys.stdin.isatty():
        raise OptionError("Name a CSV file, or pipe one in.")
    source = None if file == "-" else Path(file)
    plot = plot and checked_destination(plot, source, (".png", ".svg", ".pdf"))
    state = state and checked_destination(state, source, ())
    if plot and plot == state:
        raise OptionError("The plot would overwrite the state. Give them different names.")
    with Table(source, decimal, dates) as table:
        if taken := [name for name in table.names if name.lower() in ADDED]:
            raise FileError(f"{table.name} has a column {taken[0]!r} already. Rename it or remove it.")
        series = Series(table, time_column, value or ())
        timing = "" if series.time is None else f" over {table.listed([series.time])}"
        print(f"Watching {table.listed(series.columns)}{timing}.", file=sys.stderr)
        _watch(series, state, plot, as_json, threads)


def _watch(series: "Series", state: Path | None, plot: Path | None, as_json: bool, threads: int | None) -> None:
    import numpy as np

    from isocortex.htm import Monitor, load

    names = [series.table.names[column] for column in series.columns]
    monitor = load(state, threads) if state and state.exists() else Monitor(names, threads)
    if not isinstance(monitor, Monitor):
        raise FileError(f"{state} holds a {type(monitor).__name__}, not the state of `isocortex anomaly`.")
    kept, done, saved, saved_at = [], 0, 0, time.monotonic()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        for batch, times, values in series:
            if not done:
                monitor.require_sequel(names, times)
            with _uninterrupted():
                was_done, done = done, saved
                scores = monitor.run(values, times).scores
                _print(series.table.names, batch.rows, scores.max(axis=0).tolist(), not was_done, as_json)
                if plot:
                    kept.append((was_done + 1 + np.arange(len(batch.rows)) if times is None else times, values, scores))
                done = was_done + len(batch.rows)
            if state and time.monotonic() > saved_at + SECONDS_BETWEEN_SAVES:
                monitor.save(state)
                saved, saved_at = done, time.monotonic()
    finally:
        # The state is that of the rows that were printed. If a batch failed part-way, the last save stands.
        if state and done > saved:
            monitor.save(state)
        if plot and kept:
            from isocortex.report.anomalies import plot_anomalies

            plot_anomalies(plot, names, *(np.hstack(parts) for parts in zip(*kept, strict=True)))


def _print(names: list[str], rows: list[list[str]], scores: list[float], is_first: bool, as_json: bool) -> None:
    from isocortex.files.cells import as_text

    output: Any = sys.stdout
    if is_first:
        output.reconfigure(encoding="utf-8", errors="surrogateescape")
    if as_json:
        names = [f"{name} ({place + 1})" if names.count(name) > 1 else name for place, name in enumerate(names)]
        for row, score in zip(rows, scores, strict=True):
            print(json.dumps({**dict(zip(names, row, strict=True)), ADDED[0]: score, ADDED[1]: score >= 0.5}))
    else:
        writer = csv.writer(output, lineterminator="\n")
        writer.writerows([[*map(as_text, names), *ADDED]] * is_first)
        pairs = zip(rows, scores, strict=True)
        writer.writerows([*map(as_text, row), f"{score:.6f}", int(score >= 0.5)] for row, score in pairs)
    output.flush()


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Put off a request to stop until the batch is done. A second request does not wait."""
    requests: list[int] = []

    def put_off(number: int, _: Any) -> None:
        if requests:
            raise KeyboardInterrupt
        requests.append(number)

    handlers = {number: signal.signal(number, put_off) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if requests:
        raise KeyboardInterrupt
