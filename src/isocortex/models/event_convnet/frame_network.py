"""The network as it is trained: on a few frames in a row, with counts of spikes in place of events."""

import numpy as np

from isocortex.errors import OptionError
from isocortex.events.convnet import Layer
from isocortex.models.convnet import layers as rates
from isocortex.models.convnet.backprop import overlaid, patches_of
from isocortex.models.event_convnet.design import Design, Form

ACTIVITY_COST = 0.1


class _Firing:
    """A layer's neurons through the slices of a window. Gradients take the staircase of whole spikes for a ramp."""

    def __init__(self, drive: np.ndarray, design: Design, form: Form, rng: np.random.Generator) -> None:
        threshold, drain, most = 1 / form.spikes, design.dead_zone / design.slices, design.ceiling / design.slices
        lowest = -threshold if design.signed else -np.inf if design.floor is None else design.floor * threshold
        drives, spikes, self._gates = drive.reshape(design.slices, -1), [], []
        state = (rng.random(drives.shape[1], np.float32) - 0.5) * (2 * design.noise * threshold)
        for own in drives:
            state += own
            state -= state.clip(-drain, drain)
            size = np.abs(state) if design.signed else state
            fires = (size > threshold / 2) & (size < most + threshold)
            self._gates.append((fires, (state > lowest) & (size <= threshold / 2)))
            spikes.append(np.copysign((np.floor(size * form.spikes) * threshold).clip(0, most), state))
            state = (state - spikes[-1]).clip(lowest, threshold)
        self.activity = np.stack(spikes).reshape(drive.shape)

    def backward(self, error: np.ndarray) -> np.ndarray:
        """From the gradient of the activity to that of the drive."""
        cost = ACTIVITY_COST * len(self._gates) / error.size
        errors, later = (error + np.sign(self.activity) * cost).reshape(len(self._gates), -1), np.float32(0)
        for own, (fires, keeps) in zip(errors[::-1], self._gates[::-1], strict=True):
            own *= fires
            own += later * keeps
            later = own
        return errors.reshape(error.shape)


class FrameNetwork:
    def __init__(self, design: Design, classes: int, rng: np.random.Generator) -> None:
        self.design, self.forms = design, (*design.hidden, Form(classes, spikes=design.votes))
        (width, height), channels, shapes = design.size, 1 + design.polarities, []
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
        """Of the mean cross-entropy, plus a cost on hidden activity. Frames are by slice, then sample."""
        activity, passes = frames.reshape(-1, *frames.shape[2:]), []
        for layer, form in zip(self.layers, self.forms, strict=True):
            rows = patches_of(activity, layer)
            inputs, below = rows.reshape(-1, rows.shape[-1]), activity.shape
            drive = (inputs @ layer.weights.reshape(-1, form.maps)).reshape(*rows.shape[:3], -1)
            firing = None if layer is self.layers[-1] else _Firing(drive, self.design, form, rng)
            passes.append((layer, form, below, inputs, firing))
            activity = _pooled(firing.activity, form.pool) if firing else drive
        scores = activity.reshape(len(frames), *targets.shape).sum(axis=0)
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        error = (odds / odds.sum(axis=1, keepdims=True) - targets) / len(targets)
        error, found = np.tile(error, (len(frames), 1))[:, None, None], []
        for layer, form, below, inputs, firing in reversed(passes):
            if firing:
                error = firing.backward(_unpooled(error, form.pool, firing.activity.shape))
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
            refractory, floor = design.window / (design.ceiling * form.spikes), design.floor
            if layer is self.layers[-1]:
                refractory, floor = 0, None
            layers.append(
                Layer(layer.weights * (form.spikes / below), form.stride, form.pool, 1.0, leak, refractory, floor)
            )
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
