"""What the classical and the spiking CMAC share: their input code, and their files."""

import abc
import os
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

from isocortex.checks import whole
from isocortex.files.archive import opened, write_archive
from isocortex.models.cmac.tiling import Scale, Tiling

FORMAT = 1
MOST_LAYERS, MOST_RESOLUTION, MOST_ORDER = 4096, 4096, 32


class TiledRegressor(RegressorMixin, BaseEstimator, abc.ABC):
    layers: int
    resolution: int
    order: int
    random_state: Any
    # The fitted arrays that a file holds, besides the input code.
    _saved: ClassVar[tuple[str, ...]]

    def _lay_tiles(self, X: np.ndarray, mixed: bool) -> np.random.RandomState:
        """With `mixed`, layers read from one to `order` inputs. Otherwise all read `order`."""
        layers, rng = whole("layers", self.layers, 1, MOST_LAYERS), check_random_state(self.random_state)
        self.scale_ = Scale.of(X)
        order = min(whole("order", self.order, 1, MOST_ORDER), len(self.scale_.varying))
        orders = order - np.arange(layers) % order * mixed
        resolution = whole("resolution", self.resolution, 1, MOST_RESOLUTION)
        self.tiling_ = Tiling.drawn(self.scale_.varying, orders, resolution, rng)
        return rng

    def _points(self, X: np.ndarray) -> np.ndarray:
        return self.scale_(X) * self.tiling_.resolution

    def _checked(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, X, dtype=np.float64, reset=False)

    @abc.abstractmethod
    def _is_sound(self) -> bool:
        """Whether the arrays that a file gave fit the input code."""

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """A header and arrays, for a file. A generator given as `random_state` is left out."""
        check_is_fitted(self)
        given = {name: np.asarray(value).tolist() for name, value in self.get_params().items() if np.isscalar(value)}
        header = {"parameters": given, "resolution": self.tiling_.resolution}
        arrays = {"knots": self.scale_.knots, "inputs": self.tiling_.inputs, "offsets": self.tiling_.offsets}
        if hasattr(self, "feature_names_in_"):
            header["names"] = list(self.feature_names_in_)
        return header, arrays | {name: np.asarray(getattr(self, f"{name}_")) for name in self._saved}

    @classmethod
    def from_state(cls, header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Self:
        model = cls(**header["parameters"])
        model.scale_, model.n_features_in_ = Scale(arrays["knots"]), len(arrays["knots"])
        model.tiling_ = Tiling(header["resolution"], arrays["inputs"], arrays["offsets"])
        if "names" in header:
            model.feature_names_in_ = np.array(header["names"], object)
        for name in cls._saved:
            setattr(model, f"{name}_", arrays[name][()])
        if not (model.tiling_.fits(model.n_features_in_) and model._is_sound()):
            raise ValueError("its tables do not fit together")
        return model

    def save(self, path: str | os.PathLike[str]) -> None:
        write_archive(path, f"{type(self).__name__} regressor", FORMAT, *self.state())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        with opened(path, f"{cls.__name__} regressor", FORMAT) as state:
            return cls.from_state(*state)
