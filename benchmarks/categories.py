"""The category learner's accuracy and speed on held-out rows, beside logistic regression.

Usage: python benchmarks/categories.py
"""

import time

import numpy as np
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression

from isocortex.models.categories import CategoryLearner

TAUGHT, TESTED = 300, 500


def problems():
    rng = np.random.default_rng(0)
    pixels, digits = load_digits(return_X_y=True)
    yield "digits, 64 pixels", pixels > 7, digits
    bits = rng.random((TAUGHT + TESTED, 300)) < 0.5
    yield "exclusive or of 2 features in 10", bits[:, :10], bits[:, 0] ^ bits[:, 1]
    for count in 40, 300:
        yield f"1 feature in {count}", bits[:, :count], bits[:, 0]


if __name__ == "__main__":
    CategoryLearner().fit([[0], [1]], [0, 1])
    for name, X, y in problems():
        start, learner = time.process_time(), CategoryLearner(threads=1).fit(X[:TAUGHT], y[:TAUGHT])
        seconds, peer = time.process_time() - start, LogisticRegression().fit(X[:TAUGHT], y[:TAUGHT])
        ours, theirs = (model.score(X[-TESTED:], y[-TESTED:]) for model in (learner, peer))
        print(f"{name}: {ours:.1%}, taught in {seconds:.1f} s; logistic regression {theirs:.1%}")
