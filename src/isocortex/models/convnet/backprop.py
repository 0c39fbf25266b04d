"""A network with firing rates in place of spikes, and its gradients."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from isocortex.models.convnet.layers import Layer


def forward(
    layers: list[Layer], images: np.ndarray, noise: np.random.Generator | None = None
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Each layer's input, as rows for its weights to multiply, and its output. The last output is the scores.

    `noise` disturbs the hidden layers, so that training finds weights that tolerate the noise of spikes.
    """
    inputs, outputs = [], []
    activity = images.reshape(*images.shape[:3], -1)
    for layer in layers:
        rows = patches_of(activity, layer) if layer.is_convolution else activity.reshape(len(activity), -1)
        inputs.append(rows.reshape(-1, rows.shape[-1]))
        activity = (inputs[-1] @ _matrix(layer) + layer.bias).reshape(*rows.shape[:-1], -1)
        if layer is not layers[-1]:
            if noise is not None:
                activity += noise.random(activity.shape, np.float32) * 0.5 - 0.25
            activity *= activity > layer.threshold
            if layer.saturation:
                activity /= 1 + layer.saturation * activity
        outputs.append(activity)
    return inputs, outputs


def gradients(
    layers: list[Layer], inputs: list[np.ndarray], outputs: list[np.ndarray], targets: np.ndarray, activity_cost: float
) -> list[Layer]:
    """Gradients of the mean cross-entropy with `targets`, plus `activity_cost` times each hidden layer's mean."""
    odds = np.exp(outputs[-1] - outputs[-1].max(axis=1, keepdims=True))
    error = (odds / odds.sum(axis=1, keepdims=True) - targets) / len(targets)
    found = []
    for index, layer in reversed(list(enumerate(layers))):
        error = error.reshape(-1, len(layer.bias))
        bias_gradient = np.zeros_like(layer.bias) if layer is layers[-1] else error.sum(axis=0)
        found.append(Layer((inputs[index].T @ error).reshape(layer.weights.shape), bias_gradient))
        if index > 0:
            below = outputs[index - 1]
            error = error @ _matrix(layer).T
            error = overlaid(error, layer, outputs[index].shape, below.shape) if layer.is_convolution else error
            error = (error.reshape(below.shape) + activity_cost / below.size) * (below > 0)
            if saturation := layers[index - 1].saturation:
                error *= np.square(1 - saturation * below)
    return found[::-1]


def _matrix(layer: Layer) -> np.ndarray:
    return layer.weights.reshape(-1, len(layer.bias))


def patches_of(activity: np.ndarray, layer: Layer) -> np.ndarray:
    windows = sliding_window_view(activity, layer.weights.shape[:3], axis=(1, 2, 3))[
        :, :: layer.stride, :: layer.stride
    ]
    return windows.reshape(*windows.shape[:3], -1)


def overlaid(patches: np.ndarray, layer: Layer, above: tuple[int, ...], below: tuple[int, ...]) -> np.ndarray:
    """The transpose of `patches_of`: add every patch back where it came from."""
    patches = patches.reshape(*above[:3], *layer.weights.shape[:3])
    height, width = layer.weights.shape[:2]
    total = np.zeros(below, patches.dtype)
    for row, column in np.ndindex(*above[1:3]):
        top, left = layer.stride * row, layer.stride * column
        total[:, top : top + height, left : left + width] += patches[:, row, column]
    return total
