"""`isocortex see`"""

import itertools
import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from isocortex.cli.options import Threads
from isocortex.errors import OptionError


def see(
    stimulus: Annotated[Path, typer.Argument(metavar="IMAGE|VIDEO", help="With --right, the left eye's view.")],
    model: Annotated[str, typer.Option(metavar="v1|retina|grouping|beliefs", help="Which model looks.")] = "v1",
    right: Annotated[Path | None, typer.Option(metavar="FILE", help="v1: the right eye's view.")] = None,
    size: Annotated[
        int | None, typer.Option(help="The longest side, in pixels, to scale to. Default: the model's own.")
    ] = None,
    duration: Annotated[
        float | None, typer.Option(metavar="MS", help="How long the image, or each frame, is shown.")
    ] = None,
    frames: Annotated[int | None, typer.Option(min=1, help="Stop after this many frames.")] = None,
    select: Annotated[
        list[str] | None,
        typer.Option(metavar="X,Y", help="grouping: select the group here, in shares of the width and height."),
    ] = None,
    weights: Annotated[Path | None, typer.Option(metavar="FILE", help="beliefs: a hierarchy that you saved.")] = None,
    output: Annotated[Path, typer.Option(help="The folder for the arrays and the figure.")] = Path("isocortex-results"),
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON object for each frame.")] = False,
    threads: Threads = None,
) -> None:
    """Show an image or a video to a model of the visual pathway, and save the arrays and a figure of every stage.

    Prints a line for each frame. A video's arrays have the frames as their first axis, and its figure shows the last.
    """
    import numpy as np

    from isocortex.files.stacks import stacking
    from isocortex.models.seeing import Viewing
    from isocortex.progress import Bar
    from isocortex.ranks import world
    from isocortex.report.stage_figure import draw_stages

    model = model.strip().lower()
    points = [_point(text) for text in select] if select else None
    options = {"size": size, "select": points, "weights": weights, "threads": threads}
    viewing = Viewing(stimulus, model, right, duration, **{name: v for name, v in options.items() if v is not None})
    sights = itertools.islice(viewing, frames)
    if world().rank:
        # The other ranks only do their share of the work.
        for _ in sights:
            pass
        return
    arrays, figure = _destinations(output, f"{stimulus.name}.{model}", [stimulus, right, weights])
    with stacking(arrays) as add, Bar("Seeing", None) as bar:
        for count, (stages, summary) in enumerate(sights, 1):
            values = {name: stage.values[None] if viewing.is_video else stage.values for name, stage in stages.items()}
            add(values | {"time_ms": np.array([summary["time_ms"]])})
            print(json.dumps(summary) if as_json else _described(summary), flush=True)
            bar.reach(count)
    draw_stages(figure, f"{stimulus.name}: {model} at {summary['time_ms']:g} ms", list(stages.values()))
    print(f"Wrote {arrays} and {figure}.", file=sys.stderr)


def _point(text: str) -> tuple[float, float]:
    try:
        x, y = map(float, text.split(","))
    except ValueError:
        raise OptionError(f"--select takes two numbers, such as 0.5,0.25, not {text!r}.") from None
    return x, y


def _destinations(folder: Path, name: str, sources: list[Path | None]) -> list[Path]:
    from isocortex.report.destination import checked_destination, made_folder

    paths = [made_folder(folder) / f"{name}{suffix}" for suffix in (".npz", ".png")]
    for path, source in itertools.product(paths, sources):
        checked_destination(path, source, ())
    return paths


def _described(value: Any, nested: bool = False) -> str:
    if isinstance(value, dict):
        text = ", ".join(f"{name}: {_described(each, True)}" for name, each in value.items())
    elif isinstance(value, list | tuple):
        text = ", ".join(_described(each, True) for each in value)
    else:
        return f"{value:.6g}" if isinstance(value, float) else str(value)
    return f"({text})" if nested else text
