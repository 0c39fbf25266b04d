"""The formats that faery decodes: AEDAT 4, EVT2, EVT3, DAT and Event Stream."""

import contextlib
import functools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from isocortex.engine.cpu.calls import Call
from isocortex.errors import EventError, IsocortexError
from isocortex.events.arrays import EVENT, MOST_SIDE, Size, make_events
from isocortex.events.files import aedat4, audits
from isocortex.events.files.source import Source, header_of, require_whole
from isocortex.events.kernels import packets
from isocortex.files.extra import optional

ANY_SIZE = MOST_SIDE, MOST_SIDE
# Older Prophesee headers name the sensor, and not its size.
SENSORS = {"gen1": (304, 240), "gen3": (640, 480), "gen4": (1280, 720), "imx636": (1280, 720), "genx320": (320, 320)}


@contextlib.contextmanager
def plain_errors(problem: str = "It is truncated or damaged") -> Iterator[None]:
    """faery raises Exception and RuntimeError, and a panic in its Rust is not even an Exception."""
    try:
        yield
    except (IsocortexError, OSError, MemoryError, KeyboardInterrupt, SystemExit, GeneratorExit):
        raise
    except BaseException as error:
        if off := re.search(r"([xy])=(-?\d+) must be .*smaller than (\w+)=(\d+)", str(error)):
            raise EventError("An event has {} = {}, off the sensor, whose {} is {}.".format(*off.groups())) from error
        raise EventError(f"{problem} ({error}).") from error


def _converted(packet: np.ndarray) -> np.ndarray:
    if packet.itemsize != packets.EVENT_BYTES:
        changes = packet[~packet["exposure"]]
        return make_events(changes["t"], changes["x"], changes["y"], changes["polarity"])
    arrays: Any = packet.view(np.uint8), np.empty(2 * len(packet), np.int64)
    Call(packets.widen_events, packets.Packet(*arrays))(len(packet))
    return arrays[1].view(EVENT)


def _named_size(header: str, decoded: Size) -> Size | None:
    if tuple(decoded) != ANY_SIZE:
        return decoded
    name = re.search(rf"plugin_name.*_({'|'.join(SENSORS)})", header)
    return SENSORS[name[1]] if name else None


def open_aedat4(path: Path, tolerance: int) -> Source:
    """Each track of events is a camera."""
    faery, header = optional("faery"), aedat4.audit_header(path)
    with plain_errors(), faery.aedat.Decoder(path) as decoder:
        tracks = sorted((track.id, track.dimensions) for track in decoder.tracks() if track.data_type == "events")
    if not tracks:
        raise EventError("It has no track of events.")

    audit = functools.cache(lambda camera: aedat4.audit_packets(path, header, tracks[camera][0], tolerance))

    def chunks(camera: int) -> Iterator[np.ndarray]:
        audit(camera)
        with plain_errors(), faery.aedat.Decoder(path) as decoder:
            yield from (_converted(packet) for track, packet in decoder if track.id == tracks[camera][0])

    width, height = np.max([size for _, size in tracks], axis=0).tolist()
    return Source("AEDAT 4", (width, height), chunks, len(tracks))


def open_raw(path: Path) -> Source:
    header, start = header_of(path, b"%")
    if not (named := re.search(r"^%\s*(?:evt |format evt)(\d)\.?(\d?)", header, re.IGNORECASE | re.MULTILINE)):
        raise EventError("Its header does not say whether it is EVT2 or EVT3.")
    if named[1] not in "23" or named[2] not in "0":
        raise EventError(f"It is EVT{named[1]}.{named[2] or 0}. Only EVT2.0 and EVT3.0 can be read.")
    version, faery = f"evt{named[1]}", optional("faery")
    require_whole(path, start, 4 if version == "evt2" else 2)
    with plain_errors(), faery.evt.Decoder(path, ANY_SIZE, version) as decoder:
        size = _named_size(header, decoder.dimensions)

    @functools.cache
    def audit() -> bool:
        if version == "evt2":
            audits.audit_evt2(path, start)
        return version == "evt3" and audits.audit_evt3(path, start, (size or ANY_SIZE)[0])

    def chunks(_: int) -> Iterator[np.ndarray]:
        readable = audits.bridged_evt3(path, start) if audit() else contextlib.nullcontext(path)
        with readable as copy, plain_errors(), faery.evt.Decoder(copy, ANY_SIZE, version) as decoder:
            yield from (_converted(packet["events"]) for packet in decoder if "events" in packet)

    return Source(version.upper(), size, chunks)


def open_dat(path: Path, tolerance: int) -> Source:
    (header, start), faery = header_of(path, b"%"), optional("faery")
    require_whole(path, start + 2, 8)
    with plain_errors(), faery.dat.Decoder(path, ANY_SIZE, "dat2") as decoder:
        if decoder.dimensions is None:
            raise EventError("It holds triggers, not a camera's events.")
        size = _named_size(header, decoder.dimensions)
    audit = functools.cache(lambda: audits.audit_dat(path, start + 2, tolerance))

    def chunks(_: int) -> Iterator[np.ndarray]:
        audit()
        with plain_errors(), faery.dat.Decoder(path, ANY_SIZE, "dat2") as decoder:
            yield from (_converted(packet) for packet in decoder)

    return Source("DAT", size, chunks)


def open_event_stream(path: Path) -> Source:
    """Rows are stored from the bottom up. An ATIS camera's exposure measurements are left out."""
    faery = optional("faery")
    with plain_errors(), faery.es.Decoder(path, 0) as decoder:
        kind, size = decoder.event_type, decoder.dimensions
    if kind not in ("dvs", "atis"):
        raise EventError(f"It holds {kind} events, not changes of brightness.")

    def chunks(_: int) -> Iterator[np.ndarray]:
        last = None
        with plain_errors(), faery.es.Decoder(path, 0) as decoder:
            for packet in filter(len, decoder):
                last = int(packet["x"][-1]), int(packet["y"][-1])
                events = _converted(packet)
                events["y"] = size[1] - 1 - events["y"]
                yield events
        audits.audit_event_stream_end(path, last)

    return Source("Event Stream", size, chunks)
