"""The recordings that the networks are trained and tested on."""

import itertools
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from isocortex.errors import FileError
from isocortex.events.arrays import joined, make_events
from isocortex.events.camera import watch
from isocortex.events.files.reading import read
from isocortex.files.datasets import local_copy

SUITS = {"cl": "club", "di": "diamond", "he": "heart", "sp": "spade"}
# The rest of N-MNIST's training part is kept for validation.
TRAINED_RECORDINGS = 500
SIDE, SACCADE, FRAMES_PER_SACCADE = 34, 104_000, 10
GROUP, LATENCY, FALSE_EVENTS = 200, 4000, 150
# The corners, as (down, right) in pixels, between which N-MNIST's camera moves a digit.
CORNERS = np.array([(-1.5, -3.0), (4.0, -0.3), (-1.5, 2.5), (-1.5, -3.0)])


class Labelled(NamedTuple):
    recordings: list[np.ndarray]
    labels: list[str]

    def take(self, chosen: np.ndarray) -> "Labelled":
        return Labelled([self.recordings[at] for at in chosen], [self.labels[at] for at in chosen])


def event_data(folder: str, name: str) -> Path:
    if path := local_copy(f"events/{folder}", name):
        return path
    raise FileError(
        f"Set ISOCORTEX_DATA to a folder that holds events/{folder}/{name}. docs/events.md says where from."
    )


def _members(folder: str, name: str) -> Iterator[Path]:
    """Each file of an archive in turn, as a temporary file."""
    try:
        with tarfile.open(event_data(folder, name)) as archive, tempfile.TemporaryDirectory() as scratch:
            for member in archive:
                if member.isfile() and (file := archive.extractfile(member)):
                    (path := Path(scratch, PurePosixPath(member.name).name)).write_bytes(file.read())
                    yield path
                    path.unlink()
    except (tarfile.TarError, EOFError) as error:
        raise FileError(f"{name} is truncated or damaged ({error}).") from error


def load_cards() -> Labelled:
    """Poker-DVS, by Teresa Serrano-Gotarredona and Bernabé Linares-Barranco, in order of file name."""
    found = {
        path.stem: read(path) for path in _members("poker-dvs", "poker_dvs_aedat.tar.xz") if path.suffix == ".aedat"
    }
    return Labelled([found[name] for name in sorted(found)], [SUITS[name.lstrip("x")[:2]] for name in sorted(found)])


def load_digits() -> tuple[Labelled, Labelled]:
    """Training and test recordings of N-MNIST, by Garrick Orchard and others, as chosen by Sumit Bam Shrestha."""
    found = {
        path.stem: read(path) if path.suffix == ".bs2" else np.loadtxt(path, int)
        for path in _members("n-mnist", "NMNISTsmall.tar.xz")
    }
    train, test = (
        Labelled([found[str(number)] for number in found[name][:, 0]], list(map(str, found[name][:, 1])))
        for name in ("train1K", "test100")
    )
    return train, test


def filmed_digits(images: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """What a model camera sees of MNIST images as it makes N-MNIST's three movements, each of which eases in and out."""
    steps = np.arange(FRAMES_PER_SACCADE) / FRAMES_PER_SACCADE
    eased = (steps - np.sin(2 * np.pi * steps) / (2 * np.pi))[:, None]
    path = np.concatenate(
        [*(start + (end - start) * eased for start, end in itertools.pairwise(CORNERS)), CORNERS[-1:]]
    )
    groups = (images[start : start + GROUP] for start in range(0, len(images), GROUP))
    return [events for group in groups for events in _filmed_in_a_column(group, path * rng.uniform(0.85, 1.15), rng)]


def _filmed_in_a_column(images: np.ndarray, path: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Each group has its own focus and ambient light, and each pixel its own contrast. Events come a little late."""
    margin, blur, ambient = (SIDE - images.shape[1]) // 2, rng.uniform(0.5, 1.0), rng.uniform(0.1, 0.5)
    padded = np.pad(images, ((0, 0), (margin, margin), (margin, margin))) / np.float32(256)
    column = ambient + (1 - ambient) * ndimage.gaussian_filter(padded, (0, blur, blur)).reshape(-1, SIDE)
    contrast = -np.log(ambient) / rng.uniform(5.5, 8) * rng.lognormal(0, 0.15, column.shape)
    frames = (ndimage.shift(column, shift, order=1, mode="nearest") for shift in path)
    seen = joined(watch(((SACCADE * at / FRAMES_PER_SACCADE, frame) for at, frame in enumerate(frames)), contrast))
    seen["t"] += rng.exponential(LATENCY, len(seen)).astype(np.int64)
    noise = (rng.integers(limit, size=FALSE_EVENTS * len(images)) for limit in (3 * SACCADE, SIDE, len(column), 2))
    events = joined([seen, make_events(*noise)])
    owners, events["y"] = np.divmod(events["y"], SIDE)
    events = events.take(np.argsort(owners.astype(np.int64) << 32 | events["t"], kind="stable"))
    return np.split(events, np.cumsum(np.bincount(owners))[:-1])
