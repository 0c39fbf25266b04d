"""Each example against its mathematics, which is written out again here and not taken from the example."""

import functools
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pytest
from PIL import Image
from scipy.integrate import solve_ivp
from scipy.linalg import circulant
from scipy.ndimage import gaussian_filter1d
from scipy.signal import find_peaks

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
DT = 0.001
seeds = pytest.mark.parametrize("seed", range(3))


@functools.cache
def example(name):
    return SimpleNamespace(**runpy.run_path(str(EXAMPLES / f"{name}.py")))


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def settled(values, holds):
    """The mean over the last third of each of several equal stretches."""
    stretches = values.reshape(holds, -1, *values.shape[1:])
    return stretches[:, -stretches.shape[1] // 3 :].mean(axis=1)


def solve(flow, start, times):
    return solve_ivp(lambda _, x: flow(*x), (0, times[-1]), start, t_eval=times, rtol=1e-7, atol=1e-9).y.T


@seeds
def test_spike_counts_follow_the_lif_rate_and_decode_to_x(seed):
    tuning = example("tuning_curves")
    _, decoded, counted, neurons = tuning.simulate(seed)
    current = neurons.gain * neurons.encoders.T * tuning.LEVELS[:, None] + neurons.bias
    firing = current > 1
    rates = np.zeros_like(current)
    rates[firing] = 1 / (0.002 + 0.02 * np.log(current[firing] / (current[firing] - 1)))
    assert 0.25 < firing.mean() < 0.75
    assert np.abs(counted - rates).max() < 1.5 / tuning.HOLD  # counts are whole numbers
    assert rms(settled(decoded, len(tuning.LEVELS)) - tuning.LEVELS) < 0.03


@seeds
def test_functions_are_approximated_and_better_with_more_neurons(seed):
    simulate = example("function_approximation").simulate
    x, decoded = simulate(seed)
    assert x.min() < -0.95 and x.max() > 0.95
    assert rms(decoded["x²"] - x * x) < 0.02
    assert rms(decoded["sin(πx)"] - np.sin(np.pi * x)) < 0.04
    assert rms((decoded["sign(x)"] - np.where(x > 0, 1, -1))[np.abs(x) > 0.2]) < 0.07
    assert rms(simulate(seed, n_neurons=20)[1]["x²"] - x * x) > 2 * rms(decoded["x²"] - x * x)


@seeds
def test_integrator_follows_the_integral(seed):
    t, _, x = example("integrator").simulate(seed)
    exact = 2 * np.clip(t - 0.2, 0, 0.4) - 3 * np.clip(t - 1.2, 0, 0.5) + np.clip(t - 2.3, 0, 0.7)
    assert rms(x - exact) < 0.06
    assert np.abs(x - exact).max() < 0.12


@seeds
def test_oscillator_grows_to_its_cycle_and_keeps_its_frequency(seed):
    t, x = example("oscillator").simulate(seed)
    t, z = t[100:], gaussian_filter1d(x, 3, axis=0)[100:] @ [1, 1j]
    # The squared radius obeys the logistic equation.
    radius = 0.8 / np.sqrt(1 + (0.8**2 / np.abs(z[0]) ** 2 - 1) * np.exp(-2 * 4 * (t - t[0])))
    assert np.abs(z[0]) < 0.4
    assert rms(np.abs(z) - radius) < 0.03
    assert np.polyfit(t, np.unwrap(np.angle(z)), 1)[0] / (2 * np.pi) == pytest.approx(2, rel=0.02)


def lorenz(x, y, z):
    return np.array([10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z])


def attractor_statistics(points):
    x, y, z = points.T
    loops = find_peaks(z, prominence=2)[0]
    switches_per_loop = np.mean(np.diff(np.sign(x[loops])) != 0)
    return [rms(x), rms(y), z.mean(), z.std(), DT * np.diff(loops).mean(), switches_per_loop]


@functools.cache
def lorenz_path(seed):
    return gaussian_filter1d(example("lorenz").simulate(seed)[1], 4, axis=0)[3000:-20]


@seeds
def test_lorenz_follows_the_vector_field(seed):
    # Chaos parts any two paths in the end, so they are compared over a tenth of a second from many starts.
    starts, ends = lorenz_path(seed)[:-100:250], lorenz_path(seed)[100::250]
    exact = np.array([solve(lorenz, start, [0.1])[-1] for start in starts])
    assert rms(ends - exact) < 0.15 * rms(exact - starts)


def test_lorenz_has_the_statistics_of_the_attractor():
    # A path that lands near a wing's centre can circle it for a whole run, hence the median.
    *measured, switches = np.median([attractor_statistics(lorenz_path(seed)) for seed in range(5)], axis=0)
    *exact, exact_switches = attractor_statistics(solve(lorenz, [1, 1, 25], np.arange(10, 110, DT)))
    assert measured == pytest.approx(exact, rel=0.15)
    assert switches == pytest.approx(exact_switches, rel=0.6)


@seeds
def test_binding_is_circular_convolution_and_unbinding_finds_the_filler(seed):
    binding = example("binding")
    _, words, sentence, answer = binding.simulate(seed)
    exact = circulant(words["COLOUR"]) @ words["RED"] + circulant(words["SHAPE"]) @ words["SQUARE"]
    assert rms(settled(sentence, 1)[0] - exact) < 0.15 * rms(exact)
    for found, (role, filler) in zip(settled(answer, 2), [("COLOUR", "RED"), ("SHAPE", "SQUARE")], strict=True):
        assert rms(found - circulant(words[role]).T @ exact) < 0.2 * rms(exact)
        assert max(binding.FILLERS, key=lambda name: found @ words[name]) == filler


@seeds
def test_action_selection_is_an_argmax(seed):
    selection = example("action_selection")
    inhibition, chosen = (settled(stage, len(selection.UTILITIES)) for stage in selection.simulate(seed)[2:])
    best = np.eye(3)[selection.UTILITIES.argmax(axis=1)]
    assert np.abs(chosen - best).max() < 0.25
    assert np.array_equal(inhibition.argsort(axis=1), selection.UTILITIES.argsort(axis=1))


def test_both_networks_keep_the_pole_up_for_the_whole_episode():
    for states in example("cart_pole").simulate(seed=1).values():
        assert len(states) == 500 and np.degrees(np.abs(states[:, 2]).max()) < 8


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.stem)
def test_example_saves_its_plot(path, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", [str(path), str(tmp_path / "plot.png")])
    plt.switch_backend("agg")
    runpy.run_path(str(path), run_name="__main__")
    plt.close("all")
    with Image.open(tmp_path / "plot.png") as image:
        assert np.asarray(image.convert("L")).std() > 10
