import dataclasses
from pathlib import Path

import numpy as np
import pytest

from isocortex import events as ev
from isocortex.events.convnet import decide
from isocortex.models.event_convnet import Design, Form, search, train
from isocortex.models.event_convnet.clocked import classify_clocked

SMALL = Design((14, 14), (Form(4, 3, pool=2), Form(8)), 5000, slices=2, steps=250, floor=None, shift=1)


def strokes(count, seed):
    rng, recordings, labels = np.random.default_rng(seed), [], ["across", "down", "slant"] * count
    for label in labels:
        along, aside = rng.integers(1, 12, 400), rng.integers(2, size=400)
        x, y = {"across": (along, aside + 6), "down": (aside + 6, along), "slant": (along + aside, along)}[label]
        recordings.append(
            ev.make_events(np.sort(rng.integers(10_000, size=400)) + 777, x, y, rng.integers(2, size=400))
        )
    return recordings, labels


def labels_of(decisions):
    return [decision.label for decision in decisions]


@pytest.mark.parametrize("signed", [True, False])
def test_training_search_saving_and_pynn(tmp_path, pieces, signed):
    model, (recordings, labels) = (
        train(*strokes(3, 0), dataclasses.replace(SMALL, signed=signed, ceiling=4.0)),
        strokes(3, 1),
    )
    decisions = model.classify_all(recordings, 1)
    assert labels_of(decisions) == labels
    model.save(tmp_path / "a.npz")
    for decision, other in zip(
        decisions, ev.ConvNet.load(tmp_path / "a.npz").classify_all(list(map(pieces, recordings)), 2), strict=True
    ):
        assert np.array_equal(decision.spikes, other.spikes)
    mixed = [recordings[0], recordings[1][:0], *recordings]
    for decision, events in zip(model.classify_all(mixed, 3), mixed, strict=True):
        assert np.array_equal(decision.spikes, model.classify(events).spikes)
    clocked = classify_clocked(model, recordings, 100)
    assert labels_of(clocked) == labels
    votes = np.array([[decision.votes for decision in each] for each in (decisions, clocked)])
    assert np.abs(votes[0] - votes[1]).sum() < 0.2 * np.abs(votes[0]).sum()
    model.neurons[0].threshold, graph = 12, model.network._graph
    losses = search(model, recordings, labels, 15)
    assert losses[-1] < losses[0]
    assert search(model, recordings, labels, 0) == losses[-1:]
    assert model.network._graph is graph


def test_latency_is_when_the_lead_becomes_final():
    spikes = ev.make_events([110, 120, 130, 140, 150], 0, 0, [1, 1, 1, 0, 1], [0, 1, 1, 0, 0])
    assert decide(spikes, "ab", 100)[:2] == ("b", 30)
    assert decide(spikes[:2], "ab", 100)[:2] == decide(spikes[:0], "ab", 100)[:2] == (None, None)


def test_the_first_format_still_opens():
    model = ev.ConvNet.load(Path(__file__).parent / "formats" / "event-network-1.npz")
    recordings, labels = strokes(2, 5)
    assert labels_of(model.classify_all(recordings)) == labels


def test_trained_networks(data_sets):
    """The cards were trained on, so they show only that the file is sound. `isocortex reproduce` cross-validates."""
    for name, (recordings, labels), least in (("cards", data_sets[0], 0.97), ("digits", data_sets[2], 0.95)):
        assert np.mean(np.array(labels_of(ev.ConvNet.load(name).classify_all(recordings))) == labels) >= least
