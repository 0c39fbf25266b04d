"""Control: a PyNN network and a Nengo network each balance Gymnasium's stock cart and pole.

Both push right when a weighted sum of the cart's place and speed, and the pole's angle and spin, is positive.
"""

import sys

import gymnasium
import matplotlib.pyplot as plt
import nengo
import numpy as np

import isocortex.pynn as sim
from isocortex.models.bridge import Loop, NengoBrain, PyNNBrain, SpikeInput, SpikeOutput

PERIOD = 0.02  # the environment's own step, in seconds
RANGES = np.array([1.5, 1.5, 0.15, 1.5])
GAINS = np.array([0.15, 0.35, 0.75, 1.0])
MOST_SPIKES = 30


def pynn_brain():
    """Two sources for each value, one for either sign, and a motor cell for each push."""
    sim.setup(timestep=0.5)
    sensors = sim.Population(8, sim.SpikeSourceArray())
    motors = sim.Population(2, sim.IF_curr_delta(tau_m=10.0))
    weights = 12.0 * np.outer([*GAINS, *-GAINS], [-1, 1])
    for receptor, part in {"excitatory": weights.clip(min=0), "inhibitory": weights.clip(max=0)}.items():
        sim.Projection(sensors, motors, sim.AllToAllConnector(), sim.StaticSynapse(weight=part), receptor_type=receptor)
    senses, muscles = SpikeInput(sim, sensors), SpikeOutput(motors)

    def sense(state, reward):
        counts = np.rint(MOST_SPIKES * np.clip([*state / RANGES, *-state / RANGES], 0, 1)).astype(int)
        delays = [18.0 * (spike + 0.5) / count for count in counts for spike in range(count)]
        senses.send(np.repeat(np.arange(8), counts), delays)

    return PyNNBrain(sim, sense, lambda: muscles.counts().argmax(), PERIOD)


def nengo_brain(seed=0):
    with nengo.Network("balance", seed=seed) as network:
        state, push = nengo.Ensemble(400, dimensions=4), nengo.Node(size_in=1)
        nengo.Connection(state, push, transform=[GAINS])
    return NengoBrain(network, state, push, PERIOD, lambda state, _: state / RANGES, lambda push: int(push[0] > 0))


def balance(brain, seed=0, pace=None):
    """The state at each step, until the pole falls or ten seconds are up. A pace of 1 is real time."""
    return np.array([step.observation for step in Loop(gymnasium.make("CartPole-v1"), brain, pace).episode(seed)])


def simulate(seed=0):
    with nengo_brain(seed) as brain:
        return {"PyNN": balance(pynn_brain(), seed), "Nengo": balance(brain, seed)}


def plot(runs):
    _, (top, bottom) = plt.subplots(2, sharex=True, figsize=(9, 5), layout="constrained")
    for language, states in runs.items():
        t = PERIOD * np.arange(1, len(states) + 1)
        top.plot(t, np.degrees(states[:, 2]), label=language)
        bottom.plot(t, states[:, 0])
    top.set(title="CartPole-v1, which ends at the edges of these plots", ylabel="pole (degrees)", ylim=(-12, 12))
    bottom.set(xlabel="time (s)", ylabel="cart (m)", ylim=(-2.4, 2.4))
    top.legend()


if __name__ == "__main__":
    plot(simulate())
    plt.savefig(sys.argv[1]) if sys.argv[1:] else plt.show()
