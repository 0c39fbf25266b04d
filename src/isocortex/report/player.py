"""A page with one script that plays back its own data, with no network."""

import base64
import hashlib
import html
import json
import os
from importlib import resources
from typing import Any

import numpy as np

from isocortex.files.atomic import replacing

LONGEST_TITLE = 120


def write_player(path: str | os.PathLike[str], package: str, title: str, contents: Any) -> None:
    """The package's replay.html marks with @@ where the title, the data, its replay.js and that script's digest go."""
    files = resources.files(package)
    script, page = ((files / name).read_text(encoding="utf-8") for name in ("replay.js", "replay.html"))
    parts = {
        "title": html.escape(title[:LONGEST_TITLE]),
        # Without a "<", nothing in the data can end its element.
        "data": json.dumps(contents, separators=(",", ":")).replace("<", "\\u003c"),
        "script": script,
        "digest": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    }
    # Odd pieces name a part. What they insert is never searched again.
    text = "".join(parts[piece] if index % 2 else piece for index, piece in enumerate(page.split("@@")))
    with replacing(path) as file:
        file.write(text.encode(errors="replace"))


def packed(values: np.ndarray) -> str:
    """As bytes, in base 64."""
    return base64.b64encode(np.ascontiguousarray(values, np.uint8).tobytes()).decode()
