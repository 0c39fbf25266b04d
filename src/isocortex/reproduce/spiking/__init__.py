"""Spiking memories, classifiers and predictors."""

from isocortex.reproduce.spiking import olfaction

EXPERIMENTS: dict = {
    "iris": olfaction.iris,
    "five-seven": olfaction.five_seven,
    "mnist": olfaction.mnist,
    "enose": olfaction.enose,
    "receptors": olfaction.receptors,
}
