"""What each rank of an MPI job runs."""

import numpy as np

from isocortex.errors import OptionError
from isocortex.models.v1 import V1
from isocortex.ranks import world

SHAPE = 150, 170


def percepts(_=None, threads=None):
    rng = np.random.default_rng(0)
    seen = V1(SHAPE, threads).see(*rng.random((2, *SHAPE, 3)), expectation=rng.uniform(-1, 1, (19, 22, 8)))
    names = "presence", "direction", "nearness", "consensus", "disparity", "opponents"
    return [getattr(eye, name) for eye in (seen, seen.other_eye) for name in names]


def fewer_subfields_than_ranks(_=None):
    return V1((20, 30)).see(np.eye(20, 30)).presence


def unequal_frames(_):
    try:
        V1((8, 8)).see(np.eye(8) * (world().rank > 0))
    except OptionError as error:
        return str(error)
