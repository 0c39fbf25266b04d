"""Remaining useful life: a CMAC maps a unit's age, health and rates of wear to the time that it has left."""

import os
from dataclasses import asdict, dataclass
from typing import Self

import numpy as np

from isocortex.checks import number
from isocortex.errors import FileError, OptionError
from isocortex.files.archive import opened, write_archive
from isocortex.models.cmac.classical import CMAC
from isocortex.models.cmac.spiking import SPANS, SpikingCMAC
from isocortex.models.rul.histories import Columns, Histories
from isocortex.models.rul.sensors import Sensors
from isocortex.models.rul.trends import local_lines

KIND, FORMAT = "model of remaining life", 1
NUMBERS = "horizon", "origin", "cap", "least_fresh"
# The horizon is the number in the series ..., 62.5, 125, 250, ... that is nearest this share of the median life.
USUAL_HORIZON, SHARE_OF_LIFE = 125.0, 0.6
# In horizons. These and the CMAC's settings were chosen by cross-validation over C-MAPSS's training engines.
SHORT_MEMORY, LONG_MEMORY, STIFFNESS = 0.12, 0.8, 0.13
CLASSICAL = {"layers": 256, "resolution": 3, "order": 4, "epochs": 10}
SPIKING = {
    "trend": {"resolution": 3, "order": 3},
    "stdp": {"layers": 16, "resolution": 6, "order": 4, "max_trials": 6000},
}
# Neighbouring rows say much the same, so the penalty on weights grows with their number.
ROWS_PER_PENALTY, MOST_ROWS = 70, 200_000
# In horizons, and in standard deviations of the noise.
SHORTEST_PAST, FRESH_MARGIN = 0.2, 4.0


@dataclass(frozen=True)
class LifeModel:
    """`origin` is the time at which units are new, or None if that is each unit's own first row."""

    columns: Columns
    sensors: Sensors
    horizon: float
    origin: float | None
    cap: float
    # The least health at any unit's first row.
    least_fresh: float
    regressor: CMAC | SpikingCMAC

    @classmethod
    def trained(
        cls,
        histories: Histories,
        rule: str | None = None,
        cap: float | None = None,
        seed: int = 0,
        threads: int | None = None,
    ) -> Self:
        """`rule` is "trend" or "stdp" for the spiking CMAC. Lives are cut off at `cap`, by default the horizon."""
        if rule not in (None, *SPANS):
            raise OptionError(f"The rule must be {' or '.join(SPANS)}, not {rule!r}.")
        starts, lasts = histories.times[histories.firsts], histories.lasts
        life = np.median(histories.times[lasts] - starts + histories.lives[lasts])
        if not life > 0 or histories.lives.min() < 0:
            raise FileError(f"In {histories.name}, most units must last some time, and none have a negative life left.")
        horizon = float(USUAL_HORIZON * 2 ** np.round(np.log2(SHARE_OF_LIFE * life / USUAL_HORIZON)))
        cap = horizon if cap is None else number("The cap", cap, 0, above=True)
        begin_together = not histories.columns.has_dates and np.median(starts) - starts.min() < SHORT_MEMORY * horizon
        lives, rows = np.minimum(histories.lives, cap), slice(None, None, 1 + len(histories.lives) // MOST_ROWS)
        alpha = len(lives[rows]) / len(starts) / ROWS_PER_PENALTY
        common: dict = {"random_state": seed, "threads": threads}
        regressor = (
            SpikingCMAC(rule=rule, **SPIKING[rule], **common) if rule else CMAC(alpha=alpha, **CLASSICAL, **common)
        )
        origin = float(starts.min()) if begin_together else None
        sensors = Sensors.of(histories, lives)
        least_fresh = float(sensors(histories)[histories.firsts, 0].min())
        model = cls(histories.columns, sensors, horizon, origin, cap, least_fresh, regressor)
        regressor.fit(model.features(histories)[rows], lives[rows])
        return model

    def features(self, histories: Histories) -> np.ndarray:
        """By row: age, health, its recent slope, and the long slope of each sign of wear."""
        origin = histories.times[histories.firsts][histories.owners] if self.origin is None else self.origin
        ages, signs = (histories.times - origin) / self.horizon, self.sensors(histories)
        recent = local_lines(signs[:, :1], ages, histories.firsts, SHORT_MEMORY, STIFFNESS)
        return np.column_stack([ages, *recent, local_lines(signs, ages, histories.firsts, LONG_MEMORY, STIFFNESS)[1]])

    def predict(self, histories: Histories, rows: np.ndarray | None = None) -> np.ndarray:
        """The life left after each unit's last row, or after each of these rows."""
        features = self.features(histories)
        self._require_enough_past(histories, features)
        return self._lives(features[histories.lasts if rows is None else rows])

    def courses(self, histories: Histories, units: np.ndarray, most_rows: int) -> dict[int, tuple]:
        """For each of these units: ages from its first row to its last, and what would have been predicted then."""
        rows = np.linspace(histories.firsts[units], histories.lasts[units], most_rows, axis=1).round().astype(int)
        features = self.features(histories)[rows.ravel()]
        ages, lives = (each.reshape(rows.shape) for each in (self.horizon * features[:, 0], self._lives(features)))
        return dict(zip(units.tolist(), zip(ages, lives, strict=True), strict=True))

    def _lives(self, features: np.ndarray) -> np.ndarray:
        return np.clip(self.regressor.predict(features), 0, self.cap)

    def _require_enough_past(self, histories: Histories, features: np.ndarray) -> None:
        """A history that begins late gives no slope unless it is long, and no age unless times count from new."""
        (ages, health), last_ages = features[histories.firsts, :2].T, features[histories.lasts, 0]
        if self.origin is None:
            is_cut, advice = health < self.least_fresh - FRESH_MARGIN, "Give its history from new"
        else:
            is_cut = (ages > SHORTEST_PAST) & (last_ages - ages < SHORTEST_PAST)
            advice = f"Give its history from new, or over a time of at least {SHORTEST_PAST * self.horizon:g}"
        if is_cut.any():
            raise FileError(
                f"Unit {histories.units[is_cut.argmax()]!r} of {histories.name} begins late in life. {advice}."
            )

    def save(self, path: str | os.PathLike[str]) -> None:
        regressor, arrays = self.regressor.state()
        header = {"columns": asdict(self.columns), **{name: getattr(self, name) for name in NUMBERS}}
        header |= {"spiking": isinstance(self.regressor, SpikingCMAC), "regressor": regressor}
        write_archive(path, KIND, FORMAT, header, arrays | self.sensors._asdict())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        with opened(path, KIND, FORMAT) as (header, arrays):
            regressor = (SpikingCMAC if header["spiking"] else CMAC).from_state(header["regressor"], arrays)
            sensors = Sensors(*(arrays[name] for name in Sensors._fields))
            numbers = {name: header[name] for name in NUMBERS}
            return cls(Columns(**header["columns"]), sensors, regressor=regressor, **numbers)
