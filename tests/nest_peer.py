"""Call functions in a Python that has NEST, which is built only for older versions than ours.

`make test` sets one up in .venv/nest. NEST_PYTHON names another.
"""

import atexit
import functools
import inspect
import os
import pickle
import runpy
import subprocess
import sys
import traceback
from pathlib import Path
from unittest import mock

HERE = Path(__file__).parent
IS_PEER = "NEST_PEER" in os.environ
_load = functools.cache(runpy.run_path)


def in_nest(function):
    """For a function at the top of a module, whose arguments and result can be pickled."""

    def call(*arguments):
        peer = _peer()
        pickle.dump((inspect.getfile(function), function.__name__, arguments), peer.stdin)
        peer.stdin.flush()
        result, failure = pickle.load(peer.stdout)
        assert failure is None, failure
        return result

    return function if IS_PEER else functools.wraps(function)(call)


def on_pynn_nest(script, *arguments):
    """What `script(backend, *arguments, **setup_options)` gives with pyNN.nest."""
    return _run_script(inspect.getfile(script), script.__name__, arguments)


@in_nest
def _run_script(path, name, arguments):
    import pyNN.nest

    return _load(path)[name](pyNN.nest, *arguments, spike_precision="on_grid")


@functools.cache
def _peer():
    python = Path(os.environ.get("NEST_PYTHON", HERE.parent / ".venv/nest/bin/python"))
    assert python.exists(), f"There is no {python}. Run `make .venv/nest.done`, or set NEST_PYTHON."
    environment = os.environ | {"NEST_PEER": "1", "PYTHONPATH": str(HERE), "PYNEST_QUIET": "1"}
    peer = subprocess.Popen([python, __file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)
    atexit.register(peer.communicate)
    return peer


def _serve():
    # NEST writes to the standard output.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    # The modules import Isocortex for their other half.
    for name in ("isocortex", "isocortex.pynn"):
        sys.modules[name] = mock.MagicMock()
    while sys.stdin.buffer.peek(1):
        path, name, arguments = pickle.load(sys.stdin.buffer)
        try:
            reply = _load(path)[name](*arguments), None
        except Exception:
            reply = None, traceback.format_exc()
        pickle.dump(reply, replies)
        replies.flush()


if __name__ == "__main__":
    _serve()
