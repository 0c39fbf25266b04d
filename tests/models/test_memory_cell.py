import importlib.util
import sys
from pathlib import Path

import numpy as np
import pytest
from nest_peer import on_pynn_nest

import isocortex.pynn as sim

SOURCE = Path(__file__).parents[2] / "src/isocortex/models/cmac"


def module(name):
    """NEST's Python has no Isocortex, so there the networks are loaded from their files."""
    full = f"isocortex.models.cmac.{name}"
    if full not in sys.modules:
        spec = importlib.util.spec_from_file_location(full, SOURCE / f"{name}.py")
        sys.modules[full] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[full])
    return sys.modules[full]


def memory(backend, count, blocks, **options):
    backend.setup(timestep=0.25, min_delay=0.25, max_delay=50.0, **options)
    return module("cells").Memory(backend, count, blocks)


def lessons(backend, targets, blocks, **options):
    cells = memory(backend, len(targets), blocks, **options)
    return np.vstack([cells.teach(targets, 20), cells.recall(10)]).tolist()


def small_cmac(backend, rate, **options):
    """Two layers of two tiles on one input."""
    backend.setup(timestep=0.25, min_delay=0.25, max_delay=50.0, **options)
    weights, firsts = module("cells").weight_for([15, 16, 17, 18]), np.array([[0], [16], [8], [24]])
    network = module("network").Network(backend, 40, np.array([0, 0, 1, 1]), firsts, weights, rate)
    levels, references = np.tile([[10], [28], [2]], (15, 1)), np.tile([14.0, 19.0, 14.0], 15)
    times = [network.present(levels, references if rate else None), network.present(levels[:3])]
    return np.nan_to_num(np.vstack(times)).tolist()


@pytest.mark.parametrize("blocks", [1, 3])
def test_each_time_is_learned_in_twenty_trials_and_held_with_plasticity_on(blocks):
    targets = np.arange(13, 13 + 8 * blocks)
    cells = memory(sim, len(targets), blocks)
    assert np.abs(cells.teach(targets, 20)[-1] - targets).max() <= 0.25
    before = cells.cells.weights
    assert np.abs(cells.recall(100) - targets).max() <= 0.25
    assert (cells.cells.weights != before).sum() >= len(targets)


def test_a_new_time_replaces_an_old_one():
    old, new = np.indices((24, 24)).reshape(2, -1)[:, ::23] + 13
    cells = memory(sim, len(old), 3)
    cells.teach(old, 20)
    cells.teach(new, 30)
    assert np.abs(cells.recall(10) - new).max() <= 0.25


def test_plasticity_draws_a_disturbed_cell_back():
    cells, targets = memory(sim, 14, 1), np.repeat(np.arange(14, 21), 2)
    cells.cells.weights = module("cells").weight_for(targets + np.tile([-0.3, 0.3], 7))
    times = cells.recall(40)
    assert (times[0] != targets).all()
    assert (np.median(times[20:], axis=0) == targets).all()


def test_the_clock_ticks_once_after_the_answer():
    cells = memory(sim, 1, 1)
    cells.cells.clocks.record("spikes")
    assert cells.recall()[0, 0] == 15
    assert (cells.cells.clocks.get_spikes()[1] - module("cells").LEAD).tolist() == list(range(1, 17))


def test_impossible_times_and_steps_are_refused():
    for time in (21, 12, 14.5, np.nan):
        with pytest.raises(ValueError, match="from 13 to 20"):
            memory(sim, 1, 1).teach(time)
    sim.setup(timestep=0.1)
    with pytest.raises(ValueError, match=r"timestep=0\.25"):
        module("cells").Memory(sim)


def test_nest_gives_the_same_spike_times():
    arguments = [13, 20, 21, 36], 3
    assert on_pynn_nest(lessons, *arguments) == lessons(sim, *arguments)


@pytest.mark.parametrize("rate", [None, 1.0])
def test_nest_runs_the_same_cmac(rate):
    ours = small_cmac(sim, rate)
    assert on_pynn_nest(small_cmac, rate) == ours
    wanted = [[14, 14], [19, 19], [14, 0]] if rate else [[15, 17], [16, 18], [15, 0]]
    assert np.abs(np.subtract(ours[-3:], wanted)).max() <= 0.25
