"""Options that several commands share."""

from typing import Annotated

import typer

Threads = Annotated[
    int | None, typer.Option(help="The most threads to use. Default: ISOCORTEX_THREADS, or one per core.")
]
