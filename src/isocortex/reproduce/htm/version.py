"""Saved trials belong to the code that made them."""

import functools
import hashlib
from pathlib import Path

from isocortex import htm


@functools.cache
def version() -> str:
    sources = sorted(path for place in (htm.__file__, __file__) for path in Path(place).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:16]
