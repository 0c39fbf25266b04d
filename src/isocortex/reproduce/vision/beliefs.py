"""The belief hierarchy (the Air Force Research Laboratory's report, section 4.1.2)."""

import functools

import numpy as np
from matplotlib.figure import Figure
from scipy import ndimage

from isocortex.columns.beliefs import Hierarchy, Tree
from isocortex.columns.beliefs.movies import Sweeps
from isocortex.columns.beliefs.shapes import joined
from isocortex.files.datasets import load_mnist
from isocortex.models.drawings import NAMES, draw, redraw
from isocortex.models.drawings.pen import SCALING, SHIFT
from isocortex.models.drawings.recogniser import train_on_catalogue
from isocortex.reproduce.findings import Finding, proportion, resampled
from isocortex.reproduce.plots import OTHER, OURS, accuracy_by
from isocortex.reproduce.study import Study, Trial
from isocortex.reproduce.version import version

VERSION = "vision", "columns/beliefs", "models/drawings"
REDRAWINGS, NEAR = 30, 1.5
_trained = functools.cache(train_on_catalogue)


def by_brute_force(parents: np.ndarray, tables: list[np.ndarray], evidence: dict[int, np.ndarray]) -> np.ndarray:
    """The log probability of every combination of states, with an axis for each node."""
    states = np.indices([table.shape[1] for table in tables])
    with np.errstate(divide="ignore"):
        terms = [np.log(tables[node][states[up] * (up >= 0), states[node]]) for node, up in enumerate(parents)]
    return np.sum(terms + [logs[states[node]] for node, logs in evidence.items()], axis=0)


def exact(study: Study) -> Finding:
    """Beliefs on small random trees with sparse tables, beside brute force."""

    def run(_: int, rng: np.random.Generator) -> Trial:
        sizes = rng.integers(2, 6, rng.integers(2, 8))
        parents = np.array([-1, *rng.integers(np.arange(1, len(sizes)))])
        tables = [
            rng.dirichlet(np.full(size, 0.3), sizes[up] if up >= 0 else 1)
            for size, up in zip(sizes, parents, strict=True)
        ]
        evidence = {node: rng.normal(0, 2, size) for node, size in enumerate(sizes)}
        found = Tree(parents, tables, floors=0.02).infer(evidence)
        joint = by_brute_force(parents, [table.clip(0.02) for table in tables], evidence)
        wanted = [np.moveaxis(joint, node, 0).reshape(size, -1).max(axis=1) for node, size in enumerate(sizes)]
        return {
            "ours": np.concatenate([found.of(node) for node in evidence]).tolist(),
            "wanted": np.concatenate(wanted).tolist(),
        }

    done = study.trials("vision-beliefs", 200, version(*VERSION), run)
    errors = [np.abs(np.subtract(each["ours"], each["wanted"])).max() for each in done]

    def plot(figure: Figure) -> None:
        axes = figure.subplots()
        axes.plot(*(np.concatenate([each[key] for each in done]) for key in ("wanted", "ours")), ".", color=OURS)
        axes.set(xlabel="Log belief by brute force", ylabel="By message passing")

    ours, note = proportion(error < 1e-4 for error in errors), f"The largest difference is {max(errors):.1g}."
    return Finding("trees whose every belief matches", None, 1.0, ours, plot, note)


@functools.cache
def _training_frames() -> tuple[np.ndarray, np.ndarray]:
    movies = Sweeps(np.array([draw(name) for name in NAMES]), round(SHIFT), SCALING)
    frames = np.array([movie.reshape(len(movie), -1) for movie in movies])
    return frames, np.einsum("ijk,ijk->ij", frames, frames)


def _recognised(study: Study) -> np.ndarray:
    """Whether the hierarchy, and the nearest of all the frames that it learned from, were right: (2, trials, names)."""

    def run(_: int, rng: np.random.Generator) -> Trial:
        images, (frames, squares) = np.array([redraw(name, rng) for name in NAMES]), _training_frames()
        nearest = (squares[..., None] - 2 * frames @ images.reshape(len(images), -1).T).min(axis=1).argmin(axis=0)
        ours = _trained(study.seed, study.threads).recognize(images)
        return {"ours": (ours == NAMES).tolist(), "nearest": (nearest == np.arange(len(NAMES))).tolist()}

    done = study.trials("vision-drawings", REDRAWINGS, version(*VERSION), run)
    return np.array([[each[key] for each in done] for key in ("ours", "nearest")])


def drawings(study: Study) -> Finding:
    """91 line drawings, redrawn with shifts, scaling and an unsteady hand."""
    right, rng = _recognised(study)[0], study.random("vision-drawings")

    def plot(figure: Figure) -> None:
        axes = figure.subplots()
        axes.imshow(joined(np.reshape([redraw(name, rng) for name in NAMES], (1, 7, 13, -1)), (32, 32))[0], "gray_r")
        for index, share in enumerate(right.mean(axis=0)):
            if share < 1:
                axes.text(32 * (index % 13), 32 * (index // 13) + 5, f"{share:.0%}", color=OTHER, fontsize=7)
        axes.set(xticks=[], yticks=[], xlabel="One redrawing of each, with the share recognised where it is under 100%")

    note = "The published figure is for other drawings."
    return Finding("redrawn drawings recognised", 0.5, 0.75, proportion(right.ravel()), plot, note)


def lead(study: Study) -> Finding:
    """The same drawings, beside the nearest neighbour among all the training frames."""
    ours, nearest = _recognised(study).reshape(2, -1)
    plot = accuracy_by(
        "", [*(("Hierarchy", each) for each in ours), *(("Nearest neighbour", each) for each in nearest)]
    )
    note = f"The hierarchy has {ours.mean():.1%} right, and the nearest neighbour {nearest.mean():.1%}."
    return Finding("lead over the nearest neighbour", None, 0.001, resampled(np.mean, 1.0 * ours - nearest), plot, note)


def _with_hidden_quarter(name: str, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """All to one side of the drawing's middle both ways is hidden."""
    image = redraw(name, rng, jitter=0)
    middle = [np.flatnonzero(image.any(axis=axis))[[0, -1]].mean() for axis in (1, 0)]
    hidden = ((np.indices(image.shape).T - middle) * rng.choice([-1, 1], 2) > 0).all(axis=-1).T
    return image, np.where(hidden, np.nan, image)


def completion(study: Study) -> Finding:
    """A hidden quarter of each drawing, filled in from above."""

    def run(_: int, rng: np.random.Generator) -> Trial:
        hierarchy, counts = _trained(study.seed, study.threads), []
        for name in NAMES:
            image, given = _with_hidden_quarter(name, rng)
            true, filled, hidden = image > 0.3, hierarchy.complete(given) > 0.3, np.isnan(given)
            near = [ndimage.distance_transform_edt(~each) <= NEAR for each in (true, filled)]
            inks = true & near[1], true, filled & near[0], filled
            counts.append([*(int((each & hidden).sum()) for each in inks), int(hierarchy.recognize(given) == name)])
        return {"counts": counts}

    counts = np.concatenate([each["counts"] for each in study.trials("vision-completion", 4, version(*VERSION), run)])

    def f_measure(rows: np.ndarray) -> float:
        restored, true, right, filled, _ = rows.sum(axis=0)
        return 2 / (true / restored + filled / right)

    def plot(figure: Figure) -> None:
        rng, hierarchy = study.random("vision-completion"), _trained(study.seed, study.threads)
        images, given = np.swapaxes([_with_hidden_quarter(name, rng) for name in NAMES[1::10]], 0, 1)
        rows = {"Whole": images, "Given": np.nan_to_num(given, nan=0.25), "Filled in": hierarchy.complete(given)}
        for axes, (title, row) in zip(figure.subplots(3), rows.items(), strict=True):
            axes.imshow(np.hstack(row), "gray_r", vmin=0, vmax=1)
            axes.set(xticks=[], yticks=[], ylabel=title)

    note = f"Ink counts within {NEAR} pixels. {counts[:, -1].mean():.0%} of these drawings are still recognised."
    return Finding("F-measure of the ink filled in", None, 0.75, resampled(f_measure, counts), plot, note)


def mnist(study: Study) -> Finding:
    """The same 81 nodes on MNIST, after seeing each training digit move by a pixel."""

    def run(_: int, rng: np.random.Generator) -> Trial:
        (images, labels), (tests, truths) = load_mnist("train"), load_mnist("test")
        images, tests = (np.pad(each, [(0, 0), (2, 2), (2, 2)]) for each in (images, tests))
        hierarchy = Hierarchy(threads=study.threads).train(images, labels, 1, 0, int(rng.integers(2**31)))
        return {"labels": truths.tolist(), "right": (hierarchy.recognize(tests) == truths).tolist()}

    done = study.trials("vision-mnist", 1, version(*VERSION), run)
    outcomes = [pair for each in done for pair in zip(each["labels"], each["right"], strict=True)]
    ours = proportion(right for _, right in outcomes)
    return Finding("MNIST test digits recognised", None, 0.9, ours, accuracy_by("Digit", outcomes))
