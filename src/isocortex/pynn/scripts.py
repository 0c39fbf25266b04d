"""Put this engine under a script that was written for another PyNN backend, for the rest of the process."""

import functools
import sys
from collections.abc import Mapping
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from pyNN import utility
from pyNN.utility import script_tools

from isocortex.engine.simulation import Simulation
from isocortex.processes import repeat_in_children
from isocortex.pynn.control import setup
from isocortex.pynn.simulator import State, is_isolated
from isocortex.pynn.summaries import summarize
from isocortex.report.journal import Journal

REPLACED = ("isocortex", "nest", "neuron", "brian2", "brian")
# A script that names one of these means it.
LEFT_ALONE = ("mock", "arbor", "neuroml", "nineml", "spiNNaker")


class PyNNScript:
    """A simulator in the journal is a network, from when it is first built until the next `setup`."""

    def __init__(self, journal: Journal, defaults: Mapping[str, Any]) -> None:
        self._journal, self._open = journal, dict[State, int]()
        take_over(defaults)
        begin, prepared = State.__init__, State.prepared

        @functools.wraps(begin)
        def watched_begin(state: State, *arguments: Any, **options: Any) -> None:
            if not is_isolated():
                self.finish()
            begin(state, *arguments, **options)

        @functools.wraps(prepared)
        def watched_prepared(state: State) -> Simulation:
            if state.engine is None and state not in self._open and not is_isolated():
                self._open[state] = journal.begin()
            return prepared(state)

        State.__init__, State.prepared = watched_begin, watched_prepared  # type: ignore[method-assign, assignment]

    def model_runner(self, namespace: Mapping[str, Any], seconds: float) -> None:
        """A PyNN script always runs its own network."""

    def finish(self) -> None:
        while self._open:
            state, number = self._open.popitem()
            if self._journal.wants_summaries:
                self._journal.add(summarize(state, number, self._journal.wants_pictures))


class Backends:
    """Finds and loads the replaced backends, as this one."""

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        package, backend, *inner = [*name.split("."), ""]
        if package != "pyNN" or backend not in REPLACED:
            return None
        if any(inner):
            raise ModuleNotFoundError(f"{name} is internal to pyNN.{backend}, which Isocortex replaces.", name=name)
        return ModuleSpec(name, self)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        pass

    def exec_module(self, module: ModuleType) -> None:
        # An import gives whatever its loader leaves here.
        sys.modules[module.__name__] = sys.modules["isocortex.pynn"]


def take_over(defaults: Mapping[str, Any]) -> None:
    """Replace the backends, and these defaults of `setup`, here and in the processes that multiprocessing spawns."""
    sys.meta_path.insert(0, Backends())
    setup.__kwdefaults__ = {**(setup.__kwdefaults__ or {}), **defaults}
    named = script_tools.get_simulator

    @functools.wraps(named)
    def get_simulator(*arguments: Any) -> Any:
        given = sys.argv
        if set(given[1:]).isdisjoint(REPLACED + LEFT_ALONE):
            sys.argv = [given[0], REPLACED[0], *given[1:]]
        try:
            return named(*arguments)
        finally:
            sys.argv = given

    utility.get_simulator = script_tools.get_simulator = get_simulator
    repeat_in_children(take_over, dict(defaults))
