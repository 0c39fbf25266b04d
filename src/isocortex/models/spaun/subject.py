"""Spaun as the subject of experiments."""

import contextlib
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np

from isocortex.errors import OptionError
from isocortex.models.spaun.builds import Built, built_by, saved_build
from isocortex.models.spaun.design import Design
from isocortex.models.spaun.grammar import PATIENCE, parse
from isocortex.models.spaun.observations import Result
from isocortex.models.spaun.session import Session
from isocortex.models.spaun.sizes import SIZES
from isocortex.models.spaun.slides import slides_of, typed_slide
from isocortex.models.spaun.tasks import ARMS, Instruction, read_instructions
from isocortex.models.spaun.vocabulary import Vocabulary
from isocortex.models.spaun.world import World
from isocortex.progress import Bar
from isocortex.settings import thread_count

STRONGEST_FIELD = 1.0


class Spaun:
    """The network is built, or loaded from the cache, for the first task. Every call starts it from rest.

    lesions: the share of each area's neurons to silence.
    record: how many of each area's neurons to record, in place of the usual sample.
    simulator: another Nengo simulator to run it on, such as `nengo.Simulator`.
    """

    def __init__(
        self,
        size: str = "small",
        seed: int = 0,
        *,
        lesions: Mapping[str, float] | None = None,
        record: Mapping[str, int] | None = None,
        threads: int | None = None,
        device: str = "cpu",
        simulator: Callable | None = None,
    ) -> None:
        self.design = Design.checked(size, seed, lesions or {}, record or {})
        if simulator and (threads or device != "cpu"):
            raise OptionError("threads and device are options of this engine, not of another simulator.")
        self._simulator, self._options = simulator, {"threads": thread_count(threads), "device": device}
        self._world = World(SIZES[size].dimensions)
        self._vocabulary = Vocabulary(SIZES[size].dimensions, self.design.seed)
        self._built: Built | None = None
        self._build_seconds = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Free the network's memory. A later task loads it again."""
        if self._built:
            self._built.simulation.close()
        self._built = None

    @property
    def neurons(self) -> dict[str, int]:
        """The number in each area."""
        return dict(self._build().neurons)

    def ask(
        self,
        task: str,
        instructions: str | Sequence[str] = (),
        images: Mapping[str, Any] | None = None,
        force_field: float = 0.0,
    ) -> Result:
        """Show a task, such as "A3[4275]?". `images` gives arrays or paths for the names that it has in braces."""
        rules = read_instructions([instructions] if isinstance(instructions, str) else list(instructions))
        slides = slides_of(parse(task, rules), images or {}, self.design.seed)
        with self._session(len(slides), rules, force_field) as session:
            for slide in slides:
                session.show(slide)
        return session.result(self._build_seconds)

    def play_bandit(self, payouts: Any, seed: int = 0) -> Result:
        """Pull once for each row of `payouts`, which gives each arm's chance of a reward."""
        chances, rng = np.asarray(payouts, float), np.random.default_rng(seed)
        if chances.shape[1:] != (ARMS,) or not ((chances >= 0) & (chances <= 1)).all():
            raise OptionError(f"payouts must have a row for each pull, of {ARMS} chances from 0 to 1.")
        with self._session(2 + 2 * len(chances)) as session:
            for symbol in "A2":
                session.show(typed_slide(symbol))
            for row in chances:
                pulled = session.show(typed_slide("?", PATIENCE))
                chance = sum(chance for arm, chance in enumerate(row) if str(arm) == pulled)
                session.show(typed_slide("1" if rng.random() < chance else "0"))
        return session.result(self._build_seconds)

    @contextlib.contextmanager
    def _session(self, slides: int, rules: Sequence[Instruction] = (), force_field: float = 0.0) -> Iterator[Session]:
        if not abs(force_field) <= STRONGEST_FIELD:
            raise OptionError(f"The force field's strength may be at most {STRONGEST_FIELD:g}, not {force_field}.")
        built = self._build()
        self._world.reset(force_field)
        self._world.instructions = self._vocabulary.instructions(rules)
        with Bar("Spaun at work", slides) as bar:
            yield Session(built, self._world, self._vocabulary, bar.reach)

    def _build(self) -> Built:
        if self._built is None:
            start = time.perf_counter()
            if self._simulator:
                self._built = built_by(self._simulator, self.design, self._world)
            else:
                self._built = saved_build(self.design, self._world, **self._options)
            self._build_seconds = time.perf_counter() - start
        return self._built
