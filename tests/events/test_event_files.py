import contextlib
import gzip
import re
import struct
import sys
import tracemalloc

import faery
import numpy as np
import pytest
from scipy.io import savemat

from isocortex import events as ev
from isocortex.errors import EventError, FileError, IsocortexError, MissingExtraError, OptionError

FORMATS = [(suffix, 3) for suffix in ("aedat4", "raw", "dat", "es", "csv", "aedat", "bin", "npy")] + [("raw", 2)]
EVT2, EVT3 = b"% evt 2.0\n% geometry 20x14\n", b"% evt 3.0\n% geometry 20x14\n"


def saved(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def evt2(*times, x=1):
    words = [word for t in times for word in (8 << 28 | t >> 6, (t & 63) << 22 | x << 11 | 2)]
    return EVT2 + np.array(words, "<u4").tobytes()


def evt3(*times, x=1):
    words = [word for t in times for word in (0x8000 | t >> 12, 0x6000 | t & 0xFFF, 2, 0x2000 | x)]
    return EVT3 + np.array(words, "<u2").tobytes()


def dat(*times, x=1):
    body = b"".join(struct.pack("<2I", t, 2 << 14 | x) for t in times)
    return b"% Version 2\n% Width 20\n% Height 14\n\x0c\x08" + body


def aedat2(*times, x=1):
    return b"#!AER-DAT2.0\r\n# Size: 20x14\r\n" + b"".join(struct.pack(">2I", 2 << 8 | x << 1, t) for t in times)


CLOCKS = {"a.raw": (evt2, 34), "b.raw": (evt3, 24), "a.dat": (dat, 32), "a.aedat": (aedat2, 32)}


def test_samples_decode_to_their_published_figures(samples):
    rows = re.findall(r"^\| (\S+\.\w+) .*\| (\d+ x .*) \|$", (samples / "SOURCE.md").read_text(), re.MULTILINE)
    assert len(rows) == 6
    for name, figures in rows:
        recording = ev.Recording(samples / "formats" / name)
        events = recording.read()
        found = (
            *recording.size,
            len(events),
            events["p"].sum(),
            *events["t"][[0, -1]],
            events["x"].sum(),
            events["y"].sum(),
        )
        assert list(found) == [int(figure.replace(",", "")) for figure in re.findall(r"\d[\d,]*", figures)]


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("stereo/pendulum_left_30cm_2.tsv.npz", [141_252, 261_307]),
        ("stereo/Fan_disp8.dat.gz", [63_487, 72_746]),
        ("stereo/movingPersons.dat.gz", [32_419, 29_528]),
        ("stereo/NSTlogo_disp12-8-3.dat.gz", [1310, 1290]),
        ("motion/pipe.mat", [188_562]),
    ],
)
def test_other_samples(samples, name, counts):
    assert np.bincount(ev.read(samples / name)["c"]).tolist() == counts


def test_data_sets(data_sets):
    cards, training, test = data_sets
    assert sum(map(len, cards.recordings)) == 286_439 + 46_271
    assert np.unique(cards.labels, return_counts=True)[1].tolist() == [30, 43, 23, 35]
    assert sum(map(len, training.recordings + test.recordings)) == 4_518_827


@pytest.mark.parametrize(("suffix", "evt"), FORMATS)
def test_round_trip_in_any_chunks(tmp_path, noise, pieces, suffix, evt):
    events, path = noise(start=70_000, span=3_000_000), tmp_path / f"a.{suffix.upper()}"
    before = events.copy()
    assert ev.write(path, iter(pieces(events)), (20, 14), evt) == len(events)
    for chunk in (1, 333, 10**6):
        chunks = list(ev.Recording(path, chunk=chunk))
        assert {len(part) for part in chunks[:-1]} <= {chunk}
        assert np.array_equal(ev.joined(chunks), before)
    assert np.array_equal(events, before)


@pytest.mark.parametrize(("suffix", "evt"), FORMATS)
def test_truncation_is_refused(tmp_path, noise, suffix, evt):
    ev.write(path := tmp_path / f"a.{suffix}", noise(), evt=evt)
    whole = path.read_bytes()
    for cut in {"aedat4": (len(whole) // 2, len(whole) - 30), "csv": (3, 5)}.get(suffix, (1, 3)):
        with pytest.raises(FileError, match=r"truncated|in place of a number"):
            ev.read(saved(path, whole[:-cut]))


@pytest.mark.parametrize(("suffix", "evt"), FORMATS)
def test_damage_gives_events_or_a_plain_error(tmp_path, noise, suffix, evt):
    ev.write(path := tmp_path / f"a.{suffix}", noise(30), evt=evt)
    whole, rng, refused = np.frombuffer(path.read_bytes(), np.uint8), np.random.default_rng(0), 0
    for _ in range(60):
        damaged = whole[: rng.integers(len(whole)) + 1 if rng.random() < 0.3 else None].copy()
        damaged[rng.integers(len(damaged), size=2)] = rng.integers(256, size=2)
        try:
            assert (np.diff(ev.read(saved(path, damaged.tobytes()))["t"]) >= 0).all()
        except IsocortexError:
            refused += 1
    assert refused


@pytest.mark.parametrize("suffix", ["npz", "mat"])
def test_archives_of_columns_and_their_damage(tmp_path, noise, suffix):
    events, path, rng = noise(30), tmp_path / f"a.{suffix}", np.random.default_rng(0)
    if suffix == "npz":
        np.savez_compressed(path, **{name: events[name] for name in "txyp"})
    else:
        columns = {"ts": events["t"], "x": events["x"] + 1, "y": events["y"] + 1, "p": 2 * events["p"] - 1}
        savemat(path, {"TD": columns}, do_compression=True)
    assert np.array_equal(ev.read(path), events)
    whole = np.frombuffer(path.read_bytes(), np.uint8)
    for _ in range(60):
        damaged = whole.copy()
        damaged[rng.integers(len(damaged))] ^= 1 << int(rng.integers(8))
        with contextlib.suppress(FileError):
            assert np.array_equal(ev.read(saved(path, damaged.tobytes())), events)


@pytest.mark.parametrize("name", CLOCKS)
def test_clocks(tmp_path, name):
    encoded, period, path = CLOCKS[name][0], 2 ** CLOCKS[name][1], tmp_path / name
    times = [period - 9000, period - 5, period + 7, period + period // 3, 2 * period - 70_000, 2 * period + 50_000]
    for part in (times, times[1:]):
        assert ev.read(saved(path, encoded(*(t % period for t in part))))["t"].tolist() == part
    for falling in ((100, 90_000, 50_000), (100, 3000, 2000)):
        with pytest.raises(FileError, match="backwards"):
            ev.read(saved(path, encoded(*falling)))
    with pytest.raises(FileError, match=r"x = 20.* off the sensor"):
        ev.read(saved(path, encoded(5, x=20)))


@pytest.mark.parametrize(
    "content", [dat(10, 30, 25, 40), aedat2(10, 30, 25, 40), "10 1 1 1\n30 1 1 1\n25 1 1 1\n40 1 1 1\n"]
)
def test_tolerance(tmp_path, content):
    path = saved(tmp_path / "a.dat", content)
    assert ev.Recording(path, tolerance=5).read()["t"].tolist() == [10, 30, 30, 40]
    with pytest.raises(FileError, match="backwards at event 3, from 30 to 25"):
        ev.Recording(path, tolerance=4).read()


@pytest.mark.parametrize("compression", [None, ("lz4", 1), ("zstd", 3)])
def test_aedat4_compressions_and_time_running_backwards(tmp_path, compression):
    packet, path = np.zeros(3, faery.EVENTS_DTYPE), tmp_path / "a.aedat4"
    packet["t"] = 10, 0x123456, 0x123457
    faery.events_stream_from_array(packet, (4, 4)).to_file(path, compression=compression)
    assert ev.read(path)["t"].tolist() == packet["t"].tolist()
    if compression is None:
        with pytest.raises(FileError, match="backwards at event 2"):
            ev.read(saved(path, path.read_bytes().replace(b"\x56\x34\x12", b"\x05\0\0")))


def test_atis_exposures_are_left_out(tmp_path):
    events = ev.read(
        saved(tmp_path / "a.es", b"Event Stream\2\0\0\2\x09\0\5\0" + bytes([22, 3, 0, 1, 0, 5, 4, 0, 2, 0, 0xFD]))
    )
    assert events.tolist() == [(5, 3, 3, 1, 0)]


def test_davis_frames_and_nmnist_overflows_are_not_events(tmp_path):
    body = struct.pack(">6I", 259 << 22 | 345 << 12 | 1 << 11, 5, 1 << 31 | 77, 3, 1 << 10, 9)
    recording = ev.Recording(saved(tmp_path / "a.aedat", b"#!AER-DAT2.0\r\n# AEChip: a.b.Davis346red\r\n" + body))
    assert (recording.size, recording.read().tolist()) == ((346, 260), [(5, 345, 259, 1, 0)])
    events = ev.read(saved(tmp_path / "a.bin", bytes([3, 4, 0x80, 1, 2, 0, 240, 0, 0, 0, 5, 6, 0, 0, 1])))
    assert events.tolist() == [(258, 3, 4, 1, 0), (8193, 5, 6, 0, 0)]


@pytest.mark.parametrize(
    "text",
    [
        "t,x,y,p\n1001,3,4,1\n2500,5,6,0\n",
        "\ufeffMy recording\r\n\r\nPolarity;X;Y;Timestamp\r\n1;3;4;1001\r\n;;;\r\n-1;5;6;2500",
        "# comment\n0.001001 3 4 1\n0.002500  5 6 0\n",
        "%geometry:640,480\n3,4,1,1001\n5,6,0,2500\n",
        "time (ms);x;y;on\n1,001;3;4;TRUE\n2,5;5;6;FALSE\n",
        ',t_ns,x,y,p\n0,"1001000",3,4,True\n1,"2500000",5,6,False\n',
        "1.001e+03\t3.0e+00\t4.0e+00\t1.0e+00\n2.5e+03\t5.0e+00\t6.0e+00\t0.0e+00\n",
    ],
)
def test_text_as_people_save_it(tmp_path, text):
    for path in (saved(tmp_path / "a.txt", text), saved(tmp_path / "a.gz", gzip.compress(text.encode()))):
        assert ev.read(path).tolist() == [(1001, 3, 4, 1, 0), (2500, 5, 6, 0, 0)]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "t,x,y,p\n1.5,3,4,1\n", "--time-unit"),
        ("a.csv", "t,x,y,p\n1,3,4,1\n2,oops,4,1\n3,3,4,1\n", "Line 3 has 'oops'"),
        ("a.csv", "a,b,c,d\n1,3,4,1\n", "named t, x, y and p"),
        ("a.csv", "t,x,y,p\n1,-3,4,1\n", "x = -3"),
        ("a.csv", "t,x@4,y@9,on\n1,4,4,1\n", "off the sensor"),
        ("a.csv", "", "empty"),
        ("a.raw", "% evt 2.1\n", "EVT2.1"),
        ("a.aedat", "#!AER-DAT3.1\r\n", "not AEDAT 2"),
    ],
)
def test_refusals(tmp_path, name, content, message):
    with pytest.raises(FileError, match=message):
        ev.read(saved(tmp_path / name, content))


def test_a_failed_write_keeps_the_old_file(tmp_path, noise):
    ev.write(path := tmp_path / "a.aedat4", events := noise())
    for source, message in (([events, events], "backwards"), (noise(channels=2), "channels")):
        with pytest.raises(FileError, match=message):
            ev.write(path, source, (20, 14))
    with pytest.raises(OptionError, match="overwrite the input"):
        ev.write(path, ev.Recording(path))
    assert np.array_equal(ev.read(path), events)
    assert list(tmp_path.iterdir()) == [path]


def test_streams_take_flat_memory(tmp_path, noise):
    peaks = []
    for count in (100_000, 1_000_000):
        ev.write(path := tmp_path / "a.raw", noise(count, span=count))
        tracemalloc.start()
        assert sum(map(len, ev.Recording(path))) == count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


def test_merging_is_a_stable_sort(noise, pieces):
    parts = [noise(500, span=100, seed=seed) for seed in range(3)]
    found = ev.joined(ev.merged([pieces(part, seed) for seed, part in enumerate(parts)]))
    for camera, part in enumerate(parts):
        part["c"] = camera
    assert np.array_equal(found, ev.in_order(ev.joined(parts)))


def test_foreign_arrays():
    tonic = np.array([(3, 4, 10, True)], [("x", "i2"), ("y", "i2"), ("t", "i8"), ("p", "?")])
    assert ev.as_events(tonic).tolist() == [(10, 3, 4, 1, 0)]
    for columns in ((0.5, 1, 1), (1, 70_000, 1), (1, 1, 1, 2), (np.nan, 1, 1)):
        with pytest.raises(EventError):
            ev.make_events(*columns)


def test_missing_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "faery", None)
    with pytest.raises(MissingExtraError, match=r"\.\[events\]"):
        ev.read(saved(tmp_path / "a.raw", evt3(5)))
