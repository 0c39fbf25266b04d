"""Read a class or a future value off an SDR, by softmax regression that learns one record at a time."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from isocortex.checks import number, whole
from isocortex.engine.cpu.calls import Call
from isocortex.engine.native.lanes import WIDTH
from isocortex.errors import OptionError
from isocortex.htm.encoders import numbers_of
from isocortex.htm.kernels.readout import Readout, read_out
from isocortex.htm.saving import Model
from isocortex.htm.sdr import SDR, SDRs, bits_of
from isocortex.memory import require_memory

MOST_CLASSES = 100_000
CHUNK = 4096


def _one(pattern: Any, size: int) -> SDRs:
    bits = bits_of(pattern, size)
    return SDRs((size,), np.array([0, len(bits)]), bits.copy())


@dataclass(eq=False)
class Classifier(Model):
    """Classes are whole numbers from 0. `rate` is how far a record can move its own class's log-odds."""

    input_size: int
    rate: float = 0.5

    def __post_init__(self) -> None:
        self._weights, self._known = np.zeros((whole("input_size", self.input_size, 1), 0), np.float32), 0
        number("rate", self.rate, 0, above=True)

    def learn(self, pattern: Any, label: int) -> None:
        self.run(_one(pattern, self.input_size), [label])

    def infer(self, pattern: Any) -> np.ndarray:
        """The chance of each class."""
        return self.run(_one(pattern, self.input_size))[0]

    def run(self, patterns: Any, labels: Any = None) -> np.ndarray:
        """The chances for each pattern in turn, before learning its label if there is one. -1 is no label."""
        rows = SDRs.of(patterns, self.input_size)
        classes = np.full(len(rows), -1) if labels is None else np.asarray(labels)
        is_list = classes.shape == (len(rows),) and (classes.dtype.kind in "iu" or not len(rows))
        if not is_list or ((classes < -1) | (classes >= MOST_CLASSES)).any():
            raise OptionError(f"Each pattern's label must be a whole number below {MOST_CLASSES:,}.")
        classes = classes.astype(np.int64)
        known = np.maximum.accumulate(np.maximum(classes + 1, self._known))
        self._allow(int(known.max(initial=self._known)))
        stride = self._weights.shape[1]
        require_memory(4 * len(rows) * stride, "The chances of these classes")
        chances, errors = np.zeros((len(rows), stride), np.float32), np.zeros(stride, np.float32)
        arrays: list[Any] = [
            self._weights,
            rows.starts,
            np.ascontiguousarray(rows.active),
            known,
            classes,
            chances,
            errors,
        ]
        Call(read_out, Readout(stride, self.rate, *arrays))(len(rows))
        return chances[:, : self._known]

    def get_state(self) -> dict[str, Any]:
        return {"weights": self._weights[:, : self._known].copy()}

    def set_state(self, state: dict[str, Any]) -> None:
        self._allow(state["weights"].shape[1])
        self._weights[:, : self._known] = state["weights"]

    def _allow(self, classes: int) -> None:
        if classes > self._weights.shape[1]:
            added = (classes + classes // 4 + WIDTH - 1) // WIDTH * WIDTH - self._weights.shape[1]
            require_memory(4 * self.input_size * (classes + added), "This classifier", "Use fewer classes or buckets.")
            self._weights = np.pad(self._weights, ((0, 0), (0, added)))
        self._known = classes


@dataclass(eq=False)
class Predictor(Model):
    """Learns which value comes each of `steps` records after a pattern. Values within `resolution` are one class."""

    input_size: int
    resolution: float
    _: KW_ONLY
    steps: Sequence[int] = (1,)
    rate: float = 4.0

    def __post_init__(self) -> None:
        number("resolution", self.resolution, 0, above=True)
        if not isinstance(self.steps, list | tuple) or not self.steps:
            raise OptionError("steps is a list of how many records ahead to predict.")
        self._depth = max(whole("steps", ahead, 1, 10**6) for ahead in self.steps)
        self._classifiers = [Classifier(self.input_size, self.rate) for _ in self.steps]
        # For each bucket of values, in the order that they were met: its class, and the sum and number of its values.
        self._buckets: dict[float, list] = {}
        self.reset()

    def reset(self) -> None:
        """End a sequence."""
        self._past = SDRs((self.input_size,), np.zeros(self._depth + 1), np.zeros(0))

    def step(self, pattern: SDR, value: float | None) -> np.ndarray:
        """Take this record's pattern and value, and give the likeliest value at each of `steps`.

        With no value nothing is learned. A prediction is NaN until some value has been given.
        """
        return self.run(_one(pattern, self.input_size), [value])[0]

    def run(self, patterns: Any, values: Any) -> np.ndarray:
        rows, values = SDRs.of(patterns, self.input_size), numbers_of(values)
        if len(values) != len(rows):
            raise OptionError("Each pattern needs a value, or NaN.")
        if len(self._buckets.keys() | set(np.floor(values[values == values] / self.resolution + 0.5))) > MOST_CLASSES:
            raise OptionError(f"The values fall in over {MOST_CLASSES:,} buckets. Use a coarser resolution.")
        parts = [self._run(rows[at : at + CHUNK], values[at : at + CHUNK]) for at in range(0, len(rows), CHUNK)]
        return np.vstack([np.zeros((0, len(self.steps))), *parts])

    def get_state(self) -> dict[str, Any]:
        buckets = np.array([[bucket, *entry] for bucket, entry in self._buckets.items()]).reshape(-1, 4)
        return {
            "classifiers": self._classifiers,
            "buckets": buckets,
            "starts": self._past.starts,
            "past": self._past.active,
        }

    def set_state(self, state: dict[str, Any]) -> None:
        self._classifiers, lists = state["classifiers"], np.split(state["past"], state["starts"][1:-1])
        self._past = SDRs.of([SDR(self.input_size, active) for active in lists])
        self._buckets = {
            bucket: [int(label), total, count] for bucket, label, total, count in state["buckets"].tolist()
        }

    def _run(self, rows: SDRs, values: np.ndarray) -> np.ndarray:
        count, both = len(rows), SDRs.chained(rows.shape, [self._past, rows])
        self._past, keys, labels = (
            both[count:],
            np.floor(values / self.resolution + 0.5).tolist(),
            np.full((count, 2), -1),
        )
        for index in np.flatnonzero(values == values).tolist():
            labels[index, 0] = self._buckets.setdefault(keys[index], [len(self._buckets), 0.0, 0])[0]
        # Each record first teaches the pattern of some steps ago, and is then asked about.
        orders = [(self._depth + np.arange(count)[:, None] - [ahead, 0]).ravel() for ahead in self.steps]
        chances = [
            each.run(both[order], labels.ravel())[1::2] for each, order in zip(self._classifiers, orders, strict=True)
        ]
        predictions, entries = np.full((count, len(self.steps)), np.nan), list(self._buckets.values())
        chosen = np.array([table.argmax(axis=1) for table in chances]).T.tolist() if entries else []
        for index, classes in enumerate(chosen):
            if labels[index, 0] >= 0:
                entries[labels[index, 0]][1] += values[index]
                entries[labels[index, 0]][2] += 1
            predictions[index] = [
                entries[each][1] / entries[each][2] if entries[each][2] else np.nan for each in classes
            ]
        return predictions
