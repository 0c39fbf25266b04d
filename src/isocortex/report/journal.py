"""The record of a script's simulators. It stays small however many there are."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from isocortex.report.pictures import Picture

MOST_SIMULATORS = 1000
MOST_PROBES = 64
# The first simulators keep their pictures up to these limits. The one that ended last always does.
MOST_PICTURED = 20
MOST_PICTURES = 128


@dataclass(frozen=True)
class Probe:
    """`shape` has the number of samples first. `problem` says why the samples could not be read."""

    label: str | None
    target: str
    kind: str
    shape: tuple[int, ...]
    sample_every: float
    problem: str | None = None
    picture: "Picture | None" = None


@dataclass(frozen=True)
class Summary:
    """One simulator. `size` counts the model's parts, under the front end's own names for them."""

    number: int
    label: str | None
    size: dict[str, int]
    dt: float
    dtype: str
    threads: int
    simulated_seconds: float
    build_seconds: float
    run_seconds: float
    time_shares: dict[str, float]
    probe_count: int
    probes: list[Probe] = field(default_factory=list)

    def without_pictures(self) -> "Summary":
        return replace(self, probes=[replace(probe, picture=None) for probe in self.probes])

    def as_json(self) -> dict[str, Any]:
        probes = [{name: value for name, value in vars(p).items() if name != "picture"} for p in self.probes]
        return vars(self) | {"probes": probes}


@dataclass(frozen=True)
class Outcome:
    """How the script ended. `error` is the last line of its traceback."""

    script: str
    arguments: list[str]
    status: int
    error: str | None
    seconds: float


class Journal:
    """Front ends call `begin` for each new simulator and, if `wants_summaries`, `add` when it ends."""

    def __init__(self, wants_summaries: bool = True, wants_pictures: bool = True) -> None:
        self.wants_summaries, self.wants_pictures = wants_summaries, wants_pictures
        self.on_begin: Callable[[], None] = lambda: None
        self.count = 0
        self.totals = {"simulated_seconds": 0.0, "build_seconds": 0.0, "run_seconds": 0.0}
        self._pictured: list[Summary] = []
        self._listed: list[Summary] = []
        self._latest: list[Summary] = []
        # Re-entrant, because the garbage collector can end a simulator at any point.
        self._lock = threading.RLock()

    def begin(self) -> int:
        """Gives the simulator its number, from 1."""
        self.on_begin()
        with self._lock:
            self.count += 1
            return self.count

    def add(self, summary: Summary) -> None:
        with self._lock:
            for name in self.totals:
                self.totals[name] += getattr(summary, name)
            earlier, self._latest = self._latest, [summary]
            for one in earlier:
                self._keep(one)

    def _keep(self, summary: Summary) -> None:
        pictures = sum(len(one.probes) for one in [*self._pictured, summary])
        if not self._listed and len(self._pictured) < MOST_PICTURED and pictures <= MOST_PICTURES:
            self._pictured.append(summary)
        elif len(self._pictured) + len(self._listed) + 1 < MOST_SIMULATORS:
            self._listed.append(summary.without_pictures())

    def pictured(self) -> list[Summary]:
        return sorted(self._pictured + self._latest, key=lambda summary: summary.number)

    def summaries(self) -> list[Summary]:
        return sorted(self._pictured + self._listed + self._latest, key=lambda summary: summary.number)

    def as_json(self, outcome: Outcome) -> dict[str, Any]:
        simulators = [summary.as_json() for summary in self.summaries()]
        return vars(outcome) | self.totals | {"simulator_count": self.count, "simulators": simulators}
