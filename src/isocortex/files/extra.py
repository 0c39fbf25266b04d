"""The packages of the extra `events`."""

import importlib
from typing import Any

from isocortex.errors import MissingExtraError


def optional(package: str) -> Any:
    try:
        return importlib.import_module(package)
    except ImportError as error:
        raise MissingExtraError(f"This needs {package}. In Isocortex's folder, run: pip install '.[events]'") from error
