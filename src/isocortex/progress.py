"""A progress bar on stderr, or in a notebook, for jobs that turn out to be long."""

import sys
import time
from typing import Any, Self

from isocortex.ranks import world

QUIET_SECONDS = 1.0
UPDATE_SECONDS = 0.1


class Bar:
    """With `wanted` None, it shows only where someone is watching."""

    def __init__(self, description: str, total: int | None, wanted: bool | None = None) -> None:
        self._description, self._total, self._wanted = description, total, False if world().rank else wanted
        self._next_update = time.perf_counter() + QUIET_SECONDS
        self._shown: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._shown is not None:
            self._shown.stop()

    def reach(self, done: int) -> None:
        if self._wanted is False or time.perf_counter() < self._next_update:
            return
        self._next_update = time.perf_counter() + UPDATE_SECONDS
        if self._shown is None:
            if not (self._wanted or sys.stderr.isatty() or "ipykernel" in sys.modules):
                self._wanted = False
                return
            from rich.console import Console
            from rich.progress import Progress

            console = Console(stderr=True, force_terminal=self._wanted)
            self._shown = Progress(console=console, auto_refresh=False, transient=True, redirect_stdout=False)
            self._shown.add_task(self._description, total=self._total)
            self._shown.start()
        self._shown.update(self._shown.task_ids[0], completed=done, refresh=True)
