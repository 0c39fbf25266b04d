"""Fit kernels to frames, with rates in place of events, and then map the network to events."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from isocortex.checks import whole
from isocortex.errors import OptionError
from isocortex.events.arrays import Gate
from isocortex.events.convnet import ConvNet, Layer
from isocortex.models.convnet import layers as rates
from isocortex.models.convnet.backprop import overlaid, patches_of
from isocortex.models.convnet.fitting import BATCH, LABEL_SMOOTHING, Adam
from isocortex.models.event_convnet.design import Design, Form
from isocortex.models.event_convnet.frames import Frames
from isocortex.progress import Bar

LEARNING_RATE, WARMING_STEPS, ACTIVITY_COST = 4e-3, 200, 0.1
# Making a frame costs as much as learning from it, so each is drawn from a pool several times.
POOL, REUSES = 1024, 3


class RateNetwork:
    def __init__(self, design: Design, classes: int, rng: np.random.Generator) -> None:
        self.design, self.forms = design, (*design.hidden, Form(classes, spikes=design.votes))
        (width, height), channels, shapes = design.size, 1, []
        for form in self.forms:
            shapes.append((form.side or height, form.side or width, channels, form.maps))
            if (form.side or 1) > min(width, height):
                raise OptionError(f"A kernel of side {form.side} does not fit in maps of {width} x {height}.")
            sides = zip((height, width), shapes[-1], strict=False)
            height, width = ((side - taps) // form.stride // form.pool + 1 for side, taps in sides)
            channels = form.maps
        self.layers = rates.random_layers(shapes, rng)
        for layer, form in zip(self.layers, self.forms, strict=True):
            layer.stride = form.stride
            # Inputs are mostly positive, and would otherwise silence or saturate whole maps.
            layer.weights -= layer.weights.mean(axis=(0, 1, 2))

    def gradients(self, frames: np.ndarray, targets: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
        """Of the mean cross-entropy, plus a cost on each hidden layer's mean activity."""
        activity, kept, design = frames, [], self.design
        for layer, form in zip(self.layers, self.forms, strict=True):
            rows = patches_of(activity, layer)
            inputs = rows.reshape(-1, rows.shape[-1])
            drive = (inputs @ layer.weights.reshape(-1, form.maps)).reshape(*rows.shape[:3], -1)
            if layer is self.layers[-1]:
                kept.append((activity.shape, inputs, drive, None))
                break
            drive += (rng.random(drive.shape, np.float32) - 0.5) * (2 * design.noise)
            size = np.clip((np.abs(drive) if design.signed else drive) - design.dead_zone, 0, design.ceiling)
            kept.append((activity.shape, inputs, np.sign(drive), (size > 0) & (size < design.ceiling)))
            activity = _pooled(np.copysign(size, drive), form.pool)
        odds = np.exp(drive - drive.max(axis=-1, keepdims=True))
        error, found = (odds / odds.sum(axis=-1, keepdims=True) - targets[:, None, None]) / len(targets), []
        for layer, form, (below, inputs, signs, is_open) in zip(self.layers[::-1], self.forms[::-1], kept[::-1], strict=True):
            if is_open is not None:
                error = (_unpooled(error, form.pool, signs.shape) + signs * (ACTIVITY_COST / signs.size)) * is_open
            flat = error.reshape(-1, form.maps)
            found.append((inputs.T @ flat).reshape(layer.weights.shape))
            if layer is not self.layers[0]:
                error = overlaid(flat @ layer.weights.reshape(-1, form.maps).T, layer, error.shape, below)
        return found[::-1]

    def mapped(self, input_spikes: float) -> list[Layer]:
        """Kernels are scaled so that every threshold is 1."""
        design, layers, below = self.design, [], input_spikes
        for layer, form in zip(self.layers, self.forms, strict=True):
            leak = design.dead_zone * form.spikes / design.window
            refractory = 0 if layer is self.layers[-1] else design.window / (design.ceiling * form.spikes)
            layers.append(Layer(layer.weights * (form.spikes / below), form.stride, form.pool, 1.0, leak, refractory, design.floor))
            below = form.spikes
        return layers


def _pooled(activity: np.ndarray, size: int) -> np.ndarray:
    if size == 1:
        return activity
    for axis in (1, 2):
        activity = np.add.reduceat(activity, np.arange(0, activity.shape[axis], size), axis)
    return activity


def _unpooled(error: np.ndarray, size: int, shape: tuple[int, ...]) -> np.ndarray:
    return error if size == 1 else error.repeat(size, 1).repeat(size, 2)[:, : shape[1], : shape[2]]


def train(recordings: Sequence[np.ndarray], labels: Sequence[Any], design: Design, seed: Any = 0) -> ConvNet:
    """Each recording is an array of events, with one label. Labels are drawn equally often."""
    names, classes = np.unique(list(map(str, labels)), return_inverse=True)
    recordings = [Gate(design.size, 1).admit(events) for events in recordings]
    if len(recordings) != len(classes) or len(names) < 2 or not all(map(len, recordings)):
        raise OptionError("Training needs one label for each recording, at least two labels, and no empty recording.")
    rng, steps = np.random.default_rng(seed), whole("steps", design.steps, 1)
    network, chances = RateNetwork(design, len(names), rng), np.cumsum(1 / np.bincount(classes)[classes])
    optimisers = [Adam(layer.weights) for layer in network.layers]
    targets = np.eye(len(names), dtype=np.float32) * (1 - LABEL_SMOOTHING) + LABEL_SMOOTHING / len(names)
    source = Frames(recordings, design)
    unit = float(np.sqrt(np.mean(source.draw(rng.integers(len(recordings), size=POOL), rng) ** 2)))
    with Bar("Training", steps) as bar:
        for step in range(steps):
            if step % (REUSES * POOL // BATCH) == 0:
                chosen = np.searchsorted(chances, rng.random(POOL) * chances[-1])
                frames = source.draw(chosen, rng) / unit
            batch = rng.integers(POOL, size=BATCH)
            rate = LEARNING_RATE * min((step + 1) / WARMING_STEPS, 1) * (1 + math.cos(math.pi * step / steps)) / 2
            gradients = network.gradients(frames[batch], targets[classes[chosen[batch]]], rng)
            for optimiser, gradient in zip(optimisers, gradients, strict=True):
                optimiser.step(gradient, rate)
            bar.reach(step)
    return ConvNet(design.size, network.mapped(unit), names.tolist(), design.signed, design.reset)
