"""Many trials of one program, each from the initial state, spread over cores."""

import contextlib
import functools
import operator
import queue
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from isocortex.engine.devices import program_class
from isocortex.engine.plan import Call, Plan, Record, Variable
from isocortex.engine.programs.program import Program
from isocortex.engine.simulation import Simulation
from isocortex.engine.sources import Given, Missing, with_feeds
from isocortex.errors import OptionError, StateError
from isocortex.memory import require_memory

# Python code needs a process per core. Starting them pays once about this much work remains.
WORTH_PROCESSES_SECONDS = 4.0


class Trial(NamedTuple):
    """`starts` replace those of the operations with these numbers, and `values` variables' initial values."""

    seed: int
    starts: dict[int, Callable]
    values: tuple[tuple[Variable, np.ndarray], ...] = ()


class CancelledError(Exception):
    pass


class Sweeper:
    """Keeps the program for the last set of inputs, so that a sweep made in batches compiles once."""

    def __init__(self, simulation: Simulation) -> None:
        self._simulation = simulation
        self._last: tuple[tuple, Plan, Program] | None = None

    def trials(
        self, steps: int, seeds: Iterable[int] | None, inputs: Mapping[Variable, tuple[str, Iterable]]
    ) -> tuple[int, Iterator[dict[Record, np.ndarray]]]:
        """The number of trials, and their results. Trial i has seed i and value i of each named input."""
        simulation = self._simulation
        try:
            columns = {variable: list(values) for variable, (_, values) in inputs.items()}
            seeds = None if seeds is None else [operator.index(seed) for seed in seeds]
        except TypeError as error:
            raise OptionError(
                f"Seeds are a list of whole numbers, and each input a list of values: {error}."
            ) from error
        counts = {len(values) for values in (*columns.values(), *([] if seeds is None else [seeds]))}
        if len(counts) != 1:
            raise OptionError("A sweep needs seeds, inputs or both, with one entry of each for every trial.")
        (count,) = counts
        plan, program = self._compiled({variable: name for variable, (name, _) in inputs.items()})
        # The feeds are the first operations of the plan, in the order of the inputs.
        trials = [Trial(simulation.seed if seeds is None else seeds[index], {}) for index in range(count)]
        for number, (variable, values) in enumerate(columns.items()):
            for trial, value in zip(trials, values, strict=True):
                trial.starts[number] = Given(value, variable.size, plan.dt, inputs[variable][0]).tabulated(steps)
        records = [op for op in plan.ops if isinstance(op, Record)]
        results = run_trials(plan, program, steps, trials, simulation.threads)
        return count, (dict(zip(records, arrays, strict=True)) for arrays in results)

    def _compiled(self, names: dict[Variable, str]) -> tuple[Plan, Program]:
        plan, program = self._simulation.plan, self._simulation.machine.program
        if not names:
            return plan, program
        if self._last is None or self._last[0] != (program, *names):
            fed, _ = with_feeds(plan, [(variable, Missing(name), name) for variable, name in names.items()])
            self._last = (program, *names), fed, program.successor(fed)
        return self._last[1:]


def run_trials(plan: Plan, program: Program, steps: int, trials: Sequence[Trial], threads: int) -> Iterator[list]:
    """For each trial in order, its recorded arrays in the order of the plan."""
    sample_count = sum(op.source.size * steps / max(op.period, 1) for op in plan.ops if isinstance(op, Record))
    require_memory(8 * sample_count * len(trials), "Recording all of these trials", "Sweep over fewer at a time.")
    if program.has_python:
        return _with_python_code(plan, program, steps, trials, threads)
    if not program.is_reentrant:
        simulation = Simulation(plan, program, threads)
        return (_run(simulation, steps, trial) for trial in trials)
    return _in_threads(plan, program, steps, trials, threads)


def _run(simulation: Simulation, steps: int, trial: Trial, report: Callable[[int], None] = lambda done: None) -> list:
    simulation.reset(trial.seed, {simulation.plan.ops[number]: start for number, start in trial.starts.items()})
    for variable, values in trial.values:
        simulation.machine.view(variable)[...] = values
    simulation.run(steps, report)
    # Short trials are copied so as not to hold on to the room that was kept for more steps.
    arrays = [recording.array() for recording in simulation.recordings.values()]
    return [array.copy() if array.base is not None and len(array.base) > 2 * len(array) else array for array in arrays]


def _in_threads(plan: Plan, program: Program, steps: int, trials: Sequence[Trial], threads: int) -> Iterator[list]:
    workers = max(1, min(threads, len(trials)))
    require_memory(workers * program.image.nbytes, "Running a trial on each core", "Use fewer threads.")
    idle: queue.SimpleQueue[Simulation] = queue.SimpleQueue()
    for _ in range(workers):
        idle.put(Simulation(plan, program, threads // workers))
    cancelled = threading.Event()

    def check(done: int) -> None:
        if cancelled.is_set():
            raise CancelledError

    def run(trial: Trial) -> list:
        simulation = idle.get()
        try:
            return _run(simulation, steps, trial, check)
        finally:
            idle.put(simulation)

    pool = ThreadPoolExecutor(workers, "isocortex")
    try:
        yield from pool.map(run, trials)
    finally:
        cancelled.set()
        pool.shutdown(cancel_futures=True)


def _with_python_code(
    plan: Plan, program: Program, steps: int, trials: Sequence[Trial], threads: int
) -> Iterator[list]:
    """Each trial has its own copy of the code, so that no state passes from one to the next."""
    import cloudpickle
    import joblib

    try:
        code = cloudpickle.dumps({number: op.start for number, op in enumerate(plan.ops) if isinstance(op, Call)})
    except Exception as error:
        raise StateError(f"A sweep needs a copy of the model's Python code for each trial, but: {error}") from error
    simulation, began = Simulation(plan, program, threads), time.perf_counter()
    for done, trial in enumerate(trials, 1):
        yield _run(simulation, steps, _with_fresh(code, trial))
        left = len(trials) - done
        seconds_left = (time.perf_counter() - began) / done * left
        if program.is_reentrant and threads > 1 and left > 1 and seconds_left > WORTH_PROCESSES_SECONDS:
            break
    else:
        return
    # A few batches per process keep the cost of sending and compiling the plan small, and progress visible.
    packed = cloudpickle.dumps((plan, program.dtype))
    batches = [batch.tolist() for batch in np.array_split(np.arange(done, len(trials)), min(left, 4 * threads))]
    jobs = (joblib.delayed(_run_elsewhere)(packed, code, steps, [trials[at] for at in batch]) for batch in batches)
    with contextlib.closing(joblib.Parallel(min(threads, left), return_as="generator")(jobs)) as results:
        for batch in results:
            yield from batch


def _with_fresh(code: bytes, trial: Trial) -> Trial:
    import cloudpickle

    return Trial(trial.seed, cloudpickle.loads(code) | trial.starts)


@functools.lru_cache(1)
def _unpacked(packed: bytes) -> Simulation:
    import cloudpickle

    plan, dtype = cloudpickle.loads(packed)
    return Simulation(plan, program_class("cpu")(plan, dtype), 1)


def _run_elsewhere(packed: bytes, code: bytes, steps: int, trials: list[Trial]) -> list[list]:
    return [_run(_unpacked(packed), steps, _with_fresh(code, trial)) for trial in trials]
