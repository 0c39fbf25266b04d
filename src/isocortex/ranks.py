"""The processes of an MPI job. Outside one, a process is the only rank of its own world, and MPI is never loaded."""

import atexit
import contextlib
import functools
import os
import pickle
import random
import secrets
import sys
import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from isocortex.errors import IsocortexError, OptionError

SWITCH = "ISOCORTEX_MPI"
SIZE_VARIABLES = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE")
INSTALL_ADVICE = "In Isocortex's folder, run: pip install '.[mpi]'"
SEPARATE_ADVICE = f"To run a separate model on each rank, set {SWITCH}=0."
# A gathering begins with a header from each rank: its purpose, the length of its value, and the value if it fits.
PURPOSE_BYTES, INLINE_BYTES = 88, 160
VALUE_AT = PURPOSE_BYTES + 8
HEADER_BYTES = VALUE_AT + INLINE_BYTES
EAGER_SECONDS, NAP_SECONDS = 0.01, 0.0005
# The launcher drops output that it has not yet passed on when a rank aborts.
PARTING_SECONDS = 0.2


class World:
    # `neighbours` counts the ranks that may run on this one's cores, itself included.
    rank, size, neighbours = 0, 1, 1

    def gather(self, purpose: str, value: Any = None) -> list[Any]:
        """Every rank's value, in order. All ranks must come with the same purpose: words that follow "is at"."""
        return [value]

    def each[Result](self, purpose: str, action: Callable[[], Result]) -> list[Result]:
        """What the action gives on every rank. If it raises on any, it raises on all."""
        return [action()]

    def first[Result](self, purpose: str, action: Callable[[], Result]) -> Result:
        """What the action gives on rank 0, which alone runs it."""
        return self.each(purpose, (lambda: None) if self.rank else action)[0]  # type: ignore[return-value]

    def sums(self, purpose: str, counts: Any) -> tuple[Any, Any]:
        """The sum of these arrays over the earlier ranks, and over all."""
        return 0, counts

    def reduce[Result](self, purpose: str, value: Result, combine: Callable[[Result, Result], Result]) -> Result | None:
        """All ranks' values combined, on rank 0 alone. They may be large: no rank holds more than two."""
        return value

    def require_same(self, purpose: str, value: Any, problem: str) -> None:
        if any(other != value for other in self.gather(purpose, value)):
            raise OptionError(f"{problem} {SEPARATE_ADVICE}")

    def share_random_state(self) -> None:
        """Make NumPy's and Python's unseeded random numbers go on as rank 0's, so that every rank has the same."""

    def in_step(self, purpose: str) -> contextlib.AbstractContextManager:
        """A stretch in which ranks wait for each other in compiled code, so that none may leave it early."""
        return contextlib.nullcontext()


class Job(World):
    def __init__(self, mpi: Any) -> None:
        self.mpi, self.comm, self._process = mpi, mpi.COMM_WORLD.Dup(), os.getpid()
        self.comm.Set_errhandler(mpi.ERRORS_ARE_FATAL)
        self.rank, self.size = self.comm.rank, self.comm.size
        cores = usable_cores()
        self.neighbours = sum(
            bool(cores & other) for other in self.comm.Split_type(mpi.COMM_TYPE_SHARED).allgather(cores)
        )
        show = sys.excepthook

        def show_and_abort(*failure: Any) -> None:
            show(*failure)
            if os.getpid() == self._process:
                self.abort(f"rank {self.rank} failed with the error above")

        sys.excepthook = show_and_abort
        atexit.register(self._leave)
        self.share_random_state()

    def gather(self, purpose: str, value: Any = None) -> list[Any]:
        packed = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
        own = purpose.encode()[:PURPOSE_BYTES].ljust(PURPOSE_BYTES)
        header = own + len(packed).to_bytes(8, "little") + packed[:INLINE_BYTES].ljust(INLINE_BYTES)
        received = bytearray(HEADER_BYTES * self.size)
        _wait(self.comm.Iallgather(header, received), patient=True)
        headers = [received[at : at + HEADER_BYTES] for at in range(0, len(received), HEADER_BYTES)]
        purposes = [each[:PURPOSE_BYTES].decode(errors="replace").rstrip() for each in headers]
        if other := next((rank for rank, each in enumerate(purposes) if each != purposes[0]), 0):
            problem = f"rank 0 is at {purposes[0]}, but rank {other} is at {purposes[other]}"
            self.abort(f"{problem}. Every rank must make the same calls", quietly=self.rank > 0)
        lengths = [int.from_bytes(each[PURPOSE_BYTES:VALUE_AT], "little") for each in headers]
        if max(lengths) <= INLINE_BYTES:
            return [pickle.loads(each[VALUE_AT:]) for each in headers]
        rest, values = memoryview(bytearray(sum(lengths))), []
        _wait(self.comm.Iallgatherv(packed, [rest, lengths]), patient=False)
        for length in lengths:
            values.append(pickle.loads(rest[:length]))
            rest = rest[length:]
        return values

    def each[Result](self, purpose: str, action: Callable[[], Result]) -> list[Result]:
        try:
            result = action()
        except Exception as error:
            self.gather(purpose, (None, _portable(error)))
            raise
        outcomes = self.gather(purpose, (result, None))
        if errors := [error for _, error in outcomes if error is not None]:
            raise errors[0]
        return [result for result, _ in outcomes]

    def sums(self, purpose: str, counts: Any) -> tuple[Any, Any]:
        self.gather(purpose)
        so_far, total = counts.copy(), counts.copy()
        _wait(self.comm.Iscan(counts, so_far), patient=False)
        _wait(self.comm.Iallreduce(counts, total), patient=False)
        return so_far - counts, total

    def reduce[Result](self, purpose: str, value: Result, combine: Callable[[Result, Result], Result]) -> Result | None:
        from mpi4py.util import pkl5

        comm, stride = pkl5.Intracomm(self.comm), 1
        with self.in_step(purpose):
            while stride < self.size and not self.rank & stride:
                if self.rank + stride < self.size:
                    value = combine(value, comm.recv(source=self.rank + stride))
                stride *= 2
            if self.rank:
                comm.send(value, self.rank - stride)
        return None if self.rank else value

    def share_random_state(self) -> None:
        import numpy as np

        def state() -> tuple:
            return np.random.get_state(), random.getstate(), secrets.randbits(128)

        of_numpy, of_python, entropy = self.first("sharing random seeds", state)
        np.random.set_state(of_numpy)
        random.setstate(of_python)
        uses = Counter[tuple]()

        def shared_bits(count: int) -> int:
            """Counted by the line that asks, so that what only one rank does leaves the others' turns alone."""
            if os.getpid() != self._process:
                return secrets.randbits(count)
            caller = sys._getframe(1)
            place = caller.f_globals.get("__name__"), caller.f_lineno
            uses[place] += 1
            return random.Random(repr((entropy, place, uses[place]))).getrandbits(count)

        # Every NumPy generator that is given no seed takes one from here.
        np.random.bit_generator.randbits = shared_bits  # type: ignore[attr-defined]

    @contextlib.contextmanager
    def in_step(self, purpose: str) -> Iterator[None]:
        self.gather(purpose)
        try:
            yield
        except BaseException:
            traceback.print_exc()
            self.abort(f"rank {self.rank} stopped in the middle of a run")

    def abort(self, reason: str, quietly: bool = False) -> NoReturn:
        with contextlib.suppress(OSError, ValueError):
            sys.stdout.flush()
            if not quietly:
                print(f"isocortex: ending the job, because {reason}.", file=sys.stderr, flush=True)
        time.sleep(PARTING_SECONDS * (1 + 4 * quietly))
        self.comm.Abort(1)
        os._exit(1)

    def _leave(self) -> None:
        if os.getpid() == self._process and not self.mpi.Is_finalized():
            self.gather("the end of its script")


def usable_cores() -> set[int]:
    return os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set(range(os.cpu_count() or 1))


def _wait(request: Any, patient: bool) -> None:
    """MPI's own wait spins, which starves the other ranks when they outnumber the cores."""
    eager_until = time.perf_counter() + EAGER_SECONDS
    while not request.Test():
        if (patient and time.perf_counter() > eager_until) or not hasattr(os, "sched_yield"):
            time.sleep(NAP_SECONDS * patient)
        else:
            os.sched_yield()


def _portable(error: Exception) -> Exception:
    try:
        return pickle.loads(pickle.dumps(error))
    except Exception:
        return IsocortexError(f"On another rank: {error!r}")


def launched_size() -> int | None:
    """How many ranks the launcher started. PMIx launchers do not say, which gives None."""
    switch = os.environ.get(SWITCH, "1")
    if switch not in ("0", "1"):
        raise OptionError(f"{SWITCH} must be 0 or 1, not {switch!r}.")
    if switch == "0":
        return 1
    sizes = [int(os.environ[name]) for name in SIZE_VARIABLES if name in os.environ]
    return sizes[0] if sizes else None if "PMIX_RANK" in os.environ else 1


@functools.cache
def world() -> World:
    if (expected := launched_size()) == 1:
        return World()
    from isocortex.lookout import lookout

    try:
        with lookout():
            from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise OptionError(f"Running on MPI ranks needs mpi4py and an MPI library. {INSTALL_ADVICE}") from error
    if expected not in (None, MPI.COMM_WORLD.size):
        raise OptionError(
            f"The launcher started {expected} ranks, but mpi4py sees {MPI.COMM_WORLD.size}. "
            "Use the mpiexec that belongs to mpi4py's MPI library."
        )
    # A rank's own child processes are not ranks.
    os.environ[SWITCH] = "0"
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=world.cache_clear)
    return Job(MPI) if MPI.COMM_WORLD.size > 1 else World()
