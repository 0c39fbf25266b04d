"""The tasks that rest on vision. Every image is from a test set, which no training reads."""

import functools

import nengo
import numpy as np
from matplotlib.figure import Figure
from scipy.spatial.distance import cdist

from isocortex.files.cifar import CLASSES, load_cifar
from isocortex.files.datasets import load_mnist
from isocortex.models.spaun import sights
from isocortex.models.spaun.brain.clock import DECIDE, LOOK
from isocortex.models.spaun.brain.vision import Vision
from isocortex.models.spaun.handwriting import evenly_spaced, pixel_places
from isocortex.models.spaun.subject import Spaun
from isocortex.nengo import Simulator
from isocortex.reproduce.findings import Finding, proportion, resampled
from isocortex.reproduce.plots import OTHER, OURS, accuracy_by
from isocortex.reproduce.spaun.subjects import SUBJECTS, accuracy, model_seed, trials, version
from isocortex.reproduce.study import Study, Trial

BATCH = 500
_digits, _photographs = (functools.cache(functools.partial(load, "test")) for load in (load_mnist, load_cifar))


def vision(study: Study) -> Finding:
    """The spiking visual system alone, on MNIST's test set. A trial here is 500 digits."""
    images, labels = _digits()

    def run(number: int, _: np.random.Generator) -> Trial:
        batch = np.arange(number * BATCH, (number + 1) * BATCH) % len(images)
        with nengo.Network(seed=model_seed(study, number)) as network:
            eye = nengo.Node(sights.BLANK.ravel())
            system = Vision(eye)
            nengo.Connection(nengo.Node(nengo.processes.Piecewise({LOOK: 1})), system.attending, synapse=None)
            probe = nengo.Probe(system.symbols, synapse=0.005)
        with Simulator(network, progress_bar=False, threads=study.threads) as simulator:
            shown = [sights.in_colour(image / 255).ravel() for image in images[batch]]
            ends = [trial[probe][-1] for trial in simulator.sweep(LOOK + DECIDE, inputs={eye: shown})]
        return {
            "labels": labels[batch].tolist(),
            "seen": [int(end.argmax()) if end.max() > 0.5 else -1 for end in ends],
        }

    done = study.trials("spaun-vision", len(images) // BATCH, version(study), run, SUBJECTS)[: len(images) // BATCH]
    outcomes = [(label, label == seen) for t in done for label, seen in zip(t["labels"], t["seen"], strict=True)]
    ours = proportion(correct for _, correct in outcomes)
    return Finding("share of digits seen rightly", 0.94, 0.98, ours, accuracy_by("Digit", outcomes))


def recognition(study: Study) -> Finding:
    """Recognition of a handwritten digit, from the eye to the pen."""
    images, labels = _digits()

    def run(spaun: Spaun, _: int, rng: np.random.Generator) -> Trial:
        index = int(rng.integers(len(images)))
        answer, label = spaun.ask("A1[{digit}]?", images={"digit": images[index]}).answer, str(labels[index])
        return {"image": index, "kind": label, "expected": label, "answer": answer}

    return accuracy(trials(study, "recognition", 60, run), 0.95, "Digit", 0.94)


def _distance(path: np.ndarray, image: np.ndarray) -> float:
    """From the path to the nearest ink and from the ink to the nearest point of the path, on average."""
    distances = cdist(path, pixel_places()[image.ravel() > 127])
    return (distances.min(axis=0).mean() + distances.min(axis=1).mean()) / 2


def copy(study: Study) -> Finding:
    """Copy drawing, beside Spaun's own way of writing the same digit."""
    images, labels = _digits()

    def run(spaun: Spaun, _: int, rng: np.random.Generator) -> Trial:
        index = int(rng.integers(len(images)))
        replies = spaun.ask("A0[{digit}]?A1[{digit}]?", images={"digit": images[index]}).replies
        copied, own = (evenly_spaced(reply[0].points, 60) if reply else np.zeros((60, 2)) for reply in replies)
        other = int(rng.choice(np.flatnonzero(labels == labels[index])))
        return {"image": index, "other": other, "copied": copied.round(3).tolist(), "own": own.round(3).tolist()}

    done = trials(study, "copy", 21, run)
    compared = ("copied", "image"), ("own", "image"), ("copied", "other")
    table = np.array([[_distance(np.array(t[path]), images[t[ink]]) for path, ink in compared] for t in done])

    def draw(figure: Figure) -> None:
        for axes, trial in zip(figure.subplots(3, 6).flat, [*done, *[None] * 18], strict=False):
            axes.set_axis_off()
            if trial:
                axes.imshow(images[trial["image"]], cmap="Greys", alpha=0.35, extent=(-1.45, 1.35, -1.35, 1.45))
                own = axes.plot(*np.transpose(trial["own"]), color=OTHER, linewidth=1)
                copied = axes.plot(*np.transpose(trial["copied"]), color=OURS, linewidth=2)
        figure.legend([*copied, *own], ["Copy", "Own hand"], loc="outside lower center", ncols=2)

    note = "Distance to the ink, in pixels: copy {:.2f}, own hand {:.2f}, copy to another writer's {:.2f}."
    ours = resampled(lambda rows: 1 - rows[:, 0].mean() / rows[:, 1].mean(), table)
    return Finding("share of the distance to the ink removed", None, 0.1, ours, draw, note.format(*10 * table.mean(0)))


def matching(study: Study) -> Finding:
    """Stimulus matching on CIFAR-10's photographs. Half of the pairs are of one class."""
    images, labels = _photographs()

    def run(spaun: Spaun, number: int, rng: np.random.Generator) -> Trial:
        first, same = int(rng.integers(len(images))), number % 2 == 0
        second = int(
            rng.choice(np.flatnonzero(((labels == labels[first]) == same) & (np.arange(len(labels)) != first)))
        )
        answer = spaun.ask("AC[{a}][{b}]?", images={"a": images[first], "b": images[second]}).answer
        pair = {"images": [first, second], "classes": [CLASSES[labels[first]], CLASSES[labels[second]]]}
        return {**pair, "kind": "same" if same else "different", "expected": str(int(same)), "answer": answer}

    return accuracy(trials(study, "matching", 102, run), 0.7, "Classes")
