"""Carry a change to this process into the ones that multiprocessing spawns."""

import multiprocessing.spawn
from collections.abc import Callable
from typing import Any


def repeat_in_children(function: Callable[..., None], *arguments: Any) -> None:
    """Each child makes this call before it imports the script."""

    class InChild:
        def __reduce__(self) -> tuple:
            return function, arguments

    # A child unpickles this dictionary first, and ignores keys that it does not know.
    prepare = multiprocessing.spawn.get_preparation_data
    multiprocessing.spawn.get_preparation_data = lambda name: prepare(name) | {function.__module__: InChild()}
