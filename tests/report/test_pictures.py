"""Reducing samples must keep what matters, and drawing must show it."""

import io
import tracemalloc

import nengo
import numpy as np
import pytest
from PIL import Image

from isocortex.nengo import Simulator
from isocortex.nengo.summaries import summarize
from isocortex.report.journal import Journal
from isocortex.report.pictures import MOST_ACROSS, MOST_DOWN, SPIKES, VALUES, WEIGHTS, picture_of
from isocortex.report.plots import png_of


def picture(samples, kind=VALUES):
    return picture_of(np.asarray(samples), kind, 0.001, 0.001)


def pixels(samples, kind):
    return np.asarray(Image.open(io.BytesIO(png_of(picture(samples, kind)))))


def test_long_lines_keep_single_extremes_at_their_times():
    samples = np.zeros((1_000_003, 2))
    samples[123_456, 0], samples[-1, 1] = 9, -7
    lines = picture(samples).lines
    assert len(lines.times) <= MOST_ACROSS
    assert (lines.high.max(axis=0).tolist(), lines.low.min(axis=0).tolist()) == ([9, 0], [0, -7])
    assert lines.times[lines.high[:, 0].argmax()] == pytest.approx(123.457, abs=1000 / MOST_ACROSS)


def test_wide_values_keep_both_extremes():
    samples = np.full((1501, 1001), 5.0)
    samples[700, 3], samples[-1, -1] = 2, 6
    wide = picture(samples)
    assert wide.grid.cells.shape <= (MOST_DOWN, MOST_ACROSS)
    assert (wide.grid.cells.min(), wide.grid.cells[-1, -1]) == (wide.bounds.low.min(), wide.bounds.high.max()) == (2, 6)


def test_weights_show_the_last_matrix_and_what_changed():
    samples = np.ones((50, 4, 30))
    samples[:, 2, 17] = np.linspace(1, -3, 50)
    weights = picture(samples, WEIGHTS)
    assert np.array_equal(weights.grid.cells, samples[-1])
    assert weights.lines.low[-1, weights.lines.names.index("2, 17")] == -3


@pytest.mark.parametrize("place", [(0, 0), (1001, 203), (-1, -1)])
def test_a_lone_spike_reaches_the_pixels(place):
    spikes = np.zeros((2 * MOST_ACROSS, 2 * MOST_DOWN))
    spikes[500:600, 100:110] = 1000
    without = pixels(spikes, SPIKES)
    spikes[place] = -1000
    assert np.abs(pixels(spikes, SPIKES).astype(int) - without).max() > 50


@pytest.mark.parametrize("kind", [VALUES, SPIKES, WEIGHTS])
def test_a_huge_probe_is_read_in_parts(kind):
    samples = np.broadcast_to(1.0, (20_000, 50, 100))
    tracemalloc.start()
    picture(samples, kind)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < samples.nbytes / 50


@pytest.mark.parametrize(
    ("samples", "kind"),
    [
        ([[1.0]], VALUES),
        ([1.0, 2.0], VALUES),
        (np.zeros((1, 30)), VALUES),
        (np.zeros((5, 1)), SPIKES),
        (np.zeros((3, 2, 2, 3, 4)), WEIGHTS),
        (np.full((5, 30), np.nan), VALUES),
        ([[1.7e308], [-1.7e308], [np.inf]], VALUES),
        (np.tile([1.7e308, -1.7e308], (5, 15)), VALUES),
    ],
)
def test_awkward_samples_are_drawn(samples, kind):
    assert pixels(samples, kind).std() > 0


def test_probes_get_the_right_kind_and_times(tmp_path):
    with nengo.Network(seed=0) as model:
        clock = nengo.Node(lambda t: t)
        for sample_every in (None, 0.0001, 0.0025, 0.007):
            nengo.Probe(clock, sample_every=sample_every)
        spiking, rate = nengo.Ensemble(20, 1), nengo.Ensemble(20, 1, neuron_type=nengo.LIFRate())
        nengo.Probe(spiking.neurons[:5])
        nengo.Probe(spiking.neurons, synapse=0.01)
        nengo.Probe(rate.neurons)
        nengo.Probe(nengo.Connection(spiking, rate), "weights")
    with Simulator(model, progress_bar=False, record_to=tmp_path) as sim:
        sim.run(0.033)
        sim.clear_probes()
        sim.run(0.05)
    probes = summarize(sim, 1, {}, 0, Journal()).probes
    assert [probe.picture.kind for probe in probes[4:]] == [SPIKES, VALUES, VALUES, WEIGHTS]
    for probe in probes[:4]:
        assert probe.picture.lines.times == pytest.approx(probe.picture.lines.low[:, 0], abs=0.6 * sim.dt)
