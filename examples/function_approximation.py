"""Transformation: the spikes of one population give any function of x, each through its own decoders.

The smoother the function, the better the fit.
"""

import sys

import matplotlib.pyplot as plt
import nengo
import numpy as np

from isocortex.nengo import Simulator

FUNCTIONS = {
    "x²": np.square,
    "sin(πx)": lambda x: np.sin(np.pi * x),
    "sign(x)": np.sign,
}
SECONDS = 4.0
SYNAPSE = 0.02


def simulate(seed=0, n_neurons=200):
    with nengo.Network("function approximation", seed=seed) as model:
        ramp = nengo.Node(lambda t: 2 * t / SECONDS - 1, label="x")
        population = nengo.Ensemble(n_neurons, dimensions=1)
        nengo.Connection(ramp, population, synapse=None)
        probes = {}
        for name, function in FUNCTIONS.items():
            result = nengo.Node(size_in=1, label=name)
            nengo.Connection(population, result, function=function, synapse=SYNAPSE)
            probes[name] = nengo.Probe(result)
    with Simulator(model) as sim:
        sim.run(SECONDS)
    # The synapse starts from zero, and then lags a ramp by its time constant.
    settled = sim.trange() > 5 * SYNAPSE
    x = 2 * (sim.trange()[settled] - SYNAPSE) / SECONDS - 1
    return x, {name: sim.data[probe][settled, 0] for name, probe in probes.items()}


def plot(x, decoded):
    _, panels = plt.subplots(1, len(FUNCTIONS), figsize=(11, 3.6), layout="constrained")
    for axes, (name, function) in zip(panels, FUNCTIONS.items(), strict=True):
        error = np.sqrt(np.mean((decoded[name] - function(x)) ** 2))
        axes.plot(x, decoded[name], label="decoded from spikes")
        axes.plot(x, function(x), "k--", linewidth=1, label="exact")
        axes.set(title=f"{name}: RMS error {error:.3f}", xlabel="x")
    panels[0].legend()


if __name__ == "__main__":
    plot(*simulate())
    plt.savefig(sys.argv[1]) if sys.argv[1:] else plt.show()
