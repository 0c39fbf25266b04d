"""The olfactory classifier beside a forest and an SVM, its command from start to end, and its network on NEST.

Usage: python benchmarks/olfaction.py [tables] [command] [network] [--rows N ...] [--peer-python PYTHON]
"""

import argparse
import runpy
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy import sparse

NETWORK = Path(__file__).parent.parent / "src/isocortex/models/olfaction/network.py"
SEED = 100


def customers(count):
    """Skewed numbers with gaps, categories and noise."""
    rng = np.random.default_rng(SEED)
    income, age, plan = rng.lognormal(10, 1, count), rng.integers(18, 90, count), rng.integers(5, size=count)
    risk = np.log(income) - 10 + (abs(age - 50) > 25) * 2 + np.array([0, 1, -1, 2, 0])[plan] + rng.normal(0, 0.5, count)
    income[rng.random(count) < 0.05] = np.nan
    return np.column_stack([income, age, plan, rng.normal(0, 1e4, (count, 8))]), risk > 3


def tables(_):
    from sklearn import datasets
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.impute import SimpleImputer
    from sklearn.metrics import matthews_corrcoef
    from sklearn.model_selection import train_test_split
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC

    from isocortex.models.olfaction import OlfactoryClassifier

    made, usual = datasets.make_classification, {"random_state": SEED, "n_informative": 6}
    sets = {
        "Breast cancer": datasets.load_breast_cancer(return_X_y=True),
        "Digits": datasets.load_digits(return_X_y=True),
        "Customers": customers(3000),
        "6 of 50 columns matter": made(3000, 50, n_classes=4, **usual),
        "Classes of 92, 6 and 2%": made(6000, 10, n_classes=3, weights=[0.92, 0.06], **usual),
        "30 classes": made(
            6000, 20, n_informative=15, n_classes=30, n_clusters_per_class=1, class_sep=2, random_state=SEED
        ),
    }
    models = {
        "spiking": OlfactoryClassifier(),
        "forest": RandomForestClassifier(random_state=0),
        "SVM": make_pipeline(SimpleImputer(), StandardScaler(), SVC()),
    }
    models["spiking"].fit([[0], [1]], [0, 1]).predict([[0]])
    print("R_K on a third of the rows, and seconds to learn the rest and label them")
    for name, (rows, labels) in sets.items():
        known, unseen, taught, wanted = train_test_split(
            rows, labels, test_size=1 / 3, stratify=labels, random_state=SEED
        )
        figures = []
        for kind, model in models.items():
            start, found = time.perf_counter(), model.fit(known, taught).predict(unseen)
            figures.append(f"{kind} {matthews_corrcoef(wanted, found):.3f} in {time.perf_counter() - start:.2f} s")
        print(f"{name}, {len(rows):,} rows: {', '.join(figures)}", flush=True)


def command(options):
    def seconds(*arguments):
        start = time.perf_counter()
        subprocess.run([sys.executable, "-m", "isocortex", "classify", *arguments], check=True, capture_output=True)
        return time.perf_counter() - start

    for count in options.rows:
        with tempfile.TemporaryDirectory() as folder:
            train, test, model = (str(Path(folder, name)) for name in ("train.csv", "test.csv", "model.npz"))
            header, (rows, labels) = "id,income,age,plan,a,b,c,d,e,f,g,h,leaves", customers(count + count // 4)
            lines = [
                f"{number},{row[0]:.2f},{row[1]:g},plan {row[2]:g},{','.join(map('{:.1f}'.format, row[3:]))},{label}"
                for number, (row, label) in enumerate(zip(rows, labels, strict=True))
            ]
            for path, part in ((train, lines[:count]), (test, lines[count:])):
                Path(path).write_text("\n".join([header, *part]))
            both, again = seconds(train, test, "--label", "leaves", "--save", model), seconds(model, test)
            print(f"Learn {count:,} rows and label {count // 4:,}: {both:.1f} s. From the saved model: {again:.1f} s")


def recalled(backend, **options):
    """Diamond's 200 receptors and 10 classes, in clusters of 6. Gives the seconds, with building, and the spikes."""
    network, rng = runpy.run_path(str(NETWORK)), np.random.default_rng(0)
    design, strengths = network["Design"](200, 10, 6, 120, 168), rng.random((100, 200)) ** 8
    responses = sparse.csr_array(strengths / strengths.sum(axis=1, keepdims=True))
    weights, start = rng.normal(0.3, 1, design.weight_shape), time.perf_counter()
    spikes = network["Recaller"](backend, design, weights, threads=1, **options).recall(responses).astype(int).sum()
    return f"{time.perf_counter() - start:.2f} s, {spikes:,} spikes of association neurons"


def on_nest(_):
    import pyNN.nest

    pyNN.nest.IF_curr_delta.variable_map = {"v": "V_m"}
    print(recalled(pyNN.nest, spike_precision="on_grid"))


def network(options):
    import isocortex.pynn

    recalled(isocortex.pynn)
    print(f"100 rows through 2,460 neurons on one thread: {recalled(isocortex.pynn)}")
    if options.peer_python:
        peer = subprocess.run([options.peer_python, __file__, "on_nest"], check=True, capture_output=True, text=True)
        print(f"pyNN.nest: {peer.stdout.splitlines()[-1]}")


def main():
    parts, parser = {part.__name__: part for part in (tables, command, network, on_nest)}, argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", metavar="tables|command|network")
    parser.add_argument("--rows", type=int, nargs="+", default=[200, 10_000, 100_000])
    parser.add_argument("--peer-python", help="A Python that has NEST and PyNN.")
    options = parser.parse_args()
    for name in options.parts or list(parts)[:-1]:
        parts[name](options)


if __name__ == "__main__":
    main()
