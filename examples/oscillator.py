"""An oscillator with a stable cycle: from almost any start, the state spirals out to a circle and stays on it.

In polar form, dr/dt = GROWTH * r * (1 - r² / RADIUS²) and the angle turns at FREQUENCY.
Through a synapse with time constant tau, dx/dt = f(x) needs feedback x + tau * f(x).
"""

import sys

import matplotlib.pyplot as plt
import nengo
import numpy as np

from isocortex.nengo import Simulator

TAU = 0.1
FREQUENCY = 2.0  # Hz
GROWTH = 4.0  # per second
RADIUS = 0.8
KICK_SECONDS = 0.05


def flow(x):
    outward = GROWTH * (1 - x @ x / RADIUS**2) * x
    return outward + 2 * np.pi * FREQUENCY * np.array([-x[1], x[0]])


def simulate(seed=0):
    with nengo.Network("oscillator", seed=seed) as model:
        kick = nengo.Node(nengo.processes.Piecewise({0: [4, 0], KICK_SECONDS: [0, 0]}), label="kick")
        x = nengo.Ensemble(800, dimensions=2, label="x")
        nengo.Connection(kick, x, transform=TAU, synapse=TAU)
        nengo.Connection(x, x, function=lambda x: x + TAU * flow(x), synapse=TAU)
        state = nengo.Probe(x, synapse=0.01)
    with Simulator(model) as sim:
        sim.run(3.0)
    return sim.trange(), sim.data[state]


def plot(t, x):
    _, (course, plane) = plt.subplots(1, 2, figsize=(11, 4), width_ratios=(2, 1), layout="constrained")
    course.plot(t, x, label=["x₀", "x₁"])
    course.set(title=f"800 spiking neurons oscillating at {FREQUENCY:g} Hz", xlabel="time (s)")
    course.legend(loc="lower left")
    plane.plot(*x.T, linewidth=0.8)
    plane.add_patch(plt.Circle((0, 0), RADIUS, fill=False, linestyle="--", zorder=3))
    plane.set(title="State, and the exact cycle (dashed)", xlabel="x₀", ylabel="x₁", aspect="equal")


if __name__ == "__main__":
    plot(*simulate())
    plt.savefig(sys.argv[1]) if sys.argv[1:] else plt.show()
