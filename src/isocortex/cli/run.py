"""`isocortex run`"""

import json
import math
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from isocortex.cli.host import Host, note
from isocortex.cli.launch import become_job
from isocortex.errors import FileError, OptionError
from isocortex.ranks import world
from isocortex.report.destination import checked_destination
from isocortex.report.journal import Journal
from isocortex.report.page import write_page
from isocortex.settings import thread_count

# Options that we do not know belong to the script.
RUN_SETTINGS = {"ignore_unknown_options": True}


def run(
    script: Annotated[str, typer.Argument(metavar="SCRIPT.py", help="A Nengo or PyNN script.")],
    arguments: Annotated[
        list[str] | None,
        typer.Argument(metavar="ARGUMENTS", help="For the script. Put -- before any named like an option below."),
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Write a page of probe plots and timings.")
    ] = None,
    seconds: Annotated[
        float | None,
        typer.Option(
            "--time", metavar="SECONDS", help="How long to run a Nengo script that only defines `model`. Default: 1."
        ),
    ] = None,
    threads: Annotated[
        int | None, typer.Option(metavar="N", help="The simulators' thread limit. Default: ISOCORTEX_THREADS, or all.")
    ] = None,
    dtype: Annotated[
        str | None, typer.Option(metavar="TYPE", help="float32 or float64, unless the script chooses.")
    ] = None,
    device: Annotated[
        str | None, typer.Option(metavar="NAME", help="cpu, or cuda for an NVIDIA GPU, unless the script chooses.")
    ] = None,
    ranks: Annotated[int | None, typer.Option(metavar="N", help="Run on this many MPI ranks, through mpiexec.")] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print a JSON summary. The script's own output goes to stderr.")
    ] = False,
) -> None:
    """Run an unchanged Nengo or PyNN script on this engine.

    The script runs as it would under `python`, with Isocortex in place of nengo.Simulator, pyNN.nest,
    pyNN.neuron and pyNN.brian2.
    """
    _check_options(seconds, threads, dtype, device, ranks)
    source = _read(script)
    destination = report and checked_destination(report, Path(script))
    if ranks is not None:
        become_job(ranks)
    if threads is not None:
        os.environ["ISOCORTEX_THREADS"] = str(threads)
    results = _divert_stdout() if as_json else None
    journal = Journal(wants_summaries=bool(report or as_json), wants_pictures=bool(report))
    defaults = {name: value for name, value in (("dtype", dtype), ("device", device)) if value}
    process, host = os.getpid(), Host(script, arguments or [], journal, defaults)
    outcome = host.run(source, seconds)
    # A child that the script forked also ends here.
    if os.getpid() == process and not world().rank:
        if not (outcome.status or journal.count) and (report or defaults or threads or ranks):
            note(f"{script} made no simulator in its own process.")
        if results is not None:
            with os.fdopen(results, "w") as stdout:
                print(json.dumps(journal.as_json(outcome)), file=stdout)
        if destination:
            write_page(destination, outcome, journal)
            note(f"Wrote {report}.")
    sys.exit(outcome.status)


def _check_options(
    seconds: float | None, threads: int | None, dtype: str | None, device: str | None, ranks: int | None
) -> None:
    thread_count(threads)
    if device not in (None, "cpu", "cuda"):
        raise OptionError(f"--device must be cpu or cuda, not {device!r}.")
    if ranks is not None and (ranks < 1 or (ranks > 1 and device == "cuda")):
        raise OptionError(f"--ranks must be at least 1, and exactly 1 with --device cuda, not {ranks}.")
    if device == "cuda":
        from isocortex.engine.devices import program_class

        program_class(device)
    if dtype not in (None, "float32", "float64"):
        raise OptionError(f"--dtype must be float32 or float64, not {dtype!r}.")
    if seconds is not None and not 0 < seconds < math.inf:
        raise OptionError(f"--time must be a positive number of seconds, not {seconds:g}.")


def _read(script: str) -> bytes:
    try:
        return Path(script).read_bytes()
    except OSError as error:
        if script.startswith("-"):
            raise OptionError(f"There is no option {script}. The script's own options go after its name.") from None
        raise FileError(f"Cannot read {script}: {error.strerror}.") from error


def _divert_stdout() -> int:
    """Send all later output to stderr, a child process's too, and give a descriptor for the real stdout."""
    sys.stdout.flush()
    real = os.dup(1)
    os.dup2(2, 1)
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    return real
