import functools
import hashlib
import http.server
import threading

import numpy as np
import pooch
import pytest

from isocortex.errors import FileError
from isocortex.files.datasets import DataFile, load_mnist, load_sample_digits

CHECKSUM = "sha256:" + hashlib.sha256(b"served").hexdigest()


@pytest.fixture
def address(tmp_path, monkeypatch):
    """A local server that offers one file, with an empty cache and no ISOCORTEX_DATA."""
    (tmp_path / "file").write_bytes(b"served")
    monkeypatch.delenv("ISOCORTEX_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(pooch, "os_cache", lambda name: tmp_path / "cache")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_a_file_is_downloaded_once(address, tmp_path):
    file = DataFile("set", "file", address, CHECKSUM)
    assert file.fetch().read_bytes() == b"served"
    (tmp_path / "file").unlink()
    assert file.fetch().read_bytes() == b"served"


def test_the_local_folder_wins(address, tmp_path, monkeypatch):
    (tmp_path / "data/set").mkdir(parents=True)
    (tmp_path / "data/set/file").write_bytes(b"local")
    monkeypatch.setenv("ISOCORTEX_DATA", str(tmp_path / "data"))
    assert DataFile("set", "file", address, CHECKSUM).fetch().read_bytes() == b"local"


def test_a_changed_download_is_refused(address, tmp_path):
    (tmp_path / "file").write_bytes(b"changed")
    with pytest.raises(FileError, match="checksum is wrong"):
        DataFile("set", "file", address, CHECKSUM).fetch()


def test_a_failed_download_gives_the_remedy(address):
    with pytest.raises(FileError, match="Set ISOCORTEX_DATA to a folder that holds set/absent"):
        DataFile("set", "absent", address, CHECKSUM).fetch()


def test_mnist_has_its_published_counts(shared_data, monkeypatch):
    monkeypatch.setenv("ISOCORTEX_DATA", str(shared_data))
    images, labels = load_mnist("test")
    assert images.shape == (10_000, 28, 28)
    assert np.bincount(labels).tolist() == [980, 1135, 1032, 1010, 982, 892, 958, 1028, 974, 1009]


def test_sample_digits_need_no_download():
    images, labels = load_sample_digits(10)
    assert images.shape == (10, 8, 8)
    assert labels.tolist() == list(range(10))
