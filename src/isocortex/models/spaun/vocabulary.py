"""Concepts as vectors, in the Fourier basis, where circular convolution multiplies component by component.

A concept is dimensions / 2 complex numbers of modulus 1, so it is unitary and its inverse is its conjugate. Neurons
hold the real parts and then the imaginary parts. Similarity is the dot product over dimensions / 2.
"""

import itertools
from collections.abc import Iterable, Sequence

import numpy as np

from isocortex.models.spaun.tasks import LONGEST_LIST, ORDERS, Instruction

CLASS_COUNT = 10
CONDITION_COUNT = 10 + LONGEST_LIST
# Concepts that must be told apart are nudged until they are no more alike than this.
MOST_SIMILAR = 0.08
NUDGES = 400


def real(concepts: np.ndarray) -> np.ndarray:
    return np.concatenate([concepts.real, concepts.imag], axis=-1)


def similarity_to(concepts: np.ndarray) -> np.ndarray:
    """The matrix that gives a vector's similarity to each concept."""
    return real(concepts) / concepts.shape[-1]


def binding_with(concept: np.ndarray) -> np.ndarray:
    """The matrix that binds a vector with a fixed concept."""
    return np.block([[np.diag(concept.real), -np.diag(concept.imag)], [np.diag(concept.imag), np.diag(concept.real)]])


class Vocabulary:
    """Digit n + 1 is digit n bound with `add`. Positions are the powers of one concept, from the zeroth."""

    def __init__(self, dimensions: int, seed: int) -> None:
        rng, count = np.random.default_rng(seed), dimensions // 2
        # Two items of lists differ by a power of each. Counting can run past nine.
        shifts = itertools.product(range(LONGEST_LIST + 2), range(-9, 10))
        powers = [shift for shift in shifts if shift > (0, 0)] + [(0, steps) for steps in range(10, 19)]
        step, self.add = _drawn_apart(np.array(powers), count, rng)
        self.positions = step ** np.arange(LONGEST_LIST + 2)[:, None]
        self.digits = _distinct(1, count, rng) * self.add ** np.arange(10)[:, None]
        self.single_digits = self.positions[1] * self.digits
        self.classes = _distinct(CLASS_COUNT, count, rng)
        self.conditions = _distinct(CONDITION_COUNT, count, rng)
        self.orders = _distinct(len(ORDERS), count, rng)

    def listed(self, digits: Sequence[int]) -> np.ndarray:
        return (self.positions[1 : len(digits) + 1] * self.digits[list(digits)]).sum(axis=0)

    def instructions(self, rules: Iterable[Instruction]) -> np.ndarray:
        """The sum, over rules, of the condition bound with the consequence."""
        total = np.zeros_like(self.add)
        for rule in rules:
            consequence = self.orders[list(ORDERS).index(rule.order)] if rule.order else self.listed(rule.digits)
            condition = self.conditions[9 + rule.number if rule.is_step else rule.number]
            total += condition * consequence
        return real(total)


def _distinct(number: int, count: int, rng: np.random.Generator) -> np.ndarray:
    differences = [first - second for first, second in itertools.combinations(np.eye(number), 2)]
    return _drawn_apart(np.reshape(differences, (-1, number)), count, rng)


def _drawn_apart(powers: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Random concepts, one for each column. The product of each row's powers of them is unlike the identity."""
    phases = rng.uniform(-np.pi, np.pi, (powers.shape[1], count))
    rates = 2 / np.maximum(np.sqrt(np.square(powers).sum(axis=0, keepdims=True)).T, 1) ** 1.5
    for _ in range(NUDGES):
        angles = powers @ phases
        similarities = np.cos(angles).mean(axis=1, keepdims=True)
        if np.abs(similarities).max(initial=0) <= MOST_SIMILAR:
            break
        excess = similarities - similarities.clip(-0.8 * MOST_SIMILAR, 0.8 * MOST_SIMILAR)
        phases += rates * (powers.T @ (excess * np.sin(angles)))
    return np.exp(1j * phases)
