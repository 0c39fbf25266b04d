"""Encoders: from values to SDRs in which near values share bits. A missing value has no bits."""

import abc
import itertools
import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import datetime
from typing import Any

import numpy as np

from isocortex.checks import number, whole
from isocortex.errors import OptionError
from isocortex.htm.parameters import Shape, shape_of
from isocortex.htm.saving import Model
from isocortex.htm.sdr import SDR, SDRs

FARTHEST_BUCKET = 2**62
DAY = np.timedelta64(1, "D")


class Encoder(Model, abc.ABC):
    _shape: Shape

    @property
    def shape(self) -> Shape:
        return self._shape

    @property
    def size(self) -> int:
        return math.prod(self._shape)

    def encode(self, value: Any) -> SDR:
        return self.encode_all([value])[0]

    @abc.abstractmethod
    def encode_all(self, values: Any) -> SDRs: ...

    def _rows(self, present: np.ndarray, bits: np.ndarray) -> SDRs:
        """From a row of sorted bits for each value that is present."""
        return SDRs.counted(self._shape, present * bits.shape[1], bits.ravel())


def numbers_of(values: Any) -> np.ndarray:
    """None and NaN are missing values."""
    try:
        array = np.asarray(values, float)
    except (TypeError, ValueError) as error:
        raise OptionError(f"The values must be numbers: {error}.") from error
    if array.ndim != 1 or np.isinf(array).any():
        raise OptionError("The values must be a list of finite numbers, with NaN or None for a missing one.")
    return array


@dataclass(eq=False)
class ScalarEncoder(Encoder):
    """A run of `active` bits that slides with the value. One out of range is refused, unless clipped or periodic."""

    minimum: float
    maximum: float
    _: KW_ONLY
    bits: int = 400
    active: int = 21
    periodic: bool = False
    clip: bool = False

    def __post_init__(self) -> None:
        number("maximum", self.maximum, number("minimum", self.minimum), above=True)
        self._shape = (whole("bits", self.bits, whole("active", self.active, 1) + 1),)

    def encode_all(self, values: Any) -> SDRs:
        values = numbers_of(values)
        present = ~np.isnan(values)
        shares = (values[present] - self.minimum) / (self.maximum - self.minimum)
        if self.periodic:
            firsts = np.floor(shares % 1 * self.bits + 0.5).astype(np.int32)
            return self._rows(present, np.sort((firsts[:, None] + np.arange(self.active)) % self.bits, axis=1))
        if not self.clip and (outside := (shares < 0) | (shares > 1)).any():
            limits = f"{self.minimum:g} to {self.maximum:g}"
            raise OptionError(f"{values[present][outside][0]:g} is outside {limits}. Widen that, or pass clip=True.")
        firsts = np.floor(shares.clip(0, 1) * (self.bits - self.active) + 0.5).astype(np.int32)
        return self._rows(present, firsts[:, None] + np.arange(self.active, dtype=np.int32))


@dataclass(eq=False)
class RandomDistributedEncoder(Encoder):
    """Needs no range. Each step of `resolution` swaps one of the active bits for another, chosen by a hash."""

    resolution: float
    _: KW_ONLY
    bits: int = 400
    active: int = 21
    seed: int = 0

    def __post_init__(self) -> None:
        number("resolution", self.resolution, 0, above=True)
        self._shape = (whole("bits", self.bits, 2 * whole("active", self.active, 1)),)
        self._salt = np.uint64(whole("seed", self.seed, 0) * 0x9E3779B9 + 1)

    def encode_all(self, values: Any) -> SDRs:
        values = numbers_of(values)
        present = ~np.isnan(values)
        if (np.abs(values[present]) > FARTHEST_BUCKET * self.resolution).any():
            raise OptionError(f"A value is too large for a resolution of {self.resolution:g}.")
        buckets, which = np.unique(
            np.floor(values[present] / self.resolution + 0.5).astype(np.int64), return_inverse=True
        )
        # Each active bit has a band of its own, so that no two collide.
        bands, band = np.arange(self.active), self.bits // self.active
        hashes = (buckets[:, None] + (bands - buckets[:, None]) % self.active).view(
            np.uint64
        ) ^ self._salt << np.uint64(20)
        for multiplier in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
            hashes = (hashes ^ hashes >> np.uint64(31)) * np.uint64(multiplier)
        return self._rows(
            present, (bands * band + (hashes >> np.uint64(33)).astype(np.int64) % band).astype(np.int32)[which]
        )


@dataclass(eq=False)
class CategoryEncoder(Encoder):
    """Each category has `active` bits of its own. None and NaN are missing, and any other value is refused."""

    categories: Sequence[Any]
    _: KW_ONLY
    active: int = 21

    def __post_init__(self) -> None:
        self._places = {category: place for place, category in enumerate(self.categories)}
        if not self._places or len(self._places) != len(self.categories):
            raise OptionError("There must be some categories, and none twice.")
        self._shape = shape_of("The categories' bits", len(self._places) * whole("active", self.active, 1))

    def encode_all(self, values: Any) -> SDRs:
        try:
            places = np.array(
                [-1 if value is None or value != value else self._places[value] for value in values], np.int32
            )
        except KeyError as error:
            raise OptionError(f"{error} is not one of the categories.") from None
        return self._rows(places >= 0, places[places >= 0, None] * self.active + np.arange(self.active))

    def _parameters(self) -> dict[str, Any]:
        return {
            "categories": [getattr(each, "item", lambda each=each: each)() for each in self._places],
            "active": self.active,
        }


@dataclass(eq=False)
class Joined(Encoder):
    """Encoders side by side. `encode` takes a value for each, and `encode_all` a column of values for each."""

    encoders: Sequence[Encoder]

    def __post_init__(self) -> None:
        self._offsets = [0, *itertools.accumulate(encoder.size for encoder in self.encoders)]
        self._shape = shape_of("The joined bits", self._offsets[-1])

    def encode(self, value: Any) -> SDR:
        parts = [encoder.encode(each).active for encoder, each in self._paired(value)]
        return SDR.trusted(
            self._shape, np.hstack([part + first for part, first in zip(parts, self._offsets, strict=False)])
        )

    def encode_all(self, values: Any) -> SDRs:
        parts = [encoder.encode_all(column) for encoder, column in self._paired(values)]
        if len(set(map(len, parts))) > 1:
            raise OptionError("Each encoder's column of values must have the same length.")
        return SDRs.beside(self._shape, parts, self._offsets)

    def _paired(self, values: Any) -> Any:
        if len(values) != len(self.encoders):
            raise OptionError(f"There are {len(self.encoders)} encoders, so give that many values, or columns of them.")
        return zip(self.encoders, values, strict=True)


def times_of(values: Any) -> np.ndarray:
    """From datetimes, NumPy's times or ISO 8601 text. A time with a zone is taken as its own clock shows it."""
    try:
        if (array := np.asarray(values)).dtype.kind != "M":
            times = [datetime.fromisoformat(each) if isinstance(each, str) else each for each in array.tolist()]
            if any(isinstance(each, int | float) and each == each for each in times):
                raise ValueError("a number has no unit")
            times = [each.replace(tzinfo=None) if isinstance(each, datetime) else each for each in times]
            array = np.array([each if each == each else None for each in times], "datetime64[us]")
        return array.astype("datetime64[us]")
    except (TypeError, ValueError) as error:
        raise OptionError(f"The times must be datetimes or ISO 8601 text: {error}.") from error


@dataclass(eq=False)
class DateEncoder(Encoder):
    """Each number is the active bits of that part of the time, or 0 to leave it out.

    Times stop overlapping when they are `hours` apart in the day, a day apart in the week, or a quarter in the year.
    """

    _: KW_ONLY
    time_of_day: int = 21
    hours: float = 4.0
    day_of_week: int = 0
    weekend: int = 0
    season: int = 0

    def __post_init__(self) -> None:
        self._names = [
            name for name in ("time_of_day", "day_of_week", "weekend", "season") if whole(name, getattr(self, name), 0)
        ]
        if not self._names:
            raise OptionError("A DateEncoder needs at least one part of the time.")
        spans = {"time_of_day": 24 / number("hours", self.hours, 0.01, 12), "day_of_week": 7, "weekend": 2, "season": 4}
        counts = [(spans[name], getattr(self, name)) for name in self._names]
        self._parts = Joined(
            [ScalarEncoder(0, 1, bits=round(span * on), active=on, periodic=True) for span, on in counts]
        )
        self._shape = self._parts.shape

    def encode_all(self, values: Any) -> SDRs:
        times = times_of(values)
        days, year = (times - np.datetime64("1970-01-05")) / DAY, times.astype("datetime64[Y]")
        weekend = np.floor(days % 7 / 5) / 2
        phases = {
            "time_of_day": days,
            "day_of_week": days / 7,
            "weekend": weekend,
            "season": (times - year) / DAY / 366,
        }
        return self._parts.encode_all([phases[name] for name in self._names])


@dataclass(eq=False)
class ImageEncoder(Encoder):
    """A bit for each pixel, on if it is brighter than `threshold` of the way through its image's range."""

    image_shape: Shape
    _: KW_ONLY
    threshold: float = 0.5

    def __post_init__(self) -> None:
        self._shape = shape_of("image_shape", self.image_shape)
        number("threshold", self.threshold, 0, 1)

    def encode_all(self, values: Any) -> SDRs:
        images = np.asarray(values)
        if images.shape[1:] != self._shape or images.dtype.kind not in "biuf" or not np.isfinite(images).all():
            raise OptionError(f"Each image must be finite numbers of shape {self._shape}, not {images.shape[1:]}.")
        flat = images.reshape(len(images), self.size)
        cuts = (1.0 - self.threshold) * flat.min(axis=1, keepdims=True) + self.threshold * flat.max(
            axis=1, keepdims=True
        )
        return SDRs.of((flat > np.maximum(cuts, flat.min(axis=1, keepdims=True))).reshape(images.shape))
