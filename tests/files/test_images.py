import io
import struct
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

from isocortex.errors import FileError
from isocortex.files import images, srgb
from isocortex.files.images import read_image

GREY = np.kron([[0, 255, 102], [51, 204, 153]], np.ones((8, 8))).astype(np.uint8)


def encoded(image, kind="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


@pytest.fixture
def read(tmp_path):
    def write_and_read(data):
        (tmp_path / "file").write_bytes(data)
        return read_image(tmp_path / "file")

    return write_and_read


@pytest.mark.parametrize(
    ("kind", "mode"),
    [*(("PNG", m) for m in ("L", "LA", "P", "RGB", "RGBA")), *(("JPEG", m) for m in ("L", "RGB", "CMYK"))],
)
def test_every_mode_gives_the_same_pixels(read, kind, mode):
    pixels = read(encoded(Image.fromarray(GREY).convert(mode), kind)).pixels()
    assert np.allclose(pixels, np.dstack([GREY / 255] * 3 + [np.ones(GREY.shape)]), atol=0.01)


def test_sixteen_bits_keep_their_precision(read):
    levels = np.array([[0, 300, 301, 65535]], np.uint16)
    assert np.allclose(read(encoded(Image.fromarray(levels))).pixels()[..., 0] * 65535, levels, atol=0.1)


@pytest.mark.parametrize("mode", ["L", "P", "I;16"])
def test_a_transparent_colour_shows_nothing(read, mode):
    pixels = read(encoded(Image.fromarray(GREY).convert(mode), transparency=255)).pixels()
    assert np.array_equal(pixels.any(axis=-1), GREY != 255)


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
@pytest.mark.parametrize("orientation", range(10))
def test_images_are_turned_upright(read, orientation, kind):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    data = encoded(Image.fromarray(GREY), kind, exif=exif)
    assert np.allclose(read(data).pixels()[..., 0] * 255, ImageOps.exif_transpose(Image.open(io.BytesIO(data))))


def test_a_box_is_averaged_across_strips(read, monkeypatch):
    monkeypatch.setattr(images, "STRIP_PIXELS", 50)
    levels = np.random.default_rng(0).integers(256, size=(40, 30), dtype=np.uint8)
    pixels = read(encoded(Image.fromarray(levels))).pixels((slice(4, 99), slice(3, 24)), shrink=3)
    assert np.allclose(pixels[..., 0] * 255, levels[4:, 3:24].reshape(12, 3, 7, 3).mean(axis=(1, 3)))


@pytest.mark.parametrize("size", [(20_000, 20_000), (60_000, 60_000), (70_000, 1)])
def test_size_is_refused_from_the_header(read, size):
    data = encoded(Image.fromarray(GREY))
    chunk = b"IHDR" + struct.pack(">II", *size) + data[24:29]
    with pytest.raises(FileError, match="limit is 250 megapixels"):
        read(data[:12] + chunk + struct.pack(">I", zlib.crc32(chunk)) + data[33:])


def test_a_jpeg_of_the_largest_size_is_refused(read):
    data = encoded(Image.fromarray(GREY), "JPEG")
    size_at = data.index(b"\xff\xc0") + 5
    with pytest.raises(FileError, match="limit is 250 megapixels"):
        read(data[:size_at] + b"\xff" * 4 + data[size_at + 4 :])


def test_pillows_lower_limit_neither_applies_nor_changes(read, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    assert read(encoded(Image.fromarray(GREY), "JPEG")).shape == GREY.shape
    assert Image.MAX_IMAGE_PIXELS == 10


def test_other_formats_are_refused(read):
    with pytest.raises(FileError, match="not a PNG or JPEG"):
        read(encoded(Image.fromarray(GREY), "BMP"))


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_truncated_images_are_refused(read, kind):
    data = encoded(Image.fromarray(np.random.default_rng(0).integers(256, size=(40, 40), dtype=np.uint8)), kind)
    for length in range(4, len(data) - 30, 37):
        with pytest.raises(FileError, match="truncated or damaged"):
            read(data[:length])


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_fuzzed_images_are_read_or_refused(read, kind):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    intact, rng, refused = encoded(Image.fromarray(GREY), kind, exif=exif), np.random.default_rng(0), 0
    for _ in range(300):
        data = bytearray(intact)
        data[rng.integers(len(data))] = rng.integers(256)
        try:
            assert read(data).pixels(shrink=4).shape[-1] == 4
        except FileError:
            refused += 1
    assert 0 < refused < 300


def test_srgb_has_its_published_levels_and_comes_back():
    np.testing.assert_allclose(srgb.to_linear(np.array([0, 10, 128, 255]) / 255), [0, 0.003035, 0.21586, 1], atol=1e-6)
    levels = np.linspace(0, 1, 256)
    np.testing.assert_allclose(srgb.from_linear(srgb.to_linear(levels)), levels, atol=1e-6)
