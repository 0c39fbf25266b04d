"""Everything that settles which network is built."""

import difflib
import functools
import hashlib
import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

from isocortex.errors import OptionError
from isocortex.models.spaun.anatomy import AREAS
from isocortex.models.spaun.sizes import SIZES

USUALLY_RECORDED = 48
# In these areas only one rule's neurons fire at a time, which fewer electrodes would miss.
MORE_RECORDED = {"Str": 256, "STN": 256, "thalamus": 256}
LARGEST_SEED = 2**31 - 2
# What the network is made from, relative to this package.
SOURCES = (
    *("brain/*.py", "weights/*.npz", "../convnet/layers.py", "../convnet/transforms.py", "anatomy.py", "arm.py"),
    *("handwriting.py", "observations.py", "sights.py", "sizes.py", "tasks.py", "trained.py", "vocabulary.py"),
)


@dataclass(frozen=True)
class Design:
    size: str
    seed: int
    lesions: dict[str, float]
    record: dict[str, int]

    @classmethod
    def checked(cls, size: str, seed: int, lesions: Mapping[str, float], record: Mapping[str, int]) -> "Design":
        if size not in SIZES:
            raise OptionError(f"size must be {' or '.join(SIZES)}, not {size!r}.")
        if not (isinstance(seed, numbers.Integral) and 0 <= int(seed) <= LARGEST_SEED):
            raise OptionError(f"seed must be a whole number from 0 to {LARGEST_SEED:,}, not {seed!r}.")
        shares = _by_area(lesions, "lesions", numbers.Real, 1, "a share from 0 to 1")
        counts = _by_area(record, "record", numbers.Integral, float("inf"), "a whole number of neurons")
        return cls(
            size,
            int(seed),
            {area: float(shares[area]) for area in AREAS if shares.get(area)},
            {area: int((MORE_RECORDED | counts).get(area, USUALLY_RECORDED)) for area in AREAS},
        )

    def fingerprint(self) -> str:
        """Differs if the network could."""
        return hashlib.sha256(f"{self} {_source_digest()}".encode()).hexdigest()[:16]


def _by_area(values: Mapping[str, Any], option: str, kind: type, most: float, wanted: str) -> dict[str, Any]:
    if not isinstance(values, Mapping):
        raise OptionError(f"{option} must map each area's name to {wanted}.")
    names, found = {area.lower(): area for area in AREAS}, {}
    for name, value in values.items():
        if (area := names.get(str(name).lower())) is None:
            near = difflib.get_close_matches(str(name).lower(), names, 1)
            close = f" Did you mean {names[near[0]]}?" if near else ""
            raise OptionError(f"Spaun has no area {name!r}.{close} Its areas are {', '.join(AREAS)}.")
        if not (isinstance(value, kind) and 0 <= value <= most):  # type: ignore[operator]
            raise OptionError(f"In {option}, {area} must have {wanted}, not {value!r}.")
        found[area] = value
    return found


@functools.cache
def _source_digest() -> str:
    digest = hashlib.sha256(" ".join(metadata.version(name) for name in ("isocortex", "nengo")).encode())
    for pattern in SOURCES:
        for path in sorted(Path(__file__).parent.glob(pattern)):
            digest.update(path.read_bytes())
    return digest.hexdigest()
