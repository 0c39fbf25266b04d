"""Show an image or a video to any of the visual models."""

import importlib
import inspect
import itertools
import os
from collections.abc import Iterator
from typing import Any

from isocortex.checks import number
from isocortex.errors import FileError, OptionError
from isocortex.files.stimulus import Stimulus
from isocortex.report.stages import Sight, Stage

PACKAGES = {"v1": "v1", "retina": "retina", "grouping": "grouping", "beliefs": "drawings"}
LONGEST_LOOK = 600_000.0


class Viewing:
    """Iterating gives a `Sight` for each frame, whose first stage is the frame as the model got it.

    `duration` is in ms, for the image or for each frame of the video. Other options go to the model's observer.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        model: str = "v1",
        right: str | os.PathLike[str] | None = None,
        duration: float | None = None,
        **options: Any,
    ) -> None:
        if model not in PACKAGES:
            raise OptionError(f"The model must be one of {', '.join(PACKAGES)}, not {model!r}.")
        if right is not None and model != "v1":
            raise OptionError(f"The model {model} has one eye. Only v1 takes a stereo pair.")
        self._duration = None if duration is None else number("duration", duration, 1, LONGEST_LOOK)
        self._eyes = [Stimulus(each) for each in (path, right) if each is not None]
        left, other = self._eyes[0], self._eyes[-1]
        if left.shape != other.shape:
            sizes = (f"{eye.path} is {eye.shape[1]}x{eye.shape[0]}" for eye in self._eyes)
            raise FileError(f"A stereo pair must be of one size, but {' and '.join(sizes)}.")
        if left.is_video != other.is_video:
            raise FileError(f"Of {left.path} and {other.path}, one is a video and the other an image.")
        kind = importlib.import_module(f"isocortex.models.{PACKAGES[model]}.observer").Observer
        if unknown := [name for name in options if name not in inspect.signature(kind).parameters]:
            raise OptionError(f"The model {model} has no option {unknown[0]}.")
        if right is not None:
            options["stereo"] = True
        self.is_video, self.observer = left.is_video, kind(left.shape, **options)

    def __iter__(self) -> Iterator[Sight]:
        time = 0.0
        for views in itertools.zip_longest(*(eye.frames(self.observer.shape) for eye in self._eyes)):
            if None in views:
                raise FileError(f"{self._eyes[0].path} and {self._eyes[1].path} differ in their number of frames.")
            (frame, own), *others = views
            duration = self._duration or (self.observer.DURATION if own is None else own)
            if not 1 <= duration <= LONGEST_LOOK:
                raise FileError(
                    f"A frame of {self._eyes[0].path} lasts {duration:g} ms, outside the range of 1 to "
                    f"{LONGEST_LOOK:,.0f}. Give a duration for its frames."
                )
            stages, summary = self.observer.look(frame, duration, *(other for other, _ in others))
            given = {"stimulus": Stage("Stimulus", frame)}
            if others:
                given["right_stimulus"] = Stage("Right eye's stimulus", others[0][0])
            time += duration
            yield Sight(given | stages, {"time_ms": time} | summary)


def see(path: str | os.PathLike[str], model: str = "v1", **options: Any) -> Sight:
    """What the model makes of an image, or of the last frame of a video. The options are those of `Viewing`."""
    for sight in Viewing(path, model, **options):  # noqa: B007
        pass
    return sight
