"""One view of a series for the anomaly detector: a temporal memory that watches a running statistic of it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from isocortex.htm.encoders import ScalarEncoder
from isocortex.htm.memory import TemporalMemory
from isocortex.htm.saving import Model
from isocortex.htm.sdr import SDRs

# The encoder reaches this many ranges past each end of the range, and is set anew when the range has grown by the
# next share. Neither is round, so that round values never fall on a border, where a change of unit could move them.
MARGIN, GROWTH = 0.6180339, 0.2137013
# The samples that the memory is taught again when the encoder changes, which it does at least this often.
HISTORY = 8192
# A statistic's range counts as at least this share of the values' own, so that rounding errors are not magnified.
LEAST_RANGE = 0.02
# The columns that span the range, and how many of them stand for a sample. A segment needs all of its few synapses,
# so the share of columns that are predicted falls smoothly with the distance from anything seen before.
COLUMNS, ACTIVE, SYNAPSES = 80, 24, 3
CLOCK_COLUMNS, CLOCK_ACTIVE = 97, 16


@dataclass(eq=False)
class Timescale(Model):
    """Each sample is predicted from the one before or, `by_clock`, from the time of day."""

    by_clock: bool = False

    def __post_init__(self) -> None:
        bits = round(COLUMNS * (1 + 2 * MARGIN)) + ACTIVE
        self._encoder = ScalarEncoder(-MARGIN, 1 + MARGIN, bits=bits, active=ACTIVE, clip=True)
        self._clock = ScalarEncoder(0, 1, bits=CLOCK_COLUMNS, active=CLOCK_ACTIVE, periodic=True)
        self._columns, self._past = bits + self.by_clock * CLOCK_COLUMNS, np.zeros((2, 0))
        self._low, self._span, self._seen, self._age = 0.0, 0.0, (0.0, 0.0), 0
        self._memory = self._new_memory()

    def run(self, samples: np.ndarray, phases: np.ndarray, spreads: np.ndarray) -> np.ndarray:
        """The share of each sample's columns that were not predicted.

        `phases` is the time of day, from 0 to 1, and `spreads` the range of the recent values themselves.
        """
        surprises, done = np.zeros(len(samples)), 0
        while done < len(samples):
            ahead = slice(done, done + HISTORY - self._age)
            lows = np.minimum(np.minimum.accumulate(samples[ahead]), self._seen[0])
            highs = np.maximum(np.maximum.accumulate(samples[ahead]), self._seen[1])
            outgrown = np.maximum(highs - lows, LEAST_RANGE * spreads[ahead]) > (1 + GROWTH) * self._span
            outgrown[0] |= not self._past.size
            count = int(outgrown.argmax()) + 1 if outgrown.any() else len(outgrown)
            taken = np.array([samples[done : done + count], phases[done : done + count]])
            surprises[done : done + count] = self._learn(*taken)
            self._past, self._seen = np.hstack([self._past, taken])[:, -HISTORY:], (lows[count - 1], highs[count - 1])
            done, self._age = done + count, self._age + count
            if outgrown.any() or self._age == HISTORY:
                self._relearn(spreads[done - 1])
        return surprises

    def get_state(self) -> dict[str, Any]:
        scale = [self._low, self._span, *self._seen]
        return {"past": self._past, "scale": np.array(scale), "age": self._age, "memory": self._memory}

    def set_state(self, state: dict[str, Any]) -> None:
        self._low, self._span, lowest, highest = state["scale"].tolist()
        self._past, self._seen, self._age, self._memory = (
            state["past"],
            (lowest, highest),
            state["age"],
            state["memory"],
        )

    def _relearn(self, spread: float) -> None:
        self._seen, self._age = (self._past[0].min(), self._past[0].max()), 0
        self._span = max(self._seen[1] - self._seen[0], LEAST_RANGE * spread)
        self._low, self._memory = self._seen[0], self._new_memory()
        self._learn(*self._past)

    def _learn(self, samples: np.ndarray, phases: np.ndarray) -> np.ndarray:
        values = self._encoded(samples)
        if not self.by_clock:
            return self._memory.run(values).anomaly
        # Each sample is a sequence of its own: the time, and then the value.
        times, count = self._clock.encode_all(phases), len(samples)
        both = SDRs.chained(
            (self._columns,), [SDRs((self._columns,), times.starts, times.active + values.size), values]
        )
        is_time = np.arange(2 * count) % 2 == 0
        return self._memory.run(both[np.arange(2 * count).reshape(2, -1).T.ravel()], resets=is_time).anomaly[1::2]

    def _encoded(self, samples: np.ndarray) -> Any:
        """While all samples have been equal, any other is as far from them as can be."""
        offsets = samples - self._low
        with np.errstate(over="ignore"):
            return self._encoder.encode_all((offsets / self._span).clip(-2, 2) if self._span else 2 * np.sign(offsets))

    def _new_memory(self) -> TemporalMemory:
        sizes = dict.fromkeys(("activation_threshold", "min_threshold", "new_synapses", "max_synapses"), SYNAPSES)
        return TemporalMemory(self._columns, 1, initial=0.5, increment=0, decrement=0, threads=1, **sizes)  # type: ignore[arg-type]
