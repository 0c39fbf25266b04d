"""Real handwriting, saved as cameras, scanners and drawing programs would save it, must still be read."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from isocortex.errors import FileError
from isocortex.files.idx import read_idx
from isocortex.models.convnet.backprop import forward
from isocortex.models.convnet.layers import load_layers
from isocortex.models.digits.framing import bounds, resized
from isocortex.models.digits.preparation import prepare_file
from isocortex.models.digits.weights import SHIPPED_WEIGHTS

SHAPE = 240, 320
Y, X = np.indices(SHAPE) / 320


def placed(ink, rng, size=None, shape=SHAPE, margin=4):
    ink = resized(ink, size or int(rng.integers(70, 200))).clip(0, 1)
    top, left = (rng.integers(margin, room - margin - ink.shape[0] + 1) for room in shape)
    page = np.zeros(shape, np.float32)
    page[top : top + ink.shape[0], left : left + ink.shape[1]] = ink
    return page


def thinned(ink):
    depth = ndimage.distance_transform_edt(resized(ink, 200) > 0.4)
    return ((depth > 1) & (depth >= ndimage.maximum_filter(depth, 3) - 0.75)).astype(np.float32)


def painted(ink, pen=(20, 30, 110), paper=(235, 230, 215)):
    return np.array(paper) + ink[..., np.newaxis] * (np.array(pen) - np.array(paper))


def photographed(colour, rng, noise=4):
    angle = rng.uniform(0, 2 * np.pi)
    light = (
        0.75 + 0.45 * ((X - 0.5) * np.cos(angle) + (Y - 0.4) * np.sin(angle)) - 0.4 * np.hypot(X - 0.5, Y - 0.4) ** 2
    )
    return colour * light[..., np.newaxis] + rng.normal(0, noise, (*SHAPE, 1))


def ruled(rng, colour, grid=False, tilt=0.06):
    slope, spacing = rng.uniform(-tilt, tilt), rng.uniform(28, 50)
    lines = (320 * (Y + slope * X)) % spacing < 1.6
    if grid:
        lines |= (320 * (X - slope * Y)) % spacing < 1.6
    return painted(lines, colour)


def shadowed(ink, rng):
    angle = rng.uniform(0, 2 * np.pi)
    shade = ndimage.gaussian_filter(1.0 * ((X - 0.5) * np.cos(angle) + (Y - 0.4) * np.sin(angle) > 0.1), 3)
    return photographed(painted(placed(ink, rng)) * (1 - 0.5 * shade[..., np.newaxis]), rng)


def on_a_desk(ink, rng):
    sheet = np.zeros(SHAPE)
    sheet[30:210, 70:250] = 1
    writing = np.pad(placed(ink, rng, 130, (170, 170)), ((35, 35), (75, 75)))
    angle = rng.uniform(-8, 8)
    sheet, writing = (ndimage.rotate(plane, angle, reshape=False, order=1) for plane in (sheet, writing))
    desk = np.array([90, 60, 40]) + 8 * np.sin(200 * Y + 9 * X)[..., np.newaxis]
    return photographed(painted(sheet, painted(writing), desk), rng)


def in_a_box(ink, rng):
    page = np.pad(np.pad(placed(ink, rng, 110, (140, 120)), 3, constant_values=1), 25)
    return painted(page, (0, 0, 0), (255, 255, 255))


def transparent(ink, rng, pen):
    return np.dstack([np.full((*SHAPE, 3), pen), 255 * placed(ink, rng)])


def cut_out(ink, rng):
    card = np.dstack([painted(placed(ink, rng)), np.full(SHAPE, 255)])
    return np.pad(card, ((30, 30), (30, 30), (0, 0)))


def cropped(ink):
    return 255 - 255 * ink[bounds(ink > 0.2)].clip(0, 1)


SCENES = {
    "original.png": lambda ink, rng: 255 * ink,
    "inverted.jpg": lambda ink, rng: 255 - 255 * ink,
    "tiny.png": lambda ink, rng: 255 - 255 * resized(ink, 14),
    "small_noisy.png": lambda ink, rng: 200 - 150 * ink + rng.normal(0, 10, ink.shape),
    "blocky.png": lambda ink, rng: 255 * np.kron(ink, np.ones((10, 10))),
    "tight.png": lambda ink, rng: cropped(resized(ink, 150)),
    "tight_small.png": lambda ink, rng: cropped(ink),
    "tight_thin.png": lambda ink, rng: cropped(ndimage.maximum_filter(thinned(ink), 3)),
    "thin.png": lambda ink, rng: painted(placed(thinned(ink), rng, 200)),
    "bold.png": lambda ink, rng: painted(ndimage.maximum_filter(placed(ink, rng, 200), 11)),
    "speck_on_a_page.png": lambda ink, rng: 255 - 255 * placed(ink, rng, 32, (1200, 1700)),
    "faint.jpg": lambda ink, rng: photographed(painted(placed(ink, rng), (195, 195, 190)), rng, 2),
    "equally_bright.jpg": lambda ink, rng: painted(placed(ink, rng), (255, 0, 0), (0, 130, 0)),
    "photo.jpg": lambda ink, rng: photographed(painted(placed(ink, rng)), rng, 12),
    "chalk.jpg": lambda ink, rng: photographed(
        painted(placed(ink, rng) * rng.uniform(0.2, 1, SHAPE), (250, 250, 250), (40, 70, 50)), rng
    ),
    "shadow.jpg": shadowed,
    "dust.png": lambda ink, rng: painted(np.maximum(placed(ink, rng), rng.random(SHAPE) < 0.01)),
    "ruled.jpg": lambda ink, rng: photographed(painted(placed(ink, rng), paper=ruled(rng, (120, 150, 210))), rng),
    "ruled_thin.jpg": lambda ink, rng: photographed(
        painted(placed(ndimage.maximum_filter(thinned(ink), 3), rng, 190), paper=ruled(rng, (130, 160, 210))), rng
    ),
    "ruled_dark.png": lambda ink, rng: painted(placed(ink, rng), (0, 0, 0), ruled(rng, (0, 0, 0), tilt=0)),
    "squared.jpg": lambda ink, rng: photographed(painted(placed(ink, rng), paper=ruled(rng, (90, 90, 90), True)), rng),
    "desk.jpg": on_a_desk,
    "box.png": in_a_box,
    "plot.png": lambda ink, rng: np.pad(255 * np.kron(ink, np.ones((8, 8))), ((25, 25), (60, 60)), constant_values=255),
    "black_on_nothing.png": lambda ink, rng: transparent(ink, rng, 0),
    "white_on_nothing.png": lambda ink, rng: transparent(ink, rng, 255),
    "cut_out.png": cut_out,
}


def saved(levels, path):
    Image.fromarray(levels.clip(0, 255).round().astype(np.uint8)).save(path, compress_level=1)
    return path


def read_in_rates(paths):
    prepared = np.concatenate([prepare_file(path) for path in paths])
    return forward(load_layers(SHIPPED_WEIGHTS), prepared / np.float32(255))[1][-1].argmax(axis=1)


@pytest.fixture(scope="module")
def held_out(shared_data):
    """The end of the training set, which training never sees."""
    images, labels = (read_idx(shared_data / f"mnist/train-{name}-ubyte.gz") for name in ("images-idx3", "labels-idx1"))
    return images[-12:] / np.float32(255), labels[-12:]


@pytest.mark.parametrize("scene", SCENES)
def test_handwriting_is_read(scene, held_out, tmp_path):
    (images, labels), rng = held_out, np.random.default_rng(0)
    paths = [saved(SCENES[scene](ink, rng), tmp_path / f"{index}{scene}") for index, ink in enumerate(images)]
    assert np.sum(read_in_rates(paths) != labels) <= 1


def printed(text, size=120):
    page = Image.new("L", (size * (len(text) + 1), 2 * size))
    ImageDraw.Draw(page).text((size // 2, size // 4), text, 255, ImageFont.load_default(size))
    return np.asarray(page) / np.float32(255)


@pytest.mark.parametrize("layout", [lambda ink: 255 * ink, cropped], ids=["with margins", "cropped"])
def test_printed_digits_are_read(layout, tmp_path):
    paths = [saved(layout(printed(str(digit))), tmp_path / f"{digit}.png") for digit in range(10)]
    assert read_in_rates(paths).tolist() == list(range(10))


def test_a_number_is_refused(tmp_path):
    with pytest.raises(FileError, match="several digits"):
        prepare_file(saved(255 * printed("42"), tmp_path / "number.png"))


BLANKS = {
    "white.png": lambda rng: np.full(SHAPE, 255),
    "black.png": lambda rng: np.zeros((28, 28)),
    "one_pixel.png": lambda rng: np.zeros((1, 1)),
    "transparent.png": lambda rng: np.zeros((*SHAPE, 4)),
    "noise.png": lambda rng: rng.normal(200, 10, SHAPE),
    "small_noise.png": lambda rng: rng.normal(200, 5, (28, 28)),
    "photo.jpg": lambda rng: photographed(painted(0 * X), rng),
    "shadow.jpg": lambda rng: shadowed(np.zeros((28, 28)), rng),
    "ruled.jpg": lambda rng: photographed(ruled(rng, (120, 150, 210)), rng),
    "dust.png": lambda rng: painted(rng.random(SHAPE) < 0.0002),
}


@pytest.mark.parametrize("blank", BLANKS)
def test_a_blank_page_is_refused(blank, tmp_path):
    with pytest.raises(FileError, match="is blank"):
        prepare_file(saved(BLANKS[blank](np.random.default_rng(0)), tmp_path / blank))
