import itertools
import json
import os

import jobs
import numpy as np
import pytest
import v1_jobs
from scipy import ndimage, optimize
from scipy.spatial.distance import cdist

from isocortex.errors import FileError, OptionError
from isocortex.files.bsds import bsds_names, load_bsds
from isocortex.models.v1 import V1, attractor, cortex, eyes, laterals, receptive_fields, stimuli
from isocortex.models.v1.attractor_only import AttractorOnlyV1
from isocortex.models.v1.observer import Observer
from isocortex.models.v1.receptive_fields import DEGREES
from isocortex.models.v1.scoring import TOLERANCE, f_measure, tally
from isocortex.reproduce.catalogue import experiments
from isocortex.reproduce.plots import save_plot
from isocortex.reproduce.study import Study

SHAPE, INSIDE = (96, 136), (slice(1, -1), slice(1, -1))
MARGIN = 32


@pytest.fixture(scope="module")
def v1():
    return V1(SHAPE)


@pytest.fixture(scope="module")
def pair():
    return (
        np.random.default_rng(1).random((2, 12, 17, 3)).repeat(8, axis=1).repeat(8, axis=2) * np.hanning(136)[:, None]
    )


def step_edge(low=0.3, high=0.7):
    return np.where(np.indices(SHAPE)[1] < 68, low, high)


def plain_ganglia(frame):
    """The three parvo channels and the magno channel, MARGIN pixels beyond the frame."""
    opponents = np.pad(
        np.moveaxis(frame @ eyes.OPPONENCY.T, 2, 0), [(0, 0), (MARGIN, MARGIN), (MARGIN, MARGIN)], "edge"
    )
    sizes = (0, eyes.PARVO_SIGMA, 3), (0, eyes.MAGNO_SIGMA, 12), (1, eyes.COLOUR_SIGMA, 6), (2, eyes.COLOUR_SIGMA, 6)
    fine, wide, *colours = (ndimage.gaussian_filter(opponents[c], s, radius=r, mode="nearest") for c, s, r in sizes)
    return [fine - eyes.SURROUND * wide, *colours, wide[2::4, 2::4]]


def plain_complex_cells(frame):
    """(row, column, angle, slot, group), from 56 rectified simple cells."""
    cells, ganglia, groups, first = receptive_fields.simple_cells(), plain_ganglia(frame), [], 0
    rows, columns = np.indices((12, 17))[..., None, None, None, None] * 8 + MARGIN
    for group in receptive_fields.GROUPS:
        step, own = 4 if group.channel == receptive_fields.MAGNO else 1, np.s_[:, :, first : first + group.pairs]
        y, x = np.moveaxis(cells.places[own], -1, 0)
        drives = (ganglia[group.channel][rows // step + y, columns // step + x] * cells.weights[own]).sum(axis=-1)
        on, off = drives.clip(0).sum(axis=-1), (-drives).clip(0).sum(axis=-1)
        groups.append((on - cortex.ANTIPHASE * off).clip(0) - (off - cortex.ANTIPHASE * on).clip(0))
        first += group.pairs
    assert 2 * first == 56
    return np.stack(groups, axis=-1)


def test_the_full_scale_is_the_reports():
    full = V1()
    assert (full.subfields, full.minicolumns) == (196, 1_605_632)
    assert full.attractor.fields == {"afferent": 8, "disparity": 4, "lateral": 8, "expectation": 12}
    assert 2 * np.count_nonzero(laterals.pools()[0][1]) == pytest.approx(1500, abs=10)


def test_ganglion_cells_match_plain_filters(v1, pair):
    parvo, magno = v1.ganglia(*pair)
    for eye, frame in enumerate(pair):
        *channels, wide = plain_ganglia(frame)
        np.testing.assert_allclose(parvo[eye], np.array(channels)[:, MARGIN:-MARGIN, MARGIN:-MARGIN], atol=1e-5)
        np.testing.assert_allclose(magno[eye], wide[MARGIN // 4 : -MARGIN // 4, MARGIN // 4 : -MARGIN // 4], atol=1e-5)


def test_cells_match_a_plain_version_that_knows_no_subfields(v1, pair):
    edges, cells = np.array([plain_complex_cells(frame) for frame in pair]), v1.cells(*pair)
    drives = np.abs(edges).sum(axis=-1)
    consensus = drives.mean(axis=-1)
    np.testing.assert_allclose(v1.see(*pair).other_eye.consensus, consensus[1], atol=1e-5)

    def pooled(values, pool):
        padded = np.pad(values, laterals.REACH, "symmetric")
        return np.tensordot(np.lib.stride_tricks.sliding_window_view(padded, (31, 31)), laterals.pools()[pool][1])

    norm = cortex.FLOOR + pooled(consensus.mean(axis=(0, 3)), 0)
    for eye in range(2):
        rivals = ndimage.maximum_filter(drives[eye].max(axis=(2, 3)), 3)
        divisor = (norm + cortex.RIVAL_SHARE * rivals)[..., None, None, None]
        responses = edges[eye] / (np.abs(edges[eye]) + divisor)
        np.testing.assert_allclose(cells[eye, ..., :6], np.abs(responses), atol=1e-3)
        np.testing.assert_allclose(cells[eye, ..., 6:8], responses[..., [0, 3]], atol=1e-3)
        gate = drives[eye] / (drives[eye] + 6 * divisor[..., 0])
        ends = [pooled(consensus[eye, ..., 1], pool) for pool in (22, 29)]
        along_contour = np.linspace(*(end / (end + norm) for end in ends), 17, axis=-1)[..., 1::2]
        np.testing.assert_allclose(cells[eye, :, :, 1, :, 15], gate[:, :, 1] * along_contour, atol=1e-3)


def test_recall_is_that_of_the_trained_attractors(v1, pair):
    given = pair[0], np.roll(pair[0], -4, axis=1), np.linspace(-1, 1, 8)
    states, axes, percepts = v1.states(*given)[0], attractor.axes(), v1.see(*given)
    course = np.mean([v1.attractor.recall(states, steps).states for steps in range(1, 6)], axis=0)
    ours = np.stack([percepts.presence, percepts.direction, percepts.nearness], axis=-1)
    assert ours.std(axis=(0, 1, 2, 3)).min() > 0.05
    np.testing.assert_allclose(ours, course @ axes.T / np.square(axes).sum(axis=1), atol=1e-4)


@pytest.mark.parametrize("contrast", [0.1, 1])
def test_every_orientation_is_seen(v1, contrast):
    for degrees in DEGREES:
        for period in (5, 9, 17):
            assert (
                np.mean(v1.see(stimuli.grating(SHAPE, degrees, period, contrast, 1)).orientation[INSIDE] == degrees)
                >= 0.95
            )


def test_angles_run_anticlockwise_and_edges_have_a_place_and_a_direction(v1):
    rising = np.indices(SHAPE).sum(axis=0) > 103
    assert v1.see(rising).orientation[6, 6] == 45
    percepts = v1.see(step_edge())
    assert percepts.boundaries.any(axis=1).all() and set(np.nonzero(percepts.boundaries)[1]) <= {67, 68}
    assert percepts.direction[5, 8, 4, 3] < -0.3 < 0.3 < v1.see(step_edge(0.7, 0.3)).direction[5, 8, 4, 3]


def test_a_step_gives_one_line_wherever_it_lies(v1):
    for axis, place, high in itertools.product(range(2), range(40, 48), (0.35, 1)):
        found = v1.see(np.where(np.indices(SHAPE)[axis] < place, 0.3, high)).boundaries
        assert (found.sum(axis=axis) == 1).all() and np.abs(np.nonzero(found)[axis] - place + 0.5).max() <= 1.5


@pytest.mark.parametrize("level", [0, 0.4, 1])
def test_a_blank_shows_nothing_even_when_it_is_expected_to(v1, level):
    percepts = v1.see(np.full((*SHAPE, 3), [level, level / 2, 0.2]), expectation=1)
    assert np.isnan(percepts.orientation).all() and np.isnan(percepts.disparity).all() and not percepts.boundaries.any()
    np.testing.assert_allclose(percepts.colour, np.broadcast_to([level, level / 2, 0.2], (12, 17, 3)), atol=1e-4)


def test_expectation_decides_a_faint_or_ambiguous_case(v1):
    faint = step_edge(0.5, 0.5003)
    assert np.isnan(v1.see(faint).orientation[5, 8])
    assert v1.see(faint, expectation=DEGREES == 90).orientation[5, 8] == 90
    between = stimuli.grating(SHAPE, 56, 12)
    for degrees in (45, 67.5):
        assert np.mean(v1.see(between, expectation=degrees == DEGREES).orientation == degrees) > 0.9


@pytest.mark.parametrize("shift", [-15, -4, 0, 1, 9, 15])
def test_both_eyes_find_the_disparity_of_random_dots(v1, shift):
    percepts = v1.see(*stimuli.stereogram(np.full(SHAPE, shift), np.random.default_rng(2)))
    for eye in (percepts, percepts.other_eye):
        np.testing.assert_allclose(eye.disparity[:, 3:-3], shift, atol=0.3)
        assert np.sign(eye.nearness[:, 3:-3].mean().round(2)) == np.sign(shift)


def test_disparity_is_finer_than_a_pixel(v1):
    texture = ndimage.gaussian_filter(np.random.default_rng(3).random(SHAPE), 1)
    seen = v1.see(texture, ndimage.shift(texture, (0, -2.4), mode="nearest")).disparity
    assert np.nanmedian(seen) == pytest.approx(2.4, abs=0.1)


def test_threads_and_ranks_change_nothing(tmp_path):
    alone, small = v1_jobs.percepts(threads=1), v1_jobs.fewer_subfields_than_ranks()
    np.testing.assert_equal(v1_jobs.percepts(threads=3), alone)
    names = "percepts", "fewer_subfields_than_ranks", "unequal_frames"
    for outcome in jobs.outcomes(4, "v1_jobs", tmp_path, *names):
        np.testing.assert_equal([outcome[name] for name in names[:2]], [alone, small])
        assert "same frames" in outcome["unequal_frames"]


def test_monitors_get_what_they_subscribe_to(pair):
    v1, whole, parts = V1(SHAPE), [], []
    v1.subscribe(whole.append)
    end = v1.subscribe(parts.append, subfields=[(1, 2), (0, 0)])
    first = v1.see(pair[0])
    end()
    v1.see(pair[1])
    assert [each.frame for each in whole] == [0, 1] and whole[0] is first
    assert [(each.origin, each.shape) for each in parts] == [((64, 128), (32, 8)), ((0, 0), (64, 64))]
    np.testing.assert_array_equal(parts[0].presence, v1.see(pair[0]).presence[8:, 16:])
    np.testing.assert_array_equal(parts[1].consensus, first.consensus[:8, :8])


def test_every_form_of_a_frame_gives_the_same(v1):
    levels = np.random.default_rng(4).integers(0, 256, SHAPE, np.uint8)
    wanted = v1.see(levels / 255).presence
    for frame in (levels, levels * np.uint16(257), np.dstack([levels] * 3), np.asfortranarray(levels / 255)):
        np.testing.assert_allclose(v1.see(frame).presence, wanted, atol=1e-4)


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda v1: v1.see(np.zeros((96, 135))), "left frame must have the shape"),
        (lambda v1: v1.see(np.zeros(SHAPE), np.zeros((*SHAPE, 4))), "right frame must have the shape"),
        (lambda v1: v1.see(np.full(SHAPE, 255.0)), "from 0 to 1"),
        (lambda v1: v1.see(np.full(SHAPE, np.nan)), "from 0 to 1"),
        (lambda v1: v1.see(np.full(SHAPE, "a")), "from 0 to 1"),
        (lambda v1: v1.see(np.zeros(SHAPE), expectation=np.zeros(7)), "broadcast"),
        (lambda v1: v1.see(np.zeros(SHAPE), expectation=np.nan), "from -1 to 1"),
        (lambda v1: v1.subscribe(print, [(2, 0)]), "row must be"),
        (lambda v1: v1.subscribe(print, (0, 1)), "row and column"),
        (lambda v1: v1.subscribe(None), "function"),
        (lambda _: V1((0, 5)), "height"),
        (lambda _: V1((5, 10**6)), "width"),
        (lambda _: V1((5, 5, 3)), "a height and a width"),
        (lambda _: V1(SHAPE, steps=0), "steps"),
        (lambda _: V1(SHAPE, tuning=attractor.Tuning([1], [1], 0)), "gains"),
        (lambda _: Observer(SHAPE, size=10**5), "size"),
    ],
)
def test_mistakes_are_named(v1, mistake, words):
    with pytest.raises(OptionError, match=words):
        mistake(v1)


def test_attractors_alone_confuse_oblique_angles():
    model = AttractorOnlyV1(SHAPE)
    right = np.array([np.mean(model.orientation(stimuli.grating(SHAPE, each, 19))[INSIDE] == each) for each in DEGREES])
    assert right[::2].min() > 0.9 and right[1::2].max() < 0.7


@pytest.mark.parametrize(
    ("shape", "size", "working"),
    [((1, 1), None, (128, 128)), ((75, 201), None, (75, 201)), ((2, 60_000), None, (1, 4096)), ((300, 200), 9, (9, 6))],
)
def test_the_observer_shows_every_stage_at_any_size(shape, size, working):
    observer = Observer(shape, size=size)
    assert observer.shape == working
    frame = np.random.default_rng(5).random((*working, 3), np.float32)
    stages, summary = observer.look(frame, observer.DURATION, frame)
    disparity = json.loads(json.dumps(summary, allow_nan=False))["median_disparity"]
    assert disparity * working[1] / shape[1] == pytest.approx(0, abs=0.1)
    for stage in stages.values():
        picture = stage.values if stage.picture is None else stage.picture
        assert picture.size and picture.shape[2:] in ((), (3,))
    assert stages.keys() - observer.look(frame, 40).stages.keys() == {"disparity"}


def test_a_large_image_is_seen_at_full_scale():
    assert Observer((4000, 4000)).v1.subfields == 196


def test_scoring_pairs_as_many_pixels_as_an_assignment_does():
    found, *outlines = np.random.default_rng(6).random((3, 200, 200)) < 0.01
    near = [cdist(np.argwhere(found), np.argwhere(each)) <= TOLERANCE * np.hypot(200, 200) for each in outlines]
    paired = [int(each[optimize.linear_sum_assignment(each, maximize=True)].sum()) for each in near]
    right, *rest = tally(found, np.array(outlines))
    assert rest == [found.sum(), sum(paired), np.sum(outlines)] and max(paired) < right < sum(paired)
    assert f_measure(np.array([tally(found, found[None])])) == 1
    assert f_measure(np.array([tally(found & False, found[None])])) == 0


def test_boundaries_of_photographs_agree_with_people(shared_data, monkeypatch):
    monkeypatch.setenv("ISOCORTEX_DATA", os.fspath(shared_data))
    photographs = [load_bsds("train", name) for name in bsds_names("train")]
    tallies = [tally(V1(frame.shape[:2]).see(frame).boundaries, outlines) for frame, outlines in photographs]
    assert f_measure(np.array(tallies)) > 0.66
    monkeypatch.delenv("ISOCORTEX_DATA")
    with pytest.raises(FileError, match="ISOCORTEX_DATA"):
        bsds_names("test")


@pytest.mark.parametrize("name", ["vision-oblique", "vision-colour", "vision-silhouette", "vision-disparity"])
def test_short_experiments_meet_their_targets(name, tmp_path):
    finding = experiments([name])[name](Study(tmp_path, seed=11, count=2))
    save_plot(tmp_path / "plot.png", name, finding)
    assert finding.met, finding.summary()
