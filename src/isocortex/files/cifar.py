"""CIFAR-10's photographs, by Alex Krizhevsky, Vinod Nair and Geoffrey Hinton: the first few of each class."""

import io
import tarfile
from pathlib import Path, PurePosixPath
from typing import Literal

import numpy as np
from PIL import Image

from isocortex.errors import FileError
from isocortex.files.archive import DAMAGE
from isocortex.files.datasets import DataFile, local_copy

CLASSES = "airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"
PER_CLASS = {"train": 500, "test": 100}
SIDE = 32
ORIGINAL = DataFile(
    "images", "cifar-10-binary.tar.gz", "https://www.cs.toronto.edu/~kriz/", "md5:c32a1d4ab5d03f1284b67883e8d87530"
)
ORIGINAL_BATCHES = {"train": "data_batch_1.bin", "test": "test_batch.bin"}


def load_cifar(part: Literal["train", "test"]) -> tuple[np.ndarray, np.ndarray]:
    """Images (count, 32, 32, 3) and labels, from a local archive of `<class>/<name>.jpg` or else the original."""
    local = local_copy("images/cifar10", f"{part}.tar.xz")
    path = local or ORIGINAL.fetch()
    try:
        images, labels = _read_pictures(path) if local else _read_batch(path, ORIGINAL_BATCHES[part])
    except (*DAMAGE, tarfile.TarError) as error:
        raise FileError(f"{path} is truncated, damaged or not CIFAR-10 ({error}).") from error
    chosen = np.concatenate([np.flatnonzero(labels == label)[: PER_CLASS[part]] for label in range(len(CLASSES))])
    return images[chosen], labels[chosen]


def _read_pictures(path: Path) -> tuple[np.ndarray, np.ndarray]:
    images, labels = [], []
    with tarfile.open(path) as archive:
        for member in archive:
            if file := archive.extractfile(member):
                labels.append(CLASSES.index(PurePosixPath(member.name).parent.name))
                images.append(np.asarray(Image.open(io.BytesIO(file.read())).convert("RGB")).reshape(SIDE, SIDE, 3))
    return np.stack(images), np.array(labels)


def _read_batch(path: Path, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Each record is a label byte, then the red, green and blue planes."""
    with tarfile.open(path) as archive:
        file = archive.extractfile(f"cifar-10-batches-bin/{name}")
        records = np.frombuffer(file.read() if file else b"", np.uint8).reshape(-1, 1 + 3 * SIDE * SIDE)
    return records[:, 1:].reshape(-1, 3, SIDE, SIDE).transpose(0, 2, 3, 1), records[:, 0].astype(int)
