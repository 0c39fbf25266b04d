from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from isocortex.errors import FileError
from isocortex.files.stacks import stacking
from isocortex.files.stimulus import Stimulus

SCENE = np.kron(np.random.default_rng(0).integers(0, 256, (3, 5)), np.ones((8, 8))).astype(np.uint8)


def only_frame(path, shape=SCENE.shape):
    ((frame, duration),) = Stimulus(path).frames(shape)
    assert duration is None
    assert frame.dtype == np.float32
    return frame


def turned():
    image = Image.fromarray(np.rot90(SCENE))
    image.getexif()[0x0112] = 6
    return image, {"exif": image.getexif()}


SAVED = {
    "grey.png": lambda: (Image.fromarray(SCENE), {}),
    "colour.png": lambda: (Image.fromarray(SCENE).convert("RGB"), {}),
    "deep.png": lambda: (Image.fromarray(SCENE.astype(np.uint16) * 257), {}),
    "deep.tif": lambda: (Image.fromarray(SCENE.astype(np.uint16) * 257), {}),
    "big-endian.tif": lambda: (Image.fromarray((SCENE.astype(np.uint16) * 257).astype(">u2")), {}),
    "floats.tif": lambda: (Image.fromarray(SCENE / np.float32(255)), {}),
    "ink.png": lambda: (Image.fromarray(np.dstack([0 * SCENE, 255 - SCENE])), {}),
    "light ink.png": lambda: (Image.fromarray(np.dstack([0 * SCENE + 255, SCENE])), {}),
    "turned.png": turned,
    "grey.bmp": lambda: (Image.fromarray(SCENE), {}),
    "grey.gif": lambda: (Image.fromarray(SCENE), {}),
    "grey.webp": lambda: (Image.fromarray(SCENE), {"lossless": True}),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_to_save_an_image_gives_the_same_frame(name, tmp_path):
    image, options = SAVED[name]()
    image.save(tmp_path / name, **options)
    np.testing.assert_allclose(only_frame(tmp_path / name), np.dstack([SCENE / 255] * 3), atol=1e-6)


@pytest.mark.parametrize("shape", [(1, 1), (3, 5), (7, 11), (48, 80)])
def test_scaling_keeps_the_brightness_and_the_middle(shape, tmp_path):
    ramp = np.linspace(0, 255, 1001).round().astype(np.uint8)
    Image.fromarray(np.tile(ramp, (601, 1))).save(tmp_path / "ramp.png")
    frame = only_frame(tmp_path / "ramp.png", shape)
    assert frame.shape == (*shape, 3)
    np.testing.assert_allclose(frame + frame[:, ::-1], 1, atol=0.01)


def write_video(path, frames, rate, codec="ffv1", pix_fmt="bgr0", pixel_aspect=1):
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, rate, width=frames[0].shape[1], height=frames[0].shape[0], pix_fmt=pix_fmt)
        stream.codec_context.sample_aspect_ratio = Fraction(pixel_aspect)
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.dstack([frame] * 3), "rgb24")))
        container.mux(stream.encode())


@pytest.mark.parametrize("name", ["film.avi", "film.png", "film.gif"])
def test_a_video_gives_its_frames_and_their_durations(name, tmp_path):
    frames = [np.roll(SCENE, shift, axis=1) for shift in range(4)]
    if name.endswith("avi"):
        write_video(tmp_path / name, frames, 30)
    else:
        first, *rest = map(Image.fromarray, frames)
        first.save(tmp_path / name, save_all=True, append_images=rest, duration=40)
    found, durations = zip(*Stimulus(tmp_path / name).frames(SCENE.shape), strict=True)
    np.testing.assert_allclose(np.array(found)[..., 1], np.array(frames) / 255, atol=1e-6)
    assert durations == ((33, 34, 33, 33) if name.endswith("avi") else (40,) * 4)


@pytest.mark.parametrize(
    "content", [b"", b"plain words\n" * 500, b"\x89PNG broken", np.random.default_rng(1).bytes(999)]
)
@pytest.mark.parametrize("name", ["notes.txt", "film.mp4"])
def test_what_is_no_picture_is_refused(name, content, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(FileError, match=name):
        Stimulus(tmp_path / name)


def test_stacks_equal_numpys_and_a_failure_keeps_the_old_file(tmp_path):
    path, rng = tmp_path / "arrays.npz", np.random.default_rng(0)
    parts = [{"a": rng.random((count, 2, 3)).T.T[..., ::-1], "b": rng.random(count) > 0.5} for count in (2, 0, 3)]
    with stacking(path) as add:
        for part in parts:
            add(part)
    with pytest.raises(ValueError, match="rows of a"), stacking(path) as add:
        add(parts[0])
        add({"a": np.zeros((1, 2))})
    with np.load(path) as saved:
        for name in "ab":
            np.testing.assert_array_equal(saved[name], np.concatenate([part[name] for part in parts]), strict=True)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("level", [np.float32(255), np.float32(-1), np.float32("nan"), np.int32(70_000)])
def test_levels_that_would_be_clipped_are_refused(level, tmp_path):
    Image.fromarray(np.array([[0, level]], level.dtype)).save(tmp_path / "odd.tif")
    with pytest.raises(FileError, match="has levels from"):
        Stimulus(tmp_path / "odd.tif")


@pytest.mark.parametrize("name", ["film.avi", "film.mp4", "film.h264"])
def test_frames_that_are_stored_out_of_order_keep_their_times(name, tmp_path):
    write_video(tmp_path / name, [np.roll(SCENE, shift, axis=1) for shift in range(12)], 25, "libx264", "yuv420p")
    assert [duration for _, duration in Stimulus(tmp_path / name).frames((3, 5))] == [40] * 12


def test_the_last_frame_lasts_its_own_time(tmp_path):
    flash, blank = Image.fromarray(SCENE), Image.fromarray(0 * SCENE)
    flash.save(tmp_path / "flash.gif", save_all=True, append_images=[blank], duration=[30, 500])
    assert [duration for _, duration in Stimulus(tmp_path / "flash.gif").frames((3, 5))] == [30, 500]


def test_wide_pixels_give_the_shape_that_a_player_shows(tmp_path):
    write_video(tmp_path / "wide.mp4", [SCENE] * 2, 25, "libx264", "yuv420p", pixel_aspect=2)
    stimulus = Stimulus(tmp_path / "wide.mp4")
    assert stimulus.shape == (24, 80)
    np.testing.assert_allclose(next(stimulus.frames((24, 80)))[0][4::8, 8::16, 0], SCENE[::8, ::8] / 255, atol=0.05)


def test_a_transparent_animation_keeps_one_ground(tmp_path):
    first, *rest = (Image.fromarray(np.dstack([0 * SCENE + 255] * 3 + [SCENE * shown])) for shown in (0, 1, 0))
    first.save(tmp_path / "flash.png", save_all=True, append_images=rest, duration=40)
    found = [frame[..., 0] for frame, _ in Stimulus(tmp_path / "flash.png").frames(SCENE.shape)]
    np.testing.assert_allclose(found, [0 * SCENE, SCENE / 255, 0 * SCENE], atol=1e-6)
