"""The insect-olfaction classifier (Schmuker, Pfeil and Nawrot 2014; HBP D11.4.4, 4.7).

scikit-learn and PyNN are imported only when an experiment runs, so that listing them is quick.
"""

import functools
import itertools
import time
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

from isocortex.files.datasets import load_mnist, required_copy
from isocortex.reproduce.findings import Estimate, Finding, proportion, resampled
from isocortex.reproduce.plots import OTHER, OURS, accuracy_by
from isocortex.reproduce.study import Study, Trial
from isocortex.reproduce.version import version

SCHMUKER = {"receptors": 10, "cluster_size": 7, "duration": 120}
DIAMOND = {"cluster_size": 30, "duration": 120}
RECEPTORS, CLASSES, SHOWN, TESTED = (20, 50, 100, 200, 500), (2, 5, 10), 600, 200
BATCHES, ADVICE = (1, 2, 3, 4, 5, 6, 8, 9), "It is the Gas Sensor Array Drift data set of Vergara et al., at UCI."


def _trials(study: Study, name: str, count: int, run: Callable[[int, np.random.Generator], Trial]) -> list[Trial]:
    return study.trials(f"spiking-{name}", count, version("spiking", "models/olfaction"), run)


def _classifier(study: Study, rng: np.random.Generator, **settings: Any) -> Any:
    from isocortex.models.olfaction import OlfactoryClassifier

    return OlfactoryClassifier(**settings, random_state=int(rng.integers(2**31)), threads=study.threads)


def _digits(part: Literal["train", "test"], wanted: Any = range(10)) -> tuple[np.ndarray, np.ndarray]:
    images, labels = load_mnist(part)
    chosen = np.isin(labels, wanted)
    return images[chosen].reshape(chosen.sum(), -1), labels[chosen]


def _correlations(study: Study, name: str, count: int, published: float, predict: Callable) -> Finding:
    """`predict(model, rng)` gives the true labels and the model's. Gorodkin's R_K is Matthews' for many classes."""
    from sklearn.metrics import matthews_corrcoef
    from sklearn.naive_bayes import GaussianNB

    def run(_: int, rng: np.random.Generator) -> Trial:
        models = {"10 receptors": _classifier(study, rng, **SCHMUKER), "Defaults": _classifier(study, rng)}
        seed = int(rng.integers(2**31))
        return {n: matthews_corrcoef(*predict(m, seed)) for n, m in (models | {"Naive Bayes": GaussianNB()}).items()}

    done = _trials(study, name, count, run)
    found = {model: [trial[model] for trial in done] for model in done[0]}

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        for model, values in found.items():
            axes.plot([model] * len(values), values, "o", color=OURS, alpha=0.5)
        axes.axhline(published, color=OTHER, label="Published, with 10 receptors")
        axes.set(ylabel="R_K of each trial", xmargin=0.2)
        axes.legend()

    note = " ".join(f"{model}: {np.mean(values):.3f}." for model, values in list(found.items())[1:])
    return Finding("R_K with 10 receptors", published, published, resampled(np.mean, found["10 receptors"]), draw, note)


def iris(study: Study) -> Finding:
    """Schmuker's classifier on Fisher's irises, by five-fold cross-validation."""
    from sklearn.datasets import load_iris
    from sklearn.model_selection import StratifiedKFold, cross_val_predict

    rows, labels = load_iris(return_X_y=True)

    def predict(model: Any, seed: int) -> tuple:
        return labels, cross_val_predict(model, rows, labels, cv=StratifiedKFold(5, shuffle=True, random_state=seed))

    return _correlations(study, "iris", 10, 0.87, predict)


def five_seven(study: Study) -> Finding:
    """Schmuker's classifier on MNIST's fives and sevens."""
    known, (unseen, labels) = _digits("train", (5, 7)), _digits("test", (5, 7))
    return _correlations(study, "five-seven", 3, 0.94, lambda model, _: (labels, model.fit(*known).predict(unseen)))


def mnist(study: Study) -> Finding:
    """The olfactory classifier with its defaults on the whole of MNIST."""

    def run(_: int, rng: np.random.Generator) -> Trial:
        model, (unseen, labels) = _classifier(study, rng).fit(*_digits("train")), _digits("test")
        return {"labels": labels.tolist(), "right": (model.predict(unseen) == labels).tolist()}

    done = _trials(study, "mnist", 1, run)
    outcomes = [pair for trial in done for pair in zip(trial["labels"], trial["right"], strict=True)]
    ours = proportion(right for _, right in outcomes)
    return Finding("share of test digits", None, 0.93, ours, accuracy_by("Digit", outcomes))


def _batch(number: int) -> tuple[np.ndarray, np.ndarray]:
    from sklearn.datasets import load_svmlight_file

    rows, gases = load_svmlight_file(required_copy("enose", f"batch{number}.dat.gz", ADVICE))
    return rows.toarray(), gases.astype(int)


def enose(study: Study) -> Finding:
    """Six gases from an electronic nose whose sensors drift over three years, beside a support vector machine."""
    from sklearn.model_selection import GridSearchCV, StratifiedKFold, train_test_split
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC

    batches = list(map(_batch, BATCHES))

    def shares(fit: Callable) -> dict[str, list[float]]:
        """Each batch's first half teaches a model for its second, and the whole of it one for later batches."""
        models = [fit(*batch) for batch in batches[:-1]]
        halves = [train_test_split(*batch, test_size=0.5, stratify=batch[1], random_state=0) for batch in batches[1:]]
        return {
            "Half of the same batch": [fit(a, known).score(b, unseen) for a, b, known, unseen in halves],
            "The batch before": [model.score(*batch) for model, batch in zip(models, batches[1:], strict=True)],
            "Batch 1": [models[0].score(*batch) for batch in batches[1:]],
        }

    def machine(rows: np.ndarray, gases: np.ndarray) -> Any:
        grid, folds = {"C": [1, 30, 1000], "gamma": [1e-3, 1e-2]}, StratifiedKFold(3, shuffle=True, random_state=0)
        return make_pipeline(StandardScaler(), GridSearchCV(SVC(), grid, cv=folds)).fit(rows, gases)

    done = _trials(study, "enose", 1, lambda _, rng: shares(lambda *batch: _classifier(study, rng).fit(*batch)))
    ours, theirs = {way: np.mean([trial[way] for trial in done], axis=0) for way in done[0]}, shares(machine)

    def draw(figure: Figure) -> None:
        for axes, way in zip(figure.subplots(1, len(ours), sharey=True), ours, strict=True):
            axes.plot(BATCHES[1:], ours[way], "o-", color=OURS, label="Spiking")
            axes.plot(BATCHES[1:], theirs[way], "s-", color=OTHER, label="SVM")
            axes.set(title=f"Taught by: {way.lower()}", xlabel="Batch tested", xticks=BATCHES[1:], ylim=(0, 1.03))
            axes.title.set_fontsize(10)
        figure.axes[0].set_ylabel("Share correct")
        figure.axes[0].legend()

    note = " ".join(f"{way}: {np.mean(ours[way]):.1%}, SVM {np.mean(theirs[way]):.1%}." for way in ours)
    lead = resampled(np.mean, ours["The batch before"] - theirs["The batch before"])
    return Finding("lead over an SVM on the next batch", None, -0.05, lead, draw, f"Taught by: {note}")


def _network_size(model: Any, study: Study) -> tuple[int, int]:
    """The neurons and synapses of the network that answers."""
    import isocortex.pynn as sim
    from isocortex.models.olfaction.model import own_simulation
    from isocortex.models.olfaction.network import Recaller

    with own_simulation(study.threads) as options:
        network = Recaller(sim, model.design, model.weights, **options)
    layers = network.receptor, network.projection, network.association
    return sum(layer.size for layer in layers), sum(projection.size() for projection in network.projections)


def receptors(study: Study) -> Finding:
    """The report's sweep over receptors and classes, up to 30,000 neurons and 18 million synapses."""
    sizes = list(itertools.product(CLASSES, RECEPTORS))
    # Loading the kernels is no part of the timings.
    _classifier(study, study.random("warm")).fit([[0], [1]], [0, 1]).predict([[0]])

    def run(classes: int, count: int, _: int, rng: np.random.Generator) -> Trial:
        (rows, known), (unseen, labels) = (_digits(part, range(classes)) for part in ("train", "test"))
        model = _classifier(study, rng, **DIAMOND, receptors=count, epochs=1, balance=0)
        shown, tested = rng.choice(len(known), SHOWN, replace=False), rng.choice(len(labels), TESTED, replace=False)
        # Processor time on one thread, which other jobs on the machine do not add to.
        with threadpool_limits(1):
            start = time.process_time()
            model.set_params(threads=1).fit(rows[shown], known[shown])
            middle, found, end = time.process_time(), model.predict(unseen[tested]), time.process_time()
        share = float(np.mean(found == labels[tested]))
        learning, recall = (DIAMOND["duration"] * 1e-3 * x for x in (SHOWN / (middle - start), TESTED / (end - middle)))
        neurons, synapses = _network_size(model.model_, study)
        return {"share": share, "learning": learning, "recall": recall, "neurons": neurons, "synapses": synapses}

    done = {size: _trials(study, "receptors-{}-{}".format(*size), 1, functools.partial(run, *size)) for size in sizes}
    mean = {size: {key: np.mean([t[key] for t in trials]) for key in trials[0]} for size, trials in done.items()}

    def draw(figure: Figure) -> None:
        left, right = figure.subplots(1, 2)
        for colour, classes in enumerate(CLASSES):
            curve = {key: [mean[classes, count][key] for count in RECEPTORS] for key in mean[sizes[0]]}
            left.plot(RECEPTORS, curve["share"], f"C{colour}o-", label=f"{classes} classes")
            right.plot(curve["neurons"], curve["learning"], f"C{colour}o-", label=None if colour else "Learning")
            right.plot(curve["neurons"], curve["recall"], f"C{colour}s:", label=None if colour else "Recall")
        right.axhline(1, color=OTHER, label="Real time")
        left.set(xlabel="Receptors", ylabel="Share correct", xscale="log")
        right.set(xlabel="Neurons", ylabel="Times real time", xscale="log", yscale="log")
        for axes, ticks in ((left, RECEPTORS), (right, (1000, 3000, 10_000, 30_000))):
            axes.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
            axes.set_xticks([], minor=True)
        left.legend()
        right.legend()

    top = mean[sizes[-1]]
    note = (
        f"{top['neurons']:,.0f} neurons and {top['synapses']:,.0f} synapses: learning {top['learning']:.1f} and recall "
        f"{top['recall']:.1f} times real time on one core, building included. "
        f"{top['share']:.1%} right after {SHOWN:,} digits."
    )
    slower = Estimate(float(min(top["learning"], top["recall"])), None, len(done[sizes[-1]]))
    return Finding("times real time at the largest size", None, 1.0, slower, draw, note)
