"""Settings that come from the environment."""

import operator
import os
from pathlib import Path

import platformdirs

from isocortex.errors import OptionError
from isocortex.ranks import usable_cores, world

MOST_THREADS = 256


def cache_folder() -> Path:
    return Path(os.environ.get("ISOCORTEX_CACHE") or platformdirs.user_cache_dir("isocortex"))


def thread_count(requested: int | None) -> int:
    """The most threads to use: `requested`, else ISOCORTEX_THREADS, else one per usable core, shared among ranks."""
    text = os.environ.get("ISOCORTEX_THREADS", "").strip()
    if requested is None and not text:
        return min(max(1, len(usable_cores()) // world().neighbours), MOST_THREADS)
    try:
        count = int(text) if requested is None else operator.index(requested)
    except (TypeError, ValueError):
        count = 0
    if not 1 <= count <= MOST_THREADS:
        name, value = ("ISOCORTEX_THREADS", text) if requested is None else ("threads", requested)
        raise OptionError(f"{name} must be a whole number from 1 to {MOST_THREADS}, not {value!r}.")
    return count
