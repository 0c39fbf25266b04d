"""Remake the attractors that `isocortex read` uses."""

import math
import sys
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from threadpoolctl import threadpool_limits

from isocortex.models.reader.alphabet import CHARACTERS, FORMS, MEANINGS
from isocortex.models.reader.characters import RANK, SHIPPED, SIZE, Characters, Learner
from isocortex.models.reader.training.examples import examples
from isocortex.models.reader.training.fonts import fonts_in
from isocortex.models.reader.training.printing import printed
from isocortex.progress import Bar

BATCH, RATE, FIRST_SAMPLE = 512, 4e-3, 100_000


def example_set(folders: list[Path], lines: int, rng: np.random.Generator) -> list[np.ndarray]:
    (fonts, chances), parts = fonts_in(folders), []
    with Bar("Printing", lines) as bar:
        for line in range(lines):
            parts.append(examples(printed(fonts[rng.choice(len(fonts), p=chances)], rng), rng))
            bar.reach(line)
    return [np.concatenate(column) for column in zip(*parts, strict=True)]


def first_guess(features: np.ndarray, forms: np.ndarray, sizes: np.ndarray, rng: np.random.Generator) -> Characters:
    """States are the features' main components, half whitened, and each subspace holds the main ones of its form."""
    by_character = (sizes[MEANINGS[forms] == each] for each in range(len(CHARACTERS)))
    usual = np.array([np.median(own if len(own) else sizes, axis=0) for own in by_character])
    features, forms = features[:FIRST_SAMPLE].astype(np.float32), forms[:FIRST_SAMPLE]
    variances, axes = np.linalg.eigh(np.cov(features.T))
    afferents = (axes[:, -SIZE:] / variances[-SIZE:] ** 0.25).astype(np.float32)
    guess = Characters(features.mean(axis=0), afferents, np.zeros((len(FORMS), SIZE, RANK), np.float32), usual)
    states = guess.states(features)
    for attractor, form in enumerate(FORMS):
        own = np.vstack([states[forms == FORMS.index(form)], 1e-2 * rng.normal(size=(SIZE, SIZE))])
        if (rivals := FORMS.count(form)) > 1:
            own = own[np.argsort(-own @ rng.choice(own))[: max(SIZE, len(own) // rivals)]]
        guess.bases[attractor] = np.linalg.eigh(own.T @ own)[1][:, -RANK:]
    return guess


def trained(
    features: np.ndarray, forms: np.ndarray, sizes: np.ndarray, epochs: int, rng: np.random.Generator
) -> Characters:
    learner = Learner(first_guess(features, forms, sizes, rng))
    for epoch in range(epochs):
        batches, surprises = np.array_split(rng.permutation(len(forms)), math.ceil(len(forms) / BATCH)), []
        for number, batch in enumerate(batches):
            rate = RATE * (1 + math.cos(math.pi * (epoch + number / len(batches)) / epochs)) / 2
            surprises.append(learner.learn_forms(features[batch].astype(np.float32), forms[batch], rate))
        print(f"Epoch {epoch + 1} of {epochs}: surprise {np.mean(surprises):.3f}", file=sys.stderr)
    return learner.characters


def main(
    fonts: Annotated[list[Path], typer.Argument(help="Folders of TrueType and OpenType fonts.", exists=True)],
    output: Annotated[Path, typer.Option(help="Where to write the attractors.")] = SHIPPED,
    lines: Annotated[int, typer.Option(min=1)] = 8000,
    epochs: Annotated[int, typer.Option(min=1)] = 4,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    rng = np.random.default_rng(seed)
    features, forms, sizes = example_set(fonts, lines, rng)
    # One thread keeps the order of sums, and so the weights, the same on any number of cores.
    with threadpool_limits(1):
        trained(features, forms, sizes, epochs, rng).save(output)
    print(output)


if __name__ == "__main__":
    typer.run(main)
