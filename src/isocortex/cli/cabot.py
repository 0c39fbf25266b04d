"""`isocortex cabot`"""

import io
import json
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from isocortex.checks import number, whole
from isocortex.cli.options import Threads
from isocortex.errors import OptionError, TaskError

if TYPE_CHECKING:
    from isocortex.models.cabot.session import Outcome, Session

LONGEST_LINE = 1000


def cabot(
    commands: Annotated[
        list[str] | None, typer.Argument(metavar="[COMMAND]...", help="Each in quotes. With none, they are typed.")
    ] = None,
    camera: Annotated[int, typer.Option(metavar="PIXELS", help="The picture's side, from 20 to 50.")] = 20,
    seed: Annotated[int, typer.Option(help="Picks the layout and the starting pose.")] = 0,
    lesion: Annotated[
        list[str] | None, typer.Option(metavar="AREA", help="Silence the map, vision or planner. May be repeated.")
    ] = None,
    category: Annotated[
        list[str] | None, typer.Option(metavar="WORD", help="A new word to teach by example. May be repeated.")
    ] = None,
    live: Annotated[
        bool | None, typer.Option(help="Show the camera, path and assemblies in the terminal. Default: when typing.")
    ] = None,
    pace: Annotated[
        float | None, typer.Option(help="Simulated seconds per second. Default: 1 when live, or else unpaced.")
    ] = None,
    replay: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Write a page to replay it all.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a line of JSON for each command.")] = False,
    threads: Threads = None,
) -> None:
    """Give commands to a spiking agent in a world of four rooms.

    \b
    move forward, move backward, turn left, turn right
    move left, move right
    turn toward the pyramid, turn toward the stalactite
    explore
    move to the room before the red|blue pyramid|stalactite

    With --category dax: this is a dax, this is not a dax, turn toward the dax.

    Moving to a room needs the map that exploring learns. When typing, `help` lists the commands and `quit` ends.
    Otherwise the exit status is 1 if any command fails.
    """
    from isocortex.models.cabot.commands import check_categories, checked_areas
    from isocortex.report.destination import checked_destination

    # Slips are reported before the libraries have loaded.
    words, areas = check_categories(category or []), checked_areas(lesion or [])
    given, page = _checked(commands or [], words), replay and checked_destination(replay)
    whole("--seed", seed, 0, 2**63)
    if not given and sys.stdin is None:
        raise OptionError("Standard input is closed, so give the commands as arguments.")
    is_typing = not given and sys.stdin.isatty()
    live = is_typing and sys.stderr.isatty() if live is None else live
    if live and not sys.stderr.isatty():
        raise OptionError("--live needs a terminal. Use --replay to watch afterwards.")
    pace = (1.0 if live else None) if pace is None else number("--pace", pace, 0.01)

    from isocortex.models.cabot.agent import Agent
    from isocortex.models.cabot.replay import write_replay
    from isocortex.models.cabot.session import Session

    if words:
        from isocortex.models.categories.pupil import Pupil
    agent = Pupil(words, camera, threads=threads) if words else Agent(camera, threads=threads)
    session, outcomes, failed = Session(agent, seed, pace), [], False
    session.agent.silence(sorted(areas))
    obey = _shown(session) if live else session.command
    try:
        for text in given or _typed(is_typing, words):
            try:
                outcome = obey(text)
            except TaskError as error:
                if not is_typing:
                    raise
                print(error, file=sys.stderr)
                continue
            failed |= not outcome.done
            outcomes += [outcome] if page else []
            line = f"{outcome.command}: {outcome.message}"
            print(json.dumps(_summary(session, outcome)) if as_json else line, flush=True)
    finally:
        if page and outcomes:
            write_replay(page, session, outcomes)
        elif page:
            print("No command was carried out, so there is no replay.", file=sys.stderr)
    if failed and not is_typing:
        raise typer.Exit(1)


def _checked(arguments: list[str], categories: tuple[str, ...]) -> list[str]:
    from isocortex.models.cabot.commands import EXPLORE, checked

    # No other command is a single word, so this is one command with no quotes.
    if arguments and len(arguments[0].split()) == 1 and EXPLORE not in arguments[0].lower():
        arguments = [" ".join(arguments)]
    return [checked(text, categories) for text in arguments]


def _typed(prompts: bool, categories: tuple[str, ...]) -> Iterator[str]:
    from isocortex.models.cabot.commands import listing

    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(encoding="utf-8-sig", errors="replace", newline=None)
    while True:
        print("cabot> " * prompts, end="", file=sys.stderr, flush=True)
        line = sys.stdin.readline(LONGEST_LINE)
        word = line.strip().lower()
        if not line or word in ("quit", "exit"):
            return
        if word in ("help", "?"):
            print(listing(categories), file=sys.stderr)
        elif word:
            yield line.strip()


def _shown(session: "Session") -> Callable[[str], "Outcome"]:
    from rich.console import Console
    from rich.live import Live

    from isocortex.models.cabot.live import LiveView

    console = Console(stderr=True)
    view = LiveView(session, console.width)

    def obey(text: str) -> "Outcome":
        with Live(console=console, auto_refresh=False) as screen:
            return session.command(text, lambda frame: screen.update(view.draw(frame), refresh=True))

    return obey


def _summary(session: "Session", outcome: "Outcome") -> dict[str, Any]:
    layout, (x, y, _) = session.world.layout, outcome.pose
    room = layout.room_at(x, y)
    return {
        **{name: getattr(outcome, name) for name in ("command", "done", "ending", "message", "actions")},
        "pose": outcome.pose._asdict(),
        "room": None if room is None else layout.shapes[room].name,
        "map": outcome.learned,
        "simulated_s": round(len(outcome.frames) * session.agent.period, 6),
    }
