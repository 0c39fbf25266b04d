"""The Willshaw memory: pairs of sparse binary patterns, stored as the OR of their outer products."""

from typing import Any, Self

import numpy as np

from isocortex.checks import whole
from isocortex.errors import OptionError
from isocortex.memory import require_memory
from isocortex.ranges import starts_of


class Willshaw:
    """Patterns are rows of zeros and ones. Without `outputs`, each is stored with itself."""

    def __init__(self, inputs: int, outputs: int | None = None) -> None:
        self.inputs = whole("inputs", inputs, 1)
        self.outputs = self.inputs if outputs is None else whole("outputs", outputs, 1)
        require_memory(self.inputs * self.outputs / 8, "This memory")
        self._words = np.zeros((self.inputs, -(-self.outputs // 64)), np.uint64)

    @classmethod
    def from_weights(cls, weights: Any) -> Self:
        """Every weight that is not zero is a link."""
        if np.ndim(weights) != 2:
            raise OptionError("The weights must be a matrix of inputs by outputs.")
        memory = cls(*np.shape(weights))
        memory._words = _packed(np.asarray(weights, bool))
        return memory

    @property
    def weights(self) -> np.ndarray:
        """(inputs, outputs), as a copy."""
        return self._unpacked(self._words)

    def store(self, keys: Any, values: Any = None) -> Self:
        keys, values = (
            _bits("keys", keys, self.inputs),
            _bits("values", keys if values is None else values, self.outputs),
        )
        if len(keys) != len(values):
            raise OptionError(f"There are {len(keys):,} keys, but {len(values):,} values.")
        patterns, rows = np.nonzero(keys)
        np.bitwise_or.at(self._words, rows, _packed(values)[patterns])
        return self

    def recall(self, keys: Any, threshold: int | None = None) -> np.ndarray:
        """The outputs that at least `threshold` of a key's ones are linked to. By default all must be, and one."""
        bits = _bits("keys", keys, self.inputs)
        rows, sizes = np.nonzero(bits)[1], bits.sum(axis=1)
        recalled, starts = np.zeros((len(bits), self.outputs), bool), starts_of(sizes)[:-1][sizes > 0]
        if threshold is None:
            recalled[sizes > 0] = self._unpacked(np.bitwise_and.reduceat(self._words[rows], starts))
        else:
            votes = np.add.reduceat(self._unpacked(self._words[rows]), starts, dtype=np.int32)
            recalled[sizes > 0] = votes >= whole("threshold", threshold, 1)
        return recalled.reshape(*np.shape(keys)[:-1], self.outputs)

    def expected_false_positives(self, count: Any, key_ones: int, value_ones: int) -> Any:
        """In each recall, after storing `count` random pairs."""
        filled = 1 - (1 - key_ones * value_ones / (self.inputs * self.outputs)) ** count
        return (self.outputs - value_ones) * filled**key_ones

    def best_count(self, key_ones: int, value_ones: int) -> int:
        """The number of random pairs at which the expected information is greatest."""
        # The peak lies near a half-filled matrix, at 0.69 of this.
        filling = self.inputs * self.outputs / (key_ones * value_ones)
        counts = np.unique(np.geomspace(1, 4 * filling, 100_000).round())
        given = value_ones + self.expected_false_positives(counts, key_ones, value_ones)
        return int(counts[np.argmax(counts * self._bits_told(value_ones, given, value_ones))])

    def information(self, values: Any, recalled: Any) -> float:
        """The bits that these recalls tell about the values that were stored."""
        values, recalled = _bits("values", values, self.outputs), _bits("recalls", recalled, self.outputs)
        return float(self._bits_told(values.sum(axis=1), recalled.sum(axis=1), (values & recalled).sum(axis=1)).sum())

    def _bits_told(self, ones: Any, given: Any, hits: Any) -> np.ndarray:
        from scipy.special import gammaln

        def choices(total: Any, chosen: Any) -> Any:
            return (gammaln(total + 1) - gammaln(chosen + 1) - gammaln(total - chosen + 1)) / np.log(2)

        return choices(self.outputs, ones) - (choices(given, hits) + choices(self.outputs - given, ones - hits))

    def _unpacked(self, words: np.ndarray) -> np.ndarray:
        return np.unpackbits(words.view(np.uint8), axis=1, count=self.outputs).view(bool)


def _packed(bits: np.ndarray) -> np.ndarray:
    packed = np.ascontiguousarray(np.packbits(bits, axis=1))
    return np.pad(packed, [(0, 0), (0, -packed.shape[1] % 8)]).view(np.uint64)


def _bits(name: str, patterns: Any, size: int) -> np.ndarray:
    array = np.asarray(patterns)
    if array.shape[-1:] != (size,) or not (array.dtype == bool or np.isin(array, (0, 1)).all()):
        raise OptionError(f"The {name} must be rows of {size:,} zeros and ones.")
    return array.reshape(-1, size).astype(bool, copy=False)
