"""The network that a script is building, and the engine that runs it. Each `setup` begins a new one."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np
from pyNN import common

from isocortex.engine.devices import program_class
from isocortex.engine.plan import Plan, Variable
from isocortex.engine.simulation import Simulation
from isocortex.engine.spike_logs import milliseconds
from isocortex.errors import OptionError
from isocortex.progress import Bar
from isocortex.pynn.sharing import require_same_cells, share_seeds
from isocortex.ranks import world
from isocortex.settings import thread_count

name = "Isocortex"

# By default float32 is used only where it saves time, and where a step changes a potential by many times its rounding.
FEWEST_CELLS_IN_FLOAT32 = 1000
SHORTEST_STEP_IN_FLOAT32 = 0.05
# Times within this share of a step of the grid are on it.
GRID_TOLERANCE = 1e-6
DEFAULT_SEED = 42


class ID(int, common.IDMixin):
    def __reduce__(self) -> tuple:
        return int, (int(self),)


class Recorders(dict):
    """PyNN's set of them, in an order that every rank shares."""

    def add(self, recorder: Any) -> None:
        self[recorder] = None

    def discard(self, recorder: Any) -> None:
        self.pop(recorder, None)


class State(common.control.BaseState):
    """Members join a plan with `add_to(plan)`. A change that a running program cannot take makes it `stale`."""

    def __init__(
        self,
        dt: float = common.control.DEFAULT_TIMESTEP,
        delay_range: tuple[float | None, float | None] = (None, None),
        seed: int = DEFAULT_SEED,
        threads: int | None = None,
        dtype: np.dtype | None = None,
        record_to: Path | None = None,
        progress_bar: bool | None = None,
        off_grid: bool = False,
        membranes: dict[str, str] | None = None,
        device: str = "cpu",
    ) -> None:
        super().__init__()
        self.recorders = Recorders()
        self.dt, self.delay_range, self.rng_seed, self.threads, self.dtype = dt, delay_range, seed, threads, dtype
        self.record_to, self.progress_bar, self.off_grid = record_to, progress_bar, off_grid
        self.mpi_rank, self.num_processes, self._program_class = world().rank, world().size, program_class(device)
        # How many spike sources, and how many neurons, each rank has.
        self.loads = np.zeros((2, world().size), np.int64)
        # The membranes to use in place of those that cell types name.
        self.membranes = membranes or {}
        # What PyNN's classes know as `_simulator`. Objects keep theirs, so their data outlives the next `setup`.
        self.session = SimpleNamespace(state=self, name=name)
        self.populations: list[Any] = []
        self.projections: list[Any] = []
        self.electrodes: Any = None
        self.files: dict[Any, Path] = {}
        # Groups, and checked parameters that they are yet to apply.
        self.put_off: dict[Any, Any] = {}
        self.engine: Simulation | None = None
        self.stale, self.id_counter, self.segment_counter = True, 0, 0
        self.build_seconds = self.run_seconds = self.simulated_seconds = 0.0

    @property
    def steps(self) -> int:
        return 0 if self.engine is None else self.engine.steps

    @property
    def t(self) -> float:
        return self.time_of(self.steps)

    def time_of(self, steps: Any) -> Any:
        return milliseconds(steps, self.dt * 1e-3)

    def steps_up_to(self, times: Any) -> Any:
        """The first step that ends at or after each time."""
        return np.ceil(np.divide(times, self.dt) - GRID_TOLERANCE)

    @property
    def min_delay(self) -> float:
        return self._delay(self.delay_range[0], min)

    @property
    def max_delay(self) -> float:
        return self._delay(self.delay_range[1], max)

    def _delay(self, given: float | None, extreme: Callable) -> float:
        steps = [step for projection in self.projections for step in projection.delay_steps()]
        return self.time_of(extreme(steps, default=1)) if given is None else given

    def seed_of(self, base: int, segment: int) -> int:
        """Random inputs differ from one segment to the next, as repeated trials need."""
        return int(np.random.SeedSequence([base, segment]).generate_state(1)[0])

    def current(self, variable: Variable) -> np.ndarray:
        """The variable's present values: the engine's own memory once it runs."""
        if self.engine is not None and self.engine.machine.program.holds(variable):
            return self.engine.machine.view(variable)
        assert variable.initial is not None
        return variable.initial

    def write(self, variable: Variable, values: Any, where: Any = slice(None)) -> None:
        """Change values now, and as they will be after a reset."""
        assert variable.initial is not None
        variable.initial[where] = values
        if self.engine is not None and (program := self.engine.machine.program).holds(variable):
            self.engine.machine.view(variable)[where] = program.view(program.image, variable)[where] = values

    def prepared(self) -> Simulation:
        """The engine, with every change taken up."""
        while self.put_off:
            group, parameters = self.put_off.popitem()
            group.apply(parameters)
        if not any(world().gather("preparing to run", self.stale)) and self.engine is not None:
            return self.engine
        require_same_cells(self)
        start, threads = time.perf_counter(), thread_count(self.threads)
        if self.dtype is None:
            large = sum(population.size for population in self.populations) >= FEWEST_CELLS_IN_FLOAT32
            self.dtype = np.dtype(np.float32 if large and self.dt >= SHORTEST_STEP_IN_FLOAT32 else np.float64)
        plan = Plan(self.dt * 1e-3)
        for member in (*self.populations, *self.projections, *([self.electrodes] if self.electrodes else ())):
            member.add_to(plan)
        if self.engine is None:
            engine = Simulation(plan, self._program_class(plan, self.dtype, threads), threads, self.files)
            engine.reset(self.seed_of(self.rng_seed, self.segment_counter))
            self.engine = engine
        else:
            self.engine.recompile(plan)
        self.stale, self.build_seconds = False, self.build_seconds + time.perf_counter() - start
        return self.engine

    def run_until(self, time_point: float) -> None:
        if not math.isfinite(time_point):
            raise OptionError(f"A run must end at a finite time, not {time_point}.")
        engine = self.prepared()
        first, start = engine.steps, time.perf_counter()
        steps = max(int(self.steps_up_to(time_point)) - first, 0)
        self.running = True
        try:
            with Bar("Simulating", steps, self.progress_bar) as bar:
                engine.run(steps, bar.reach)
        finally:
            self.run_seconds += time.perf_counter() - start
            self.simulated_seconds += (engine.steps - first) * engine.plan.dt

    def reset(self) -> None:
        self.running, self.segment_counter = False, self.segment_counter + 1
        self.restart(self.seed_of(self.rng_seed, self.segment_counter))

    def restart(self, seed: int) -> None:
        if self.engine is not None:
            self.engine.reset(seed)
        for member in (*self.populations, *self.projections, *([self.electrodes] if self.electrodes else ())):
            member.restart()


@contextmanager
def isolated() -> Iterator[None]:
    """A `setup` within this leaves the script's own network as it is, and other threads go on seeing that one."""
    token, labels = _aside.set([]), (common.Population._nPop, common.Projection._nProj)
    try:
        _aside.set([State()])
        yield
    finally:
        _aside.reset(token)
        common.Population._nPop, common.Projection._nProj = labels


def is_isolated() -> bool:
    return _aside.get() is not None


class _Module(ModuleType):
    @property
    def state(self) -> State:
        return (_aside.get() or _open)[0]

    @state.setter
    def state(self, new: State) -> None:
        (_aside.get() or _open)[0] = new


share_seeds()
state: State
_open = [State()]
_aside: ContextVar[list[State] | None] = ContextVar("isolated network", default=None)
sys.modules[__name__].__class__ = _Module
