"""Binding: circular convolution joins two vectors into one of the same size, and a cue gets either back.

The sentence is COLOUR * RED + SHAPE * SQUARE. Unbinding COLOUR from it gives roughly RED, and SHAPE gives SQUARE.
"""

import sys

import matplotlib.pyplot as plt
import nengo
import numpy as np

from isocortex.nengo import Simulator

DIMENSIONS = 64
ROLES = {"COLOUR": "RED", "SHAPE": "SQUARE"}
FILLERS = ["RED", "BLUE", "SQUARE", "CIRCLE"]
HOLD = 0.3  # seconds for each cue


def unitary(rng):
    """A random vector whose Fourier coefficients all have size one, so that binding with it loses nothing."""
    spectrum = np.fft.rfft(rng.standard_normal(DIMENSIONS))
    return np.fft.irfft(spectrum / np.abs(spectrum))


def simulate(seed=0):
    rng = np.random.default_rng(seed)
    words = {name: unitary(rng) for name in [*ROLES, *FILLERS]}
    with nengo.Network("binding", seed=seed) as model:
        sentence = nengo.Node(size_in=DIMENSIONS, label="sentence")
        for role, filler in ROLES.items():
            # Unitary vectors have no large Fourier coefficients, so the neurons can cover a narrow range.
            bind = nengo.networks.CircularConvolution(100, DIMENSIONS, input_magnitude=0.5)
            nengo.Connection(nengo.Node(words[role]), bind.input_a)
            nengo.Connection(nengo.Node(words[filler]), bind.input_b)
            nengo.Connection(bind.output, sentence, synapse=0.01)
        cue = nengo.Node(nengo.processes.PresentInput([words[role] for role in ROLES], HOLD), label="cue")
        unbind = nengo.networks.CircularConvolution(100, DIMENSIONS, invert_b=True, input_magnitude=0.8)
        nengo.Connection(sentence, unbind.input_a, synapse=None)
        nengo.Connection(cue, unbind.input_b)
        bound, answer = nengo.Probe(sentence, synapse=0.02), nengo.Probe(unbind.output, synapse=0.02, label="answer")
    with Simulator(model) as sim:
        sim.run(len(ROLES) * HOLD)
    return sim.trange(), words, sim.data[bound], sim.data[answer]


def plot(t, words, sentence, answer):
    _, (left, right) = plt.subplots(1, 2, figsize=(11, 4), width_ratios=(1, 2), layout="constrained")
    exact = sum(np.fft.irfft(np.fft.rfft(words[a]) * np.fft.rfft(words[b])) for a, b in ROLES.items())
    left.axline((0, 0), slope=1, color="k", linestyle="--", linewidth=1)
    left.plot(exact, sentence[-1], ".")
    left.set(title="Elements of the sentence", xlabel="exact", ylabel="decoded from spikes")
    for name, colour in zip(FILLERS, ["tab:red", "tab:blue", "tab:green", "tab:gray"], strict=True):
        right.plot(t, answer @ words[name], color=colour, label=name)
    right.axvline(HOLD, color="k", linewidth=0.5)
    right.set(title="Asked for COLOUR, then for SHAPE", xlabel="time (s)", ylabel="dot product with the answer")
    right.legend(loc="center left", bbox_to_anchor=(1, 0.5))


if __name__ == "__main__":
    plot(*simulate())
    plt.savefig(sys.argv[1]) if sys.argv[1:] else plt.show()
