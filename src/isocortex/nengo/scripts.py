"""Put this engine under a script that was written for Nengo's simulator, for the rest of the process."""

import functools
import sys
import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import nengo

from isocortex.errors import OptionError
from isocortex.nengo.simulator import Simulator
from isocortex.nengo.summaries import model_size, summarize
from isocortex.processes import repeat_in_children
from isocortex.report.journal import Journal

GUI_DT = 0.001


@dataclass
class Open:
    """The reference is weak, so that watching a simulator does not keep its memory."""

    simulator: weakref.ref[Simulator]
    number: int
    size: dict[str, int]
    earlier_steps: int = 0


class NengoScript:
    """Watches the class itself, so that subclasses and scripts that import it by name are seen too."""

    def __init__(self, journal: Journal, defaults: Mapping[str, Any]) -> None:
        self._journal, self._open = journal, dict[int, Open]()
        take_over(defaults)
        reset, close = Simulator.reset, Simulator.close

        # Every simulator resets itself once it is built. Wrapping `__init__` would misplace its warnings.
        @functools.wraps(reset)
        def watched_reset(sim: Simulator, seed: int | None = None) -> None:
            if not sim.closed:
                self._watch(sim).earlier_steps += sim.n_steps
            reset(sim, seed)

        @functools.wraps(close)
        def watched_close(sim: Simulator) -> None:
            close(sim)
            self._end(sim)

        Simulator.reset, Simulator.close = watched_reset, watched_close  # type: ignore[method-assign, assignment]

    def model_runner(self, namespace: Mapping[str, Any], seconds: float) -> Callable[[], None] | None:
        """A function that runs the script's `model` as nengo-gui would, if it has one."""
        if not isinstance(namespace.get("model"), nengo.Network):
            return None
        if seconds < GUI_DT:
            raise OptionError(f"--time must be at least one step of {GUI_DT} s, not {seconds:g}.")

        def run() -> None:
            with Simulator(namespace["model"], GUI_DT, progress_bar=sys.stdout.isatty()) as sim:
                sim.run(seconds)

        return run

    def finish(self) -> None:
        """Account for the simulators that the script left open."""
        for entry in list(self._open.values()):
            if (sim := entry.simulator()) is not None:
                self._end(sim)

    def _watch(self, sim: Simulator) -> Open:
        entry = self._open.get(id(sim))
        if entry is None or entry.simulator() is not sim:
            size = model_size(sim.model.toplevel) if self._journal.wants_summaries else {}
            entry = self._open[id(sim)] = Open(weakref.ref(sim), self._journal.begin(), size)
        return entry

    def _end(self, sim: Simulator) -> None:
        if (entry := self._open.get(id(sim))) and self._journal.wants_summaries:
            self._journal.add(summarize(sim, entry.number, entry.size, entry.earlier_steps, self._journal))
        self._open.pop(id(sim), None)


def take_over(defaults: Mapping[str, Any]) -> None:
    """Make `nengo.Simulator` ours, with these defaults, here and in the processes that multiprocessing spawns."""
    nengo.Simulator = nengo.simulator.Simulator = Simulator
    Simulator.__init__.__kwdefaults__ = {**(Simulator.__init__.__kwdefaults__ or {}), **defaults}
    repeat_in_children(take_over, dict(defaults))
