"""Train the networks that come with Isocortex: python -m isocortex.models.event_convnet cards|digits FILE"""

import sys

import numpy as np

from isocortex.events import ConvNet
from isocortex.files.datasets import load_mnist
from isocortex.models.event_convnet import CARDS, DIGITS, search, train
from isocortex.models.event_convnet.datasets import TRAINED_RECORDINGS, load_cards, load_digits
from isocortex.models.event_convnet.imitation import Imitator

# The real recordings are of MNIST's first thousand training images, so those are not imitated.
REPEATS, IMITATED = 4, slice(1000, 31_000)


def cards() -> ConvNet:
    model = train(*(data := load_cards()), CARDS)
    search(model, *data)
    return model


def digits() -> ConvNet:
    real, (images, labels) = load_digits()[0].take(np.arange(TRAINED_RECORDINGS)), load_mnist("train")
    imitated = Imitator(images[:TRAINED_RECORDINGS], real.recordings).recordings(
        images[IMITATED], np.random.default_rng(0)
    )
    return train(real.recordings * REPEATS + imitated, real.labels * REPEATS + labels[IMITATED].tolist(), DIGITS)


if __name__ == "__main__":
    if len(sys.argv) != 3 or sys.argv[1] not in ("cards", "digits"):
        sys.exit(__doc__)
    (cards if sys.argv[1] == "cards" else digits)().save(sys.argv[2])
