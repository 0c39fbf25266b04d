"""Where a page, a plot or a state will be written."""

import os
import tempfile
from pathlib import Path

from isocortex.errors import FileError, OptionError


def made_folder(folder: Path) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise FileError(f"Cannot make the folder {folder}: {error.strerror}.") from error
    return folder


def checked_destination(path: Path, source: Path | None = None, suffixes: tuple = (".html", ".htm")) -> Path:
    """Find out before a long run that its output cannot be written. The result survives a change of directory."""
    try:
        target = Path(os.path.realpath(path))
        if source and source.exists() and target.exists() and target.samefile(source):
            raise OptionError(f"Writing {path} would overwrite the input {source}.")
        if suffixes and path.suffix.lower() not in suffixes:
            raise OptionError(f"The name of {path} must end in {' or '.join(suffixes)}.")
        if os.path.lexists(target) and not (target.is_file() and os.access(target, os.W_OK)):
            raise FileError(f"Cannot write {path}: it exists and is not a writable file.")
        tempfile.TemporaryFile(dir=target.parent).close()
    except OSError as error:
        raise FileError(f"Cannot write {path}: {error.strerror}.") from error
    return target
