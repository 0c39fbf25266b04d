"""Setting up, running and ending a simulation, and PyNN's procedural functions."""

import math
import operator
import warnings
from pathlib import Path
from typing import Any

from pyNN import common, connectors
from pyNN.common.control import DEFAULT_MAX_DELAY, DEFAULT_MIN_DELAY, DEFAULT_TIMESTEP
from pyNN.random import NumpyRNG
from pyNN.recording import get_io
from pyNN.standardmodels import StandardCellType

from isocortex.engine.simulation import precision
from isocortex.errors import OptionError
from isocortex.pynn import cell_types, simulator
from isocortex.pynn.populations import Population
from isocortex.pynn.projections import Projection
from isocortex.pynn.synapse_types import StaticSynapse
from isocortex.ranks import world
from isocortex.settings import thread_count

__all__ = [
    *("setup", "end", "run", "run_for", "run_until", "reset", "initialize", "list_standard_models", "NativeRNG"),
    *("get_current_time", "get_time_step", "get_min_delay", "get_max_delay", "num_processes", "rank"),
    *("create", "connect", "set", "record", "record_v", "record_gsyn"),
]  # fmt: skip

# Other backends' options that ask for nothing here: messages, and workarounds for limits that this engine lacks.
HARMLESS = {"verbosity", "t_flush", "recording_precision", "quit_on_end", "debug"}
HH_MEMBRANES = {"adaptive": "hodgkin_huxley", "exponential_euler": "hodgkin_huxley_euler"}
OLD_SEED_NAMES = ("grng_seed", "rng_seeds_seed", "rng_seeds", "native_rng_baseseed")


class NativeRNG(NumpyRNG):
    """The engine has no generator of its own for building networks."""


def setup(
    timestep: float = DEFAULT_TIMESTEP,
    min_delay: float | str = DEFAULT_MIN_DELAY,
    max_delay: float | str = DEFAULT_MAX_DELAY,
    *,
    device: str = "cpu",
    threads: int | None = None,
    dtype: Any = None,
    rng_seed: int = simulator.DEFAULT_SEED,
    record_to: str | Path | None = None,
    progress_bar: bool | None = None,
    spike_precision: str = "on_grid",
    hh_integrator: str = "adaptive",
    **others: Any,
) -> int:
    """Begin a new network.

    device: "cpu", or "cuda" for an NVIDIA GPU.
    threads: the most to use; by default ISOCORTEX_THREADS, or one per core. Results do not depend on it.
    dtype: float32 or float64. By default float32 from 1,000 cells up, unless the step is under 0.05 ms.
    rng_seed: for spike sources, noise and stochastic synapses.
    record_to: a folder to stream recordings to, as .npy files, so that memory stays flat.
    hh_integrator: for HH_cond_exp, "adaptive", or the faster and far less accurate "exponential_euler".
    """
    if not 0 < timestep < math.inf:
        raise OptionError(f"timestep must be a positive number of milliseconds, not {timestep!r}.")
    common.setup(timestep, min_delay, max_delay=max_delay, **others)
    for name in OLD_SEED_NAMES:
        if name in others:
            rng_seed = others.pop(name)[0] if name == "rng_seeds" else others.pop(name)
    if spike_precision not in ("on_grid", "off_grid"):
        raise OptionError(f"spike_precision must be 'on_grid' or 'off_grid', not {spike_precision!r}.")
    if hh_integrator not in HH_MEMBRANES:
        raise OptionError(f"hh_integrator must be one of {list(HH_MEMBRANES)}, not {hh_integrator!r}.")
    if spike_precision == "off_grid":
        warnings.warn(
            "Cells spike on the time grid here. 'off_grid' only records given spike times exactly.", stacklevel=2
        )
    # PyNN's convention is that one script passes every backend's options, so these cannot be an error.
    if unknown := sorted(others.keys() - HARMLESS):
        warnings.warn(f"setup() has no use for these options of other backends: {', '.join(unknown)}.", stacklevel=2)
    if operator.index(rng_seed) < 0:
        raise OptionError(f"rng_seed must not be negative, but is {rng_seed}.")
    simulator.state = simulator.State(
        float(timestep),
        (None if min_delay == "auto" else float(min_delay), None if max_delay == "auto" else float(max_delay)),
        operator.index(rng_seed),
        thread_count(threads),
        None if dtype is None else precision(dtype),
        None if record_to is None else Path(record_to, f"rank-{world().rank}" * (world().size > 1)).absolute(),
        progress_bar,
        spike_precision == "off_grid",
        {"hodgkin_huxley": HH_MEMBRANES[hh_integrator]},
        device,
    )
    return rank()


def end(compatible_output: bool = True) -> None:
    """Write the files that `record` was given. Data stays readable."""
    state = simulator.state
    while state.write_on_end:
        cells, variables, file = state.write_on_end.pop(0)
        cells.write_data(get_io(str(file)) if isinstance(file, str | Path) else file, variables)


def list_standard_models() -> list[str]:
    kinds = {name: getattr(cell_types, name) for name in cell_types.__all__ if name != "MultiCompartmentNeuron"}
    return [name for name, kind in kinds.items() if issubclass(kind, StandardCellType)]


run, run_until = common.build_run(simulator)
run_for = run
reset = common.build_reset(simulator)
get_current_time, get_time_step, get_min_delay, get_max_delay, num_processes, rank = common.build_state_queries(
    simulator
)
initialize, set = common.initialize, common.set
create = common.build_create(Population)
connect = common.build_connect(Projection, connectors.FixedProbabilityConnector, StaticSynapse)
record = common.build_record(simulator)


def record_v(source: Any, filename: str) -> None:
    record(["v"], source, filename)


def record_gsyn(source: Any, filename: str) -> None:
    record(["gsyn_exc", "gsyn_inh"], source, filename)
