"""The frames of a video file or an animated image, upright."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from isocortex.errors import FileError
from isocortex.files.extra import optional

# FFmpeg would draw a text file as it looks in a terminal.
TEXT_CODECS = "ansi", "bintext", "idf", "xbin"
USUAL_RATE = 25


def timed_frames(path: str | os.PathLike[str], pixel_format: str) -> Iterator[tuple[float, np.ndarray]]:
    """Each with its time in seconds since the first. The format has FFmpeg's name, such as "gray" or "rgba"."""
    av, zero = optional("av"), None
    try:
        # As an open file with no protocols, so that a playlist cannot lead to other files or to the network.
        with Path(path).open("rb") as file, av.open(file, options={"protocol_whitelist": "none"}) as container:
            for stream in container.streams.video[:1]:
                if stream.codec_context is None or stream.codec_context.name in TEXT_CODECS:
                    break
                for count, frame in enumerate(container.decode(stream)):
                    seconds = count / (stream.guessed_rate or USUAL_RATE) if frame.time is None else frame.time
                    zero = seconds if zero is None else zero
                    upright = np.rot90(frame.to_ndarray(format=pixel_format), round(frame.rotation / 90))
                    yield float(seconds - zero), upright
    except (OSError, av.FFmpegError) as error:
        raise FileError(f"Cannot read {path} as video: {error.strerror or error}.") from error
    if zero is None:
        raise FileError(f"{path} holds no video.")
