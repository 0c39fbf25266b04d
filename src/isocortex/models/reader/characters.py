"""The character layer: every segment is raced through attractors, one for each form of each character.

An attractor's weights are the projection on a subspace. A small state grows in it by the share that lies in that
subspace, so the attractor that it fits best brings it to the finish first.
"""

import functools
import math
import os
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from isocortex.columns.attractors import Attractors
from isocortex.files.archive import read_archive, write_archive
from isocortex.models.convnet.fitting import Adam
from isocortex.models.reader.alphabet import CHARACTERS, FORMS, MEANINGS

SHIPPED = Path(__file__).with_name("attractors.npz")
KIND, VERSION = "set of character attractors", 1
SIZE, RANK = 128, 12
FEEDBACK, START_LENGTH, MOST_STEPS = 2.0, 0.25, 6
# Log-odds for each factor of e in the share, and how far behind the leader an attractor may start and still run.
SHARPNESS, ENTRY_MARGIN = 16.0, 13.0
_SAME_FORM = np.array([[one == other for other in FORMS] for one in FORMS])
_MEANS = (MEANINGS[:, None] == np.arange(len(CHARACTERS))).astype(np.float32)


@dataclass(frozen=True)
class Characters:
    """Features less their `centre`, times `afferents`, make a state. `bases` are (attractor, SIZE, RANK).

    `sizes` are each character's usual width, top and bottom.
    """

    centre: np.ndarray
    afferents: np.ndarray
    bases: np.ndarray
    sizes: np.ndarray

    @classmethod
    @functools.cache
    def shipped(cls) -> Self:
        return cls(
            **{name: array.astype(np.float32) for name, array in read_archive(SHIPPED, KIND, VERSION)[1].items()}
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        write_archive(path, KIND, VERSION, {}, {name: array.astype(np.float16) for name, array in asdict(self).items()})

    def states(self, features: np.ndarray) -> np.ndarray:
        """Of length one."""
        states = (features - self.centre) @ self.afferents
        return states / np.linalg.norm(states, axis=1, keepdims=True)

    def race(self, states: np.ndarray) -> np.ndarray:
        """The chance of each character, from the attractors' times."""
        shares = np.concatenate(
            [_shares(self.bases, part)[1] for part in np.array_split(states, len(states) // 512 + 1)]
        )
        entrants = shares >= shares.max(axis=1, keepdims=True) * math.exp(-ENTRY_MARGIN / SHARPNESS)
        times = self._attractors.race(START_LENGTH * states, MOST_STEPS, 1 / SIZE, entrants)
        odds = np.exp((times.min(axis=1, keepdims=True) - times) * (SHARPNESS * math.log(FEEDBACK**2)))
        return odds @ _MEANS / odds.sum(axis=1, keepdims=True)

    @functools.cached_property
    def _attractors(self) -> Attractors:
        return Attractors.from_bases(self.bases, feedback=FEEDBACK, decay=0, threads=1)


def _shares(bases: np.ndarray, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each state's coordinates in each subspace, (state, RANK, attractor), and their sums of squares."""
    inside = (states @ bases.transpose(1, 2, 0).reshape(SIZE, -1)).reshape(len(states), RANK, len(bases))
    return inside, np.einsum("srk,srk->sk", inside, inside)


class Learner:
    """Turns each subspace toward the states that should have won in it, and away from the others (after Oja)."""

    def __init__(self, characters: Characters) -> None:
        # Kept in the order in which they are multiplied.
        bases = np.ascontiguousarray(characters.bases.transpose(1, 2, 0)).transpose(2, 0, 1)
        self.characters = replace(characters, afferents=characters.afferents.copy(), bases=bases.copy("K"))
        self._afferents, self._bases = Adam(self.characters.afferents), Adam(self.characters.bases)

    def learn_forms(self, features: np.ndarray, forms: np.ndarray, rate: float) -> float:
        """`forms` number any attractor of the right form. Gives the mean surprise before learning."""
        features = features - self.characters.centre
        states = features @ self.characters.afferents
        lengths = np.linalg.norm(states, axis=1, keepdims=True)
        surprise, slopes, turn = self._errors(states / lengths, _SAME_FORM[forms])
        flat = self.characters.bases.transpose(1, 2, 0).reshape(SIZE, -1)
        self._afferents.step(features.T @ (slopes @ flat.T / lengths), rate)
        self._bases.step(turn, rate)
        self._straighten()
        return surprise

    def learn_characters(self, states: np.ndarray, characters: np.ndarray, rate: float) -> None:
        """The same for states whose character is known, in whichever form. Only what was wrong changes."""
        self.characters.bases[...] -= rate * self._errors(states, characters[:, None] == MEANINGS)[2]
        self._straighten()

    def _errors(self, states: np.ndarray, is_right: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The mean surprise, and its slopes along the states' coordinates and along turns of the subspaces."""
        bases = self.characters.bases
        inside, shares = _shares(bases, states)
        odds = np.maximum(shares / shares.max(axis=1, keepdims=True), 0.15) ** np.float32(SHARPNESS)
        right, whole = (odds * is_right).sum(axis=1, keepdims=True), odds.sum(axis=1, keepdims=True)
        inside *= ((odds / whole - odds * is_right / right) * (2 * SHARPNESS / len(states)) / shares)[:, None]
        slopes = inside.reshape(len(states), -1)
        gradient = np.ascontiguousarray((states.T @ slopes).reshape(SIZE, RANK, -1).transpose(2, 0, 1))
        own = np.ascontiguousarray(bases)
        return float(np.log(whole / right).mean()), slopes, gradient - own @ (own.swapaxes(1, 2) @ gradient)

    def _straighten(self) -> None:
        """One step of Newton and Schulz's iteration makes the bases orthonormal again."""
        own = np.ascontiguousarray(self.characters.bases)
        self.characters.bases[...] = 1.5 * own - 0.5 * own @ (own.swapaxes(1, 2) @ own)
