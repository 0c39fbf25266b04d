"""Where a page will be written."""

import os
import tempfile
from pathlib import Path

from isocortex.errors import FileError, OptionError


def checked_destination(path: Path, script: Path | None = None) -> Path:
    """Find out before a long run that its page cannot be written. The result survives a change of directory."""
    try:
        target = Path(os.path.realpath(path))
        if script and target.exists() and target.samefile(script):
            raise OptionError(f"The report would overwrite the script {script}.")
        if path.suffix.lower() not in (".html", ".htm"):
            raise OptionError(f"A page's name must end in .html, which {path} does not.")
        if os.path.lexists(target) and not (target.is_file() and os.access(target, os.W_OK)):
            raise FileError(f"Cannot write {path}: it exists and is not a writable file.")
        tempfile.TemporaryFile(dir=target.parent).close()
    except OSError as error:
        raise FileError(f"Cannot write {path}: {error.strerror}.") from error
    return target
