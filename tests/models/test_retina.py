"""The retina's blocks against SciPy and plain loops, and its circuits against closed forms."""

import json

import numpy as np
import pytest
from scipy import integrate, ndimage, signal, special

import isocortex.pynn as sim
from isocortex.errors import DivergedError, LoopError, OptionError
from isocortex.models import retina as r
from isocortex.models.retina.observer import Observer
from isocortex.reproduce.vision import adaptation


def picture(*shape, seed=0):
    return np.random.default_rng(seed).uniform(0.1, 2, shape)


def applied(output, light):
    retina = r.Retina(light.shape[:2], {"out": output}, pixels_per_degree=1)
    retina.adapt(light)
    return retina["out"]


def played(output, values, dt=1.0):
    retina = r.Retina((1, 1), {"out": output}, dt)
    retina.adapt(values[0])
    return np.array([retina.trace("out", dt, value).item() for value in values])


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (37, 5), (33, 50)])
@pytest.mark.parametrize("sigma", [0.01, 0.5, 2.0, 40.0])
def test_blur_is_gaussian(shape, sigma):
    light = picture(*shape)
    wanted = ndimage.gaussian_filter(light, sigma, mode="nearest", truncate=8)
    np.testing.assert_allclose(applied(r.blur(r.Light(), sigma), light), wanted, atol=2e-3)


def test_a_map_of_widths_gives_each_pixel_its_own():
    light, widths = picture(30, 30), np.linspace(0.8, 5, 30)
    wanted = [ndimage.gaussian_filter(light, width, mode="nearest")[:, column] for column, width in enumerate(widths)]
    np.testing.assert_allclose(applied(r.blur(r.Light(), widths), light), np.transpose(wanted), atol=0.03)


def test_nonlinearities_and_colour():
    light, gains = picture(9, 70, 3), picture(9, 70, seed=1)
    x, values = r.Light((1, -1, 0)), light[..., 0] - light[..., 1]
    for output, wanted in (
        (r.rectify(x, 0.2, 2, 0.5, 1.7), (2 * np.maximum(values, 0.2) + 0.5) ** 1.7),
        (r.sigmoid(x, 0.3, 60, 2), 2 * special.expit(60 * (values - 0.3))),
        (r.piecewise(x, [-1, 0, 0.5], [2, -1, 3]), np.interp(values, [-1, 0, 0.5], [2, -1, 3])),
        (gains * x**3 - abs(x) / (3 - x) ** -2, gains * values**3 - abs(values) * (3 - values) ** 2),
        (gains - x**0.5 / 4, gains - values.clip(0) ** 0.5 / 4),
    ):
        np.testing.assert_allclose(applied(output, light), wanted, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("seed", range(12))
def test_random_circuits_match_a_plain_loop(seed):
    rng, shape = np.random.default_rng(seed), (19, 31)
    light, loop = r.Light(), r.Feedback()
    nodes, rules = [light, loop], []
    for _ in range(14):
        i, j, kind, size = *rng.integers(len(nodes), size=2), rng.integers(5), rng.uniform(1, 4)
        a, b = nodes[i], nodes[j]
        nodes.append([0.5 * a - b / 2 + 0.1, r.clip(a * b, -1, 1), r.lowpass(a, size), r.blur(a, size), 1 - a][kind])
        rules.append((i, j, kind, size))
    loop.follow(0.2 * nodes[-1])
    named = {str(index): nodes[index] for index in (1, 8, 14, 15)} | {"all": sum(nodes)}
    retina = r.Retina(shape, named, pixels_per_degree=1)
    retina.adapt(0.0)
    values = [np.zeros(shape) for _ in nodes]
    for step in range(110):
        frame = picture(*shape, seed=step) if step >= 100 else np.zeros(shape)
        retina.run(step >= 100, frame)
        values[0], values[1] = frame, 0.2 * values[-1]
        for at, (i, j, kind, size) in enumerate(rules, 2):
            a, b, old = values[i], values[j], values[at]
            blurred = ndimage.gaussian_filter(a, size, mode="nearest") if kind == 3 else None
            values[at] = [(a - b) / 2 + 0.1, (a * b).clip(-1, 1), a + (old - a) * np.exp(-1 / size), blurred, 1 - a][
                kind
            ]
    for name, wanted in ("8", values[8]), ("14", values[14]), ("15", values[15]), ("all", sum(values)):
        np.testing.assert_allclose(retina[name], wanted, atol=5e-3)


def test_gamma_filter_and_plasticity_follow_their_equations():
    values = picture(300)
    wanted, kept = values - values[0], np.exp(-3 / 12)
    for _ in range(4):
        wanted = signal.lfilter([1 - kept], [1, -kept], wanted)
    np.testing.assert_allclose(played(r.lowpass(r.Light(), 12, order=3), values), wanted + values[0], rtol=1e-5)
    k, offsets = 6 / values[0], [6.0]
    for x in values:
        k += (6 / x - k) * -np.expm1(-1 / 200)
        offsets.append(offsets[-1] + 0.5 * (k * x - offsets[-1]))
    np.testing.assert_allclose(played(r.plasticity(r.Light(), tau=200), values), offsets[1:], rtol=1e-5)


def test_a_slow_filter_does_not_stall():
    retina = r.Retina((1, 1), {"out": r.lowpass(r.Light(), 12e3)}, dt=0.1)
    retina.adapt(100)
    retina.run(12e3, 100.1)
    assert retina["out"].item() == pytest.approx(100.1 - 0.1 / np.e, abs=1e-4)


def test_a_shunt_lowers_gain_and_time_constant():
    for shunt in (0.0, 3.0):
        trace = played(r.compartment(0.5, [(1, -1), (r.Light() * shunt, 0), (r.Light(), 2)], 10), [0] + [1] * 30)
        level = 1.5 / (2 + shunt)
        np.testing.assert_allclose(trace, level + (-0.5 - level) * np.exp(-np.arange(31) * (2 + shunt) / 10), atol=1e-5)


@pytest.mark.parametrize("noise", [0, 0.3, 1])
def test_spikes_have_their_rate_and_regularity(noise):
    retina = r.Retina((10, 13), {"slow": r.spikes(r.Light(), noise), "none": r.spikes(-r.Light())}, dt=0.5)
    cells, times = spikes = retina.run(4000, 25.0)
    assert (np.diff(times) >= 0).all() and retina.time == 4000 and not retina.counts(spikes)[1].any()
    assert len(cells) / 130 / 4 == pytest.approx(25, rel=0.03)
    assert (times <= 20).sum() == pytest.approx(65, abs=25)
    intervals = np.concatenate([np.diff(times[cells == cell]) for cell in range(130)])
    assert intervals.std() / intervals.mean() == pytest.approx(noise, abs=0.04)


def test_threads_and_turns_change_no_spike_but_a_seed_does():
    def spikes(threads, turn, seed=0):
        retina = r.Retina((181, 190), seed=seed, threads=threads)
        return np.hstack([retina.run(turn, 100 * picture(181, 190)) for _ in range(24 // turn)])

    wanted = spikes(1, 1)
    assert wanted.shape[1] > 10_000 and np.array_equal(spikes(3, 12), wanted)
    assert not np.array_equal(spikes(1, 24, 1), wanted)


@pytest.mark.parametrize("circuit", [r.standard, r.cat_x_cells, r.primate_cones])
def test_an_adapted_retina_stays_as_it_is(circuit):
    retina = r.Retina((12, 20), circuit(), dt=0.1)
    retina.adapt(100 * picture(12, 20))
    before = retina["bipolar"]
    retina.run(50)
    np.testing.assert_allclose(retina["bipolar"], before, atol=1e-3 * np.abs(before).max())


def test_cones_have_the_published_dark_potential_and_solve_their_equations():
    retina = r.Retina((1, 1), r.primate_cones(), dt=0.1)
    retina.adapt(0)
    assert retina["cones"].item() == pytest.approx(13.9, abs=0.05)

    def slopes(_, state, light):
        first, second, x, c, v, g = state
        made, lost, wanted = (1 + 0.0908 * c) ** -4, (0.0028 + 0.000163 * second) * x, (0.0709 * v) ** 0.678
        gaps = np.array([light - first, first - second, made - lost, x - c, x / g - v, wanted - g])
        return gaps / [0.49, 16.8, 1, 2.89, 4, 56.9]

    start = integrate.solve_ivp(slopes, (0, 2000), np.ones(6), "LSODA", args=(100,), rtol=1e-7).y[:, -1]
    wanted = integrate.solve_ivp(slopes, (0, 100), start, t_eval=np.arange(1, 1001) / 10, args=(300,), rtol=1e-7).y[4]
    retina.adapt(100)
    assert np.ptp(wanted) > 1
    np.testing.assert_allclose(retina.trace("cones", 100, 300).ravel(), wanted, atol=0.03)


def test_laws_of_weber_and_bloch():
    retina = r.Retina(adaptation.SHAPE)
    dim, bright, brief = (adaptation.threshold(retina, *flash) for flash in ((20, 8), (20_000, 8), (20, 2)))
    assert bright / dim == pytest.approx(1000, rel=0.1) and brief / dim == pytest.approx(4, rel=0.1)


def test_a_feed_loses_no_spike_between_turns():
    retina, sent = r.Retina((6, 7)), []
    sim.setup(timestep=0.1)
    feed = r.Feed(sim, retina.size)
    feed.cells.record("spikes")
    for turn in (1, 5, 1, 30, 3):
        sent.append(retina.run(turn, 100 * picture(6, 7)))
        feed.send(sent[-1])
        sim.run(turn)
    sim.run(1)
    np.testing.assert_allclose(feed.cells.get_spikes(), np.hstack(sent) + np.array([[0], [0.2]]))
    with pytest.raises(OptionError, match="retina first"):
        feed.send(sent[3])


def test_mistakes_are_named():
    retina = r.Retina((4, 5))
    for mistake, words in (
        (lambda: retina.run(5), "no light"),
        (lambda: retina.run(1.5, 1), "whole number of steps"),
        (lambda: retina.run(1, np.ones((5, 4))), "shape"),
        (lambda: retina.run(1, np.nan), "NaN"),
        (lambda: retina.run(1, -1), "from 0"),
        (lambda: retina["rods"], "no signal"),
        (lambda: r.Retina((4, 5), {"out": r.Light() * np.ones((3, 3))}), "map of shape"),
        (lambda: r.Retina((4, 5), {"out": r.spikes(1) + 1}), "Spikes end"),
        (lambda: r.Retina((4, 5), {}), "dictionary"),
        (lambda: r.lowpass(r.Light(), 0), "tau"),
    ):
        with pytest.raises(OptionError, match=words):
            mistake()
    with pytest.raises(LoopError):
        r.Retina((4, 5), {"out": r.Feedback()})
    with pytest.raises(DivergedError, match="steady"):
        r.Retina((4, 5), {"out": r.compartment(r.Light(), [])}).run(1, 1)
    retina = r.Retina((4, 5), {"out": r.spikes(r.clip(r.Light() / r.Light(), 0, 5))})
    retina.run(1, 1)
    with pytest.raises(DivergedError, match="NaN"):
        retina.run(1, 0)


def test_observer_keeps_aspect_and_time_and_shows_an_afterimage():
    assert [Observer(shape).shape for shape in ((1, 1), (3000, 4000), (9000, 2))] == [(1, 1), (192, 256), (256, 1)]
    observer = Observer((300, 400), size=32)
    frame = np.full((24, 32, 3), 0.4, np.float32)
    frame[9:15, 13:19] = 1
    for _ in range(3):
        sight = observer.look(frame, 1000 / 3)
    assert json.loads(json.dumps(sight.summary))["time_ms"] == 1000
    after = observer.look(np.full_like(frame, 0.4), 1000).stages
    assert sight.stages["on"].values[12, 16] > 50 and after["off"].values[12, 16] > after["on"].values[12, 16] + 10
    with pytest.raises(OptionError, match="one eye"):
        observer.look(frame, 10, frame)
