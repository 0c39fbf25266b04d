import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from isocortex.models.convnet.backprop import forward, gradients
from isocortex.models.convnet.fitting import rate_accuracy, train
from isocortex.models.convnet.layers import Layer, load_layers, random_layers, save_layers
from isocortex.models.digits.augmentation import distorted, drawn_digits
from isocortex.models.digits.training import normalised
from isocortex.models.digits.weights import SHIPPED_WEIGHTS, WEIGHT_SHAPES


@pytest.mark.parametrize(("stride", "saturation"), [(2, 0.0), (1, 0.5)])
def test_gradients_match_finite_differences(stride, saturation):
    rng, cost = np.random.default_rng(0), 0.1
    shapes = (5, 5, 3, 8), (4, 4, 8, 6), (6 * {2: 5, 1: 21}[stride] ** 2, 20), (20, 10)
    layers = [
        Layer(layer.weights.astype(float), rng.normal(0, 0.1, len(layer.bias)), stride, saturation=saturation)
        for layer in random_layers(shapes, rng)
    ]
    images, targets = rng.random((3, 28, 28, 3)), np.eye(10)[[1, 4, 7]]

    def loss():
        *hidden, scores = forward(layers, images)[1]
        entropy = np.log(np.exp(scores).sum(axis=1)) - (scores * targets).sum(axis=1)
        return entropy.mean() + cost * sum(activity.mean() for activity in hidden)

    slopes = gradients(layers, *forward(layers, images), targets, cost)
    pairs = [(layer.weights, slope.weights) for layer, slope in zip(layers, slopes, strict=True)]
    pairs += [(layer.bias, slope.bias) for layer, slope in zip(layers[:-1], slopes[:-1], strict=True)]
    for values, slope in pairs:
        before, nudge = loss(), rng.normal(0, 1e-9, values.shape)
        values += nudge
        assert (loss() - before) * 1e9 == pytest.approx(np.sum(slope * nudge) * 1e9, rel=1e-3)


def test_training_learns_unseen_drawings(tmp_path):
    rng = np.random.default_rng(0)
    (images, labels), unseen, layers = drawn_digits(10, rng), drawn_digits(4, rng), random_layers(WEIGHT_SHAPES, rng)
    assert rate_accuracy(layers, *unseen) < 0.5
    with threadpool_limits(1):
        list(train(layers, images, labels, distorted, 20, rng))
    save_layers(tmp_path / "weights.npz", normalised(layers, images))
    assert rate_accuracy(load_layers(tmp_path / "weights.npz"), *unseen) > 0.9


def test_normalising_keeps_the_scores():
    rng = np.random.default_rng(0)
    layers, images = load_layers(SHIPPED_WEIGHTS), drawn_digits(1, rng)[0]
    assert np.allclose(forward(normalised(layers, images), images)[1][-1], forward(layers, images)[1][-1], atol=1e-3)


def test_the_shipped_weights_are_small_and_fit_the_network():
    assert SHIPPED_WEIGHTS.stat().st_size < 1_500_000
    assert tuple(layer.weights.shape for layer in load_layers(SHIPPED_WEIGHTS)) == WEIGHT_SHAPES
