"""A layer's weights as a Nengo transform."""

import nengo

from isocortex.models.convnet.layers import Layer

Shape = tuple[int, ...]


def transform_of(layer: Layer, scale: float, shape: Shape) -> tuple[nengo.transforms.Transform, Shape]:
    """The transform for the scaled weights on an input of this shape, and the shape of its output."""
    weights = scale * layer.weights
    if not layer.is_convolution:
        return nengo.Dense(weights.T.shape, init=weights.T), weights.shape[1:]
    convolution = nengo.Convolution(weights.shape[-1], shape, weights.shape[:2], (layer.stride,) * 2, init=weights)
    return convolution, convolution.output_shape.shape
