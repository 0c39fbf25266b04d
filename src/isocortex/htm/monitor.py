"""Detectors for the value columns of one table, saved together."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from isocortex.errors import OptionError
from isocortex.htm.detector import Detection, Detector
from isocortex.htm.encoders import numbers_of, times_of
from isocortex.htm.saving import Model
from isocortex.settings import thread_count

FEWEST_SHARED_ROWS = 1000


@dataclass(eq=False)
class Monitor(Model):
    names: Sequence[str]
    threads: int | None = None

    def __post_init__(self) -> None:
        self._detectors, self._threads = [Detector() for _ in self.names], thread_count(self.threads)
        self._latest: np.ndarray = np.zeros(0, np.int64)

    def require_sequel(self, names: Sequence[str], times: np.ndarray | None) -> None:
        """Refuse rows that do not carry on from those seen before."""
        if [name.casefold() for name in names] != [name.casefold() for name in self.names]:
            raise OptionError(f"The saved state is of the columns {list(self.names)}, not {list(names)}.")
        known = np.empty(0) if times is None else times[~np.isnat(times)]
        if not (len(known) and len(self._latest)):
            return
        # A time may come again only in a stream whose times have been repeating.
        latest, repeats = self._latest.astype("datetime64[us]")[-1], len(set(self._latest)) < len(self._latest)
        if known[0] < latest or (known[0] == latest and not repeats):
            first, last = (str(time.astype("datetime64[s]")).replace("T", " ") for time in (known[0], latest))
            raise OptionError(
                f"The saved state has seen up to {last}, but these rows start at {first}. Give only new rows."
            )

    def run(self, values: Any, times: Any = None) -> Detection:
        """`values` and the result have a row for each name."""
        values, times = np.array(list(map(numbers_of, values))), None if times is None else times_of(times)
        if len(values) != len(self.names):
            raise OptionError(f"Give a row of values for each of the {len(self.names)} names, not {len(values)} rows.")
        with ThreadPoolExecutor(self._threads, "isocortex") as pool:
            each: Any = pool.map if len(values) > 1 and values.shape[1] >= FEWEST_SHARED_ROWS else map
            scores = np.array(
                list(each(lambda detector, row: detector.run(row, times).scores, self._detectors, values))
            )
        if times is not None:
            known = times[~np.isnat(times)].astype("datetime64[us]").astype(np.int64)
            self._latest = np.append(self._latest, known)[-2:]
        return Detection(scores, scores >= 0.5)

    def get_state(self) -> dict[str, Any]:
        return {"detectors": self._detectors, "latest": self._latest}

    def set_state(self, state: dict[str, Any]) -> None:
        self._detectors, self._latest = state["detectors"], state["latest"]
