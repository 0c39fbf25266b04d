"""Chaos: one recurrent population follows the Lorenz equations.

Neurons represent a ball around the origin, so the attractor is moved and shrunk to fit inside it.
"""

import sys

import matplotlib.pyplot as plt
import nengo
import numpy as np

from isocortex.nengo import Simulator

SIGMA, RHO, BETA = 10.0, 28.0, 8 / 3
CENTRE, SCALE = np.array([0, 0, 25.0]), 36.0
TAU = 0.1


def flow(point):
    x, y, z = point
    return np.array([SIGMA * (y - x), x * (RHO - z) - y, x * y - BETA * z])


def feedback(v):
    return v + TAU * flow(CENTRE + SCALE * v) / SCALE


def simulate(seed=0):
    with nengo.Network("Lorenz attractor", seed=seed) as model:
        state = nengo.Ensemble(2000, dimensions=3, label="state")
        kick = nengo.Node(nengo.processes.Piecewise({0: [2, -2, 0], 0.1: [0, 0, 0]}), label="kick")
        nengo.Connection(kick, state, transform=TAU, synapse=TAU)
        # Each wing's centre repels only weakly. The bias of the usual regularisation would make it attract.
        nengo.Connection(state, state, function=feedback, synapse=TAU, solver=nengo.solvers.LstsqL2(reg=0.001))
        probe = nengo.Probe(state, synapse=nengo.Alpha(0.005))
    with Simulator(model) as sim:
        sim.run(30.0)
    return sim.trange(), CENTRE + SCALE * sim.data[probe]


def plot(t, points):
    _, axes = plt.subplot_mosaic("ax;ay;az", figsize=(11, 4.5), width_ratios=(2, 3), layout="constrained")
    axes["a"].plot(points[:, 0], points[:, 2], linewidth=0.4)
    axes["a"].set(title="The Lorenz attractor in 2,000 spiking neurons", xlabel="x", ylabel="z")
    for name, values in zip("xyz", points.T, strict=True):
        axes[name].plot(t, values, linewidth=0.7)
        axes[name].set_ylabel(name)
    axes["z"].set_xlabel("time (s)")


if __name__ == "__main__":
    plot(*simulate())
    plt.savefig(sys.argv[1]) if sys.argv[1:] else plt.show()
