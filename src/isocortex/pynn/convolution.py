"""A connector whose kernel is stored once, however many synapses it stands for."""

import functools
from typing import Any

import numpy as np
from pyNN import connectors, errors

from isocortex.engine.convolution import Axis
from isocortex.engine.plan import Plan
from isocortex.engine.spiking import SharedKernel
from isocortex.pynn.bundles import ALL, Bundle


class ConvolutionConnector(connectors.Connector):
    """Joins two whole populations, each laid out by row, then column, then channel.

    kernel: weights of shape (height, width) or (height, width, source channels, target channels). It is not flipped.
    pre_shape: the source's rows and columns. `post_shape` then gives the target's rows, columns and channels.
    padding: "valid" or "same".

    With no receptor type, positive weights excite and negative ones inhibit.
    """

    parameter_names = ("kernel", "pre_shape", "strides", "padding")

    def __init__(
        self, kernel: Any, pre_shape: tuple[int, int], strides: Any = 1, padding: str = "valid", safe: bool = True
    ) -> None:
        super().__init__(safe=safe)
        kernel, self.strides = np.array(kernel, float), tuple(np.broadcast_to(strides, 2).tolist())
        self.kernel = kernel[..., None, None] if kernel.ndim == 2 else kernel
        self.pre_shape, self.padding = tuple(pre_shape), padding
        if self.kernel.ndim != 4 or not kernel.size:
            raise ValueError(f"A convolution's kernel needs 2 or 4 axes, none empty, not shape {kernel.shape}.")
        if len(self.pre_shape) != 2:
            raise ValueError(f"A convolution's pre_shape is its rows and columns, not {self.pre_shape}.")
        if padding not in ("valid", "same") or min(self.strides) < 1:
            raise ValueError("A convolution needs padding 'valid' or 'same', and strides of at least 1.")
        self.axes = []
        for inputs, side, stride in zip(self.pre_shape, self.kernel.shape, self.strides, strict=False):
            self.axes.append(Axis.padded(inputs, side, stride, padding))
        self.post_shape = self.axes[0].outputs, self.axes[1].outputs, self.kernel.shape[3]


class KernelBundle(Bundle):
    def __init__(self, projection: Any, connector: ConvolutionConnector, delay: int, by_sign: bool, name: str) -> None:
        super().__init__(projection, projection.pre, projection.post, (0, 0), None, name)
        self._axes, self._delay, self._by_sign, self._ops = connector.axes, delay, by_sign, list[SharedKernel]()
        sizes = int(np.prod(connector.pre_shape)) * connector.kernel.shape[2], int(np.prod(connector.post_shape))
        if (
            min(connector.post_shape) < 1
            or projection.shape != sizes
            or any(getattr(side, "root", None) is not side for side in (self.pre, self.post))
        ):
            raise errors.ConnectionError(
                f"{projection.title}: this convolution joins whole populations of sizes {sizes}."
            )
        if by_sign and not {"excitatory", "inhibitory"} <= self.post.group.receptors.keys():
            raise errors.ConnectionError(f"{projection.title}: name the receptor_type that the convolution reaches.")
        self.kernel = connector.kernel
        self.set_kernel(connector.kernel)

    def set_kernel(self, kernel: Any) -> None:
        kernel = np.array(kernel, float)
        if (
            kernel.shape not in (self.kernel.shape, self.kernel.shape[:2])
            or kernel.size != self.kernel.size
            or not np.isfinite(kernel).all()
        ):
            raise errors.ConnectionError(
                f"{self.projection.title}: the kernel must be finite, of shape {self.kernel.shape}."
            )
        if not self._by_sign:
            self.projection.check_weights(kernel)
        self.kernel = kernel.reshape(self.kernel.shape)
        self._ops, self.state.stale = [], True

    def _taps(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Every synapse's source, target and place in the flattened kernel."""
        down, across = (axis.taps(False) for axis in self._axes)
        y, dy, x, dx = np.nonzero((down >= 0)[:, :, None, None] & (across >= 0))
        channels, filters = self.kernel.shape[2:]
        sources = ((down[y, dy] * self._axes[1].inputs + across[x, dx]) * channels)[:, None, None] + np.arange(
            channels
        )[:, None]
        targets = ((y * self._axes[1].outputs + x) * filters)[:, None, None] + np.arange(filters)
        sources, targets = np.broadcast_arrays(sources, targets)
        places = np.arange(self.kernel.size).reshape(self.kernel.shape)[dy, dx]
        return sources.ravel(), targets.ravel(), places.ravel()

    @functools.cached_property
    def _places(self) -> np.ndarray:
        return self._taps()[2]

    def __len__(self) -> int:
        return int(np.prod([(axis.taps(False) >= 0).sum() for axis in self._axes])) * self.kernel[0, 0].size

    @property
    def total(self) -> int:
        return len(self)

    def whole(self, values: Any) -> Any:
        """Every rank has the kernel."""
        return values

    def delay_steps(self) -> tuple[int, ...]:
        return (self._delay,)

    def pairs(self) -> tuple[np.ndarray, np.ndarray]:
        return self._taps()[:2]

    def names(self) -> list[str]:
        return ["weight", "delay"]

    def read(self, name: str, where: Any = ALL) -> Any:
        return self.kernel.ravel()[self._places[where]] if name == "weight" else self.state.time_of(self._delay)

    def settings(self) -> dict[str, Any]:
        return {"kernel": self.kernel}

    def restore(self, settings: dict[str, Any]) -> None:
        self.set_kernel(settings["kernel"])

    def sample(self) -> list[Any]:
        return [self.kernel, np.array([self._delay * np.abs(self.kernel).max()])]

    def check(self, changes: dict[str, Any], where: Any) -> None:
        raise errors.ConnectionError(f"{self.projection.title}: its synapses share one kernel; use set(kernel=...).")

    def add_to(self, plan: Plan) -> None:
        if not self._ops or self.op is None:
            inhibition = np.minimum(self.kernel, 0) * (-1 if self.post.conductance_based else 1)
            parts = (
                {"excitatory": np.maximum(self.kernel, 0), "inhibitory": inhibition}
                if self._by_sign
                else {None: self.kernel}
            )
            down, across = self._axes
            geometry = (
                across.inputs,
                (down.outputs, across.outputs),
                (down.stride, across.stride),
                (down.padding, across.padding),
            )
            self._ops = [
                SharedKernel(
                    *self._ends(receptor), np.ascontiguousarray(kernel, self.state.dtype), *geometry, self._delay
                )
                for receptor, kernel in parts.items()
            ]
            self.op = self._ops[0]
        plan.ops += [op for op in self._ops if op.kernel.any()]
