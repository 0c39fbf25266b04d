import gzip
import struct

import numpy as np
import pytest

from isocortex.errors import FileError
from isocortex.files.idx import ELEMENT_TYPES, read_idx, read_idx_images

VALUES = np.arange(24).reshape(2, 3, 4)


def header(shape, code=0x08):
    return struct.pack(f">2xBB{len(shape)}I", code, len(shape), *shape)


def encoded(array, code=0x08):
    return header(array.shape, code) + array.astype(ELEMENT_TYPES[code]).tobytes()


@pytest.fixture
def written(tmp_path):
    def write(data):
        (tmp_path / "file").write_bytes(data)
        return tmp_path / "file"

    return write


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("code", ELEMENT_TYPES)
def test_every_element_type_is_read(written, code, pack):
    assert np.array_equal(read_idx(written(pack(encoded(VALUES, code)))), VALUES)


def test_numbers_are_big_endian(written):
    assert read_idx(written(b"\0\0\x0b\x01\0\0\0\x02\x01\x02\xff\xfe")).tolist() == [258, -2]


@pytest.mark.parametrize("shape", [(3, 4), (1, 3, 4), (1, 3, 4, 1)])
def test_images_come_as_a_stack(written, shape):
    assert np.array_equal(read_idx_images(written(encoded(VALUES[0].reshape(shape)))), VALUES[:1])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "does not hold IDX"),
        (gzip.compress(b"some text"), "does not hold IDX"),
        (encoded(VALUES)[:9], "inside its header"),
        (encoded(VALUES)[:-1], "holds fewer"),
        (encoded(VALUES) + b"\0", "holds more"),
        (gzip.compress(encoded(VALUES))[:-3], "damaged gzip"),
        (header((2**32 - 1,) * 3), "holds fewer"),
        (header((0, 2**32 - 1, 2**32 - 1)), "too large"),
        (header((0, 28, 28)), "no images"),
        (encoded(np.arange(5)), "5 labels, not images"),
        (encoded(np.zeros((1, 2, 2, 3))), "not grey images"),
        (encoded(np.full((1, 2, 2), np.nan), 0x0D), "NaN"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_are_named(written, data, message):
    with pytest.raises(FileError, match=message):
        read_idx_images(written(data))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(FileError, match=r"Cannot read .*absent"):
        read_idx(tmp_path / "absent")


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_fuzzed_files_are_read_or_refused(written, pack):
    rng, refused = np.random.default_rng(0), 0
    for _ in range(500):
        data = bytearray(pack(encoded(VALUES, rng.choice(list(ELEMENT_TYPES)))))
        for place in rng.integers(len(data), size=rng.integers(1, 4)):
            data[place] = rng.choice([0, 1, 255, rng.integers(256)])
        try:
            assert read_idx_images(written(data[: rng.choice([len(data), rng.integers(len(data))])])).ndim == 3
        except FileError:
            refused += 1
    assert 0 < refused < 500
