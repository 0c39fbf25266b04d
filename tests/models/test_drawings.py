"""The 91 drawings, their recogniser and its observer."""

import json

import numpy as np
import pytest
from PIL import Image, ImageDraw

from isocortex.columns.beliefs import Hierarchy
from isocortex.errors import FileError, OptionError
from isocortex.models.drawings import NAMES, Recogniser, draw, redraw
from isocortex.models.drawings.observer import Observer

HOUSE = [[(0, 45), (50, 0), (100, 45), (0, 45)], [(14, 45), (14, 100), (86, 100), (86, 45)]]
SQUARE = [[(0, 0), (100, 0), (100, 100), (0, 100), (0, 0)]]
ARROW = [[(0, 50), (100, 50)], [(66, 16), (100, 50), (66, 84)]]


@pytest.fixture(scope="module")
def recogniser():
    return Recogniser()


def sketch(lines, scale=1.0, pen=3, margins=(20, 20, 20, 20), ink="black", paper="white"):
    left, top, right, bottom = margins
    image = Image.new("RGBA", (round(100 * scale) + left + right + 1, round(100 * scale) + top + bottom + 1), paper)
    for line in lines:
        ImageDraw.Draw(image).line([(left + scale * x, top + scale * y) for x, y in line], ink, pen, "curve")
    return image


def test_redrawn_drawings_are_recognised(recogniser):
    rng = np.random.default_rng(3)
    assert len({draw(name).tobytes() for name in NAMES}) == 91
    assert np.mean(recogniser.hierarchy.recognize([redraw(name, rng) for name in NAMES * 3]) == NAMES * 3) > 0.95


@pytest.mark.parametrize(
    "style",
    [
        {"scale": 6, "pen": 1},
        {"scale": 2, "pen": 22},
        {"scale": 0.2, "pen": 1, "margins": (3, 3, 3, 3)},
        {"margins": (0, 0, 0, 0)},
        {"margins": (700, 10, 40, 200)},
        {"ink": "yellow", "paper": "navy"},
        {"ink": (200, 200, 200), "paper": (220, 220, 220)},
        {"ink": "white", "paper": (0, 0, 0, 0)},
    ],
)
def test_ink_pen_and_margin_do_not_matter(recogniser, style):
    labels = [recogniser.read(np.asarray(sketch(lines, **style))).label for lines in (HOUSE, SQUARE, ARROW)]
    assert labels == ["house", "square", "right arrow"]


def test_a_photograph_specks_and_a_filled_shape(recogniser):
    page = np.asarray(sketch(HOUSE, 2, 4, (90, 60, 90, 60)).convert("L")) / 255
    photo = (0.2 + 0.7 * page) * np.linspace(0.5, 1, page.shape[1]) + np.random.default_rng(0).normal(
        0, 0.02, page.shape
    )
    page[5:8, 5:8] = 0
    disc = np.hypot(*np.indices((90, 90)) - 45) < 30
    assert [recogniser.read(each).label for each in (photo, page, disc)] == ["house", "house", "circle"]


@pytest.mark.parametrize("cover", ["white", "black"])
def test_the_observer_completes_a_covered_corner(recogniser, cover):
    image = sketch(HOUSE, 2, 4)
    ImageDraw.Draw(image).rectangle((140, 150, 215, 225), cover)
    frame = np.asarray(image.convert("RGB"), np.float32) / 255
    stages, summary = Observer(frame.shape[:2], weights=recogniser.hierarchy).look(frame, Observer.DURATION)
    assert json.loads(json.dumps(summary))["best"][0]["label"] == summary["label"] == "house"
    assert list(stages) == ["input", "level_1", "level_2", "level_3", "completion"]
    given, filled = (np.nansum(stages[name].values[20:26, 18:25]) for name in ("input", "completion"))
    assert given < 1 and filled > 4


def test_the_observer_takes_any_shape_and_refuses_two_eyes(recogniser):
    assert Observer((9000, 3000), weights=recogniser.hierarchy).shape == (1024, 341)
    for shape in (1, 1), (2, 500), (40, 60):
        observer = Observer(shape, weights=recogniser.hierarchy)
        frame = np.full((*observer.shape, 3), 0.6, np.float32)
        stages, summary = observer.look(frame, 1)
        assert summary == {"label": None, "best": []} and not stages["completion"].values.any()
    with pytest.raises(OptionError, match="one eye"):
        observer.look(frame, 1, right=frame)


def test_users_train_on_a_folder_and_observe_with_it(tmp_path):
    (tmp_path / "mine/home").mkdir(parents=True)
    sketch(HOUSE).save(tmp_path / "mine/home/1.PNG")
    sketch(ARROW).convert("RGB").save(tmp_path / "mine/exit.jpg")
    (tmp_path / "mine/._exit.jpg").write_bytes(b"\0\5")
    Recogniser.from_folder(tmp_path / "mine").save(tmp_path / "mine.npz")
    frames = [np.asarray(sketch(lines, 3, 14, ink="red"), np.float32)[..., :3] / 255 for lines in (HOUSE, ARROW)]
    observer = Observer(frames[0].shape[:2], 1, tmp_path / "mine.npz")
    assert [observer.look(frame, 1).summary["label"] for frame in frames] == ["home", "exit"]
    sketch([]).save(tmp_path / "mine/empty.png")
    with pytest.raises(FileError, match=r"empty\.png is blank"):
        Recogniser.from_folder(tmp_path / "mine")
    with pytest.raises(FileError, match="not a folder with"):
        Recogniser.from_folder(tmp_path / "absent")


def test_pictures_are_redrawn_in_the_style_of_a_users_own_hierarchy():
    images = [1 - draw(name, 64, 2.5)[8:56, 8:56] for name in ("house", "square", "right arrow")]
    own = Recogniser(Hierarchy(48, states=(30, 60)).train(images, [1, 2, 3], shift=2, zoom=0))
    assert (own.style.extent, own.style.pen, own.style.paper) == pytest.approx((32, 5, 1), abs=1)
    assert [own.read(np.asarray(sketch(lines))).label for lines in (HOUSE, SQUARE, ARROW)] == [1, 2, 3]
