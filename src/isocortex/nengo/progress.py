"""Drive Nengo's progress bars, for terminals and notebooks alike, without its polling thread."""

import time
from typing import Any, Self

from nengo.utils.progress import Progress, to_progressbar

from isocortex.ranks import world

UPDATE_SECONDS = 0.1


class ShownProgress(Progress):
    def __init__(self, bar: Any, during: str, after: str, steps: int | None = None) -> None:
        super().__init__(during, after, steps or None)
        self._bar, self._depth = to_progressbar(not world().rank and bar), 0
        self._next_update = 0.0

    def __enter__(self) -> Self:
        """Nengo's builder enters this too; only the outermost entry and exit count."""
        self._depth += 1
        if self._depth == 1:
            super().__enter__()
            self._next_update = time.perf_counter() + UPDATE_SECONDS
        return self

    def __exit__(self, *failure: Any) -> None:
        self._depth -= 1
        if not self._depth:
            super().__exit__(*failure)
            self._bar.update(self)
            self._bar.close()

    def step(self, n: int = 1) -> None:
        self.reach(self.n_steps + n)

    def reach(self, steps: int) -> None:
        self.n_steps: int = steps
        if (now := time.perf_counter()) > self._next_update:
            self._next_update = now + UPDATE_SECONDS
            self._bar.update(self)
