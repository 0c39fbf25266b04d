"""The packages of the extra `events`."""

import importlib
from typing import Any

from isocortex.errors import MissingExtraError


def optional(package: str) -> Any:
    try:
        return importlib.import_module(package)
    except ImportError as error:
        raise MissingExtraError(f"This needs {package}. Install it with: pip install 'isocortex[events]'") from error
