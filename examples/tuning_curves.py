"""Representation: neurons encode x in their firing rates, and a weighted sum of their spikes gives x back.

Neuron i fires at G(gain_i * encoder_i * x + bias_i), where G is the rate of a leaky integrate-and-fire neuron.
"""

import sys

import matplotlib.pyplot as plt
import nengo
import numpy as np

from isocortex.nengo import Simulator

LEVELS = np.linspace(-1, 1, 21)
HOLD = 0.5  # seconds at each level
SYNAPSE = 0.02


def simulate(seed=0):
    with nengo.Network("tuning curves", seed=seed) as model:
        staircase = nengo.Node(nengo.processes.PresentInput(LEVELS[:, None], HOLD), label="x")
        population = nengo.Ensemble(60, dimensions=1, label="population")
        nengo.Connection(staircase, population, synapse=None)
        spikes = nengo.Probe(population.neurons)
        decoded = nengo.Probe(population, synapse=SYNAPSE)
    with Simulator(model) as sim:
        sim.run(len(LEVELS) * HOLD)
    # A spike has area one, so the mean of a spike train is its rate.
    rates = sim.data[spikes].reshape(len(LEVELS), -1, population.n_neurons).mean(axis=1)
    return sim.trange(), sim.data[decoded][:, 0], rates, sim.data[population]


def plot(t, decoded, rates, neurons):
    _, (left, right) = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")
    x = np.linspace(-1, 1, 400)
    curves = nengo.LIF().rates(x[:, None] * neurons.encoders.T, neurons.gain, neurons.bias)
    for curve, counted in zip(curves.T[:12], rates.T, strict=False):
        (line,) = left.plot(x, curve, linewidth=1)
        left.plot(LEVELS, counted, ".", color=line.get_color())
    left.set(title="12 of 60 tuning curves: theory (lines), spike counts (dots)", xlabel="x", ylabel="rate (Hz)")
    right.plot(t, decoded, linewidth=0.5, label="decoded from spikes")
    right.plot(t, np.repeat(LEVELS, len(t) // len(LEVELS)), "k", linewidth=1, label="x")
    right.set(title="Decoding", xlabel="time (s)")
    right.legend()


if __name__ == "__main__":
    plot(*simulate())
    plt.savefig(sys.argv[1]) if sys.argv[1:] else plt.show()
