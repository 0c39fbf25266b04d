"""Train the networks that come with Isocortex: python -m isocortex.models.event_convnet cards|digits FILE"""

import sys

import numpy as np

from isocortex.events import ConvNet
from isocortex.files.datasets import load_mnist
from isocortex.models.event_convnet import CARDS, DIGITS, search, train
from isocortex.models.event_convnet.datasets import TRAINED_RECORDINGS, filmed_digits, load_cards, load_digits

# The real recordings are of MNIST's first thousand training images, so those are not filmed.
REPEATS, FILMED = 6, slice(1000, 31_000)


def cards() -> ConvNet:
    model = train(*(data := load_cards()), CARDS)
    search(model, *data)
    return model


def digits() -> ConvNet:
    real, (images, labels) = load_digits()[0].take(np.arange(TRAINED_RECORDINGS)), load_mnist("train")
    filmed = filmed_digits(images[FILMED], np.random.default_rng(0))
    return train(real.recordings * REPEATS + filmed, real.labels * REPEATS + labels[FILMED].tolist(), DIGITS)


if __name__ == "__main__":
    if len(sys.argv) != 3 or sys.argv[1] not in ("cards", "digits"):
        sys.exit(__doc__)
    (cards if sys.argv[1] == "cards" else digits)().save(sys.argv[2])
