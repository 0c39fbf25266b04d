"""A drop-in replacement for `nengo.Simulator`."""

import operator
import os
import time
import warnings
from collections.abc import Iterable, Mapping
from typing import Any, Self

import nengo
import numpy as np
from nengo.builder import Model
from nengo.exceptions import BuildError, SimulationError
from nengo.simulator import SimulationData
from nengo.utils.numpy import maxint

from isocortex.engine.checkpoint import Checkpoint, difference, read_checkpoint, write_checkpoint
from isocortex.engine.devices import program_class
from isocortex.engine.plan import Call
from isocortex.engine.simulation import State, precision
from isocortex.errors import DivergedError, FileError, LoopError, OptionError, StateError
from isocortex.nengo.building.elsewhere import BuiltElsewhere
from isocortex.nengo.building.model import PlanModel, builds_directly, collection_paused
from isocortex.nengo.building.size import require_room
from isocortex.nengo.identity import identify, object_names
from isocortex.nengo.lowering.operators import lower
from isocortex.nengo.progress import ShownProgress
from isocortex.nengo.running import Running
from isocortex.nengo.saved_model import input_variable, save_model
from isocortex.nengo.sharing import ensembles_elsewhere, require_one_rank, require_same_network
from isocortex.nengo.signal_access import Signals
from isocortex.nengo.user_state import Watch
from isocortex.nengo.warning import PythonFallbackWarning
from isocortex.ranks import world
from isocortex.settings import thread_count

Path = str | os.PathLike[str]


class Data(SimulationData):
    """`sim.data`: arrays for probes, and built parameters for other objects."""

    def __init__(self, raw: dict, recordings: Mapping) -> None:
        super().__init__(raw)
        self._recordings, self._dtype = recordings, nengo.rc.float_dtype

    def __getitem__(self, key: Any) -> Any:
        if isinstance(built := self.raw.get(key), BuiltElsewhere):
            return built.parameters()
        if key not in self._recordings:
            return super().__getitem__(key)
        return self._recordings[key].array().astype(self._dtype, copy=False)


class Simulator(Running):
    """Takes the arguments of `nengo.Simulator`, and these:

    device: "cpu", or "cuda" for an NVIDIA GPU.
    threads: the most to use; by default ISOCORTEX_THREADS, or one per core. Results do not depend on it.
    dtype: float32 or float64, for neurons and their weights. Synapses, learning, nodes and probes use float64.
    record_to: a folder to stream probes to, as .npy files, so that memory stays flat.
    """

    def __init__(
        self,
        network: nengo.Network | None,
        dt: float = 0.001,
        seed: int | None = None,
        model: Model | None = None,
        progress_bar: Any = True,
        optimize: bool = True,
        *,
        device: str = "cpu",
        threads: int | None = None,
        dtype: Any = np.float32,
        record_to: Path | None = None,
    ) -> None:
        start, threads, dtype = time.perf_counter(), thread_count(threads), precision(dtype)
        self.progress_bar, self.optimize, self.device, kind = progress_bar, optimize, device, program_class(device)
        require_same_network(network, dt, seed)
        self.model = PlanModel(float(dt), f"{network}, dt={dt:f}") if model is None else model
        with ShownProgress(progress_bar, "Building", "Build") as progress, collection_paused():
            if network is not None:
                self._build(network, progress, threads)
            self._lowering, records = lower(self.model, keep_all=not optimize or self.model.toplevel is None)
            names = [probe.label or f"probe-{number}" for number, probe in enumerate(records)]
            try:
                self._open(self._lowering.plan, records, kind, dtype, threads, record_to, names)
            except LoopError as error:
                raise BuildError(str(error)) from error
        self.model.params.update(self._recordings)
        self.data = Data(self.model.params, self._recordings)
        self._signals, self._watch = Signals(self._lowering, self._engine), Watch()
        # Only the rank that builds an ensemble calls its functions, which may draw random numbers.
        world().share_random_state()
        if seed is None:
            seed = np.random.randint(maxint) if network is None or network.seed is None else network.seed + 1
        try:
            self.reset(seed)
        except BaseException:
            self.close()
            raise
        self.build_seconds = time.perf_counter() - start
        if self._lowering.in_python:
            names = list(self._lowering.in_python)
            message = f"These have no compiled form and run in Python, which is slower: {', '.join(names)}."
            warnings.warn(message, PythonFallbackWarning, stacklevel=2)

    def _build(self, network: nengo.Network, progress: ShownProgress, threads: int) -> None:
        if isinstance(network, nengo.Network):
            require_room(network)
        if isinstance(self.model, PlanModel) and isinstance(network, nengo.Network):
            if world().size > 1 and self.optimize and builds_directly(network):
                self.model.elsewhere = ensembles_elsewhere(network, self.model.dt)
            self.model.build_network(network, progress, threads, direct=self.optimize)
        else:
            self.model.build(network, progress=progress)

    def __del__(self) -> None:
        if not self.closed:
            message = f"Simulator with model={self.model} was deallocated while open. Close it to free its resources."
            warnings.warn(message, ResourceWarning, stacklevel=1)
            self.close()

    @property
    def signals(self) -> Signals | None:
        return None if self.closed else self._signals

    def close(self) -> None:
        if not self.closed:
            super().close()
            del self._signals, self._watch, self._lowering

    def reset(self, seed: int | None = None) -> None:
        """Return to time zero and clear the probes. A new seed changes unseeded noise, not the built model."""
        self._require_open("reset")
        if seed is not None:
            np.random.RandomState(seed)
            self.seed = seed
        self._signals.push()
        self._engine.reset(operator.index(self.seed))
        self._signals.pull()
        self._recorded_from = 0
        self._watch.begin(routine for op, routine in self._engine.helpers.items() if isinstance(op, Call))

    def run(self, time_in_seconds: float, progress_bar: Any = None) -> None:
        if steps := self._steps_in(time_in_seconds):
            self.run_steps(steps, progress_bar=progress_bar)

    def run_steps(self, steps: int, progress_bar: Any = None) -> None:
        if type(self).step is not Simulator.step or "step" in vars(self):
            # As in Nengo, a subclass that overrides `step` sees every step.
            for _ in range(steps):
                self.step()
        else:
            self._advance(self._run, operator.index(steps), progress_bar)

    def step(self) -> None:
        if self.closed:
            self._require_open("run")
        start = time.perf_counter()
        self._advance(self._engine.step)
        self.run_seconds += time.perf_counter() - start

    def _advance(self, advance: Any, *arguments: Any) -> None:
        self._require_open("run")
        signals = self._signals
        if signals.in_use:
            signals.push()
        try:
            advance(*arguments)
        except DivergedError as error:
            raise SimulationError(str(error)) from None
        finally:
            if signals.in_use:
                signals.pull()

    def sweep(
        self,
        time_in_seconds: float,
        seeds: Iterable[int] | None = None,
        inputs: Mapping[nengo.Node, Iterable] | None = None,
        progress_bar: Any = None,
    ) -> list[dict[nengo.Probe, np.ndarray]]:
        """Run many trials from time zero, across cores, leaving this simulator as it is.

        Trial i has seed i, and value i for each input node: a constant, one row per step, or a function of time.
        """
        self._require_open("sweep")
        self._signals.push()
        given = {input_variable(self._lowering, node): (str(node), values) for node, values in (inputs or {}).items()}
        return self._sweep(time_in_seconds, seeds, given, progress_bar)

    def save_model(self, path: Path) -> None:
        """Save the built model, with the weights that it has learned so far, for `load_model`."""
        self._require_open("save its model")
        require_one_rank("save_model")
        self._signals.push()
        save_model(path, self._lowering, self._engine, self._records)

    def save_checkpoint(self, path: Path, probe_data: bool = True) -> None:
        """Save all that the next steps depend on, and the probe data so far unless it is streamed or not wanted."""
        self._require_open("save a checkpoint")
        self._signals.push()
        changed = self._watch.changed()
        own = [op.name.partition("/")[0] for op, helper in self._engine.helpers.items() if helper in changed]
        if unsaved := [name for names in world().gather("a checkpoint", own) for name in names]:
            labels = {name: obj for obj, name in object_names(self.model).items()}
            raise StateError(
                f"The Python code of {', '.join(str(labels.get(name, name)) for name in unsaved)} keeps state that a "
                "checkpoint would lose. Put that state in an object with get_state() and set_state(state) methods."
            )
        names, keep = object_names(self.model), probe_data and not self._streams
        recorded = {names[probe]: recording.array() for probe, recording in self._recordings.items() if keep}
        facts = self.dt, self.dtype.name, self.model.seeds.get(self.model.toplevel), identify(self.model)
        since = self._recorded_from if keep else self.n_steps
        write_checkpoint(path, Checkpoint(self._engine.get_state(), *facts, recorded, since))

    def load_checkpoint(self, path: Path) -> None:
        """Go on from a checkpoint of this same model."""
        self._require_open("load a checkpoint")
        self._resume(path, read_checkpoint(path))

    @classmethod
    def from_checkpoint(cls, network: nengo.Network, path: Path, **options: Any) -> Self:
        """Build the network as it was built for the checkpoint, even if it has no seed, and go on from there."""
        checkpoint = read_checkpoint(path)
        model = PlanModel(checkpoint.dt, f"{network}, dt={checkpoint.dt:f}")
        if checkpoint.build_seed is not None and network.seed is None:
            model.seeds[network] = checkpoint.build_seed
        if "dt" in options or "seed" in options:
            raise OptionError("A checkpoint brings its own dt and seed.")
        simulator = cls(network, model=model, **{"dtype": checkpoint.dtype, **options})
        try:
            simulator._resume(path, checkpoint)
        except BaseException:
            simulator.close()
            raise
        return simulator

    def _resume(self, path: Path, checkpoint: Checkpoint) -> None:
        if problem := difference(checkpoint, identify(self.model), self._engine):
            raise FileError(f"{path} is a checkpoint of another model: {problem}.")
        if checkpoint.dtype != self.dtype.name:
            raise FileError(
                f"{path} was saved with dtype={checkpoint.dtype!r}; this simulator has {self.dtype.name!r}."
            )
        names = object_names(self.model)
        self._restore(checkpoint.state, {probe: checkpoint.recorded.get(names[probe], ()) for probe in self._records})
        self._recorded_from = checkpoint.recorded_from

    def _restore(self, state: State, recorded: Mapping[nengo.Probe, Any]) -> None:
        self.reset(state.seed)
        self._engine.set_state(state)
        self._signals.pull()
        for probe, samples in recorded.items():
            self._recordings[probe].restore(samples)

    def __getstate__(self) -> dict[str, Any]:
        require_one_rank("Pickling a simulator")
        options = {
            name: getattr(self, name)
            for name in ("model", "seed", "progress_bar", "optimize", "device", "threads", "dtype")
        }
        return {
            "options": options,
            "state": None if self.closed else self._engine.get_state(),
            "recorded": {probe: recording.array() for probe, recording in self._recordings.items()},
            "steps": (self._recorded_from, self.n_steps),
        }

    def __setstate__(self, saved: dict[str, Any]) -> None:
        Simulator.__init__(self, None, **saved["options"])
        self._restore(saved["state"] or self._engine.get_state(), saved["recorded"])
        if saved["state"] is None:
            self.close()
        self._recorded_from, self._final_steps = saved["steps"]
