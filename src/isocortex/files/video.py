"""The frames of a video file or an animated image, upright."""

import os
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import numpy as np

from isocortex.errors import FileError
from isocortex.files.extra import optional

# FFmpeg would draw a text file as it looks in a terminal.
TEXT_CODECS = "ansi", "bintext", "idf", "xbin"
USUAL_RATE = Fraction(25)


class Frame(NamedTuple):
    """Times are in seconds since the first frame. `pixel_aspect` is a pixel's width over its height on screen."""

    start: float
    end: float
    pixels: np.ndarray
    pixel_aspect: float


def timed_frames(path: str | os.PathLike[str], pixel_format: str) -> Iterator[Frame]:
    """The format has FFmpeg's name, such as "gray" or "rgba"."""
    av, zero, end = optional("av"), None, Fraction()
    try:
        # As an open file with no protocols, so that a playlist cannot lead to other files or to the network.
        with Path(path).open("rb") as file, av.open(file, options={"protocol_whitelist": "none"}) as container:
            for stream in container.streams.video[:1]:
                if stream.codec_context is None or stream.codec_context.name in TEXT_CODECS:
                    break
                for frame in container.decode(stream):
                    # AVI stores no times of presentation, and FFmpeg's guesses are out of order for H.264.
                    stamp = frame.dts if container.format.name == "avi" else frame.pts
                    start = end if stamp is None else stamp * stream.time_base
                    end = start + ((frame.duration or 0) * stream.time_base or 1 / (stream.guessed_rate or USUAL_RATE))
                    zero, turns = start if zero is None else zero, round(frame.rotation / 90)
                    aspect = float(stream.sample_aspect_ratio or 1) ** (-1 if turns % 2 else 1)
                    upright = np.rot90(frame.to_ndarray(format=pixel_format), turns)
                    yield Frame(float(start - zero), float(end - zero), upright, aspect)
    except (OSError, av.FFmpegError) as error:
        raise FileError(f"Cannot read {path} as video: {error.strerror or error}.") from error
    if zero is None:
        raise FileError(f"{path} holds no video.")
