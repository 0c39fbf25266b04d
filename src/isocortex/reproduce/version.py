"""Saved trials belong to the code that made them."""

import functools
import hashlib
from pathlib import Path

ROOT = Path(__file__).parent.parent


@functools.cache
def version(family: str, *packages: str) -> str:
    """A digest of a family's experiments and of the packages that they use, by default the one of its own name."""
    folders = [ROOT / "reproduce" / family, *(ROOT / package for package in packages or [family])]
    sources = sorted(path for folder in folders for pattern in ("*.py", "*.npz") for path in folder.rglob(pattern))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:16]
