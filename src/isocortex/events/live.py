"""Send and receive events over UDP, as EIEIO packets."""

import contextlib
import dataclasses
import math
import queue
import socket
import struct
import sys
import threading
import time
import warnings
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from isocortex.checks import number, whole
from isocortex.errors import EventError, LinkError
from isocortex.events import eieio
from isocortex.events.arrays import CHUNK, MOST_SIDE, Gate, as_stream
from isocortex.events.eieio import ATIS, EVENTS_PER_PACKET, Command, KeyMap
from isocortex.events.files.source import Counter

LOOPBACK, PORT = "127.0.0.1", 17895
# EIEIO numbers no packets. Our sender adds its count of them to padding and stop commands, which boards do not read.
TALLY, TALLY_MARK, PACKETS_PER_TALLY, STOP_REPEATS = struct.Struct("<4sQ"), b"ICX1", 256, 3
SOCKET_BUFFER, WAITING_PACKETS, PACKETS_PER_CHUNK, POLL_SECONDS = 1 << 24, 1 << 20, 1024, 0.05
# A packet is sent once its first event is this many microseconds old.
LONGEST_WAIT = 1000
# Linux's socket option whose ninth word counts the packets that found the buffer full.
SO_MEMINFO, MEMINFO = 55, struct.Struct("9I")


def _opened(host: str, port: int, is_listening: bool) -> tuple[socket.socket, Any]:
    whole("port", port, 0 if is_listening else 1, 65535)
    try:
        family, kind, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM)[0]
        with contextlib.ExitStack() as stack:
            opened = stack.enter_context(socket.socket(family, kind))
            if is_listening:
                with contextlib.suppress(OSError):
                    opened.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, SOCKET_BUFFER)
                opened.bind(address)
            stack.pop_all()
    except (OSError, UnicodeError) as error:
        raise LinkError(f"Cannot use {host}, port {port}: {getattr(error, 'strerror', error)}.") from error
    return opened, address


class Sender:
    """Plays events at `speed` times their own pace, or with None as they come, and never above `rate` a second.

    Events outside the key map's region are an error, unless it has a corner, which asks for a cut.
    """

    def __init__(
        self, host: str = LOOPBACK, port: int = PORT, keys: KeyMap = ATIS, speed: float | None = 1.0, rate: float = 1e6
    ) -> None:
        self._speed = math.inf if speed is None else number("speed", speed, 0, above=True)
        self._keys, self._rate = keys, number("rate", rate, 0, above=True)
        self._gate = Gate((MOST_SIDE, MOST_SIDE) if any(keys.corner) else keys.size, 1)
        self._socket, self._address = _opened(host, port, False)
        self.events = self.packets = self.outside = 0
        self._zero: float | None = None
        self._free = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def send(self, events: Any) -> None:
        """An array of events, or a stream of them."""
        for chunk in map(self._gate.admit, as_stream(events)):
            for start in range(0, len(chunk), CHUNK):
                keys = self._keys.keys(chunk[start : start + CHUNK])
                self.outside += int((keys < 0).sum())
                self._send(keys[keys >= 0], chunk["t"][start : start + CHUNK][keys >= 0])

    def _send(self, keys: np.ndarray, times: np.ndarray) -> None:
        start, wait = 0, int(min(LONGEST_WAIT * self._speed, 2**60))
        while start < len(keys):
            end = min(int(times.searchsorted(times[start] + wait, "right")), start + 16 * EVENTS_PER_PACKET)
            self._await(int(times[end - 1]), end - start)
            for packet in eieio.encode(keys[start:end], times[start:end]):
                self._put(packet)
                self.packets += 1
                if self.packets % PACKETS_PER_TALLY == 0:
                    self._tell(eieio.PADDING)
            self.events, start = self.events + end - start, end

    def _await(self, microseconds: int, count: int) -> None:
        now, played = time.perf_counter(), microseconds / 1e6 / self._speed
        self._zero = now - played if self._zero is None else self._zero
        due = max(self._zero + played, self._free)
        if due > now:
            time.sleep(due - now)
        self._free = max(due, now - 0.002) + count / self._rate

    def _put(self, packet: bytes) -> None:
        try:
            self._socket.sendto(packet, self._address)
        except OSError as error:
            raise LinkError(f"Cannot send to {self._address[0]}: {error.strerror}.") from error

    def _tell(self, command: int) -> None:
        self._put(Command(command, TALLY.pack(TALLY_MARK, self.packets)).packet())

    def close(self) -> None:
        """Tell the receiver that the stream has ended."""
        if self._socket.fileno() >= 0:
            with self._socket:
                for _ in range(STOP_REPEATS):
                    self._tell(eieio.STOP)
                    time.sleep(0.01)


@dataclasses.dataclass
class Counts:
    """`lost` and `malformed` are packets. `foreign` keys are not in the key map. `late` events took a later time."""

    events: int = 0
    packets: int = 0
    lost: int = 0
    malformed: int = 0
    foreign: int = 0
    late: int = 0

    @property
    def problems(self) -> str:
        names = {"lost": "packets lost", "malformed": "malformed", "foreign": "unknown keys", "late": "events late"}
        return ", ".join(f"{getattr(self, name):,} {text}" for name, text in names.items() if getattr(self, name))


class Receiver:
    """Listens from the moment it is made. Iterating gives arrays of events until a stop command.

    timeout: also end after so many seconds with no packet.
    tick: microseconds in one unit of the packets' timestamps. Events with none take their time of arrival.
    """

    def __init__(
        self, host: str = LOOPBACK, port: int = PORT, keys: KeyMap = ATIS, timeout: float | None = None, tick: int = 1
    ) -> None:
        self._timeout = math.inf if timeout is None else number("timeout", timeout, 0, above=True)
        self._keys, self._tick, self.size, self.counts = keys, whole("tick", tick, 1, 10**6), keys.sensor, Counts()
        self._clock, self._time, self._announced, self._overflowed = Counter(32), 0, 0, 0
        self._socket, _ = _opened(host, port, True)
        self._socket.settimeout(POLL_SECONDS)
        self.port, self._has_ended, self._is_closed = self._socket.getsockname()[1], False, False
        self._arrivals: queue.SimpleQueue[tuple[bytes, int]] = queue.SimpleQueue()
        self._listener = threading.Thread(target=self._listen, name="isocortex", daemon=True)
        self._listener.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[np.ndarray]:
        heard = time.monotonic()
        while not self._has_ended and time.monotonic() - heard < self._timeout:
            with contextlib.suppress(queue.Empty):
                arrivals = [self._arrivals.get(timeout=POLL_SECONDS)]
                arrivals += [self._arrivals.get() for _ in range(min(self._arrivals.qsize(), PACKETS_PER_CHUNK))]
                if len(events := self._events(arrivals)):
                    yield events
                heard = time.monotonic()
        self._count_losses()
        if self.counts.problems:
            warnings.warn(f"On port {self.port}: {self.counts.problems}.", RuntimeWarning, stacklevel=2)

    def stop(self) -> None:
        """End the iteration after what has already arrived. Any thread or signal handler may call it."""
        self._arrivals.put((Command(eieio.STOP).packet(), 0))

    def close(self) -> None:
        self._has_ended = self._is_closed = True
        self._listener.join()
        self._count_losses()
        self._socket.close()

    def _listen(self) -> None:
        """A thread of its own keeps the socket empty while the events are worked on."""
        start = time.monotonic_ns()
        while not self._is_closed:
            try:
                packet = self._socket.recv(4096)
            except OSError:
                continue
            if self._arrivals.qsize() < WAITING_PACKETS:
                self._arrivals.put((packet, (time.monotonic_ns() - start) // 1000))
            else:
                self._overflowed += 1

    def _events(self, arrivals: list[tuple[bytes, int]]) -> np.ndarray:
        keys, stamps, timed = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)], [False]
        for packet, arrival in arrivals:
            try:
                found = eieio.decode(packet)
            except EventError:
                self.counts.malformed += 1
                continue
            if isinstance(found, Command):
                self._obey(found)
            else:
                keys.append(found.keys)
                stamps.append(np.full(len(found.keys), found.payloads if found.is_timed else arrival))
                timed.append(found.is_timed)
                self.counts.packets += 1
        return self._ordered(np.concatenate(keys), np.concatenate(stamps), np.repeat(timed, list(map(len, keys))))

    def _ordered(self, keys: np.ndarray, times: np.ndarray, is_timed: np.ndarray) -> np.ndarray:
        is_own = self._keys.owns(keys)
        keys, times, is_timed = keys[is_own], times[is_own], is_timed[is_own]
        times[is_timed] = self._clock.unwrapped(times[is_timed]) * self._tick
        latest = np.maximum(np.maximum.accumulate(times), self._time)
        self._time = int(latest.max(initial=self._time))
        self.counts.events += len(keys)
        self.counts.foreign += len(is_own) - len(keys)
        self.counts.late += int((latest > times).sum())
        self._count_losses()
        return self._keys.events(keys, latest)

    def _obey(self, command: Command) -> None:
        if len(command.body) == TALLY.size and command.body.startswith(TALLY_MARK):
            self._announced = max(self._announced, TALLY.unpack(command.body)[1])
        self._has_ended |= command.number in (eieio.STOP, eieio.STOP_NOTICE)

    def _count_losses(self) -> None:
        """By the sender's tally. Of other senders' packets, only those that this machine dropped are known."""
        if self._announced:
            self.counts.lost = max(self._announced - self.counts.packets, 0)
        elif self._socket.fileno() >= 0:
            self.counts.lost = self._overflowed
            with contextlib.suppress(OSError, struct.error):
                if sys.platform == "linux":
                    self.counts.lost += MEMINFO.unpack(
                        self._socket.getsockopt(socket.SOL_SOCKET, SO_MEMINFO, MEMINFO.size)
                    )[-1]
