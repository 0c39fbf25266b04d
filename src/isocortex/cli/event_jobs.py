"""The work of `isocortex events`: stream a recording through a model into files, and sum up the results."""

import dataclasses
import signal
import sys
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from isocortex import events as ev
from isocortex.errors import FileError, OptionError
from isocortex.events import animation
from isocortex.events.arrays import extent
from isocortex.events.files.matrices import rows_of, write_npy
from isocortex.files.atomic import replacing
from isocortex.progress import Bar
from isocortex.report.destination import checked_destination

USUAL_MODELS = {"N-MNIST": "digits", "AEDAT 2": "cards"}
# The others have limits on time, and reaching one would lose the whole recording.
LIVE_SUFFIXES = ".aedat4", ".raw", ".es", ".csv", ".npy"
# The edges of the bins in which speeds are counted, a thousand for each factor of ten.
SPEED_DECADES, BINS_PER_DECADE = (-4, 8), 1000
VOTE = np.dtype([("t", "i8"), ("file", "i4"), ("label", "i2"), ("p", "i2")])


class Outputs:
    """Both files are checked before any work."""

    def __init__(self, inputs: list[Path], job: str, array: Path | None, gif: Path | None, still: bool) -> None:
        if gif and still:
            raise OptionError("--animation and --no-animation contradict each other.")
        self.array = array or Path(f"{inputs[0].stem}.{job}.npy")
        for source in inputs:
            checked_destination(self.array, source, (".npy",))
        self.gif = None if still else gif or self.array.with_suffix(".gif")
        if self.gif and not gif and self.gif.exists() and not self.array.exists():
            raise OptionError(f"{self.gif} exists and would be replaced. Use --animation or --no-animation.")
        for source in inputs if self.gif else ():
            checked_destination(self.gif or Path(), source, (".gif",))

    def save(self, chunks: Iterable[np.ndarray], dtype: np.dtype) -> int:
        with replacing(self.array) as file:
            return write_npy(file, chunks, dtype)

    def saved(self) -> Iterator[np.ndarray]:
        return rows_of(lambda: self.array.open("rb"))

    def names(self) -> dict[str, str | None]:
        return {"output": str(self.array), "animation": str(self.gif) if self.gif else None}


class Tally:
    """Counts a stream's events as they pass."""

    def __init__(self, stream: Iterable[np.ndarray]) -> None:
        self._stream, self.count, self.span = stream, 0, (0, 0)

    def __iter__(self) -> Iterator[np.ndarray]:
        with Bar("Reading events", None) as bar:
            for events in filter(len, self._stream):
                self.span = self.span[0] if self.count else int(events["t"][0]), int(events["t"][-1])
                self.count += len(events)
                bar.reach(self.count)
                yield events


def describe(recording: ev.Recording) -> dict[str, Any]:
    tally, on, sizes = Tally(recording), 0, [(1, 1)]
    for events in tally:
        on += int(np.count_nonzero(events["p"]))
        sizes = [] if recording.stated_size else [np.max([*sizes, extent([events])], axis=0).tolist()]
    (width, height), (first, last) = recording.stated_size or sizes[0], tally.span
    found = {"format": recording.format, "events": tally.count, "width": width, "height": height}
    times = {"duration_us": last - first, "first_us": first if tally.count else None}
    return found | times | {"on_events": on, "cameras": recording.cameras}


def _quantile(counts: np.ndarray, share: float) -> int:
    return int(np.searchsorted(counts.cumsum(), max(share * counts.sum(), 1)))


def measure_flow(recording: ev.Recording, outputs: Outputs, pool: int, window: int) -> dict[str, Any]:
    _require_one_camera(recording)
    model, tally = ev.Flow(recording.size, pool, window=window), Tally(recording)
    count = outputs.save(map(model.run, tally), model.dtype)
    speeds = np.zeros((SPEED_DECADES[1] - SPEED_DECADES[0]) * BINS_PER_DECADE, np.int64)
    for vectors in outputs.saved():
        speeds += np.histogram(np.log10(np.hypot(vectors["vx"], vectors["vy"])), len(speeds), SPEED_DECADES)[0]
    median = float(f"{10 ** (SPEED_DECADES[0] + (_quantile(speeds, 0.5) + 0.5) / BINS_PER_DECADE):.3g}")
    if outputs.gif:
        animation.animate_flow(outputs.gif, outputs.saved(), model.size, tally.span, count, pool)
    return {"events": tally.count, "vectors": count, "median_speed": median if count else None, **outputs.names()}


def measure_disparity(recordings: list[ev.Recording], outputs: Outputs, options: dict[str, Any]) -> dict[str, Any]:
    if (cameras := sum(recording.cameras for recording in recordings)) != 2:
        raise OptionError(f"Stereo needs two cameras, in one file or two, and was given {cameras}.")
    width, height = np.max([recording.size for recording in recordings], axis=0).tolist()
    model = ev.Stereo((width, height), **options)
    tally = Tally(recordings[0] if len(recordings) == 1 else ev.merged(recordings))
    count, (least, most) = outputs.save(map(model.run, tally), model.dtype), model.disparities
    counts = np.zeros(most - least + 1, np.int64)
    for matches in outputs.saved():
        counts += np.bincount(matches["disparity"].astype(int) - least, minlength=len(counts))
    if outputs.gif:
        low, high = (least + _quantile(counts, share) if count else 0 for share in (0.05, 0.95))
        animation.animate_disparity(
            outputs.gif, outputs.saved(), model.size, tally.span, count, (min(low, 0), max(high, 0))
        )
    commonest = least + int(counts.argmax()) if count else None
    return {"events": tally.count, "matches": count, "commonest_disparity": commonest, **outputs.names()}


def name_things(
    recordings: list[ev.Recording], name: str | None, outputs: Outputs, threads: int
) -> list[dict[str, Any]]:
    for recording in recordings:
        _require_one_camera(recording)
    names = {name or USUAL_MODELS.get(recording.format, "") for recording in recordings}
    if len(names) != 1 or "" in names:
        raise OptionError("Say what to look for: --model cards, --model digits, or the file of your own model.")
    model, first = ev.ConvNet.load(names.pop()), Tally(recordings[0])
    for recording in recordings:
        recording.stated_size = model.size
    decisions = model.classify_all([first, *recordings[1:]], threads)
    outputs.save((_votes(decision.spikes, number) for number, decision in enumerate(decisions)), VOTE)
    if outputs.gif:
        spikes = decisions[0].spikes
        animation.animate_votes(outputs.gif, recordings[0], model.size, first.span, first.count, spikes, model.labels)
    return [
        {"file": str(recording.path), "label": label, "latency_us": latency}
        | {"votes": dict(zip(model.labels, votes.tolist(), strict=True))}
        for recording, (label, latency, votes, _) in zip(recordings, decisions, strict=True)
    ]


def _votes(spikes: np.ndarray, file: int) -> np.ndarray:
    votes = np.empty(len(spikes), VOTE)
    votes["t"], votes["file"], votes["label"], votes["p"] = spikes["t"], file, spikes["c"], spikes["p"]
    return votes


def _require_one_camera(recording: ev.Recording) -> None:
    if recording.cameras != 1:
        raise FileError(f"{recording.path} holds {recording.cameras} cameras, and this command takes one.")


def record(output: Path, host: str, port: int, keys: ev.KeyMap, timeout: float | None, tick: int) -> dict[str, Any]:
    checked_destination(output, None, LIVE_SUFFIXES)
    if output.exists():
        raise OptionError(f"{output} exists, and a live recording cannot be made again. Give another name.")
    with ev.Receiver(host, port, keys, timeout, tick) as receiver, warnings.catch_warnings(action="ignore"):
        # What has come so far is kept.
        before = {each: signal.signal(each, lambda *_: receiver.stop()) for each in (signal.SIGINT, signal.SIGTERM)}
        try:
            print(f"Listening on port {receiver.port}.", file=sys.stderr, flush=True)
            ev.write(output, receiver)
        finally:
            for each, handler in before.items():
                signal.signal(each, handler)
    return {**dataclasses.asdict(receiver.counts), "output": str(output)}
