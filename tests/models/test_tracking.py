"""The pan-tilt world, the eye in its loop, and its network on NEST."""

import importlib
import sys
import types
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from nest_peer import IS_PEER, on_pynn_nest

import isocortex.pynn as sim

if not IS_PEER:
    import gymnasium
    from gymnasium.utils.env_checker import check_env

    from isocortex.errors import OptionError, StateError
    from isocortex.models.bridge import Loop
    from isocortex.models.tracking import Oculomotor, PanTiltWorld, Tracker, track
    from isocortex.models.tracking.tracker import tracking_retina
    from isocortex.models.tracking.world import FIELD, ROAM


def test_the_world_is_a_gymnasium_environment():
    check_env(gymnasium.make("isocortex/PanTilt-v0", size=24).unwrapped)


def test_the_picture_shows_the_target_where_it_is():
    world, rng = PanTiltWorld(60, duration=6, speed=200, contrast=1, texture=0), np.random.default_rng(0)
    for seed in range(5):
        world.reset(seed=seed)
        light, reward, _, _, info = world.step(rng.uniform(-0.2, 0.2, 2))
        down, right = (np.indices(light.shape) * (light - 100)).sum(axis=(1, 2)) / (light - 100).sum() - 29.5
        assert np.allclose(np.array([right, -down]) * FIELD / 60, info["target"] - info["gaze"], atol=0.1)
        assert reward == (info["error"] <= 4)
    steps = [world.step([1, -1]) for _ in range(599)]
    assert [step[3] for step in steps[-2:]] == [False, True] and steps[-1][4]["gaze"].tolist() == [80, -60]
    assert all((np.abs(step[4]["target"]) <= ROAM).all() for step in steps)


def test_the_eye_holds_bright_and_dark_targets_and_needs_its_map():
    tracker = Tracker(32)
    for seed, contrast in enumerate((2.0, -0.7)):
        path = track(world := PanTiltWorld(32, 1.5, contrast=contrast), tracker, seed)
        assert not path.held[0] and path.held[40:].all()
    assert np.array_equal(track(world, tracker, seed).gaze, path.gaze)
    tracker.network.colliculus.set(v_thresh=1e9)
    assert not np.ptp(track(world, tracker, seed).gaze, axis=0).any()


def test_grouping_runs_in_the_loop_and_a_selection_stays_with_the_target():
    world = PanTiltWorld(32, 0.6, radius=3, contrast=2)
    alone = track(world, Tracker(32), 0)
    tracker = Tracker(32, grouping={"layers": 2})
    gaze, boundaries = [], []
    for step in Loop(world, tracker).episode(0):
        gaze.append(step.info["gaze"])
        boundaries.append(tracker.activity.boundaries)
        if len(gaze) == 35:
            tracker.grouping.select(16, 16, radius=6)
    before, after = np.sum(boundaries[25:35], axis=0), np.sum(boundaries[50:], axis=0)
    assert before[0, 10:23, 10:23].sum() > 0.9 * before.sum() > 0
    assert after[1, 10:23, 10:23].sum() > 0.8 * after.sum() > 0
    assert np.abs(gaze - alone.gaze).max() < 1


def motor_counts(backend, trains, **options):
    if IS_PEER:
        # The network needs only NumPy. Its packages' own imports need our engine, so they are passed over.
        mocked = sys.modules["isocortex"]
        for name in ("isocortex", "isocortex.models.tracking", "isocortex.models.grouping"):
            sys.modules[name] = types.ModuleType(name)
            sys.modules[name].__path__ = [str(Path(__file__).parents[2].joinpath("src", *name.split(".")))]
    network = importlib.import_module("isocortex.models.tracking.network")
    if IS_PEER:
        sys.modules["isocortex"] = mocked
    backend.setup(timestep=1.0, min_delay=1.0, **options)
    ganglion = backend.Population(len(trains), backend.SpikeSourceArray(spike_times=trains))
    # PyNN connects NEST's cells one at a time, which would take half a minute for the whole map.
    with mock.patch.object(network, "MAP", 6):
        motor = network.Oculomotor(backend, ganglion, (12, 12)).motor
    motor.record("spikes")
    backend.run(100.0)
    return [len(train) for train in motor.get_data().segments[0].spiketrains]


def test_nest_gives_the_same_pull():
    light = np.full((12, 12), 100.0)
    light[2:4, 8:10] = 400
    cells, times = tracking_retina(12).run(80, light)
    trains = [(times[cells == cell] + 2).tolist() for cell in range(2 * 12 * 12)]
    ours = motor_counts(sim, trains)
    right, left, up, down = np.reshape(ours, (4, -1)).sum(axis=1)
    assert right > 1.2 * left and up > 1.2 * down and ours == on_pynn_nest(motor_counts, trains)


def test_bad_input_is_refused():
    for options in {"size": 8}, {"speed": -1}, {"radius": 0}, {"contrast": -2}, {"render_mode": "human"}:
        with pytest.raises(OptionError):
            PanTiltWorld(**options)
    with pytest.raises(StateError):
        PanTiltWorld().step([0, 0])
    (world := PanTiltWorld(24)).reset()
    for action in [0], [2, 0], [np.nan, 0]:
        with pytest.raises(OptionError, match="pan and a tilt"):
            world.step(action)
    with pytest.raises(OptionError, match="shape"):
        track(world, Tracker(32))
    with pytest.raises(OptionError, match="two layers"):
        Oculomotor(sim, sim.Population(5, sim.SpikeSourceArray()), (24, 24))
