"""Run a script as Python would, with the engine under whichever model language it imports."""

import builtins
import contextlib
import importlib.util
import sys
import threading
import time
import traceback
from collections.abc import Callable, Mapping
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any, Protocol

from isocortex.errors import IsocortexError, OptionError
from isocortex.ranks import world
from isocortex.report.journal import Journal, Outcome

DEFAULT_SECONDS = 1.0
INTERRUPTED = 130


class FrontEnd(Protocol):
    """Making one puts the engine under its model language, and enters that language's simulators in the journal."""

    def model_runner(self, namespace: Mapping[str, Any], seconds: float) -> Callable[[], None] | None: ...
    def finish(self) -> None: ...


def _nengo(journal: Journal, defaults: Mapping[str, Any]) -> FrontEnd:
    from isocortex.nengo.scripts import NengoScript

    return NengoScript(journal, defaults)


def _pynn(journal: Journal, defaults: Mapping[str, Any]) -> FrontEnd:
    from isocortex.pynn.scripts import PyNNScript

    return PyNNScript(journal, defaults)


# A front end starts when the script first imports one of its packages.
FRONT_ENDS = {("nengo", "isocortex.nengo"): _nengo, ("pyNN", "isocortex.pynn"): _pynn}


def note(message: str) -> None:
    if not world().rank:
        print(f"isocortex: {message}", file=sys.stderr)


class Refusal(BaseException):
    """Our own error on its way out through the script, whose `except Exception` must not stop it."""


class Host:
    """Gives this process over to a script, for good: its exit handlers and threads outlive `run`."""

    def __init__(self, script: str, arguments: list[str], journal: Journal, defaults: Mapping[str, Any]) -> None:
        self._script, self._arguments, self._journal = script, arguments, journal
        self._path, self._front_ends = str(Path(script).absolute()), list[FrontEnd]()
        self._main = ModuleType("__main__")
        loader = SourceFileLoader("__main__", self._path)
        vars(self._main).update(__file__=self._path, __loader__=loader, __builtins__=builtins, __cached__=None)
        sys.modules["__main__"], sys.argv = self._main, [script, *arguments]
        if not sys.flags.safe_path:
            sys.path[0] = str(Path(script).resolve().parent)

        def watch(packages: tuple[str, ...], start: Callable[..., FrontEnd]) -> None:
            sys.meta_path.insert(0, AfterImport(packages, lambda: self._front_ends.append(start(journal, defaults))))

        for packages, start in FRONT_ENDS.items():
            watch(packages, start)

    def run(self, source: bytes, seconds: float | None) -> Outcome:
        start, status, error = time.perf_counter(), 0, None
        try:
            self._execute(source, seconds)
        except Refusal as refusal:
            raise OptionError(str(refusal)) from None
        except BaseException as ending:
            status, error = _show(ending)
        if seconds is not None and not (status or self._journal.count):
            raise OptionError(f"--time has nothing to run: {self._script} left no network named `model`.")
        # Python waits for the script's threads in just this way, and they may still be simulating.
        with contextlib.suppress(KeyboardInterrupt):
            threading._shutdown()  # type: ignore[attr-defined]
        for front_end in self._front_ends:
            front_end.finish()
        return Outcome(self._script, self._arguments, status, error, time.perf_counter() - start)

    def _execute(self, source: bytes, seconds: float | None) -> None:
        namespace, journal = vars(self._main), self._journal

        def refuse_time() -> None:
            raise Refusal(
                f"--time does not apply, because {self._script} runs its own simulator. "
                "If the option is the script's, put -- before it."
            )

        usual = journal.on_begin
        journal.on_begin = usual if seconds is None else refuse_time
        exec(compile(source, self._path, "exec", dont_inherit=True), namespace)
        journal.on_begin = usual
        if not journal.count:
            try:
                self._run_model(seconds)
            except OptionError as error:
                raise Refusal(error) from None
            except IsocortexError as error:
                sys.exit(f"isocortex: {error}")

    def _run_model(self, asked: float | None) -> None:
        seconds = asked or DEFAULT_SECONDS
        for front_end in self._front_ends:
            if run_model := front_end.model_runner(vars(self._main), seconds):
                if asked is None and self._has_helpers():
                    note(f"{self._script} may simulate in other processes or threads. Give --time to run `model` here.")
                else:
                    note(f"{self._script} made no simulator, so its `model` runs for {seconds:g} s (see --time).")
                    run_model()

    def _has_helpers(self) -> bool:
        """multiprocessing imports a launcher only when it starts a process."""
        launched = any(name.startswith("multiprocessing.popen_") for name in list(sys.modules))
        return launched or sum(not thread.daemon for thread in threading.enumerate()) > 1


def _show(ending: BaseException) -> tuple[int, str | None]:
    """Print what Python prints when this ends a script. Gives the exit status and the gist."""
    if isinstance(ending, SystemExit):
        if ending.code is None or isinstance(ending.code, int):
            return int(ending.code or 0), None
        print(ending.code, file=sys.stderr)
        return 1, str(ending.code)
    frames = ending.__traceback__
    while frames and frames.tb_frame.f_globals is globals():
        frames = frames.tb_next
    sys.excepthook(type(ending), ending.with_traceback(frames), frames)
    gist = "".join(traceback.format_exception_only(ending)).strip()
    return INTERRUPTED if isinstance(ending, KeyboardInterrupt) else 1, gist


class AfterImport:
    """Calls `then` once the first of `packages` is imported. Until then a script can still set up NumPy's threads."""

    def __init__(self, packages: tuple[str, ...], then: Callable[[], None]) -> None:
        self._packages, self._then, self._busy = packages, then, False

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        if self._busy or name not in self._packages:
            return None
        self._busy = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._busy = False
        if spec and spec.loader:
            load = spec.loader.exec_module

            def load_and_call(module: ModuleType) -> None:
                first, self._busy = not self._busy, True
                load(module)
                if first:
                    self._then()

            spec.loader.exec_module = load_and_call  # type: ignore[method-assign]
        return spec
