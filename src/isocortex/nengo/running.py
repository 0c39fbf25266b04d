"""What a simulator of a network and a loaded model have in common: the clock, running, sweeps and closing."""

import os
import time
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
from nengo.exceptions import ReadonlyError, SimulatorClosed, ValidationError

from isocortex.engine.plan import Plan, Record, Variable
from isocortex.engine.programs.program import Program
from isocortex.engine.simulation import Simulation
from isocortex.engine.sweep import Sweeper
from isocortex.files.growing import file_for
from isocortex.nengo.progress import ShownProgress
from isocortex.ranks import world


class Running:
    """`records` maps whatever names a probe for the user to its record."""

    closed = True
    progress_bar: Any

    def _open(
        self,
        plan: Plan,
        records: Mapping[Any, Record],
        program_class: type[Program],
        dtype: np.dtype,
        threads: int,
        record_to: str | os.PathLike[str] | None,
        file_names: Iterable[str],
    ) -> None:
        self.dtype, self.threads, self._dt, self._records = dtype, threads, plan.dt, records
        if record_to is not None and world().rank:
            record_to = Path(record_to, f"rank-{world().rank}")
        files = (
            None
            if record_to is None
            else {op: file_for(record_to, name) for op, name in zip(records.values(), file_names, strict=True)}
        )
        self._engine = Simulation(plan, program_class(plan, dtype), threads, files)
        self._recordings = {key: self._engine.recordings[record] for key, record in records.items()}
        self._sweeper, self._streams = Sweeper(self._engine), record_to is not None
        self._final_steps, self._recorded_from = 0, 0
        self._final_shares: dict[str, float] = {}
        self.run_seconds, self.closed = 0.0, False

    def __enter__(self) -> Self:
        if self.closed:
            raise SimulatorClosed("Cannot re-open after simulator is closed")
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def dt(self) -> float:
        return self._dt

    @dt.setter
    def dt(self, _: float) -> None:
        raise ReadonlyError(attr="dt", obj=self)

    @property
    def n_steps(self) -> int:
        return self._final_steps if self.closed else self._engine.steps

    @property
    def time(self) -> float:
        return self.n_steps * self._dt

    def time_shares(self) -> dict[str, float]:
        """The share of a step's work that goes to neurons, synapses, Python and so on."""
        return self._final_shares if self.closed else self._engine.machine.time_shares()

    def close(self) -> None:
        """Free the engine's memory and threads. Probe data stays readable."""
        if not self.closed:
            self._final_steps, self._final_shares, self.closed = self.n_steps, self.time_shares(), True
            self._engine.release()
            del self._engine, self._sweeper

    def clear_probes(self) -> None:
        for recording in self._recordings.values():
            recording.clear()

    def trange(self, dt: float | None = None, sample_every: float | None = None) -> np.ndarray:
        """The times of the samples that a probe with this `sample_every` has taken."""
        if dt is not None:
            if sample_every is not None:
                raise ValidationError("Cannot specify both `dt` and `sample_every`.", attr="dt", obj=self)
            warnings.warn("`dt` is deprecated. Use `sample_every` instead.", DeprecationWarning, stacklevel=2)
            sample_every = dt
        steps = np.arange(self._recorded_from + 1, self.n_steps + 1)
        return self._dt * (steps if sample_every is None else steps[steps % (sample_every / self._dt) < 1])

    def _require_open(self, action: str) -> None:
        if self.closed:
            raise SimulatorClosed(f"The simulator is closed, so it cannot {action}.")

    def _steps_in(self, seconds: float) -> int:
        if not 0 <= seconds < np.inf:
            raise ValidationError(f"Must be positive and finite (got {seconds:g})", attr="time_in_seconds")
        steps = round(float(seconds) / self._dt)
        if not steps:
            warnings.warn(f"{seconds} results in running for 0 timesteps. Time is still {self.time}.", stacklevel=3)
        return steps

    def _run(self, steps: int, progress_bar: Any) -> None:
        self._require_open("run")
        bar, start = self.progress_bar if progress_bar is None else progress_bar, time.perf_counter()
        if steps < 0:
            raise ValidationError(f"Must not be negative (got {steps})", attr="steps")
        try:
            if bar:
                with ShownProgress(bar, "Simulating", "Simulation", steps) as progress:
                    self._engine.run(steps, progress.reach)
            else:
                self._engine.run(steps)
        finally:
            self.run_seconds += time.perf_counter() - start

    def _sweep(
        self, seconds: float, seeds: Iterable[int] | None, inputs: Mapping[Variable, tuple[str, Iterable]], bar: Any
    ) -> list[dict[Any, np.ndarray]]:
        count, trials = self._sweeper.trials(self._steps_in(seconds), seeds, inputs)
        results, start = [], time.perf_counter()
        with ShownProgress(self.progress_bar if bar is None else bar, "Sweeping", "Sweep", count) as progress:
            for recorded in trials:
                results.append({key: recorded[record] for key, record in self._records.items()})
                progress.step()
        self.run_seconds += time.perf_counter() - start
        return results
