"""The recordings that the networks are trained and tested on."""

import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from isocortex.errors import FileError
from isocortex.events.files.reading import read
from isocortex.files.datasets import required_copy

SUITS = {"cl": "club", "di": "diamond", "he": "heart", "sp": "spade"}
# The rest of N-MNIST's training part is kept for validation.
TRAINED_RECORDINGS = 500


class Labelled(NamedTuple):
    recordings: list[np.ndarray]
    labels: list[str]

    def take(self, chosen: np.ndarray) -> "Labelled":
        return Labelled([self.recordings[at] for at in chosen], [self.labels[at] for at in chosen])


def event_data(folder: str, name: str) -> Path:
    return required_copy(f"events/{folder}", name, "docs/events.md says where from.")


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
