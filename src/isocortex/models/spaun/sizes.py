"""The two sizes of Spaun. They differ only in these numbers."""

from typing import NamedTuple


class Size(NamedTuple):
    """The length of a vector, and the neurons that stand for one value in each kind of population."""

    dimensions: int
    memory: int
    relay: int
    square: int


SIZES = {"small": Size(96, 70, 30, 30), "full": Size(512, 100, 50, 100)}
