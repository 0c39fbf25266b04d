import io
import tarfile

import numpy as np
import pytest

from isocortex.errors import FileError
from isocortex.files.cifar import ORIGINAL, load_cifar


def test_the_local_pictures_are_balanced(shared_data, monkeypatch):
    monkeypatch.setenv("ISOCORTEX_DATA", str(shared_data))
    images, labels = load_cifar("test")
    assert images.shape == (1000, 32, 32, 3) and np.bincount(labels).tolist() == [100] * 10


def test_the_original_layout_gives_the_first_of_each_class(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    images, labels = rng.integers(256, size=(1200, 32, 32, 3), dtype=np.uint8), np.arange(1200) % 10
    data = b"".join(
        bytes([label]) + image.transpose(2, 0, 1).tobytes() for label, image in zip(labels, images, strict=True)
    )
    path = tmp_path / ORIGINAL.folder / ORIGINAL.name
    path.parent.mkdir()
    with tarfile.open(path, "w:gz") as archive:
        member = tarfile.TarInfo("cifar-10-batches-bin/test_batch.bin")
        member.size = len(data)
        archive.addfile(member, io.BytesIO(data))
    monkeypatch.setenv("ISOCORTEX_DATA", str(tmp_path))
    found, classes = load_cifar("test")
    assert np.array_equal(found[classes == 3], images[3:1000:10])
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(FileError, match="truncated"):
        load_cifar("test")
