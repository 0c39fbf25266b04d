"""The grouping model's percepts, and its script on NEST."""

import json
import sys
import types
from pathlib import Path

import numpy as np
import pytest
from nest_peer import IS_PEER, on_pynn_nest

import isocortex.pynn as sim

if IS_PEER:
    # The network's modules need only NumPy. Their packages' own imports need our engine, so they are passed over.
    mocked = sys.modules["isocortex"]
    for name in ("isocortex", "isocortex.models.retina", "isocortex.models.grouping"):
        sys.modules[name] = types.ModuleType(name)
        sys.modules[name].__path__ = [str(Path(__file__).parents[2].joinpath("src", *name.split(".")))]
    from isocortex.models.grouping.network import Laminart

    sys.modules["isocortex"] = mocked
else:
    from isocortex.errors import OptionError, StateError
    from isocortex.models.grouping import Grouping, Laminart, matched_retina, stimuli
    from isocortex.models.grouping.observer import Observer


def settled(model, light, duration=200):
    model.reset()
    model.run(duration, light)
    return model.run(60)


def every_spike(backend, turns, **options):
    backend.setup(timestep=1.0, min_delay=1.0, max_delay=30.0, **options)
    network = Laminart(backend, (1, 4), layers=2, pooling=3)
    sheets = {name: network.sheets[name] for name in ("v2", "v4", "selection")}
    for sheet in sheets.values():
        sheet.cells.record("spikes")
    for turn, spikes in enumerate(turns):
        if turn == 3:
            network.select(2, 1)
        network.ganglion.send(spikes)
        backend.run(30.0)
    trains = {name: sheet.cells.get_data().segments[0].spiketrains for name, sheet in sheets.items()}
    return {name: [train.magnitude.tolist() for train in own] for name, own in trains.items()}


def test_nest_gives_the_same_spikes():
    retina = matched_retina((1, 4))
    turns = [[each.tolist() for each in retina.run(30, [[50, 50, 400, 400]])] for _ in range(7)]
    ours = every_spike(sim, turns)
    assert all(any(ours[name]) for name in ("v2", "v4", "selection"))
    assert ours == on_pynn_nest(every_spike, turns)


def test_contours_fill_gaps_but_do_not_grow_outward():
    model = Grouping((44, 44), layers=1, record=("v1", "v2"))
    seen = settled(model, stimuli.kanizsa(model.shape))
    assert seen["v2"][0, 0, 11, 12:33].min() > 50 and seen["v2"][0, 1, 12:33, 33].min() > 50
    assert not seen["v1"][0, :, 11, 21:24].any() and not seen["v2"][0, :, 11, :3].any()
    assert not settled(model, stimuli.kanizsa(model.shape, outward=True)).boundaries[0, 11, 21:24].any()


@pytest.mark.parametrize(("orientations", "index"), [(4, 1), (8, 1), (8, 5)])
def test_oblique_contours_form_at_their_own_angle_and_fade(orientations, index):
    model, angle = Grouping((30, 30), orientations, layers=1), np.pi * index / orientations
    y, x = (np.indices((120, 120)) + 0.5) / 4 - 15
    along, across = np.abs(x * np.cos(angle) - y * np.sin(angle)), np.abs(x * np.sin(angle) + y * np.cos(angle))
    bars = np.where((across < 4) & (along > 3) & (along < 14), 300, 100).reshape(30, 4, 30, 4).mean(axis=(1, 3))
    seen, gap = settled(model, bars), (along < 1.5)[::4, ::4]
    assert seen["v2"][0].sum(axis=(1, 2)).argmax() == index and seen["v2"][0, index, :30, :30][gap].max() > 100
    model.run(250, 100)
    assert model.run(30).boundaries.max() < 100


def test_surfaces_fill_in_evenly_and_by_contrast_then_fade():
    model, levels = Grouping((40, 40), layers=1, record=("lgn", "v4")), []
    for ratio in (0.3, 0.75, 1.3, 3.0):
        seen = settled(model, stimuli.disc(model.shape, 15, ratio))
        inside = seen.brightness[0, 12:28, 12:28]
        assert inside.std() < 0.3 * abs(inside.mean()) and seen["lgn"][int(ratio < 1), 19:21, 19:21].max() == 0
        levels.append(inside.mean())
    assert (np.diff(levels) > 10).all() and levels[1] < 0 < levels[2]
    model.run(300, 100)
    assert model.run(50)["v4"][0, 0].mean() < 2


def test_a_row_of_squares_is_selected_as_one_and_frees_the_vernier():
    model = Grouping((28, 92), layers=2, record=["v4"])

    def evidence(squares, gap):
        settled(model, stimuli.vernier(model.shape, -1, squares, gap=gap), 40)
        model.select(46 + 22 + gap, 4, radius=3)
        model.run(340)
        return stimuli.vernier_evidence(model.run(60).brightness)

    assert -0.2 < evidence(1, 4) < 0 and evidence(3, 4) < -0.7 and -0.2 < evidence(3, 12) < 0


def test_a_selection_follows_its_object_until_released():
    model = Grouping((14, 44), layers=2)

    def scene(x):
        return np.maximum(stimuli.disc(model.shape, 4, centre=(x, 7)), stimuli.disc(model.shape, 4, centre=(37, 7)))

    model.run(100, scene(7))
    model.select(7, 7, radius=5)
    for x in np.linspace(7, 20, 80):
        model.run(5, scene(x))
    lower, higher = model.run(50).boundaries > 50
    assert (
        higher[:, 15:26].sum() > 15 and lower[:, 32:].sum() > 15 and not (lower[:, :28].any() or higher[:, 28:].any())
    )
    model.release()
    model.run(200)
    lower, higher = model.run(50).boundaries > 50
    assert lower[:, 15:26].sum() > 15 and not higher.any()


def test_threads_turns_and_resets_change_nothing():
    light = stimuli.disc((16, 20), 5)
    wanted, model = Grouping(light.shape, threads=1).run(140, light)["v4"], Grouping(light.shape, threads=3)
    model.run(70, 2 * light)
    model.select(5, 5, radius=9)
    model.reset()
    assert wanted.any()
    np.testing.assert_allclose(np.mean([model.run(7, light)["v4"] for _ in range(20)], axis=0), wanted)


def test_observer_selects_the_object_under_a_point():
    observer = Observer((200, 400), size=40, select=[(0.75, 0.5)])
    frame = np.ones((20, 40, 3), np.float32)
    frame[5:15, 4:14] = frame[4:16, 24:36] = 0.2
    sight = observer.look(frame, observer.DURATION)
    left, right = (np.array([sight.stages[f"v4_layer_{k}"].values[8:12, x].mean() for k in (0, 1)]) for x in (9, 30))
    assert left[0] < -50 and right[1] < -50 and left[1] > -10 and right[0] > -10
    assert json.loads(json.dumps(sight.summary))["time_ms"] == observer.DURATION
    with pytest.raises(OptionError, match="one eye"):
        observer.look(frame, 10, frame)
    assert Observer((1, 1)).look(frame[:1, :1], 0.2).stages["v4"].values.shape == (1, 1)


@pytest.mark.parametrize(("duration", "selected"), [(100, False), (250, True)])
def test_a_short_look_selects_or_says_that_it_did_not(duration, selected):
    frame = np.ones((16, 16, 3), np.float32)
    frame[4:12, 4:12] = 0.2
    summary = Observer((16, 16), select=[(0.5, 0.5)]).look(frame, duration).summary
    assert summary["selected"] == (summary["boundary_points_by_layer"][1] > 0) == selected


def test_mistakes_are_named():
    model = Grouping((3, 3), layers=2)
    for mistake, words in (
        (lambda: model.select(1, 1, layer=2), "layer"),
        (lambda: model.run(2.5, 1), "whole"),
        (lambda: model.run(1, 1)["v1"], "not recorded"),
        (lambda: Grouping((3, 3), orientations=3), "2, 4 or 8"),
        (lambda: Grouping((3, 3), retina=matched_retina((4, 3))), "retina"),
        (lambda: Observer((9, 9), select=[(3, 0.5)]), "selection's x"),
        (lambda: Observer((9, 9), size=5000), "size"),
        (lambda: Grouping((3, 3), record=["v3"]), "no sheet"),
    ):
        with pytest.raises(OptionError, match=words):
            mistake()
    with pytest.raises(StateError, match="replaced"):
        model.run(1)
