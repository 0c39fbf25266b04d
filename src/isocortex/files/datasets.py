"""Public data sets: taken from the folder that ISOCORTEX_DATA names, or else downloaded once and cached."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import pooch

from isocortex.errors import FileError
from isocortex.files.idx import read_idx, read_idx_images


def local_copy(folder: str, name: str) -> Path | None:
    root = os.environ.get("ISOCORTEX_DATA")
    return Path(root, folder, name) if root and Path(root, folder, name).is_file() else None


def required_copy(folder: str, name: str, advice: str = "") -> Path:
    """For data that is not downloaded."""
    if path := local_copy(folder, name):
        return path
    raise FileError(f"Set ISOCORTEX_DATA to a folder that holds {folder}/{name}. {advice}".strip())


@dataclass(frozen=True)
class DataFile:
    folder: str
    name: str
    base_url: str
    checksum: str

    def fetch(self) -> Path:
        """The local path of the file. Only downloads are checksummed: a user's copy may be compressed differently."""
        if local := local_copy(self.folder, self.name):
            return local
        url, cache = self.base_url + self.name, pooch.os_cache("isocortex") / "data" / self.folder
        try:
            return Path(pooch.retrieve(url, self.checksum, fname=self.name, path=cache))
        except (OSError, ValueError) as error:
            reason = "its checksum is wrong" if isinstance(error, ValueError) else type(error).__name__
            remedy = f"Set ISOCORTEX_DATA to a folder that holds {self.folder}/{self.name}."
            raise FileError(f"Cannot download {url} ({reason}). {remedy}") from error


def _mnist_file(name: str, md5: str) -> DataFile:
    return DataFile("mnist", name, "https://ossci-datasets.s3.amazonaws.com/mnist/", f"md5:{md5}")


MNIST = {
    "train": (
        _mnist_file("train-images-idx3-ubyte.gz", "f68b3c2dcbeaaa9fbdd348bbdeb94873"),
        _mnist_file("train-labels-idx1-ubyte.gz", "d53e105ee54ea40749a09fcbcd1e9432"),
    ),
    "test": (
        _mnist_file("t10k-images-idx3-ubyte.gz", "9fb629c4189551a2d022fa330f9573f3"),
        _mnist_file("t10k-labels-idx1-ubyte.gz", "ec29112dd5afa0611ce80d1b7f02629c"),
    ),
}


def load_mnist(part: Literal["train", "test"]) -> tuple[np.ndarray, np.ndarray]:
    """Images (count, 28, 28) and labels of MNIST, by Yann LeCun, Corinna Cortes and Christopher Burges."""
    images_path, labels_path = (file.fetch() for file in MNIST[part])
    images, labels = read_idx_images(images_path), read_idx(labels_path)
    if labels.shape != (len(images),):
        raise FileError(f"{labels_path} does not hold one label for each of the {len(images):,} images.")
    return images, labels


def load_sample_digits(count: int) -> tuple[np.ndarray, np.ndarray]:
    """The first images (count, 8, 8) and labels of the handwritten digits that scikit-learn ships."""
    from sklearn.datasets import load_digits  # takes most of a second

    digits = load_digits()
    return digits.images[:count], digits.target[:count]
