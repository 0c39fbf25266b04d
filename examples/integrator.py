"""Dynamics: a population that feeds its value back to itself integrates its input, and so remembers.

Through a synapse with time constant tau, dx/dt = u needs feedback x and input tau * u.
"""

import sys

import matplotlib.pyplot as plt
import nengo
import numpy as np

from isocortex.nengo import Simulator

TAU = 0.1
PULSES = {0: 0, 0.2: 2, 0.6: 0, 1.2: -3, 1.7: 0, 2.3: 1, 3.0: 0}  # u, from each time on
READOUT = 0.01


def simulate(seed=0):
    with nengo.Network("integrator", seed=seed) as model:
        u = nengo.Node(nengo.processes.Piecewise(PULSES), label="u")
        x = nengo.Ensemble(400, dimensions=1, label="x")
        nengo.Connection(u, x, transform=TAU, synapse=TAU)
        nengo.Connection(x, x, synapse=TAU)
        given, held = nengo.Probe(u), nengo.Probe(x, synapse=READOUT)
    with Simulator(model) as sim:
        sim.run(3.5)
    return sim.trange(), sim.data[given][:, 0], sim.data[held][:, 0]


def plot(t, u, x):
    _, (top, bottom) = plt.subplots(2, sharex=True, figsize=(9, 5), height_ratios=(1, 2), layout="constrained")
    top.plot(t, u, color="gray")
    top.set(title="Integrator: dx/dt = u", ylabel="u")
    bottom.plot(t, x, label="400 spiking neurons")
    bottom.plot(t, np.cumsum(u) * (t[1] - t[0]), "k--", linewidth=1, label="exact integral")
    bottom.set(xlabel="time (s)", ylabel="x")
    bottom.legend()


if __name__ == "__main__":
    plot(*simulate())
    plt.savefig(sys.argv[1]) if sys.argv[1:] else plt.show()
