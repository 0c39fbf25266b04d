"""The Berkeley segmentation data set, BSDS500: photographs, each outlined by several people.

By D. Martin, C. Fowlkes, D. Tal, J. Malik, P. Arbelaez and M. Maire (ICCV 2001; IEEE TPAMI 33(5), 2011).
"""

import os
import zlib
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from isocortex.errors import FileError
from isocortex.files.datasets import required_copy
from isocortex.files.images import read_image

FOLDER = "images/bsds500"


class Outlined(NamedTuple):
    """`frame` is sRGB from 0 to 1, and `outlines` is (person, height, width) of bool."""

    frame: np.ndarray
    outlines: np.ndarray


def bsds_names(part: Literal["train", "test"]) -> list[str]:
    root = os.environ.get("ISOCORTEX_DATA")
    names = sorted(path.stem for path in Path(root, FOLDER, "images", part).glob("*.jpg")) if root else []
    if not names:
        raise FileError(f"Set ISOCORTEX_DATA to a folder that holds BSDS500's images and groundTruth in {FOLDER}.")
    return names


def load_bsds(part: Literal["train", "test"], name: str) -> Outlined:
    frame = read_image(required_copy(FOLDER, f"images/{part}/{name}.jpg")).pixels()[..., :3]
    path = required_copy(FOLDER, f"groundTruth/{part}/{name}.mat")
    try:
        outlines = np.array([person["Boundaries"][0, 0] for person in loadmat(path)["groundTruth"][0]], bool)
    except (MatReadError, OSError, LookupError, TypeError, ValueError, zlib.error) as error:
        raise FileError(f"{path} is damaged, or is not one of BSDS500's groundTruth files.") from error
    if outlines.shape[1:] != frame.shape[:2]:
        raise FileError(f"{path} does not hold outlines of the same size as its photograph.")
    return Outlined(frame, outlines)
