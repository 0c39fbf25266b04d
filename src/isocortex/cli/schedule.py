"""`isocortex schedule`"""

import json
import sys
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated

import typer

from isocortex.cli.options import Dates, Decimal, Threads
from isocortex.errors import OptionError
from isocortex.settings import thread_count


def _column(meaning: str) -> typer.models.OptionInfo:
    return typer.Option(metavar="COLUMN", help=f"The column of {meaning}.")


def schedule(
    file: Annotated[Path, typer.Argument(metavar="TRACE", help="A CSV file with a row for each job.")],
    nodes: Annotated[int | None, typer.Option(help="Default: up to the highest home in the trace.")] = None,
    cores: Annotated[int | None, typer.Option(help="Cores on each node. Default: 4.")] = None,
    remote: Annotated[
        float | None, typer.Option(help="How many times slower memory is one link away. Default: 2.")
    ] = None,
    arrival: Annotated[str | None, _column("arrival times")] = None,
    work: Annotated[str | None, _column("run times at home, in the same unit")] = None,
    home: Annotated[str | None, _column("the nodes that hold the data")] = None,
    memory: Annotated[str | None, _column("the share of time spent on memory, or '' for all of it")] = None,
    train: Annotated[
        list[Path] | None, typer.Option(metavar="TRACE", help="Teach on this trace too. May be repeated.")
    ] = None,
    model: Annotated[Path | None, typer.Option(metavar="FILE", help="Use a saved classifier and its machine.")] = None,
    save: Annotated[Path | None, typer.Option(metavar="FILE", help="Save the classifier as .npz.")] = None,
    placements: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write each job's node and latency under the classifier as .csv."),
    ] = None,
    decimal: Decimal = None,
    dates: Dates = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON list.")] = False,
    threads: Threads = None,
) -> None:
    """Place a trace's jobs on a NUMA machine, and compare a taught classifier with other schedulers.

    TRACE has the columns arrival, work and home, and optionally memory. Prints CSV: each scheduler's worst,
    99th-percentile and mean latency, and the share of jobs that it ran away from their data.
    """
    from isocortex.files.frames import Frame
    from isocortex.models import numa
    from isocortex.report.destination import checked_destination

    threads, sizes = thread_count(threads), {"nodes": nodes, "cores": cores, "remote": remote}
    given: dict = {name: value for name, value in sizes.items() if value is not None}
    for source in filter(None, (file, model, *(train or ()))):
        save = save and checked_destination(save, source, (".npz",))
        placements = placements and checked_destination(placements, source, (".csv",))
    if model and train:
        raise OptionError(f"--train is for teaching, but {model} is taught already.")
    chosen = {"arrival": arrival, "work": work, "home": home, "memory": memory}
    traces = [numa.Trace.read(Frame(path, decimal, dates), **chosen) for path in (file, *(train or ()))]
    saved = model and numa.Classifier.load(model)
    given = (asdict(saved.machine) if saved else {}) | given
    lowest, highest = int(min(each.homes.min() for each in traces)), int(max(each.homes.max() for each in traces))
    # Homes from 1 to the number of nodes, or else to an even number, were counted from 1.
    first_node = int(lowest == 1 and highest == given.get("nodes", highest + highest % 2))
    trace, *lessons = (replace(each, homes=each.homes - first_node) for each in traces)
    machine = numa.Machine(**{"nodes": highest + 1 - first_node} | given)
    machine.require_room(trace)
    classifier = saved or numa.Classifier.taught(machine, lessons, threads=threads)
    schedules = numa.compared(machine, trace, classifier, threads)
    if save:
        classifier.save(save)
    if placements:
        schedules["classifier"].save(placements, first_node)
    load = machine.load(trace)
    print(
        f"{len(trace):,} jobs on {machine.nodes} nodes{' (numbered from 1)' * first_node} of {machine.cores} cores"
        + (f", which they would keep {load:.0%} busy at home." if load < float("inf") else "."),
        file=sys.stderr,
    )
    rows = [{"scheduler": name, **each.summary(trace)} for name, each in schedules.items()]
    if as_json:
        print(json.dumps(rows))
    else:
        print(*rows[0], sep=",")
        for name, *figures in map(dict.values, rows):
            print(name, *(f"{figure:.6g}" for figure in figures), sep=",")
