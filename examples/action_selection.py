"""Action selection: the basal ganglia inhibit every action but the most useful, and the thalamus lets that one go.

Together they compute an argmax.
"""

import sys

import matplotlib.pyplot as plt
import nengo
import numpy as np

from isocortex.nengo import Simulator

ACTIONS = ["eat", "sleep", "play"]
UTILITIES = np.array([[0.8, 0.4, 0.2], [0.3, 0.9, 0.5], [0.5, 0.2, 0.8], [0.7, 0.3, 0.4]])
HOLD = 0.3  # seconds for each row


def simulate(seed=0):
    with nengo.Network("action selection", seed=seed) as model:
        utility = nengo.Node(nengo.processes.PresentInput(UTILITIES, HOLD), label="utility")
        ganglia = nengo.networks.BasalGanglia(len(ACTIONS))
        thalamus = nengo.networks.Thalamus(len(ACTIONS))
        nengo.Connection(utility, ganglia.input, synapse=None)
        nengo.Connection(ganglia.output, thalamus.input)
        probes = [
            nengo.Probe(utility),
            nengo.Probe(ganglia.output, synapse=0.01, label="basal ganglia"),
            nengo.Probe(thalamus.output, synapse=0.01, label="thalamus"),
        ]
    with Simulator(model) as sim:
        sim.run(len(UTILITIES) * HOLD)
    return sim.trange(), *(sim.data[probe] for probe in probes)


def plot(t, *stages):
    _, panels = plt.subplots(3, sharex=True, figsize=(9, 6), layout="constrained")
    titles = ["Utility", "Basal ganglia: the best action is inhibited least", "Thalamus: the action chosen"]
    for axes, values, title in zip(panels, stages, titles, strict=True):
        axes.plot(t, values, label=ACTIONS)
        axes.set_title(title)
    panels[0].legend(loc="center left", bbox_to_anchor=(1, 0.5))
    panels[-1].set_xlabel("time (s)")


if __name__ == "__main__":
    plot(*simulate())
    plt.savefig(sys.argv[1]) if sys.argv[1:] else plt.show()
