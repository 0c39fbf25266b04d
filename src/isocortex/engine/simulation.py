"""A running plan: its clock, inputs, recordings and state. Every front end drives one of these."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from isocortex.engine.cluster.recordings import PartialRecordings
from isocortex.engine.cluster.state import Division, join_spikes
from isocortex.engine.kernels.control import CLOCK, FAULT, LAST_SHARED, LAST_STEP, PAUSE, STOP
from isocortex.engine.machine import Machine
from isocortex.engine.plan import Call, Feed, Op, Plan, Record, Saved, Variable
from isocortex.engine.programs.program import Program
from isocortex.engine.recording import Recording
from isocortex.engine.spike_logs import SpikeLog
from isocortex.engine.spiking import Emitter, Plastic, Scheduled
from isocortex.errors import DivergedError, OptionError, StateError
from isocortex.ranks import world

# How far ahead to prepare when steps are taken one at a time.
LOOKAHEAD_STEPS = 256
LOOKAHEAD_VALUES = 1 << 20


class State(NamedTuple):
    """Everything that the next steps depend on, by name, with nothing of how a machine lays it out."""

    steps: int
    seed: int
    variables: dict[str, np.ndarray]
    helpers: dict[str, Saved]


def precision(dtype: Any) -> np.dtype:
    with contextlib.suppress(TypeError):
        if dtype is not None and np.dtype(dtype) in (np.float32, np.float64):
            return np.dtype(dtype)
    raise OptionError(f"dtype must be float32 or float64, not {dtype!r}.")


class Simulation:
    """Call `reset` before the first step. `helpers` are the plan's sources and routines, once started.

    `files` names the operations whose recordings stream to disk. In an MPI job, every rank makes the same calls.
    """

    def __init__(self, plan: Plan, program: Program, threads: int, files: Mapping[Any, Path] | None = None) -> None:
        self.plan, self.threads, self.seed = plan, threads, 0
        self.machine = program.machine(threads)
        self.helpers: dict[Any, Any] = {}
        self.recordings: dict[Any, Recording] = {}
        self._files = {} if files is None else files
        self._logs: dict[Emitter, SpikeLog] = {}
        self._ready_until = self._room_until = 0
        self._fed_until: dict[Op, int] = {}
        self._calls_python, self._is_alone = False, world().size == 1
        # True from the moment a step fails or while one is under way: the state is then partly of two steps.
        self._torn = self._running = False
        self._open_recordings()

    @property
    def steps(self) -> int:
        return self.machine.control.item(CLOCK)

    def reset(self, seed: int, starts: Mapping[Op, Callable] | None = None) -> None:
        """Return to the initial state. `starts` replaces those of some operations."""
        self._refuse_while_running("reset")
        starts, originals = starts or {}, self.machine.program.originals
        self.helpers = {op: starts.get(originals.get(op, op), op.start)(seed) for op in self._helped(self.machine)}
        self.release()
        self.machine.restart(seed)
        self.seed, self._torn = seed, False
        for recording in self.recordings.values():
            recording.clear()
        self._bind({})

    def release(self) -> None:
        for recording in (*self.recordings.values(), *self._partial.parts.values()):
            recording.release()
        self._ready_until = self._room_until = 0

    def recompile(self, plan: Plan) -> None:
        """Go on from the same state with another plan. Variables and operations that both have carry on."""
        self._refuse_while_running("change its fixed weights or inputs")
        old, new = self.machine, self.machine.program.successor(plan, self.threads).machine(self.threads)
        for variable in new.program.variables():
            if old.program.holds(variable) and new.program.holds(variable):
                new.view(variable)[...] = old.view(variable)
        new.control[:] = old.control
        self.helpers = {op: self.helpers[op] if op in self.helpers else op.start(self.seed) for op in self._helped(new)}
        spikes = self._spikes_under_way(whole=True)
        self.release()
        self.plan, self.machine = plan, new
        self._open_recordings()
        self._bind(spikes)

    def feed(self, op: Op, source: Any) -> None:
        """Take this source, or this source anew, from the next step on."""
        self.helpers[op], self._ready_until = source, 0
        self._fed_until.pop(op, None)

    def step(self) -> None:
        if not self._is_alone:
            self.run(1)
            return
        if self.machine.control[CLOCK] >= self._ready_until:
            self._prepare(self._lookahead)
        self._guarded(self.machine.step)

    def run(self, steps: int, report: Callable[[int], None] = lambda done: None) -> None:
        """`report` hears how many of the steps are done, many times a second."""
        with world().in_step(f"a run from step {self.steps} to {self.steps + steps}"):
            self._run(steps, report)
        if self.machine.program.has_python:
            world().share_random_state()

    def _run(self, steps: int, report: Callable[[int], None]) -> None:
        first = now = self.steps
        self.machine.control[LAST_SHARED], self.machine.control[LAST_STEP] = first, first + steps
        try:
            with self._stopping_on_interrupt():
                while now < first + steps and not self.machine.control[STOP]:
                    if now >= self._ready_until:
                        self._prepare(max(first + steps - now, self._lookahead))
                    self._guarded(self.machine.advance, min(first + steps, self._ready_until) - now)
                    now = self.steps
                    report(now - first)
            self._partial.merge_into(self.recordings)
        finally:
            self._record_spikes()
            for recording in self.recordings.values():
                recording.flush()

    def get_state(self) -> State:
        if self._torn or self._running:
            raise StateError("The state cannot be saved during a step, or after an error has cut one short.")
        variables = Division(self.plan).join({v.name: self.machine.view(v) for v in self._held_state()})
        gathered = world().each("a checkpoint", lambda: {op.name: h.get_state() for op, h in self.helpers.items()})
        helpers = {name: saved for each in reversed(gathered) for name, saved in each.items()}
        return State(self.steps, self.seed, variables, helpers | join_spikes(self._spikes_under_way(whole=False)))

    def set_state(self, state: State) -> None:
        """The simulation must have just been reset with the state's seed."""
        division = Division(self.plan)
        for variable in self._held_state():
            self.machine.view(variable)[...] = division.own(variable.name, state.variables[variable.name])
        for op, helper in self.helpers.items():
            # One that affects nothing may have run on no rank.
            if op.name in state.helpers:
                helper.set_state(state.helpers[op.name])
        self.machine.control[CLOCK] = state.steps
        self._open_logs(state.helpers)

    def _held_state(self) -> list[Variable]:
        return [variable for variable in self.plan.state() if self.machine.program.holds(variable)]

    def _refuse_while_running(self, action: str) -> None:
        if self._running:
            raise StateError(f"A simulation cannot {action} from inside one of its own steps.")

    @staticmethod
    def _helped(machine: Machine) -> list[Feed | Call | Scheduled]:
        return [op for op in machine.program.links if isinstance(op, Feed | Call | Scheduled)]

    def _open_recordings(self) -> None:
        known, self.recordings = self.recordings, {}
        for op in self.plan.ops:
            if isinstance(op, Record) or (isinstance(op, Emitter) and op.recorded is not None):
                shape, period = (op.shape, op.period) if isinstance(op, Record) else ((2,), 1.0)
                self.recordings[op] = known[op] if op in known else Recording(shape, period, self._files.get(op))
        self._partial = PartialRecordings(self.machine.program.partial_records)
        taken = self.recordings | self._partial.parts
        self._sampled = {op: taken[op] for op in self.machine.program.links if isinstance(op, Record)}
        values_per_step = sum(op.source.size for op in self.recordings if isinstance(op, Record))
        self._lookahead = int(np.clip(LOOKAHEAD_VALUES // max(values_per_step, 1), 1, LOOKAHEAD_STEPS))

    def _spikes_under_way(self, whole: bool) -> dict[str, Saved]:
        return {f"{op.name}/spikes": log.get_state(self.steps, whole) for op, log in self._logs.items()}

    def _open_logs(self, saved: Mapping[str, Saved]) -> None:
        self.machine.refresh_copies()
        self._logs = {
            op: SpikeLog(op, self.machine, self.steps, saved.get(f"{op.name}/spikes", {}))
            for op in self.machine.program.wiring
        }

    def _record_spikes(self) -> None:
        now = self.steps
        for op, log in self._logs.items():
            if op in self.recordings:
                log.record(now, self.recordings[op], self.plan.dt)

    def _bind(self, spikes: Mapping[str, Saved]) -> None:
        calls = [op for op in self.helpers if isinstance(op, Call)]
        self._fed_until, self._calls_python, self._ready_until = {}, bool(calls), 0
        self._open_logs(spikes)
        for record, recording in self._sampled.items():
            self.machine.record(record, recording)
        for op in calls:
            self.machine.call(op, self.helpers[op])

    def _prepare(self, steps: int) -> None:
        """Give feeds their rows, and recordings and spike logs their room, for at least the next step."""
        now = self.steps
        if self.machine.control[PAUSE]:
            self._record_spikes()
            for log in self._logs.values():
                log.make_room(now)
            self.machine.control[PAUSE] = 0
        if now >= self._room_until:
            self._partial.merge_into(self.recordings)
            steps = min(steps, self._partial.batch_steps)
            self._room_until = now + min([steps, *(recording.make_room(steps) for recording in self._sampled.values())])
        for op, source in self.helpers.items():
            if not isinstance(op, Call) and self._fed_until.get(op, now) <= now:
                self._load_block(op, source, now)
        self._ready_until = min([self._room_until, *self._fed_until.values()])

    def _load_block(self, op: Feed | Scheduled, source: Any, now: int) -> None:
        table, rows = source.block(now + 1)
        table, rows = np.ascontiguousarray(table, np.float64), np.ascontiguousarray(rows, np.int64)
        self._fed_until[op] = now + len(rows)
        self.machine.supply(op, table, rows, now + 1)
        if isinstance(op, Scheduled):
            log, recording = self._logs[op], self.recordings.get(op)
            log.record(now, recording, self.plan.dt)
            log.make_room(now, len(table))
            log.add_overdue(now, source.overdue(now))

    def _guarded(self, advance: Callable, *arguments: int) -> None:
        if self._running:
            self._refuse_while_running("run")
        control, self._running = self.machine.control, True
        try:
            if self._calls_python:
                with np.errstate(invalid="raise", divide="ignore"):
                    advance(*arguments)
            else:
                advance(*arguments)
        finally:
            self._running = False
            if fault := control.item(FAULT):
                control[FAULT], self._torn = 0, True
            if control[PAUSE]:
                self._ready_until = 0
        if fault:
            raise self._explain(self.machine.program.blamed[fault - 1] if fault > 0 else None)

    def _explain(self, op: Op | None) -> Exception:
        when = f"at t = {(self.steps + 1) * self.plan.dt:g} s"
        if isinstance(op, Emitter):
            return DivergedError(
                f"The cells of {op.title} diverged {when}. Check their parameters, inputs and time step."
            )
        if isinstance(op, Plastic):
            return DivergedError(f"The rule of {op.title} failed, or gave a NaN or an infinity, {when}.")
        if isinstance(op, Call):
            return self.helpers[op].not_finite()
        return DivergedError(
            f"A value became NaN or infinite {when}. Look for an unstable loop, filter or learning rate."
        )

    @contextlib.contextmanager
    def _stopping_on_interrupt(self) -> Iterator[None]:
        """Let Ctrl-C end the step that is under way. A second one does not wait."""
        in_main = threading.current_thread() is threading.main_thread()
        if not in_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
            yield
            return
        control = self.machine.control

        def stop(*_: Any) -> None:
            control[STOP] = 1
            signal.signal(signal.SIGINT, signal.default_int_handler)

        signal.signal(signal.SIGINT, stop)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, signal.default_int_handler)
            stopped, control[STOP] = control[STOP], 0
        if stopped:
            raise KeyboardInterrupt
