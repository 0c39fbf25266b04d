"""The disk cache of kernels' code.

Numba's own cache is not used: it misses edits to helpers in other files, its index can be corrupted by
processes that compile at once, and loading from it costs a second of start-up. Here each kernel is one
immutable file, named by a digest of the engine's source and the processor.
"""

import contextlib
import functools
import hashlib
import os
import sys
from collections.abc import Callable
from pathlib import Path

from isocortex.errors import FileError
from isocortex.files.atomic import replacing
from isocortex.settings import cache_folder

DIGEST_BYTES = 32
SOURCES = "kernels/*.py", "native/*.py"


def cached_code(symbol: str, target: tuple, compiled: Callable[[], bytes], sources: tuple[str, ...] = ()) -> bytes:
    """`target` is all that the code depends on besides the engine's source, and `sources` is any more of that."""
    path = _folder(target, SOURCES + sources) / f"{symbol}.bin"
    code = _read(path)
    if code is None:
        _announce()
        code = compiled()
        # Without a writable cache every process compiles, and says so.
        with contextlib.suppress(OSError, FileError):
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as file:
                file.write(hashlib.sha256(code).digest() + code)
    return code


@functools.cache
def _folder(target: tuple, sources: tuple[str, ...]) -> Path:
    digest, engine = hashlib.sha256(repr(target).encode()), Path(__file__).parent.parent
    for source in sorted(path for pattern in sources for path in engine.glob(pattern)):
        digest.update(source.read_bytes())
    numba_folder = None if os.environ.get("ISOCORTEX_CACHE") else os.environ.get("NUMBA_CACHE_DIR")
    root = Path(numba_folder, "isocortex") if numba_folder else cache_folder()
    return root / "kernels" / digest.hexdigest()[:20]


@functools.cache
def _announce() -> None:
    print("isocortex: compiling kernels for this machine; later runs reuse them.", file=sys.stderr, flush=True)


def _read(path: Path) -> bytes | None:
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    digest, code = stored[:DIGEST_BYTES], stored[DIGEST_BYTES:]
    return code if hashlib.sha256(code).digest() == digest else None
