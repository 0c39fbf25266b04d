import numpy as np
import pytest
from PIL import Image
from scipy.signal import lfilter

from isocortex import events as ev
from isocortex.errors import FileError, OptionError
from isocortex.events import stimuli


def velocities(vectors):
    return vectors["vx"] + 1j * vectors["vy"]


@pytest.mark.parametrize(
    "scene",
    [
        lambda: stimuli.moving_bar(60, 200, (48, 40), 5),
        lambda: stimuli.moving_bar(700, 90, (48, 40), 1),
        lambda: stimuli.moving_bar(2500, 35, (48, 40), 12),
        lambda: stimuli.rotation(-3, (64, 64), 3),
    ],
)
def test_flow_matches_the_truth_in_any_chunks(scene, pieces):
    scene = scene()
    vectors = ev.Flow(scene.size).run(scene.events)
    ratios = velocities(vectors) / (scene.truth(vectors) @ [1, 1j])
    assert len(vectors) > 500
    assert np.median(np.abs(np.abs(ratios) - 1)) < 0.1
    assert np.median(np.abs(np.angle(ratios, deg=True))) < 15
    assert np.array_equal(ev.Flow(scene.size).run(pieces(scene.events)), vectors)


@pytest.mark.parametrize("pool", [1, 2, 3, 4])
def test_flow_of_a_perfect_edge_is_exact(pool):
    y, x = np.mgrid[:24, :24].reshape(2, -1)
    events = ev.in_order(ev.make_events(10**15 + 300 * x - 400 * y, x, y))
    vectors = ev.Flow((24, 24), pool).run(events)
    inner = vectors[(vectors["x"] >= 2 * pool) & (vectors["y"] < 24 - 2 * pool)]
    assert len(inner) == (24 // pool - 2) ** 2
    assert np.allclose(velocities(inner), 1200 - 1600j)


def test_the_real_pipe_turns_as_one_body(samples):
    recording = ev.Recording(samples / "motion" / "pipe.mat")
    vectors = ev.Flow(recording.size).run(recording)
    arms = vectors["x"] + 1j * vectors["y"]
    spins = velocities(vectors) / (arms - arms.mean())
    assert np.median(np.abs(np.angle(spins / 1j, deg=True))) < 15


@pytest.mark.parametrize("height", [1, 6])
def test_stereo_on_the_reports_bars(height):
    passing, receding = (
        ev.Stereo((64, height), (-63, 63)).run(bar(height=height).events)
        for bar in (stimuli.passing_bar, stimuli.receding_bar)
    )
    assert passing["disparity"].tolist() == [-10] * 54 * height
    assert list(dict.fromkeys(receding["disparity"])) == list(range(62, -1, -2))


def test_stereo_on_dots_in_any_chunks_and_threads(pieces):
    scene = stimuli.random_dots((-3, 6), 300, 40, seconds=0.05)
    matches = ev.Stereo(scene.size, (-20, 20), threads=2).run(scene.events)
    assert len(matches) > len(scene.events) / 3
    assert np.mean(matches["disparity"] == scene.truth(matches)) >= 0.95
    for threads in (1, 2):
        assert np.array_equal(ev.Stereo(scene.size, (-20, 20), threads=threads).run(pieces(scene.events)), matches)


@pytest.mark.parametrize(("least", "most"), [(-4, 5), (3, 3), (-70, 9)])
def test_stereo_equals_the_slow_version(noise, least, most):
    events, size, memory = noise(1500, (20, 3), 60_000, 2, start=10**12), (20, 3), 500
    claims = {}
    fired, support, expected, before = {}, np.zeros((2, 4, 8, most - least + 1)), [], events["t"][0]
    for t, x, y, p, camera in events.tolist():
        support *= np.exp((before - t) / memory)
        fired[camera, x, y, p], before = t, t
        gaps = np.array(
            [t - fired.get((1 - camera, x + d * (1 - 2 * camera), y, p), -np.inf) for d in range(least, most + 1)]
        )
        weights = np.maximum(1 / (1 + 8 * gaps / 2000) - 1 / 9, 0)
        support[camera, y // 4 + 1, x // 4 + 1] += weights
        sums = support[camera, (y + 2) // 4 :, (x + 2) // 4 :][:2, :2].sum(axis=(0, 1))
        if weights[best := sums.argmax()] and (sums == sums[best]).sum() == 1:
            claims[camera, x, y] = t, best
            since, rival = claims.get((1 - camera, x + (least + best) * (1 - 2 * camera), y), (t, best))
            if rival == best or t - since > 3 * memory:
                expected.append((t, x - camera * (least + best), y, p, least + best))
    assert len(expected) > 100
    assert ev.Stereo(size, (least, most), memory=memory, spacing=4).run(events).tolist() == expected


def test_the_real_fan_is_at_eight(samples):
    recording = ev.Recording(samples / "stereo" / "Fan_disp8.dat.gz")
    assert np.mean(ev.Stereo(recording.size, (-63, 63)).run(recording)["disparity"] == 8) > 0.75


def test_interaural_delays_separate(pieces):
    scene, model = stimuli.sounds(), ev.Localiser(10)
    spikes = ev.joined([model.run(pieces(scene.events)), model.finish()])
    assert np.bincount(spikes["c"]).tolist() == [1000] * 3
    assert np.array_equal(np.take(model.delays, spikes["c"]), scene.truth(spikes))


@pytest.mark.parametrize("tau", [300, 500])
def test_ganglion_cells_equal_fine_steps(noise, pieces, tau):
    currents = [ev.Current(3.0, -1.0, 100, 500, 1.0), ev.Current(-0.3, 0.3, 900, 1200, 2.0)]
    events, span = noise(150, (5, 4), 8000), 12_000
    model = ev.Ganglion((5, 4), currents, 2, tau, 150)
    spikes, times = model.run(events, until=span), np.arange(span + 1)
    assert len(spikes) > 30
    # A current as slow as the membrane is made a ten-thousandth slower.
    currents, given = [each._replace(tau=1.0001 * tau) if each.tau == tau else each for each in currents], currents
    for y, x in np.ndindex(2, 3):
        drive = np.zeros(span + 1)
        for (t, right, down, p, _), (on, off, delay, own, sigma) in (
            (event, current) for event in events.tolist() for current in currents
        ):
            offsets, age = np.array([right - 2 * x - 1, down - 2 * y - 1]), np.maximum(times - 0.5 - t - delay, 0) / own
            if np.abs(offsets).max() <= 2.5 * sigma:
                drive += (on if p else off) * np.exp(-0.5 * (offsets**2).sum() / sigma**2) * age * np.exp(1 - age)
        voltage, expected, ready = lfilter([1 - np.exp(-1 / tau)], [1, -np.exp(-1 / tau)], drive), [], 0
        while (over := np.flatnonzero(voltage[ready:] >= 1)).size:
            expected.append(time := ready + over[0])
            voltage[time:] -= voltage[time] * np.exp(-(times[time:] - time) / tau)
            ready = time + 150
        assert spikes["t"][(spikes["x"] == x) & (spikes["y"] == y)].tolist() == expected
        assert model.voltages()[y, x] == pytest.approx(voltage[-1], abs=1e-5)
    assert np.array_equal(ev.Ganglion((5, 4), given, 2, tau, 150).run(pieces(events), until=span), spikes)


def test_cell_types_differ():
    y, x = np.mgrid[4:9, 4:9].reshape(2, -1)
    first = {}
    for name in ("on-beta", "off-beta", "on-delta"):
        model = ev.Ganglion((12, 12), name)
        first[name] = ev.joined([model.run(ev.make_events(0, x.repeat(2), y.repeat(2))), model.finish()])["t"].min(
            initial=10**9
        )
    assert 5000 < first["on-beta"] < 20_000 < first["off-beta"]
    assert 40_000 < first["on-delta"] < 200_000


def test_a_pixel_fires_at_each_step_of_log_brightness():
    levels = np.array([0.0, 1.05, 0.15])
    events = ev.from_frames([np.full((1, 1), 0.1 * np.exp(level) - 0.02) for level in levels], 1000, 0.25)
    assert events["p"].tolist() == [1] * 4 + [0] * 3
    assert events["t"].tolist() == [238, 476, 714, 952, 1333, 1611, 1889]
    with pytest.raises(OptionError, match="between 0 and 1"):
        ev.from_frames([np.full((2, 2), 255.0)], 30)


def test_video(tmp_path):
    frames = [np.roll(np.tile(np.repeat(np.uint8([200, 40]), [6, 34]), (30, 1)), step, 1) for step in range(30)]
    images = [Image.fromarray(frame) for frame in frames]
    images[0].save(path := tmp_path / "a.gif", save_all=True, append_images=images[1:], duration=20)
    video = ev.Video(path)
    assert np.median(velocities(ev.Flow(video.size).run(video))) == pytest.approx(50, rel=0.01)
    path.write_text("no video")
    with pytest.raises(FileError, match="as video"):
        ev.Video(path)


def test_events_drive_pynn_and_nengo(noise):
    import nengo

    import isocortex.pynn as sim
    from isocortex.nengo import Simulator

    events = noise(300, (3, 2), 20_000, start=10**9)
    expected = np.zeros((20, 12))
    np.add.at(expected, ((events["t"] - 10**9) // 1000, (events["y"] * 3 + events["x"]) * 2 + events["p"]), 1)
    sim.setup(timestep=1.0)
    cells = sim.Population(12, sim.SpikeSourceArray(spike_times=ev.spike_times(events, (3, 2), start=10**9)))
    cells.record("spikes")
    sim.run(20)
    trains = cells.get_data().segments[0].spiketrains
    assert np.array_equal(
        [np.bincount(train.magnitude.round().astype(int) - 1, minlength=20) for train in trains], expected.T
    )
    with nengo.Network() as network:
        probe = nengo.Probe(nengo.Node(ev.NengoInput(events, (3, 2), start=10**9)))
    with Simulator(network) as simulator:
        simulator.run(0.02)
    assert np.allclose(simulator.data[probe] * 0.001, expected)
