import json
import socket
import struct
import subprocess
import sys

import numpy as np
import pytest

from isocortex import events as ev
from isocortex.errors import EventError, LinkError
from isocortex.events import eieio
from isocortex.events.live import Counts


@pytest.mark.parametrize(
    ("packet", "keys", "payloads", "is_timed"),
    [
        ("02 38 64000000 01000000 02010000", [1, 258], [100, 100], True),
        ("02 00 0100 0201", [1, 258], None, False),
        ("01 80 0003 0101", [0x301], None, False),
        ("01 f4 fefe 0300 0500 0600", [0xFEFE0005], [7], True),
        ("01 0d 01000080 09000000", [2**31 + 1], [9], False),
    ],
)
def test_packets(packet, keys, payloads, is_timed):
    found = eieio.decode(bytes.fromhex(packet))
    assert (found.keys.tolist(), payloads and found.payloads.tolist(), found.is_timed) == (keys, payloads, is_timed)


def test_encoding():
    assert list(eieio.encode(np.array([258]), np.array([2**32 + 100]))) == [bytes.fromhex("01 1c 02010000 64000000")]
    assert max(map(len, eieio.encode(np.arange(100), np.arange(100)))) <= 256
    assert eieio.decode(b"\x03\x40") == eieio.Command(3)


def test_any_bytes_decode_or_are_malformed():
    rng, decoded = np.random.default_rng(0), 0
    for _ in range(5000):
        packet = (bytes([count := rng.integers(4)]) + rng.bytes(20))[: rng.integers(20)]
        try:
            found = eieio.decode(packet)
        except EventError:
            continue
        assert isinstance(found, eieio.Command) or len(found.keys) == count
        decoded += isinstance(found, eieio.Data)
    assert decoded > 50


def test_atis_keys():
    events = ev.make_events(0, [303, 89], [239, 58], [1, 0])
    assert ev.ATIS.keys(events).tolist() == [0xFEFC0000 | 1 << 17 | 239 << 9 | 303, 0xFEFC0000 | 58 << 9 | 89]
    assert ev.ATIS_REGION.keys(events).tolist() == [-1, 0xFEFE0000 | 2 << 7 | 1]
    assert np.array_equal(ev.ATIS_REGION.events(np.array([0xFEFE0101]), 0), events[1:])


def test_two_processes(tmp_path, noise):
    events, path = noise(30_000, (304, 240), 200_000, start=2**32 - 100_000), tmp_path / "got.aedat4"
    command = [sys.executable, "-m", "isocortex", "events", "receive", path, "--port", "0", "--timeout", "60", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        port = int(next(line for line in process.stderr if "Listening" in line).split()[-1].strip("."))
        with ev.Sender(port=port) as sender:
            sender.send(events)
        report = json.loads(process.communicate()[0])
    assert (report["events"], report["packets"], report["lost"], report["malformed"]) == (30_000, sender.packets, 0, 0)
    assert np.array_equal(ev.read(path), events)


def test_faults_are_counted(noise):
    with socket.socket(type=socket.SOCK_DGRAM) as relay, ev.Receiver(port=0, timeout=30) as receiver:
        relay.bind(("127.0.0.1", 0))
        with ev.Sender(port=relay.getsockname()[1], speed=None) as sender:
            sender.send(noise(31 * 10))
        *data, stop = (relay.recv(999) for _ in range(11))
        foreign = struct.pack("<BBI", 1, 8, 5)
        for packet in (*data[:3], data[4], data[3], data[5][:-1], b"", foreign, stop):
            relay.sendto(packet, ("127.0.0.1", receiver.port))
        with pytest.warns(RuntimeWarning, match="4 packets lost, 2 malformed"):
            events = ev.joined(receiver)
        with pytest.raises(LinkError, match="in use"):
            ev.Receiver(port=receiver.port)
    assert receiver.counts == Counts(events=155, packets=6, lost=4, malformed=2, foreign=1, late=31)
    assert (np.diff(events["t"]) >= 0).all()
