"""`isocortex reproduce`"""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from isocortex.cli.options import Threads
from isocortex.settings import thread_count


def reproduce(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="NAME", help="Experiments, or families such as spaun. Default: all.")
    ] = None,
    output: Annotated[Path, typer.Option(help="The folder for plots and saved trials.")] = Path("isocortex-results"),
    size: Annotated[str, typer.Option(metavar="small|full", help="Spaun's size. Targets are set for full.")] = "full",
    trials: Annotated[
        int | None, typer.Option(min=1, max=10**6, help="Trials per experiment. Default: its own number.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=10**6, help="Picks other models and other instances.")] = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON list of the findings.")] = False,
    only_list: Annotated[bool, typer.Option("--list", help="Name the experiments, and run none.")] = False,
    threads: Threads = None,
) -> None:
    """Run published experiments again, and print each published figure beside ours.

    Each trial is saved as it ends. The same command goes on from there after an interruption, and adds only the
    missing trials if more are asked for.
    """
    threads = thread_count(threads)

    from isocortex.reproduce.catalogue import experiments
    from isocortex.reproduce.plots import save_plot
    from isocortex.reproduce.study import Study

    chosen, study, summaries = experiments(names or []), Study(output, size, seed, trials, threads), []
    for name, experiment in chosen.items():
        if only_list:
            summaries.append({"name": name, "description": experiment.__doc__})
            text = f"{name:22}{experiment.__doc__}"
        else:
            finding, plot = experiment(study), study.made() / f"{name}.png"
            save_plot(plot, name, finding)
            summaries.append({"name": name, **finding.summary(), "plot": str(plot)})
            text = _described(summaries[-1])
        if not as_json:
            print(text, flush=True)
    if as_json:
        print(json.dumps(summaries))
    elif not only_list:
        print(f"Plots are in {output}.", file=sys.stderr)


def _described(found: dict[str, Any]) -> str:
    interval = "95% interval {:.3g} to {:.3g}, ".format(*found["interval"]) if found["interval"] else ""
    published = "none known" if found["published"] is None else f"{found['published']:g}"
    lines = [
        f"{found['name']}: {found['measure']}",
        f"ours {found['measured']:.4g} ({interval}{found['trials']:,} trials); published {published}; "
        f"target {found['target']:g}, {'met' if found['met'] else 'MISSED'}",
        found["note"],
    ]
    return "\n  ".join(filter(None, lines))
