import copy
import heapq
import itertools
from collections import deque

import numpy as np
import pytest

from isocortex import events as ev
from isocortex.errors import DivergedError, EventError, OptionError, StateError


class SlowNeurons:
    """One neuron at a time. Whole multiples of small powers of two keep float32 exact."""

    def __init__(self, stage):
        self.stage, shape = stage, (stage.shape[1], stage.shape[0], stage.shape[2])
        self.state, self.updated, self.ready = np.zeros((3, *shape))
        self.values = np.stack(
            [np.broadcast_to(each, shape) for each in (stage.threshold, stage.leak, stage.refractory)], -1
        )

    def receive(self, t, drives):
        for place, drive in sorted(drives.items()):
            (threshold, leak, refractory), v = self.values[place].tolist(), self.state[place]
            v = np.sign(v) * max(abs(v) - leak * (t - self.updated[place]), 0) + drive
            v = v if self.stage.floor is None else max(v, self.stage.floor)
            if drive and (v >= threshold or (self.stage.signed and v <= -threshold)):
                if t < self.ready[place]:
                    v = np.sign(v) * threshold
                else:
                    yield t, place[1], place[0], int(v > 0), place[2]
                    v, self.ready[place] = (
                        (v - np.sign(v) * threshold) * (self.stage.reset == "subtract"),
                        t + refractory,
                    )
            self.state[place], self.updated[place] = v, t


def forward(event, kernel, shape, stride=1, pad=(0, 0)):
    _, x, y, p, c = event
    return {
        (row, column, f): kernel[dy, dx, c, f] * (2 * p - 1)
        for row, column, f in np.ndindex(shape[1], shape[0], shape[2])
        if 0 <= (dy := y + pad[1] - row * stride) < kernel.shape[0]
        and 0 <= (dx := x + pad[0] - column * stride) < kernel.shape[1]
    }


@pytest.mark.parametrize("seed", range(12))
def test_convolution_equals_the_slow_version(noise, pieces, seed):
    rng, size = np.random.default_rng(seed), (11, 9)
    kernel = rng.integers(-8, 9, (*rng.integers(1, 8, 2), 2, rng.integers(1, 7))) / 8
    stride, padding, network = int(rng.integers(1, 4)), ("valid", "same")[seed % 2], ev.Network(size, 2)
    options = {
        "signed": seed % 3 > 0,
        "reset": ("zero", "subtract")[seed // 2 % 2],
        "floor": -0.5 if seed % 5 == 0 else None,
    }
    stage = network.convolve(network.input, kernel, stride, padding, **options)
    shape = stage.shape[1], stage.shape[0], stage.shape[2]
    stage.threshold, stage.leak = rng.integers(4, 12, shape) / 8, rng.integers(0, 4, shape[2]) / 2**12
    stage.refractory = rng.integers(0, 900, shape) * (seed % 4 > 0)
    network.record(stage)
    # The second part lies in a later epoch of the neurons' clocks.
    events = ev.joined([noise(75, size, 3000, 2, seed, start) for start in (10**15, 10**15 + 2**23 - 1000)])
    pad = [max((stage.shape[at] - 1) * stride + kernel.shape[1 - at] - size[at], 0) // 2 for at in range(2)]
    slow = SlowNeurons(stage)
    expected = [
        out
        for event in events.tolist()
        for out in slow.receive(event[0], forward(event, kernel, stage.shape, stride, pad))
    ]
    found = ev.joined(network.run(part)[stage] for part in pieces(events))
    assert expected
    assert sorted(found.tolist()) == sorted(expected)
    network.reset()
    assert np.array_equal(network.run(events)[stage], found)


def test_inhibition_and_feedback_equal_the_slow_version(noise):
    rng, network = np.random.default_rng(1), ev.Network((9, 7))
    first, second = rng.integers(0, 6, (2, 2, 1, 2)) / 8, rng.integers(-2, 6, (2, 2, 2, 2)) / 8
    lower = network.convolve(network.input, first, signed=False, refractory=20)
    upper = network.convolve(network.pool(lower), second, signed=False, refractory=20)
    network.inhibit(lower, 0.125, delay=3)
    network.feed_back(upper, lower, 0.5, delay=7)
    network.record(lower, upper)
    events, sideways = noise(400, (9, 7), 40_000), -0.125 * np.ones((3, 3, 1, 1)) * np.eye(2)
    events["p"], sideways[1, 1] = 1, 0
    cells, expected, order = (
        {stage: SlowNeurons(stage) for stage in (lower, upper)},
        {lower: [], upper: []},
        itertools.count(),
    )
    agenda = [(event[0], 2, next(order), forward(event, first, lower.shape)) for event in events.tolist()]
    while agenda:
        t, _, _, drives = heapq.heappop(agenda)
        waiting = deque((lower, out) for out in cells[lower].receive(t, drives))
        while waiting:
            stage, out = waiting.popleft()
            expected[stage].append(out)
            _, x, y, p, c = out
            if stage is lower:
                waiting += [
                    (upper, up)
                    for up in cells[upper].receive(t, forward((t, x // 2, y // 2, p, c), second, upper.shape))
                ]
                heapq.heappush(agenda, (t + 3, 0, next(order), forward(out, sideways, lower.shape, 1, (1, 1))))
            else:
                back = {
                    (2 * y + dy, 2 * x + dx, f): second[dy // 2, dx // 2, f, c] / 2 for dy, dx, f in np.ndindex(4, 4, 2)
                }
                heapq.heappush(agenda, (t + 7, 1, next(order), back))
    found = network.run(events, until=10**6)
    assert len(expected[upper]) > 50
    assert {stage: spikes.tolist() for stage, spikes in found.items()} == expected


def test_no_event_is_dropped(noise):
    network = ev.Network((20, 14))
    line = network.delay(network.input, 300_000)
    flood = network.convolve(network.crop(line, 0, 0, 1, 1), np.ones((1, 1, 1, 200)))
    deluge = network.convolve(flood, np.ones((1, 1, 200, 200)))
    network.record(line, deluge)
    events = noise(100_000)
    events["x"][3:] |= 1
    events["x"][:3] = events["y"][:3] = 0
    assert not len(network.run(events)[line])
    found = network.finish()
    events["t"] += 300_000
    assert np.array_equal(found[line], events)
    assert len(found[deluge]) == network.emitted(deluge) == 3 * 200 * 200


def test_routes():
    network = ev.Network((8, 6), 2)
    source = network.input
    stages = (
        network.pool(source, 3),
        network.crop(source, 4, 1, 3, 9),
        network.select(source, 0),
        network.rectify(source, True),
    )
    network.record(*stages, both := network.stack([stages[2], source]))
    found = network.run(ev.make_events([1, 2], [7, 4], [5, 2], [1, 0], [0, 1]))
    assert [found[stage].tolist() for stage in stages] == [
        [(1, 2, 1, 1, 0), (2, 1, 0, 0, 1)],
        [(2, 0, 1, 0, 1)],
        [(1, 7, 5, 1, 0)],
        [(1, 7, 5, 1, 1), (2, 4, 2, 1, 2)],
    ]
    assert sorted(found[both]["c"]) == [0, 1, 2]


def test_coincidences_have_a_window_and_a_refractory_period():
    network = ev.Network((2, 1), 2)
    network.record(stage := network.coincide(*(network.select(network.input, c) for c in range(2)), 15, 100))
    rows = [
        (0, 0, 0),
        (15, 0, 1),
        (20, 0, 0),
        (200, 0, 1),
        (201, 1, 0),
        (216, 0, 0),
        (300, 0, 1),
        (301, 0, 1),
        (301, 0, 0),
    ]
    t, x, c = np.array(rows).T
    assert network.run(ev.make_events(t, x, 0, 1, c))[stage]["t"].tolist() == [15, 301]


def test_parameters_change_between_runs_and_copies_are_apart():
    network = ev.Network((1, 1))
    network.record(stage := network.convolve(network.input, [[1.0]], threshold=2))
    assert len(network.run(ev.make_events(range(12), 0, 0))[stage]) == 6
    other, twin = copy.deepcopy((network, stage))
    stage.threshold, network.links[0].kernel = 6, [[-2.0]]
    assert network.run(ev.make_events(range(12, 24), 0, 0))[stage]["p"].tolist() == [0] * 4
    assert len(other.run(ev.make_events(range(12), 0, 0))[twin]) == 6


def test_mistakes(monkeypatch):
    network = ev.Network((4, 4))
    network.record(stage := network.convolve(network.input, np.ones((1, 1))))
    with pytest.raises(OptionError, match="no delay"):
        network.connect(stage, stage, [[1]])
    with pytest.raises(OptionError, match="threshold"):
        stage.threshold = np.nan
    with pytest.raises(ValueError, match="read-only"):
        stage.threshold[...] = 2
    for row, message in (
        ((0, 4, 0, 1, 0), "off the sensor"),
        ((0, 0, -1, 1, 0), "off"),
        ((0, 0, 0, 2, 0), "p = 2"),
        ((0, 0, 0, 1, 1), "c = 1"),
    ):
        with pytest.raises(EventError, match=message):
            network.run(np.array([row], ev.EVENT))
    network.connect(network.delay(stage, 1), stage, np.ones((3, 3)), padding="same")
    network.run(ev.make_events(5, 1, 1))
    with pytest.raises(EventError, match="backwards"):
        network.run(ev.make_events(4, 1, 1))
    with pytest.raises(StateError, match="reset"):
        network.pool(stage)
    monkeypatch.setattr("isocortex.events.graph.MOST_WAITING", 10_000)
    with pytest.raises(DivergedError, match="run away"):
        network.run(np.empty(0, ev.EVENT), until=1000)
