"""Solve decoders: in batches on other cores for the L2 solvers, and through a cache.

Connections from one ensemble share its activities and their factorisation.
"""

import contextlib
import functools
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import nengo
import numpy as np
from nengo.builder.connection import solve_for_decoders
from nengo.builder.ensemble import BuiltEnsemble, gen_eval_points
from nengo.dists import Distribution
from nengo.exceptions import BuildError
from nengo.utils.least_squares_solvers import Cholesky
from threadpoolctl import ThreadpoolController

from isocortex.engine.kernels import regression
from isocortex.engine.kernels.blas import blas
from isocortex.engine.native.kernel import has_wide_registers
from isocortex.engine.native.lanes import WIDTH
from isocortex.memory import require_memory
from isocortex.nengo import stock
from isocortex.nengo.building.cache import DecoderCache, describe, digest
from isocortex.nengo.building.lean import LeanEnsemble
from isocortex.nengo.building.targets import evaluate

if TYPE_CHECKING:
    from isocortex.nengo.building.parts import Context

# Work is counted in multiplications. A batch is some tens of milliseconds.
BATCH_WORK = 3e8
RATE_WORK = 60
MOST_PENDING_BYTES = 64 << 20
# From this size one ensemble can keep every core busy, so it gets BLAS's own threads.
LARGE_ENSEMBLE = 2500


@dataclass(slots=True)
class Decoding:
    """`decoders`, outputs by neurons, and `info` are filled in once solved.

    `points` is None where they are the ensemble's own, and it keeps only their recipe.
    """

    points: np.ndarray | None
    targets: Any = None
    decoders: Any = None
    info: Any = None


class Method(NamedTuple):
    regularisation: float
    signed: bool
    by_share: bool


@dataclass(slots=True)
class Problem:
    """All that is wanted of one ensemble at one set of points."""

    connection: nengo.Connection
    built: BuiltEnsemble
    points: np.ndarray
    radius: float
    method: Method
    curve: stock.Dynamics
    seeded: bool
    decodings: dict[Any, Decoding] = field(default_factory=dict)
    key: bytes | None = None
    arrays: tuple[np.ndarray, ...] = ()

    @property
    def work(self) -> float:
        return len(self.points) * len(self.built.gain) * (len(self.built.gain) / 2 + RATE_WORK)


def _method(solver: Any) -> Method | None:
    kind, solvers = type(solver), nengo.solvers
    signed = kind is solvers.LstsqL2 and type(solver.solver) is Cholesky
    if (signed or kind in (solvers.NnlsL2, solvers.NnlsL2nz)) and solver.reg > 0:
        return Method(solver.reg, signed, kind is solvers.NnlsL2nz)
    return None


@functools.cache
def _blas_libraries() -> ThreadpoolController:
    """SciPy's, where it has its own. NumPy's thread count changes the last bits of the encoders that Nengo draws."""
    blas()
    found = ThreadpoolController().select(user_api="blas")
    scipys = [
        library["filepath"]
        for library in found.info()
        if {"scipy", "scipy.libs"} & set(Path(library["filepath"]).parts[-3:])
    ]
    return found.select(filepath=scipys) if scipys else found


class DecoderSolver(contextlib.ExitStack):
    def __init__(self, threads: int) -> None:
        super().__init__()
        self._threads = threads
        self._cache = self.enter_context(DecoderCache())
        self._pending: dict[tuple, Problem] = {}
        self._pending_bytes, self._pending_work = 0, 0.0
        self._large: list[Problem] = []
        self._running: deque[tuple[list[Problem], Future]] = deque()
        # BLAS's own threads would only spin against the pool's.
        self._blas_limit = self.enter_context(_blas_libraries().limit(limits=1))
        self._pool = ThreadPoolExecutor(threads, "isocortex")
        self.callback(self._pool.shutdown, cancel_futures=True)
        self._space = threading.local()

    def __enter__(self) -> Self:
        return self

    def request(self, context: "Context", connection: Any, rng: Callable[[], Any], now: bool = False) -> Decoding:
        """Functions are called here, in Nengo's order. Unless `now`, the solving may wait until `finish`."""
        ensemble, seeded = connection.pre_obj, context.model.seeded[connection]
        built = context.model.params[ensemble]
        if connection.eval_points is None:
            recent = context.recent_points.get(ensemble)
            points = (built.eval_points if recent is None else recent).view()
            points.setflags(write=False)
        else:
            points = gen_eval_points(ensemble, connection.eval_points, rng(), connection.scale_eval_points)
        curve = context.once(stock.rate_curve, ensemble.neuron_type)
        method = context.once(_method, connection.solver)
        redrawn = connection.eval_points is None and isinstance(built, LeanEnsemble) and not now
        decoding = Decoding(None if redrawn else points, evaluate(connection, points))
        if curve is None or method is None or len(points) < len(built.gain):
            self._solve_with_nengo(
                connection, built, decoding, rng(), context.model.seeds[connection] if seeded else None
            )
            return decoding

        key = ensemble, method, None if connection.eval_points is None else connection
        problem = None if now else self._pending.get(key)
        if problem is None:
            problem = Problem(connection, built, points, ensemble.radius, method, curve, seeded)
            self._pending_work += problem.work
        purpose = repr(connection.pre_slice) if connection.function is None and len(points[0]) < 1000 else connection
        decoding = problem.decodings.setdefault(purpose, decoding)
        if now:
            self._dispatch([problem])
            self._collect(0)
            self._solve_large()
        else:
            self._pending[key] = problem
            self._pending_bytes += 8 * len(points) * connection.size_mid
            if self._pending_bytes > MOST_PENDING_BYTES:
                self._flush()
        return decoding

    def pause(self) -> None:
        """A network is complete, so its ensembles are unlikely to be asked for more soon."""
        if self._pending_work > BATCH_WORK:
            self._flush()

    def finish(self) -> None:
        self._flush()
        self._collect(0)
        self._solve_large()

    def _flush(self) -> None:
        problems, self._pending = list(self._pending.values()), {}
        self._pending_bytes, self._pending_work = 0, 0.0
        self._dispatch(problems)

    def _dispatch(self, problems: list[Problem]) -> None:
        batches: defaultdict[tuple, list[Problem]] = defaultdict(list)
        work: defaultdict[tuple, float] = defaultdict(float)
        for problem in problems:
            if self._prepare(problem):
                continue
            if len(problem.built.gain) >= LARGE_ENSEMBLE:
                self._large.append(problem)
                continue
            kind = problem.curve, problem.method
            batches[kind].append(problem)
            work[kind] += problem.work
            if work[kind] > BATCH_WORK:
                del work[kind]
                self._submit(batches.pop(kind))
        for batch in batches.values():
            self._submit(batch)

    def _prepare(self, problem: Problem) -> bool:
        """Gather the problem's arrays, and say whether the cache had its answer."""
        built = problem.built
        targets = np.concatenate([np.transpose(decoding.targets) for decoding in problem.decodings.values()])
        given = [
            np.ascontiguousarray(a, float) for a in (problem.points, built.encoders, built.gain, built.bias, targets)
        ]
        if not np.isfinite(targets.sum()):
            raise BuildError(f"A function on a connection from {problem.connection.pre_obj} gave a NaN or an infinity.")
        if problem.seeded and self._cache.enabled:
            problem.key = digest(f"{problem.curve} {problem.radius} {problem.method}", *given)
            if found := self._cache.get(problem.key):
                _share_out(problem, found, 0.0)
                return True
        problem.arrays = *given, np.empty((len(targets), len(built.gain))), np.zeros((2, len(targets)))
        return False

    def _submit(self, batch: list[Problem]) -> None:
        self._running.append((batch, self._pool.submit(_solver_of(batch), self._space)))
        self._collect(64 * self._threads)

    def _collect(self, most_running: int) -> None:
        while self._running and (len(self._running) > most_running or self._running[0][1].done()):
            batch, future = self._running.popleft()
            self._accept(batch, *future.result())

    def _solve_large(self) -> None:
        while self._large:
            batch = [self._large.pop()]
            with self._all_cores(batch[0].built):
                solved = _solver_of(batch)(threading.local())
            self._accept(batch, *solved)

    @contextlib.contextmanager
    def _all_cores(self, built: BuiltEnsemble) -> Iterator[None]:
        """Give BLAS its threads back for a large ensemble."""
        if len(built.gain) < LARGE_ENSEMBLE:
            yield
            return
        wait([future for _, future in self._running])
        with _blas_libraries().limit(limits=self._blas_limit.get_original_num_threads()):
            yield

    def _accept(self, batch: list[Problem], statuses: list[int], seconds: float) -> None:
        for problem, status in zip(batch, statuses, strict=True):
            if status:
                # Nengo's solver either manages, or says what is wrong in its own words.
                for decoding in problem.decodings.values():
                    self._solve_with_nengo(problem.connection, problem.built, decoding, None, None)
                continue
            solved = {"decoders": problem.arrays[regression.DECODERS], "errors": problem.arrays[regression.ERRORS]}
            if problem.key:
                self._cache.put(problem.key, solved)
            _share_out(problem, solved, seconds / len(batch))

    def _solve_with_nengo(
        self, connection: Any, built: BuiltEnsemble, decoding: Decoding, rng: Any, seed: int | None
    ) -> None:
        ensemble, targets, key = connection.pre_obj, np.array(decoding.targets), None
        points = built.eval_points if decoding.points is None else decoding.points
        # Only Nengo's own code is known not to change. A random transform must see the solver use the generator.
        recipe = describe((ensemble.neuron_type, connection.solver, connection.eval_points, ensemble.radius, seed))
        if seed is not None and recipe and not isinstance(getattr(connection.transform, "init", None), Distribution):
            key = digest(recipe, points, built.encoders, built.gain, built.bias, targets)
        if not (key and (found := self._cache.get(key))):
            require_memory(32 * len(points) * len(built.gain), f"Solving the decoders of {ensemble}")
            projections = np.dot(points, built.encoders.T / ensemble.radius)
            with self._all_cores(built):
                decoders, info = solve_for_decoders(connection, built.gain, built.bias, projections, targets, rng=rng)
            found = {**info, "decoders": np.ascontiguousarray(decoders.T, float)}
            if key:
                self._cache.put(key, found)
        decoding.info = {name: value for name, value in found.items() if name != "decoders"}
        decoding.decoders, decoding.targets = found["decoders"], None


def _share_out(problem: Problem, solved: dict[str, np.ndarray], seconds: float) -> None:
    first, errors = 0, np.sqrt(solved["errors"])
    for decoding in problem.decodings.values():
        rows = slice(first, first + np.shape(decoding.targets)[1])
        decoding.decoders, decoding.info = solved["decoders"][rows], {"rmses": errors[0, rows], "time": seconds}
        if not problem.method.signed:
            decoding.info["residuals"] = errors[1, rows]
        decoding.targets, first = None, rows.stop


def _solver_of(batch: list[Problem]) -> Callable[[threading.local], tuple[list[int], float]]:
    """Everything that needs the GIL is done here, so that the thread that solves hardly waits for it."""
    curve, method = batch[0].curve, batch[0].method
    counts = [(len(p.points), *p.built.encoders.shape, len(p.arrays[regression.TARGETS])) for p in batch]
    table = max(points * neurons for points, neurons, _, _ in counts)
    work = max(regression.work_values(points, neurons, k, method.signed) for points, neurons, _, k in counts)
    purpose = f"Solving the decoders of {batch[0].connection.pre_obj}"
    require_memory(8 * (table + work), purpose, "Use several smaller ensembles, or fewer evaluation points.")
    kernel = regression.ridge_kernel(curve.model, method.signed)
    kernel.address()
    fields = np.array([(*count, method.by_share, 0) for count in counts], np.int32)
    arguments = {
        "api": blas(),
        "parameters": np.repeat(curve.parameters, WIDTH),
        "jobs": len(batch),
        "own_gram": int(has_wide_registers() and counts[0][1] < LARGE_ENSEMBLE),
        "counts": fields,
        "scalars": np.array([(1 / problem.radius, method.regularisation) for problem in batch], float),
        "addresses": np.array([array.ctypes.data for problem in batch for array in problem.arrays], np.int64),
    }

    def solve(space: threading.local) -> tuple[list[int], float]:
        start = time.perf_counter()
        # Fresh memory for each batch would cost a tenth of the time in page faults.
        if len(getattr(space, "values", ())) < table + WIDTH + work:
            space.values = np.empty(table + WIDTH + work)
        kernel(table=space.values, work=space.values[table + WIDTH :], **arguments)
        # Naming the batch here keeps its arrays alive for as long as the kernel runs.
        return fields[: len(batch), regression.STATUS].tolist(), time.perf_counter() - start

    return solve
