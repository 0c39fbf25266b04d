"""Fit the attractor's gains and the boundary threshold to BSDS500's training photographs.

Usage: python -m isocortex.models.v1.training
"""

import json
from collections.abc import Sequence

import numpy as np
from scipy import ndimage, optimize, special

from isocortex.files.atomic import replacing
from isocortex.files.bsds import Outlined, bsds_names, load_bsds
from isocortex.models.v1.attractor import TUNING_FILE, Tuning
from isocortex.models.v1.contours import painted
from isocortex.models.v1.cortex import V1
from isocortex.models.v1.kernels.layout import EXPECTATION, GROUPS, LATERAL
from isocortex.models.v1.receptive_fields import DEGREES
from isocortex.models.v1.scoring import f_measure, tally

FITTED = [*range(GROUPS), *range(LATERAL, EXPECTATION)]
START = Tuning([1.0] * GROUPS, [0.3] * 4 + [0.0] * 4, 0.0)
# Every channel must be able to show an edge alone. Like angles excite each other, and a column's own consensus
# outweighs the line ahead, which may cross other stripes of a grating. The surround may inhibit.
BOUNDS = [(1.0, None)] * GROUPS + [(2.0, None), (0.2, None), (0.2, 1.5), (0.2, None)] + [(None, None)] * 4
ROUNDS, NEAR_PIXELS, RIDGE = 2, 2.5, 1e-5
# From log odds of being an outline to the sum of the attractor's inputs.
SCALE = 0.6
THRESHOLDS = np.arange(0.26, 0.5, 0.02)


def examples(photograph: Outlined, tuning: Tuning) -> tuple[np.ndarray, np.ndarray]:
    """The cells at each pixel of a contour, and the share of people who drew a line near it."""
    v1 = V1(photograph.frame.shape[:2], tuning=tuning)
    orientation, cells = v1.see(photograph.frame).contours.orientation, v1.cells(photograph.frame)[0]
    drawn = np.mean([ndimage.distance_transform_edt(~each) <= NEAR_PIXELS for each in photograph.outlines], axis=0)
    rows, shares = [], []
    for angle, degrees in enumerate(DEGREES):
        places = np.nonzero(orientation == degrees)
        rows.append(np.stack([painted(cells[:, :, angle, :, each], angle)[places] for each in FITTED], axis=1))
        shares.append(drawn[places])
    return np.concatenate(rows), np.concatenate(shares)


def regressed(cells: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Logistic regression within BOUNDS."""
    inputs = np.column_stack([cells, np.ones(len(cells))]).astype(float)

    def loss(gains: np.ndarray) -> tuple[float, np.ndarray]:
        odds = inputs @ gains
        value = np.mean(np.logaddexp(0, odds) - shares * odds) + RIDGE * gains @ gains
        return value, (special.expit(odds) - shares) @ inputs / len(inputs) + 2 * RIDGE * gains

    return optimize.minimize(loss, np.ones(inputs.shape[1]), jac=True, bounds=[*BOUNDS, (None, None)]).x[:-1]


def fitted(photographs: Sequence[Outlined]) -> tuple[Tuning, float]:
    """Also gives the F-measure on these photographs."""
    tuning = START
    for _ in range(ROUNDS):
        cells, shares = zip(*(examples(each, tuning) for each in photographs), strict=True)
        gains = (SCALE * regressed(np.concatenate(cells), np.concatenate(shares))).round(3).tolist()
        tuning = Tuning(gains[:GROUPS], gains[GROUPS:], 0.0)
    tallies = []
    for frame, outlines in photographs:
        strength = V1(frame.shape[:2], tuning=tuning).see(frame).contours.strength
        tallies.append([tally(strength > threshold, outlines) for threshold in THRESHOLDS])
    scores = f_measure(np.array(tallies))
    return tuning._replace(boundary=round(float(THRESHOLDS[scores.argmax()]), 3)), float(scores.max())


if __name__ == "__main__":
    best, score = fitted([load_bsds("train", name) for name in bsds_names("train")])
    with replacing(TUNING_FILE) as file:
        file.write(json.dumps(best._asdict()).encode() + b"\n")
    print(f"{best}, F = {score:.3f}")
