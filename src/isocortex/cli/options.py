"""Options that several commands share."""

from typing import Annotated

import typer

Threads = Annotated[
    int | None, typer.Option(help="The most threads to use. Default: ISOCORTEX_THREADS, or one per core.")
]
Decimal = Annotated[str | None, typer.Option(metavar="point|comma", help="If 1.234 leaves a doubt.")]
Dates = Annotated[str | None, typer.Option(metavar="day-first|month-first", help="If 01/02/2024 leaves a doubt.")]
