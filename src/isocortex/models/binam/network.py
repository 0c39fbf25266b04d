"""The memory as a PyNN script.

It needs only NumPy and a backend, and keeps to old syntax, because other Pythons run this file by its path:
`python network.py BACKEND FOLDER` reads a circuit from the folder and writes its spikes there.
"""

from __future__ import annotations

import importlib
import json
import runpy
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

if __package__:
    from isocortex.models.spikes import get_spikes
else:
    get_spikes = runpy.run_path(str(Path(__file__).parents[1] / "spikes.py"))["get_spikes"]

# The interneuron fires once in a window, for any one spike. Times are shares of the window.
INTERNEURON = {"cm": 0.2, "tau_m": 2.0, "tau_syn_E": 0.5, "v_rest": -70.0, "v_reset": -70.0, "v_thresh": -60.0}
TRIGGER_WEIGHT, INTERNEURON_REFRACTORY, TIME_OUT, CLEARING_DELAY = 0.5, 0.5, 0.25, 0.25


class Circuit(NamedTuple):
    """`links` and `recurrent_links` are matrices of booleans. Weights and parameters are numbers or arrays."""

    cell: str
    parameters: dict[str, Any]
    links: np.ndarray
    weights: Any
    recurrent_links: np.ndarray | None
    recurrent_weights: Any
    clearing_weight: float
    sources: np.ndarray
    steps: np.ndarray
    timestep: float
    delay: float
    window: float
    duration: float


class Activity(NamedTuple):
    """Times are in ms. `seconds` holds the wall time of building, running and reading."""

    cells: np.ndarray
    times: np.ndarray
    interneuron_times: np.ndarray
    seconds: np.ndarray


def spike_sources(sim: Any, size: int, sources: np.ndarray, steps: np.ndarray) -> Any:
    """For spikes in order of source and step. Backends agree on the step of a time that lies in the middle of one."""
    trains = np.split((steps - 0.5) * sim.get_time_step(), np.searchsorted(sources, np.arange(1, size)))
    sequence = importlib.import_module("pyNN.parameters").Sequence
    times = [sequence(train) for train in trains]
    return sim.Population(size, sim.SpikeSourceArray(spike_times=times if size > 1 else times[0]), label="inputs")


def simulate(sim: Any, circuit: Circuit, options: dict[str, Any]) -> Activity:
    clock = [time.perf_counter()]
    window, delay, parameters = circuit.window, circuit.delay, circuit.parameters

    def connect(pre: Any, post: Any, connector: Any, weight: Any, delay: float, receptor: str = "excitatory") -> None:
        delay = max(round(delay / circuit.timestep) * circuit.timestep, circuit.delay)
        sim.Projection(pre, post, connector, sim.StaticSynapse(weight=weight, delay=delay), receptor_type=receptor)

    longest = delay if circuit.recurrent_links is None else max(TIME_OUT, CLEARING_DELAY) * window
    sim.setup(timestep=circuit.timestep, min_delay=delay, max_delay=float(np.ceil(longest) + 1), **options)
    inputs = spike_sources(sim, len(circuit.links), circuit.sources, circuit.steps)
    outputs = sim.Population(circuit.links.shape[1], getattr(sim, circuit.cell)(**parameters), label="outputs")
    outputs.initialize(v=parameters["v_rest"])
    outputs.record("spikes")
    connect(inputs, outputs, sim.ArrayConnector(circuit.links), circuit.weights, delay)
    interneuron = None
    if circuit.recurrent_links is not None:
        kind = sim.IF_cond_exp(tau_refrac=INTERNEURON_REFRACTORY * window, **INTERNEURON)
        interneuron = sim.Population(1, kind, initial_values={"v": INTERNEURON["v_rest"]}, label="interneuron")
        interneuron.record("spikes")
        connect(outputs, outputs, sim.ArrayConnector(circuit.recurrent_links), circuit.recurrent_weights, delay)
        connect(outputs, interneuron, sim.AllToAllConnector(), TRIGGER_WEIGHT, delay)
        # A key that gets no answer must be cleared too.
        connect(inputs, interneuron, sim.AllToAllConnector(), TRIGGER_WEIGHT, TIME_OUT * window)
        clearing = circuit.clearing_weight, CLEARING_DELAY * window, "inhibitory"
        connect(interneuron, outputs, sim.AllToAllConnector(), *clearing)
    clock.append(time.perf_counter())
    sim.run(circuit.duration)
    clock.append(time.perf_counter())
    spikes = *get_spikes(outputs), np.empty(0) if interneuron is None else get_spikes(interneuron)[1]
    sim.end()
    return Activity(*spikes, np.diff([*clock, time.perf_counter()]))


def load_backend(name: str) -> Any:
    """`nest` is pyNN.nest. A backend from outside PyNN goes by the name of its module."""
    for module in (name,) if "." in name else (f"pyNN.{name}", f"pyNN.{name.lower()}", name):
        try:
            backend = importlib.import_module(module)
        except ModuleNotFoundError as error:
            if error.name != module:
                raise
        else:
            if not hasattr(backend, "Projection"):
                raise ImportError(f"{module} is not a PyNN backend")
            return backend
    raise ImportError(f"There is no module {name}" + ("" if "." in name else f" or pyNN.{name}"))


def write_job(folder: Path, circuit: Circuit, options: dict[str, Any]) -> None:
    def filed(array: np.ndarray) -> dict[str, str]:
        np.save(folder / f"{id(array)}.npy", array)
        return {"array": f"{id(array)}.npy"}

    (folder / "job.json").write_text(json.dumps([circuit, options], default=filed))


def _serve(name: str, folder: Path) -> None:
    def unfiled(entry: dict[str, Any]) -> Any:
        return np.load(folder / entry["array"]) if list(entry) == ["array"] else entry

    try:
        sim = load_backend(name)
        fields, options = json.loads((folder / "job.json").read_text(), object_hook=unfiled)
        if sim.__name__ == "pyNN.nest":
            # Its default, off the grid, is for cells that have an exact solution.
            options.setdefault("spike_precision", "on_grid")
        np.savez(folder / "activity.npz", **simulate(sim, Circuit(*fields), options)._asdict())
    except Exception as error:
        (folder / "failure.txt").write_text(f"{type(error).__name__}: {error}", "utf-8")


if __name__ == "__main__":
    # The files beside this one must not hide a backend's modules.
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != Path(__file__).resolve().parent]
    _serve(sys.argv[1], Path(sys.argv[2]))
