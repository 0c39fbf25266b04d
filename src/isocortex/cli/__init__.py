"""The `isocortex` command. Commands import their libraries when called, so that `--help` answers at once."""

import sys

import typer

from isocortex.cli.anomaly import anomaly
from isocortex.cli.cabot import cabot
from isocortex.cli.classify import classify
from isocortex.cli.events import app as events
from isocortex.cli.memory import memory
from isocortex.cli.read import read
from isocortex.cli.recognize import recognize
from isocortex.cli.reproduce import reproduce
from isocortex.cli.rul import rul
from isocortex.cli.run import RUN_SETTINGS, run
from isocortex.cli.schedule import schedule
from isocortex.cli.see import see
from isocortex.cli.spaun import spaun
from isocortex.cli.text import text
from isocortex.errors import IsocortexError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command(context_settings=RUN_SETTINGS)(run)
app.command()(recognize)
app.command()(see)
app.command()(spaun)
app.command()(anomaly)
app.add_typer(text, name="text")
app.command()(read)
app.command()(memory)
app.command()(classify)
app.command()(rul)
app.command()(schedule)
app.command()(cabot)
app.command()(reproduce)
app.add_typer(events, name="events")


@app.callback()
def isocortex() -> None:
    """Brain-scale cortical models on an ordinary computer."""


def main() -> None:
    try:
        app()
    except IsocortexError as error:
        sys.exit(f"isocortex: {error}")
