"""Convolutions, written into a plan. Values are laid out pixel by pixel, with channels last."""

from typing import NamedTuple

import numpy as np

from isocortex.engine.plan import Plan, Variable, View, Windowed

# With more groups or fewer filters than this, most of a vector product would be padding.
MOST_DENSE_GROUPS = 8
FEWEST_DENSE_FILTERS = 2


class Axis(NamedTuple):
    inputs: int
    outputs: int
    kernel: int
    stride: int
    padding: int  # before the first value of the larger side

    @classmethod
    def padded(cls, inputs: int, kernel: int, stride: int, padding: str) -> "Axis":
        """`padding` is "valid" or "same"."""
        outputs = -(-(inputs if padding == "same" else inputs - kernel + 1) // stride)
        return cls(inputs, outputs, kernel, stride, max((outputs - 1) * stride + kernel - inputs, 0) // 2)

    def taps(self, transposed: bool) -> np.ndarray:
        """For each output and kernel offset, the input that it meets, or -1."""
        outputs, offsets = np.arange(self.outputs)[:, None], np.arange(self.kernel)
        if transposed:
            inputs, between = np.divmod(outputs + self.padding - offsets, self.stride)
            inputs[between > 0] = -1
        else:
            inputs = outputs * self.stride + offsets - self.padding
        return np.where((inputs >= 0) & (inputs < self.inputs), inputs, -1)


def add_convolution(
    plan: Plan, source: View, kernel: np.ndarray, down: Axis, across: Axis, groups: int, transposed: bool
) -> View:
    """`kernel` is height by width by channels of a group by filters."""
    from scipy import linalg, sparse  # slow to import, and not needed by those who want only Axis

    rows, columns = down.taps(transposed)[:, None, :, None], across.taps(transposed)[None, :, None, :]
    pixels = np.where((rows >= 0) & (columns >= 0), rows * across.inputs + columns, -1)
    pixels = pixels.reshape(down.outputs * across.outputs, down.kernel, across.kernel)
    by_tap = [np.split(tap, groups, axis=1) for tap in kernel.reshape(-1, *kernel.shape[2:])]
    channels, filters = kernel.shape[2] * groups, kernel.shape[3]
    size = len(pixels) * filters

    if groups > MOST_DENSE_GROUPS or filters < FEWEST_DENSE_FILTERS:
        matrix = sparse.csr_array((size, source.size))
        for met, blocks in zip(pixels.reshape(len(pixels), -1).T, by_tap, strict=True):
            (places,) = np.nonzero(met >= 0)
            picks = sparse.coo_array((np.ones(len(places)), (places, met[places])), (len(met), source.size // channels))
            matrix += sparse.kron(picks, sparse.block_diag([block.T for block in blocks]), "csr")
        return plan.sum(size, (source, matrix))

    weights = np.vstack([linalg.block_diag(*blocks) for blocks in by_tap])
    # A window is a stretch of neighbouring inputs: a kernel's row, or in a transposed convolution one pixel.
    windows = pixels.reshape(len(pixels), -1, 1) if transposed else pixels
    inside = windows >= 0
    skipped = inside.argmax(axis=2)
    first = np.take_along_axis(windows, skipped[..., None], axis=2)[..., 0].clip(0)
    first_tap = np.arange(windows.shape[1]) * windows.shape[2] + skipped
    spans = np.stack([first, first + inside.sum(axis=2), first_tap], axis=2) * channels
    return plan.output(Windowed(source, Variable(size), weights, spans))
