"""`isocortex events`"""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from isocortex.cli.options import Threads
from isocortex.errors import OptionError
from isocortex.settings import thread_count

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Work with event-camera recordings.")

File = Annotated[Path, typer.Argument(help="AEDAT 2 or 4, RAW, DAT, ES, N-MNIST, CSV or other text, NumPy or MATLAB.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Sensor = Annotated[str | None, typer.Option(metavar="WxH", help="The sensor's size, if the file does not give it.")]
TimeUnit = Annotated[str | None, typer.Option(metavar="s|ms|us|ns", help="The unit of time in a text file.")]
Late = Annotated[int, typer.Option(help="Accept events that are up to so many microseconds out of order.")]
Output = Annotated[Path | None, typer.Option(help="The .npy file to write. Default: named after the input, here.")]
Animation = Annotated[Path | None, typer.Option(help="The .gif file to write. Default: named like the output.")]
Still = Annotated[bool, typer.Option("--no-animation", help="Write no animation.")]
Host = Annotated[str, typer.Option(help="An IP address or a name.")]
Port = Annotated[int, typer.Option(help="A UDP port.")]
Keys = Annotated[str, typer.Option(metavar="atis|atis-region|WxH", help="How pixels map to keys.")]


def _size(text: str | None) -> Any:
    if text is None:
        return None
    width, _, height = text.lower().partition("x")
    if not (width.strip().isdecimal() and height.strip().isdecimal()):
        raise OptionError(f"A size is written like 640x480, not {text!r}.")
    return int(width), int(height)


def _recording(file: Path, size: str | None, time_unit: str | None, late: int) -> Any:
    from isocortex.events import Recording

    return Recording(file, _size(size), time_unit=time_unit, tolerance=late)


def _key_map(name: str) -> Any:
    from isocortex.events import ATIS, ATIS_REGION, KeyMap

    return {"atis": ATIS, "atis-region": ATIS_REGION}.get(name.lower()) or KeyMap(_size(name))


def _report(found: dict[str, Any], as_json: bool) -> None:
    lines = (f"{name.replace('_', ' ')}: {value}" for name, value in found.items() if value is not None)
    print(json.dumps(found) if as_json else "\n".join(lines))


@app.command()
def info(file: File, as_json: AsJson = False, size: Sensor = None, time_unit: TimeUnit = None, late: Late = 0) -> None:
    """Check a recording, and describe it."""
    from isocortex.cli.event_jobs import describe

    _report(describe(_recording(file, size, time_unit, late)), as_json)


@app.command()
def flow(
    file: File,
    output: Output = None,
    animation: Animation = None,
    still: Still = False,
    pool: Annotated[int, typer.Option(help="The side of the square of pixels that feeds a cell, 1 to 4.")] = 2,
    window: Annotated[int, typer.Option(help="The longest travel from cell to cell, in microseconds.")] = 200_000,
    as_json: AsJson = False,
    size: Sensor = None,
    time_unit: TimeUnit = None,
    late: Late = 0,
) -> None:
    """Measure optical flow. The animation shows direction as hue."""
    from isocortex.cli.event_jobs import Outputs, measure_flow

    outputs = Outputs([file], "flow", output, animation, still)
    _report(measure_flow(_recording(file, size, time_unit, late), outputs, pool, window), as_json)


@app.command()
def stereo(
    file: Annotated[Path, typer.Argument(help="A recording of two cameras, or of the first (left) one.")],
    second: Annotated[Path | None, typer.Argument(help="The second (right) camera's, on the same clock.")] = None,
    output: Output = None,
    animation: Animation = None,
    still: Still = False,
    disparities: Annotated[tuple[int, int], typer.Option(metavar="LEAST MOST", help="Those to try.")] = (-63, 63),
    window: Annotated[int, typer.Option(help="Events coincide within so many microseconds.")] = 2000,
    threshold: Annotated[float, typer.Option(help="The support that a match needs. About 1 removes noise.")] = 0.0,
    as_json: AsJson = False,
    size: Sensor = None,
    time_unit: TimeUnit = None,
    late: Late = 0,
    threads: Threads = None,
) -> None:
    """Measure disparity, the second camera's x minus the first's. The animation shows near things darker."""
    from isocortex.cli.event_jobs import Outputs, measure_disparity

    files = [file, second] if second else [file]
    outputs = Outputs(files, "stereo", output, animation, still)
    options = {"disparities": disparities, "window": window, "threshold": threshold, "threads": threads}
    _report(measure_disparity([_recording(each, size, time_unit, late) for each in files], outputs, options), as_json)


@app.command()
def classify(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Recordings of one thing each.")],
    model: Annotated[
        str | None,
        typer.Option(metavar="cards|digits|FILE", help="Default: digits for N-MNIST files, cards for AEDAT 2."),
    ] = None,
    output: Output = None,
    animation: Animation = None,
    still: Still = False,
    as_json: AsJson = False,
    time_unit: TimeUnit = None,
    late: Late = 0,
    threads: Threads = None,
) -> None:
    """Name card suits or digits with the event-driven ConvNet. The animation is of the first file."""
    from isocortex.cli.event_jobs import Outputs, name_things

    outputs = Outputs([*files, *([Path(model)] if model else [])], "classify", output, animation, still)
    found = name_things(
        [_recording(file, None, time_unit, late) for file in files], model, outputs, thread_count(threads)
    )
    for each in () if as_json else found:
        print(
            f"{each['file']}: " + (f"{each['label']} after {each['latency_us']} µs" if each["label"] else "undecided")
        )
    if as_json:
        print(json.dumps(found))
    print(f"Wrote {' and '.join(filter(None, outputs.names().values()))}.", file=sys.stderr)


@app.command()
def convert(
    file: Annotated[Path, typer.Argument(help="A recording, or with --video a video.")],
    output: Annotated[Path, typer.Argument(help="Ends in .aedat4, .raw, .dat, .es, .csv, .aedat, .bin or .npy.")],
    video: Annotated[bool, typer.Option("--video", help="Make events from a video.")] = False,
    contrast: Annotated[
        float | None, typer.Option(help="For video: the change of log brightness for one event. Default: 0.2.")
    ] = None,
    evt: Annotated[int | None, typer.Option(metavar="2|3", help="The encoding of a .raw file. Default: 3.")] = None,
    as_json: AsJson = False,
    size: Sensor = None,
    time_unit: TimeUnit = None,
    late: Late = 0,
) -> None:
    """Write a recording in another format, or make one from a video."""
    from isocortex.events import Video, write

    if video and (size or time_unit or late):
        raise OptionError("--size, --time-unit and --late do not apply to video.")
    if (contrast is not None and not video) or (evt is not None and output.suffix.lower() != ".raw"):
        raise OptionError("--contrast applies only with --video, and --evt only to a .raw file.")
    source = Video(file, 0.2 if contrast is None else contrast) if video else _recording(file, size, time_unit, late)
    _report({"events": write(output, source, evt=3 if evt is None else evt), "output": str(output)}, as_json)


@app.command()
def send(
    file: File,
    host: Host = "127.0.0.1",
    port: Port = 17895,
    keys: Keys = "atis",
    speed: Annotated[float, typer.Option(help="How many times faster than it was recorded.")] = 1.0,
    as_json: AsJson = False,
    time_unit: TimeUnit = None,
    late: Late = 0,
) -> None:
    """Play a recording as EIEIO packets over UDP."""
    from isocortex.events import Sender

    recording = _recording(file, None, time_unit, late)
    with Sender(host, port, _key_map(keys), speed) as sender:
        sender.send(recording)
    _report({"events": sender.events, "packets": sender.packets, "outside": sender.outside}, as_json)


@app.command()
def receive(
    output: Annotated[Path, typer.Argument(help="A new file: .aedat4, .raw, .es, .csv or .npy.")],
    host: Host = "127.0.0.1",
    port: Port = 17895,
    keys: Keys = "atis",
    timeout: Annotated[float | None, typer.Option(help="End after so many seconds with no packet.")] = None,
    tick: Annotated[int, typer.Option(help="Microseconds in one unit of the timestamps.")] = 1,
    as_json: AsJson = False,
) -> None:
    """Record EIEIO packets until a stop command or Ctrl-C, and count those lost or malformed."""
    from isocortex.cli.event_jobs import record

    _report(record(output, host, port, _key_map(keys), timeout, tick), as_json)
