"""A convolutional network of event-driven neurons that names what it sees (the report's section 4.4)."""

import copy
import dataclasses
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from isocortex.errors import FileError, OptionError
from isocortex.events.arrays import Size, as_events, as_stream, joined
from isocortex.events.network import Network
from isocortex.events.stages import Neurons
from isocortex.files.archive import read_archive, write_archive
from isocortex.settings import thread_count

KIND, VERSION = "event network", 1
TRAINED = "cards", "digits"
PARAMETERS = "threshold", "leak", "refractory"


@dataclasses.dataclass(frozen=True)
class Layer:
    """A kernel (height, width, channels, maps), its neurons, and the pooling after them."""

    kernel: np.ndarray
    stride: int = 1
    pool: int = 1
    threshold: Any = 1.0
    leak: Any = 0.0
    refractory: Any = 0
    floor: float | None = None


def _parameters(neurons: Layer | Neurons) -> dict[str, Any]:
    return {name: getattr(neurons, name) for name in (*PARAMETERS, "floor")}


class Decision(NamedTuple):
    """`label` has the most votes, and is None with no votes or a tie. A negative event is a vote against.

    `latency` is the microseconds from the first input until that label leads for good.
    """

    label: str | None
    latency: int | None
    votes: np.ndarray
    spikes: np.ndarray


class ConvNet:
    """The last layer has one neuron for each label.

    A first kernel with two channels takes OFF and ON events apart. With one, it ignores polarity.
    `neurons` and `synapses` hold each layer's stages of `network`, whose parameters can be changed between runs.
    """

    def __init__(
        self, size: Size, layers: Sequence[Layer], labels: Sequence[str], signed: bool = True, reset: str = "zero"
    ) -> None:
        self.network, self.labels, self.signed, self.reset = Network(size), list(map(str, labels)), signed, reset
        self.size, self._layers = self.network.input.shape[:2], list(layers)
        self.neurons, self.synapses = list[Neurons](), list[Any]()
        self.polarities = bool(layers) and np.shape(layers[0].kernel)[2:3] == (2,)
        stage = self.network.rectify(self.network.input, split=True) if self.polarities else self.network.input
        for layer in layers:
            parameters = _parameters(layer)
            stage = self.network.convolve(stage, layer.kernel, layer.stride, signed=signed, reset=reset, **parameters)
            self.neurons.append(stage)
            self.synapses.append(self.network.links[-1])
            stage = self.network.pool(stage, layer.pool) if layer.pool != 1 else stage
        if not layers or self.neurons[-1].shape != (1, 1, len(self.labels)):
            raise OptionError(f"The last layer must have one neuron for each of the {len(self.labels)} labels.")
        self.synapses[0].rectifies = True
        self.network.record(self.neurons[-1])

    @property
    def layers(self) -> list[Layer]:
        """With their present parameters."""
        return [
            dataclasses.replace(layer, kernel=link.kernel * link.gain, **_parameters(own))
            for layer, own, link in zip(self._layers, self.neurons, self.synapses, strict=True)
        ]

    def classify(self, events: Any) -> Decision:
        """One recording, from rest: an array of events or a stream."""
        self.network.reset()
        start, found, output = None, [], self.neurons[-1]
        for chunk in filter(len, map(as_events, as_stream(events))):
            found.append(self.network.run(chunk)[output])
            start = int(chunk["t"][0]) if start is None else start
        if self.network.has_delays:
            found.append(self.network.finish()[output])
        return decide(joined(found), self.labels, start or 0)

    def classify_all(self, recordings: Sequence[Any], threads: int | None = None) -> list[Decision]:
        """Each thread has a copy of the network, and a share of the recordings."""
        threads = min(thread_count(threads), len(recordings))
        if threads <= 1:
            return self._classify_each(recordings)
        shares = [recordings[number::threads] for number in range(threads)]
        with ThreadPoolExecutor(threads - 1, "isocortex") as pool:
            others = [pool.submit(copy.deepcopy(self)._classify_each, share) for share in shares[1:]]
            found = [self._classify_each(shares[0]), *(other.result() for other in others)]
        return [found[at % threads][at // threads] for at in range(len(recordings))]

    def _classify_each(self, recordings: Sequence[Any]) -> list[Decision]:
        if self.network.has_delays or not all(isinstance(events, np.ndarray) for events in recordings):
            return list(map(self.classify, recordings))
        outputs = zip(self.network.run_each(recordings)[self.neurons[-1]], recordings, strict=True)
        return [decide(spikes, self.labels, int(events["t"][0]) if len(events) else 0) for spikes, events in outputs]

    def save(self, path: str | os.PathLike[str]) -> None:
        if self.network.has_delays:
            raise OptionError("Feedback that was added to the network cannot be saved with it.")
        if any((each.signed, each.reset) != (self.signed, self.reset) for each in self.neurons):
            raise OptionError("Layers whose sign or reset was changed cannot be saved. Make a ConvNet with those.")
        layers = self.layers
        header = {"size": self.size, "labels": self.labels, "signed": self.signed, "reset": self.reset}
        arrays = {
            f"{name}{at}": getattr(each, name) for at, each in enumerate(layers) for name in ("kernel", *PARAMETERS)
        }
        write_archive(
            path, KIND, VERSION, {**header, "layers": [(each.stride, each.pool, each.floor) for each in layers]}, arrays
        )

    @classmethod
    def load(cls, source: str | os.PathLike[str]) -> Self:
        """From a file, or one of those that come trained: "cards" or "digits"."""
        path = Path(__file__).with_name("trained") / f"{source}.npz" if source in TRAINED else source
        header, arrays = read_archive(path, KIND, VERSION)
        try:
            layers = [
                Layer(
                    **{name: arrays[f"{name}{at}"] for name in ("kernel", *PARAMETERS)},
                    stride=stride,
                    pool=pool,
                    floor=floor,
                )
                for at, (stride, pool, floor) in enumerate(header["layers"])
            ]
            return cls(header["size"], layers, header["labels"], header["signed"], header["reset"])
        except (KeyError, TypeError, ValueError) as error:
            raise FileError(f"{path} is damaged ({error}).") from error


def running_votes(spikes: np.ndarray, labels: int) -> np.ndarray:
    """(spikes + 1, labels), starting from none."""
    steps = np.zeros((len(spikes) + 1, labels), np.int32)
    steps[np.arange(1, len(steps)), spikes["c"]] = 2 * spikes["p"] - 1
    return steps.cumsum(axis=0, dtype=np.int32)


def decide(spikes: np.ndarray, labels: Sequence[str], start: int) -> Decision:
    votes = running_votes(spikes, len(labels))
    best = int(votes[-1].argmax())
    is_led = (votes >= votes[:, best, None]).sum(axis=1) == 1
    if not (len(spikes) and is_led[-1]):
        return Decision(None, None, votes[-1], spikes)
    last_doubt = len(spikes) - int(is_led[::-1].argmin()) if len(labels) > 1 else 0
    return Decision(labels[best], int(spikes["t"][last_doubt]) - start, votes[-1], spikes)
