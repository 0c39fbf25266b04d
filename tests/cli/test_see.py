import json
import sys

import numpy as np
import pytest
from PIL import Image, ImageDraw

from isocortex.cli import main
from isocortex.models.drawings import draw
from isocortex.models.seeing import see
from isocortex.report.stage_figure import draw_stages
from isocortex.report.stages import Stage


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Gives the printed objects, or the message of a refusal."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["isocortex", "see", "--json", *arguments])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code or [json.loads(line) for line in capsys.readouterr().out.splitlines()]

    return run


def bar(column):
    image = Image.new("L", (48, 32), 100)
    ImageDraw.Draw(image).rectangle((column, 0, column + 5, 32), 255)
    return image


def film(name, columns):
    first, *rest = map(bar, columns)
    first.save(name, save_all=True, append_images=rest, duration=40)


def test_an_image_gives_the_arrays_of_the_python_call_and_a_figure(command):
    bar(20).save("a $bar$.png")
    (summary,) = command("a $bar$.png")
    sight, saved = see("a $bar$.png"), np.load("isocortex-results/a $bar$.png.v1.npz")
    assert summary == sight.summary and summary["dominant_orientation"] == 90
    assert set(saved) == {*sight.stages, "time_ms"}
    for name, stage in sight.stages.items():
        np.testing.assert_array_equal(saved[name], stage.values)
    assert np.asarray(Image.open("isocortex-results/a $bar$.png.v1.png")).std() > 10


@pytest.mark.parametrize(("side", "shift", "size"), [(128, 4, None), (64, 10, None), (256, 20, 128)])
def test_a_stereo_pair_gives_its_disparity_in_its_own_pixels(side, shift, size, tmp_path):
    dots = np.kron(np.random.default_rng(0).integers(0, 2, (128, 140)), np.full((2, 2), 255)).astype(np.uint8)
    Image.fromarray(dots[:side, :side]).save(tmp_path / "left.png")
    Image.fromarray(dots[:side, shift : side + shift]).save(tmp_path / "right.png")
    stages, summary = see(tmp_path / "left.png", right=tmp_path / "right.png", size=size)
    assert summary["median_disparity"] == np.nanmedian(stages["disparity"].values) == pytest.approx(shift, abs=0.3)


def test_a_stereo_pair_saves_both_eyes(command):
    bar(20).save("left.png")
    bar(17).save("right.png")
    assert command("left.png", "--right", "right.png")[0]["median_disparity"] == pytest.approx(3, abs=0.3)
    assert np.load("isocortex-results/left.png.v1.npz")["right_stimulus"][0, :, 0].argmax() == 17


def test_the_retina_follows_a_video_frame_by_frame(command):
    film("moving.gif", [5, 15, 25, 35])
    printed = command("moving.gif", "--model", "Retina", "--frames", "3", "--output", "out/here")
    saved = np.load("out/here/moving.gif.retina.npz")
    assert [each["time_ms"] for each in printed] == saved["time_ms"].tolist() == [40, 80, 120]
    np.testing.assert_allclose(saved["on"].mean(axis=1).argmax(axis=1), [7.5, 17.5, 27.5], atol=3)


def test_grouping_completes_a_large_kanizsa_square(command):
    image = Image.new("L", (500, 500), 255)
    for x, y, angle in (140, 140, 90), (360, 140, 180), (360, 360, 270), (140, 360, 0):
        ImageDraw.Draw(image).pieslice((x - 65, y - 65, x + 65, y + 65), angle, angle + 270, 0)
    image.save("kanizsa.png")
    command("kanizsa.png", "--model", "grouping", "--size", "75", "--duration", "500")
    saved = np.load("isocortex-results/kanizsa.png.grouping.npz")
    v1, v2 = (saved[name].max(axis=0) for name in ("v1", "v2"))
    for middle in np.s_[20:23, 37], np.s_[53:56, 37], np.s_[37, 20:23], np.s_[37, 53:56]:
        assert v1[middle].max() == 0 < v2[middle].max()


def test_beliefs_name_light_ink_on_a_transparent_ground_and_nothing_on_a_blank(command):
    inks = [np.rint(255 * draw(name, 96)).astype(np.uint8) for name in ("house", "fish")]
    first, *rest = (Image.fromarray(np.dstack([0 * ink + 255] * 3 + [ink])) for ink in (*inks, 0 * inks[0]))
    first.save("chalk.png", save_all=True, append_images=rest, duration=40)
    assert [each["label"] for each in command("chalk.png", "--model", "beliefs")] == ["house", "fish", None]
    completion = np.load("isocortex-results/chalk.png.beliefs.npz")["completion"]
    assert completion.shape == (3, 32, 32) and completion.any(axis=(1, 2)).tolist() == [True, True, False]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("missing.png", "Cannot read missing.png"),
        ("bar.png --right wide.png", "bar.png is 48x32 and wide.png is 50x32"),
        ("bar.png --right two.gif", "one is a video"),
        ("two.gif --right three.gif", "number of frames"),
        ("bar.png --model retina --right bar.png", "one eye"),
        ("bar.png --model v2", "must be one of"),
        ("bar.png --select 0.5,0.5", "no option select"),
        ("bar.png --model grouping --select middle", "two numbers"),
        ("bar.png --model beliefs --weights bar.png", "not an Isocortex belief hierarchy"),
        ("bar.png --duration nan", "duration must"),
        ("bar.png --output bar.png", "Cannot make the folder"),
    ],
)
def test_bad_input_is_refused_and_leaves_no_file(arguments, message, command, tmp_path):
    bar(20).save("bar.png")
    Image.new("L", (50, 32)).save("wide.png")
    film("two.gif", [1, 2])
    film("three.gif", [1, 2, 3])
    assert message in command(*arguments.split())
    assert not list(tmp_path.glob("isocortex-results/*"))


def test_the_figure_shows_a_thin_picture_and_tells_nan_from_zero(tmp_path):
    values = np.repeat([[np.nan, 1e-9]], 2000, axis=1)
    draw_stages(tmp_path / "thin.png", "", [Stage("", values, "signed")])
    pixels = np.asarray(Image.open(tmp_path / "thin.png").convert("RGB"), int)
    for colour in (143, 188, 143), (247, 247, 247):
        assert (np.abs(pixels - colour).max(axis=2) <= 2).sum() > 3000
