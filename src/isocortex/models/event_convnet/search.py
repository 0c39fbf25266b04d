"""Tune thresholds, leaks and refractory periods on the running network, which is never rebuilt."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from isocortex.checks import whole
from isocortex.errors import OptionError
from isocortex.events.convnet import PARAMETERS, ConvNet
from isocortex.progress import Bar

STEP, CHANGED_SHARE, SHARPNESS = 0.4, 0.3, 6.0


def loss(model: ConvNet, recordings: Sequence[np.ndarray], labels: Sequence[Any]) -> float:
    """A smooth count of errors: it falls as the right label's lead grows, as a share of all votes."""
    votes = np.array([decision.votes for decision in model.classify_all(recordings, 1)], float)
    is_right = np.array(model.labels) == np.array(list(map(str, labels)))[:, None]
    if len(is_right) != len(votes) or not is_right.any(axis=1).all():
        raise OptionError(f"Each recording needs one of the labels {', '.join(model.labels)}.")
    leads = (votes[is_right] - np.where(is_right, -np.inf, votes).max(axis=1)) / (np.abs(votes).sum(axis=1) + 10)
    return float(np.mean(1 / (1 + np.exp(SHARPNESS * leads))))


def search(
    model: ConvNet, recordings: Sequence[np.ndarray], labels: Sequence[Any], tries: int = 60, seed: Any = 0
) -> list[float]:
    """Try random changes of each layer's parameters, and keep those that help. Give the loss after each try."""
    rng, losses = np.random.default_rng(seed), [loss(model, recordings, labels)]
    knobs = [(neurons, name) for neurons in model.neurons for name in PARAMETERS]
    with Bar("Searching", whole("tries", tries, 0)) as bar:
        for done in range(tries):
            before = [getattr(*knob) for knob in knobs]
            factors = np.exp(rng.normal(0, STEP, len(knobs)) * (rng.random(len(knobs)) < CHANGED_SHARE))
            for knob, value, factor in zip(knobs, before, factors, strict=True):
                setattr(*knob, value * factor)
            losses.append(min(losses[-1], loss(model, recordings, labels)))
            if losses[-1] == losses[-2]:
                for knob, value in zip(knobs, before, strict=True):
                    setattr(*knob, value)
            bar.reach(done)
    return losses
