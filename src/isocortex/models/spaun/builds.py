"""Build the network once for each design, and keep the result on disk."""

import contextlib
import gc
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from isocortex.errors import FileError
from isocortex.files.archive import read_archive, write_archive
from isocortex.models.spaun.brain.instruments import add_electrodes, add_lesions, add_readouts
from isocortex.models.spaun.brain.network import SpaunNetwork
from isocortex.models.spaun.design import Design
from isocortex.models.spaun.sizes import SIZES
from isocortex.models.spaun.world import World
from isocortex.nengo import Simulator, load_model
from isocortex.nengo.building.model import collection_paused
from isocortex.settings import cache_folder

KIND, VERSION = "description of Spaun", 1
KEPT_BYTES = 2 << 30


class Built(NamedTuple):
    """A simulation of the network: how to advance it and read its probes, and what it consists of."""

    simulation: Any
    advance: Callable[[int], None]
    probed: Callable[[], dict[str, np.ndarray]]
    neurons: dict[str, int]
    names: dict[str, list[str]]


def make_network(design: Design, world: World) -> tuple[SpaunNetwork, dict[str, Any]]:
    with collection_paused():
        brain = SpaunNetwork(SIZES[design.size], design.seed, world.eye, world.told, world.body)
        add_electrodes(brain, design.record)
        names = add_readouts(brain)
        add_lesions(brain, design.lesions, np.random.default_rng([design.seed, 2]))
    neurons = {area: sum(ensemble.n_neurons for ensemble in ensembles) for area, ensembles in brain.areas.items()}
    return brain, {"neurons": neurons, "names": names}


def built_by(simulator: Callable, design: Design, world: World) -> Built:
    """On any Nengo simulator."""
    brain, facts = make_network(design, world)
    simulation = simulator(brain, progress_bar=False)
    probes = {probe.label: probe for probe in brain.probes}
    return Built(simulation, simulation.run_steps, lambda: {k: simulation.data[p] for k, p in probes.items()}, **facts)


def saved_build(design: Design, world: World, **options: Any) -> Built:
    """A new build is run from its file too, so that the first run gives the same spikes as later ones."""
    path = cache_folder() / "spaun" / f"{design.size}-{design.fingerprint()}.npz"
    with contextlib.suppress(FileError):
        return _loaded(path, world, options)
    print(f"isocortex: building Spaun at {design.size} size; later runs reuse it.", file=sys.stderr, flush=True)
    with tempfile.TemporaryDirectory() as spare:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=path.parent).close()
        except OSError:
            path = Path(spare, path.name)
        _save(path, design, world, options.get("threads"))
        gc.collect()
        _drop_oldest(path.parent)
        return _loaded(path, world, options)


def _save(path: Path, design: Design, world: World, threads: int | None) -> None:
    with collection_paused():
        brain, facts = make_network(design, world)
        with Simulator(brain, progress_bar=False, threads=threads) as simulator:
            simulator.save_model(path)
    write_archive(_facts_of(path), KIND, VERSION, {"facts": facts}, {})


def _loaded(path: Path, world: World, options: dict[str, Any]) -> Built:
    facts = read_archive(_facts_of(path), KIND, VERSION)[0]["facts"]
    model = load_model(path, functions={"body": world.body}, progress_bar=False, **options)
    with contextlib.suppress(OSError):
        path.touch()

    def advance(steps: int) -> None:
        model.run_steps(steps, {"eye": world.screen, "instructions": world.instructions})

    return Built(model, advance, lambda: model.data, **facts)


def _facts_of(path: Path) -> Path:
    return path.with_suffix(".facts")


def _drop_oldest(folder: Path) -> None:
    with contextlib.suppress(OSError):
        kept = 0
        for path in sorted(folder.glob("*.npz"), key=lambda path: path.stat().st_mtime, reverse=True):
            if kept > KEPT_BYTES:
                _facts_of(path).unlink(missing_ok=True)
                path.unlink()
            else:
                kept += path.stat().st_size
